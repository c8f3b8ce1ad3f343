"""Splits an entrant's changes into the patch that a user takes and the part that is left out."""

from contextlib import suppress

from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import PatchData
from arena_mcp.domain.text import printable
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.paths import is_test_file, within
from arena_mcp.judge.quality.added_tests import TestEdits
from arena_mcp.judge.quality.own_tests import AddedTests
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.source.edits import Edit, as_patch
from arena_mcp.judge.verdict import Submission, submit
from arena_mcp.sandbox import Snapshot
from arena_mcp.sandbox.trees import off_loop


async def split_patch(
    snapshot: Snapshot, challenge: Challenge, expected: ExpectedTests, patch: str, timeout: float
) -> PatchData:
    """The judged patch with the added tests that the runner collects, and the rest."""
    submission = await submit(snapshot, challenge, expected, patch, timeout)
    changed = await off_loop(TestEdits, submission.edits, challenge, expected)
    if tests := await off_loop(changed.tests):
        edits = [*tests, *await off_loop(changed.support_for, tests)]
        added = AddedTests(snapshot, challenge, timeout, edits, [test.path for test in tests])
        with suppress(LaneFailure, ArenaError, OSError):  # If they cannot be run, their names decide.
            run = await _try_out(added, expected, submission.patch)
            tests = [test for test in tests if _is_collected(test.path, run)]
    return await off_loop(_split, submission, changed, tests)


def split_by_names(submission: Submission, challenge: Challenge, expected: ExpectedTests) -> PatchData:
    """As `split_patch`, for when no test can be run. This blocks."""
    changed = TestEdits(submission.edits, challenge, expected)
    return _split(submission, changed, changed.tests())


async def _try_out(added: AddedTests, expected: ExpectedTests, patch: str) -> TestRun:
    # A challenge has a judge_command because its whole suite is too slow to run for every lane.
    if not added.challenge.judge_command and not set(added.files) <= set(expected.test_files):
        whole = await added.run_suite_on(patch)
        if whole.runners:
            return whole
    return await added.run_on(patch)


def _is_collected(file: str, run: TestRun) -> bool:
    """A run that names no tests, or that stopped early, is no reason to drop one."""
    found = any(within(file, result.file) for result in run.results.values())
    return found or not run.runners or run.cut_short


def _split(submission: Submission, changed: TestEdits, tests: list[Edit]) -> PatchData:
    judged = {edit.path: edit for edit in submission.vetted.kept}
    inline = [
        edit
        for edit in submission.edits
        if printable(edit.path) in submission.vetted.own_tests
        if not is_test_file(edit.path) and (edit.old or edit.path in judged)
    ]
    taken = judged | {edit.path: edit for edit in (*inline, *tests, *changed.support_for(tests))}
    rest = [Edit(it.path, taken[it.path].new if it.path in taken else it.old, it.new) for it in submission.edits]
    in_order = [taken[edit.path] for edit in submission.edits if edit.path in taken]
    return PatchData(patch=as_patch(in_order), left_out_patch=as_patch(rest))
