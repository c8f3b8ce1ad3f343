"""Building the harness costs more than running it, so one graph serves every lane and finds its lane here."""

from contextvars import ContextVar

from arena_mcp.agents.task import Task

TASK: ContextVar[Task] = ContextVar("task")
