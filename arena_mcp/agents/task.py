"""What an agent is, and one attempt by one."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from arena_mcp.agents.briefing import Briefing
from arena_mcp.agents.toolbox import Toolbox
from arena_mcp.agents.tracing import traced
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.events import Emit
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.text import one_line
from arena_mcp.settings import Settings

if TYPE_CHECKING:
    from arena_mcp.gateway import ModelClient
    from arena_mcp.sandbox import Workspace

logger = logging.getLogger(__name__)


@dataclass
class Task:
    briefing: Briefing
    tools: Toolbox
    model: "ModelClient | None"
    """None for the controls, which use no model."""
    limits: Limits
    emit: Emit
    workspace: "Workspace"
    settings: Settings

    @property
    def model_client(self) -> "ModelClient":
        if self.model is None:
            raise LaneFailure(Failure.HARNESS, "This agent needs a model, and its lane was given none.")
        return self.model


class Agent(Protocol):
    async def solve(self, task: Task) -> None:
        """Change the workspace. What it holds afterwards is judged, so there is nothing to return."""


async def attempt(agent: Agent, task: Task) -> None:
    """Let an agent work. Whatever goes wrong comes out as a `LaneFailure` that blames the right party."""
    if task.model:
        task.tools.fit(task.model.window)
    try:
        async with traced(task):
            await agent.solve(task)
    except Exception as error:
        raise _as_fault(error, task) from error
    # An agent that swallows an outage must not turn it into its own loss, nor into a win.
    if fault := _swallowed(task):
        raise fault


def _as_fault(error: BaseException, task: Task) -> LaneFailure:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if fault := _swallowed(task):
        return LaneFailure(fault.failure, str(fault))
    if isinstance(error, LaneFailure):
        return LaneFailure(error.failure, str(error))
    logger.warning("An agent crashed", exc_info=error)
    return LaneFailure(Failure.AGENT_CRASHED, f"The agent crashed: {type(error).__name__}: {one_line(str(error), 300)}")


def _swallowed(task: Task) -> LaneFailure | None:
    return task.tools.fault or (task.model.fault if task.model else None)
