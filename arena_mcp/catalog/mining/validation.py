"""Validates a challenge: the judge must fail an empty patch and pass the reference."""

from collections.abc import Mapping
from typing import Unpack

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Details, Emit, EventType
from arena_mcp.judge import TestRun, calibrate, judge, run_tests
from arena_mcp.sandbox import Snapshot, choose_sandbox, snapshot
from arena_mcp.settings import Settings


def _ignore_event(type: EventType, message: str = "", /, **details: Unpack[Details]) -> None:
    """The log of an import has a line for each candidate, not for each test run."""


async def validate(challenge: Challenge, settings: Settings, timeout: float) -> None:
    """Raises `ArenaError` with the reason. Calibration runs each side twice, and judging it here is a third run."""
    base = await snapshot(await choose_sandbox(settings), challenge, settings, _ignore_event)
    try:
        expected = await calibrate(base, challenge, timeout, _ignore_event)
    except ArenaError as error:
        if challenge.kind not in ("history", "mutate"):
            raise
        # Keep only the cause. The advice after it is meant for the author of a challenge.
        message, gap, output = str(error).partition("\n")
        raise ArenaError(f"{message.partition('. ')[0].rstrip('.')}.{gap}{output}") from None
    if not expected.baseline_hangs:
        idle = await judge(base, challenge, expected, "", timeout, _ignore_event)
        if idle.verdict != "failed":
            raise ArenaError(
                f"Its tests do not fail every time: an empty patch was judged {idle.verdict}. {idle.reason}"
            )
    if expected.validated:
        fixed = await judge(base, challenge, expected, await _reference_patch(base, challenge), timeout, _ignore_event)
        if fixed.verdict != "solved":
            raise ArenaError(f"The reference does not pass every time: it was judged {fixed.verdict}. {fixed.reason}")


async def run_suite(
    challenge: Challenge,
    settings: Settings,
    timeout: float,
    *,
    changes: Mapping[str, bytes] = {},
    emit: Emit = _ignore_event,
    limit: float | None = None,
) -> TestRun:
    base = await snapshot(await choose_sandbox(settings), challenge, settings, emit)
    async with base.fork() as workspace:
        for path, content in changes.items():
            await workspace.write(path, content)
        return await run_tests(workspace, challenge, timeout, canary=False, limit=limit)


async def _reference_patch(base: Snapshot, challenge: Challenge) -> str:
    async with base.fork() as workspace:
        for path in challenge.reference_removes:
            if await workspace.exists(path):
                await workspace.remove(path)
        if challenge.reference:
            await workspace.lay(challenge.reference)
        return await workspace.diff()
