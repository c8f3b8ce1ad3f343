"""The interface between Arena and an agent: `Agent`, the `Task` it is given, and `attempt`, which runs it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from arena_mcp.agents.briefing import Briefing
from arena_mcp.agents.schemas import Json
from arena_mcp.agents.task_model import TaskModel
from arena_mcp.agents.toolbox import Toolbox
from arena_mcp.agents.tracing import trace_lane
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.errors import cause_of
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.text import one_line
from arena_mcp.settings import Settings

if TYPE_CHECKING:
    from arena_mcp.gateway import ModelClient
    from arena_mcp.sandbox import Workspace

logger = logging.getLogger(__name__)

CURRENT_TASK: ContextVar["Task"] = ContextVar("task")
"""Graphs and chat models are slow to build, so lanes share them. They look up the calling lane's task here."""


@dataclass
class Extras:
    """What an agent must pass on, so that its model gets the lane's instructions, skills and MCP servers."""

    text: str = ""
    mcp_servers: list[Json] = field(default_factory=list)
    """Those that an outside agent starts itself, in ACP's format."""
    readable: list[Path] = field(default_factory=list)
    """The files and folders that those servers need."""

    def add_text(self, text: str) -> None:
        self.text = f"{self.text}\n\n{text}".strip()

    def after(self, prompt: str | None) -> str:
        return "\n\n".join(filter(None, [prompt, self.text]))


class Task:
    """What an agent works with: `briefing`, `tools`, `model`, `limits` and `phase`.

    `emit`, `workspace`, `settings`, `extras` and `model_client` exist only in the manager's process.
    """

    def __init__(
        self,
        briefing: Briefing,
        tools: Toolbox,
        model: "ModelClient | None",
        limits: Limits,
        emit: Emit,
        workspace: "Workspace",
        settings: Settings,
    ) -> None:
        self.briefing = briefing
        self.tools = tools
        # Only the controls have no model. It is typed as always present, so that other agents need not check.
        self.model = TaskModel(model, settings.langsmith_tracing) if model else cast(TaskModel, None)
        self.limits = limits
        self.emit = emit
        self.workspace = workspace
        self.settings = settings
        self.extras = Extras()

    async def phase(self, name: str) -> None:
        """Show `name` as the current phase in the lane's status."""
        name = one_line(name, 40)
        self.emit(EventType.PHASE, name, phase=name)

    @property
    def model_client(self) -> "ModelClient":
        if not self.model:
            raise LaneFailure(Failure.HARNESS, "This agent needs a model, but its lane has none.")
        return self.model.client


class Agent(Protocol):
    async def solve(self, task: Task) -> None:
        """Change the files in the workspace. The changes are what is judged, so there is nothing to return."""


@contextmanager
def as_current(task: Task) -> Iterator[None]:
    token = CURRENT_TASK.set(task)
    try:
        yield
    finally:
        CURRENT_TASK.reset(token)


async def attempt(agent: Agent, task: Task) -> None:
    """Run an agent on a task. Any error is raised as a `LaneFailure` that says who is to blame."""
    model_id = None
    if task.model:
        model_id = task.model_client.model.id
        task.tools.fit(task.model.window)
    try:
        async with trace_lane(task.settings, task.briefing.text, model_id, task.emit, task.tools.clock):
            await agent.solve(task)
    except Exception as error:
        raise _as_lane_failure(error, task) from error
    finally:
        if task.model:
            await task.model.close_sockets()
    # An outage ends the lane even if the agent caught the exception. It must not count as a loss or a win.
    if failure := _recorded_failure(task):
        raise failure


def _as_lane_failure(error: BaseException, task: Task) -> LaneFailure:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    error = _recorded_failure(task) or error
    if isinstance(error, LaneFailure):
        return LaneFailure(error.failure, str(error))
    logger.warning("An agent crashed", exc_info=error)
    cause = one_line(cause_of(error), 300)
    return LaneFailure(Failure.AGENT_CRASHED, f"The agent crashed: {cause}. The details are in manager.log.")


def _recorded_failure(task: Task) -> LaneFailure | None:
    return task.tools.lane_failure or (task.model_client.fault if task.model else None)
