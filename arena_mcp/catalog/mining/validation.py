"""Validates a challenge: the judge must fail an empty patch and pass the reference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

from arena_mcp.catalog.mining.candidate import Unsuitable, ValidatedChallenge
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Details, Emit, EventType
from arena_mcp.domain.text import one_line
from arena_mcp.judge import ExpectedTests, TestRun, judge, run_tests
from arena_mcp.judge.calibration import NothingToFix, QuickCalibration, reference_edits, run_and_save
from arena_mcp.judge.verdict import Submission
from arena_mcp.sandbox import Snapshot, choose_sandbox, snapshot
from arena_mcp.sandbox.trees import off_loop
from arena_mcp.settings import Settings

WRITTEN_BY_USERS = ("folder", "repository")


def ignore_event(type: EventType, message: str = "", /, **details: Unpack[Details]) -> None:
    """The log of an import names each stage, but holds no command's output."""


@dataclass(frozen=True)
class Validator:
    settings: Settings
    timeout: float
    show: Callable[[str], None]
    """Receives each stage as it starts."""
    suite_seconds: float | None = None
    """How long the tests take at another commit, if that is known."""

    async def set_up(self, challenge: Challenge) -> Snapshot:
        commands = [f"`{one_line(each, 200)}`" for each in (challenge.setup_command, challenge.build_command) if each]
        self.show(f"setting up with {' and '.join(commands)}" if commands else "copying the code")
        return await snapshot(await choose_sandbox(self.settings), challenge, self.settings, ignore_event)

    async def validate(self, challenge: Challenge, test_files: Sequence[str] = ()) -> ValidatedChallenge:
        """Raises `ArenaError` with the reason. Races reuse the calibration that this leaves in the snapshot."""
        base = await self.set_up(challenge)
        calibration = QuickCalibration(base, challenge, self.timeout, test_files, self.show, self.suite_seconds)
        try:
            expected = await run_and_save(calibration)
        except NothingToFix as error:
            # Its advice is for someone who can edit the tests.
            raise Unsuitable(str(error) if challenge.kind in WRITTEN_BY_USERS else error.cause) from None
        valid = ValidatedChallenge(challenge, base, expected)
        if not calibration.confirmed and not expected.baseline_hangs:
            await self._check_empty_patch(base, challenge, expected)
        if expected.validated:
            patch = await _reference_patch(base, challenge)
            if not (calibration.confirmed and await off_loop(_is_what_calibration_ran, patch, valid)):
                await self._check_reference(base, challenge, expected, patch)
        return valid

    async def _check_empty_patch(self, base: Snapshot, challenge: Challenge, expected: ExpectedTests) -> None:
        self.show("judging an empty patch")
        idle = await judge(base, challenge, expected, "", self.timeout, ignore_event)
        if idle.verdict != "failed":
            error = ArenaError if idle.verdict == "unscored" else Unsuitable
            raise error(f"Its tests do not fail every time: an empty patch was judged {idle.verdict}. {idle.reason}")

    async def _check_reference(self, base: Snapshot, challenge: Challenge, expected: ExpectedTests, patch: str) -> None:
        self.show("judging the fix")
        fixed = await judge(base, challenge, expected, patch, self.timeout, ignore_event)
        if fixed.verdict != "solved":
            raise ArenaError(f"The reference does not pass every time: it was judged {fixed.verdict}. {fixed.reason}")


async def run_suite(
    challenge: Challenge,
    settings: Settings,
    timeout: float,
    *,
    changes: Mapping[str, bytes] = {},
    emit: Emit = ignore_event,
    limit: float | None = None,
) -> TestRun:
    base = await snapshot(await choose_sandbox(settings), challenge, settings, emit)
    async with base.fork() as workspace:
        for path, content in changes.items():
            await workspace.write(path, content)
        return await run_tests(workspace, challenge, timeout, canary=False, limit=limit)


def _is_what_calibration_ran(patch: str, valid: ValidatedChallenge) -> bool:
    """Whether the judge would keep all of the changes that calibration tested, and no others."""
    judged = Submission(patch, valid.challenge, valid.expected).vetted.kept
    tested = reference_edits(valid.challenge, valid.expected)
    same = {edit.path: edit.new for edit in judged} == {edit.path: edit.new for edit in tested}
    return same and not any(valid.snapshot.is_built(edit.path) for edit in judged)


async def _reference_patch(base: Snapshot, challenge: Challenge) -> str:
    async with base.fork() as workspace:
        for path in challenge.reference_removes:
            if await workspace.exists(path):
                await workspace.remove(path)
        if challenge.reference:
            await workspace.lay(challenge.reference)
        return await workspace.diff()
