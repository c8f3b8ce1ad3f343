"""The verdict where no test checks the task. The tests can then show only that a patch breaks something."""

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.events import Emit
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.verdict import judge
from arena_mcp.sandbox import Snapshot


async def judge_unverified(
    snapshot: Snapshot, challenge: Challenge, expected: ExpectedTests, patch: str, timeout: float, emit: Emit
) -> Judgement:
    judgement = await judge(snapshot, challenge, expected, patch, timeout, emit)
    if judgement.verdict in ("solved", "failed") and judgement.size and not judgement.size.files:
        only_tests = " Tests and runner settings alone do not count." if patch else ""
        judgement.verdict, judgement.cause, judgement.quality = "failed", "changed_nothing", None
        judgement.reason = f"The patch changes no source files.{only_tests}"
    elif judgement.verdict == "solved":
        judgement.verdict = "unverified"
        judgement.reason += " Nothing shows whether the task is done."
    elif judgement.cause == "wrong_fix":
        judgement.cause = "broke_other_tests"
    return judgement
