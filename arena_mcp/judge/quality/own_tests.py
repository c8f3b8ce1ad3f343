"""The tests that an entrant added. The judge leaves them out, but they can be run on the base or on any patch."""

from collections.abc import Sequence
from dataclasses import dataclass

from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.verdicts import OwnTests
from arena_mcp.judge.cheating.protection import NEW_TEST
from arena_mcp.judge.cheating.tricks import CODE
from arena_mcp.judge.cpu_slots import cpu_slot
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.paths import is_test_file, within
from arena_mcp.judge.quality.added_tests import TestEdits
from arena_mcp.judge.results import TestOutcome, TestRun
from arena_mcp.judge.source.edits import Edit, of_patch
from arena_mcp.judge.testing import run_tests
from arena_mcp.sandbox import Snapshot
from arena_mcp.sandbox.trees import off_loop


@dataclass(frozen=True)
class AddedTests:
    snapshot: Snapshot
    challenge: Challenge
    timeout: float
    edits: list[Edit]
    """The test files with their new tests, and any helpers, fixtures and data that those need."""
    files: list[str]
    """Those that have new tests."""

    async def run_on(self, patch: str) -> TestRun:
        """Run only these files, on the base with `patch` applied. Hidden tests take no part."""
        return await self._run(patch, self.edits, self.files)

    async def run_suite_on(self, patch: str) -> TestRun:
        """Run the whole test command, which shows whether it finds these files by itself."""
        return await self._run(patch, self.edits, ())

    async def older_ids(self) -> set[str]:
        """The tests that these files had before."""
        files = [edit.path for edit in self.edits if edit.old and edit.path in self.files]
        return set((await self._run("", [], files)).results) if files else set()

    async def _run(self, patch: str, edits: Sequence[Edit], files: Sequence[str]) -> TestRun:
        async with cpu_slot(alone=False), self.snapshot.fork() as workspace:
            if patch:
                await workspace.apply(patch)
            for edit in edits:
                await workspace.write(edit.path, edit.new.data if edit.new else b"")
            return await run_tests(
                workspace, self.challenge, self.timeout, files=files, canary=False, limit=self.timeout
            )


def find_added_tests(
    snapshot: Snapshot, challenge: Challenge, expected: ExpectedTests, patch: str, timeout: float
) -> AddedTests | None:
    """None if the patch adds no test. Tests inside a source file do not count, since they come with the fix."""
    changed = TestEdits(of_patch(patch, challenge), challenge, expected)
    tests = changed.tests()
    edits = [*tests, *changed.support_for(tests)]
    return AddedTests(snapshot, challenge, timeout, edits, [test.path for test in tests]) if tests else None


def adds_tests(edit: Edit) -> bool:
    if not (is_test_file(edit.path) and CODE.fullmatch(edit.path) and NEW_TEST.search(edit.after)):
        return False
    # A new case in a table of parameters is a new test too.
    return not edit.old or len(edit.after) > len(edit.before) or bool(NEW_TEST.search("\n".join(edit.added.values())))


async def check_own_tests(
    snapshot: Snapshot, challenge: Challenge, expected: ExpectedTests, patch: str, timeout: float
) -> OwnTests | None:
    """Whether the patch's new tests pass with it and fail without it. None if it has none, or they cannot be run."""
    try:
        tests = await off_loop(find_added_tests, snapshot, challenge, expected, patch, timeout)
        if tests is None:
            return None
        with_patch = await tests.run_on(patch)
        new = with_patch.results.keys() - await tests.older_ids()
        passing = [test for test in new if with_patch.outcome(test) == "passed"]
        on_base = await tests.run_on("") if passing else TestRun()
    except (LaneFailure, ArenaError, OSError):  # The verdict stands, whatever goes wrong here.
        return None
    added = len(new) + len(with_patch.unloaded)
    failing = sum(outcome_of(test, with_patch.results[test].file, on_base) == "failed" for test in passing)
    return OwnTests(added=added, passing=len(passing), failing_on_base=failing) if added else None


def outcome_of(test: str, file: str, run: TestRun) -> TestOutcome:
    """A test fails, too, if its file imports something that is missing, if the build fails or if it hangs."""
    outcome = run.outcome(test)
    stopped = any(within(file, place) for place in run.unloaded) or run.build_error or run.timed_out
    return "failed" if outcome == "not_run" and stopped else outcome
