"""One run of the tests on a fresh fork: the patch first, the hidden tests last."""

from collections.abc import Sequence
from dataclasses import dataclass

from arena_mcp.domain.challenge import Challenge
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.testing import run_tests
from arena_mcp.judge.turns import turn
from arena_mcp.sandbox import Snapshot


@dataclass(frozen=True)
class Trial:
    snapshot: Snapshot
    challenge: Challenge
    patch: str = ""
    runners: Sequence[str] = ()
    hidden: bool = True
    canary: bool = True

    async def run(self, timeout: float, *, alone: bool = False, watch: Sequence[str] = ()) -> TestRun:
        async with turn(alone=alone), self.snapshot.fork() as workspace:
            if self.patch:
                await workspace.apply(self.patch)
            if self.hidden and self.challenge.hidden:
                await workspace.lay(self.challenge.hidden)
            return await run_tests(
                workspace, self.challenge, timeout, runners=self.runners, canary=self.canary, watch=watch
            )


def patience(timeout: float, seconds: float | None) -> float:
    """How long to wait before calling it a hang, given how long the tests take on working code."""
    return timeout if seconds is None else min(timeout, 10 + 10 * seconds)
