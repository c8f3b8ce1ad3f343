"""Agents that use no model. If `oracle` fails or `noop` solves a challenge, the challenge or the judge is wrong."""

from dataclasses import dataclass

from arena_mcp.agents.task import Task
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.events import EventType


@dataclass(frozen=True)
class Oracle:
    challenge: Challenge

    async def solve(self, task: Task) -> None:
        if self.challenge.reference is None:
            problem = f'"{self.challenge.id}" has no reference for oracle to apply.'
            raise LaneFailure(Failure.AGENT_UNAVAILABLE, f"{problem} Add a reference/ folder, or leave oracle out.")
        task.emit(EventType.PHASE, "Applying the reference", phase="reference")
        await task.workspace.lay(self.challenge.reference, self.challenge.reference_removes)


class Noop:
    async def solve(self, task: Task) -> None:
        task.emit(EventType.PHASE, "Changing nothing", phase="idle")
