"""Calibration for imports, which test many challenges: as a rule, each side runs the whole suite only once.

A test that passes on both sides has then passed twice. The deciding tests, which pass only with the fix, are repeated
by running just their files, and so are tests whose ids change. Any other disagreement falls back to the full repeats.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import one_line
from arena_mcp.judge.calibration.runs import Calibration, NothingToFix, reference_edits, together
from arena_mcp.judge.cheating.tricks import CODE, may_write_files
from arena_mcp.judge.comparing.failures import may_be_timing
from arena_mcp.judge.comparing.ids import find_renames
from arena_mcp.judge.diagnosis import check_runnable, refused_tests, tail
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.jobs import TestJob
from arena_mcp.judge.paths import is_test_file
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.source.edits import files_under
from arena_mcp.sandbox import Snapshot
from arena_mcp.sandbox.trees import off_loop

REPEATS = 2
"""Of the deciding tests, on each side. A test that passes half the time then gets through once in 64."""
SCREEN_SPARE_SECONDS = 5
MINED = ("history", "issues")


class QuickCalibration(Calibration):
    def __init__(
        self,
        snapshot: Snapshot,
        challenge: Challenge,
        timeout: float,
        test_files: Sequence[str],
        show: Callable[[str], None],
        suite_seconds: float | None = None,
    ) -> None:
        super().__init__(snapshot, challenge, timeout, must_fail=True)
        self.test_files, self.show, self.suite_seconds = test_files, show, suite_seconds
        self.screen_limit = None if suite_seconds is None else SCREEN_SPARE_SECONDS + 2 * suite_seconds
        """A bug that hangs would otherwise cost a whole timeout. Stopping too soon only skips the screening."""
        self.command = f"`{one_line(challenge.judge_command or challenge.test_command, 200)}`"
        self.before, self.after = TestRun(), TestRun()
        """The latest runs of only some files, without the fix and with it."""
        self.early_baseline: TestRun | None = None
        """A run of the whole suite without the fix, made before the reference's or beside it."""
        self.confirmed = False
        """The deciding tests behaved the same three times on each side, and no other result is in doubt."""

    async def without_reference(self) -> TestRun:
        self.show(f"running {self.command}")
        return await super().without_reference()

    async def run_reference(self, reference: TestJob) -> TestRun:
        # The fix may have deleted some.
        self.test_files = await off_loop(lambda: [file for file in self.test_files if file in self.all_files])
        may_run_early = self.suite_seconds is not None and not self.has_hidden_tests
        if self.test_files:
            await self.screen(reference)
        elif may_run_early and self.challenge.kind in MINED:
            await self.screen_whole_suite()
        guarded = replace(reference, guarded=await off_loop(self.files_to_guard))
        if may_run_early and self.after.passed:
            self.show(f"running {self.command} with and without the fix")
            limit = ExpectedTests(validated=True, seconds=self.suite_seconds).time_limit(self.timeout)
            fixed, self.early_baseline = await together(super().run_reference(guarded), self.whole_baseline(limit))
            return fixed
        self.show(f"running {self.command} with the fix")
        return await super().run_reference(guarded)

    async def whole_baseline(self, limit: float | None) -> TestRun:
        return await replace(self.baseline, canary=False, limit=limit).run(self.timeout)

    def files_to_guard(self) -> list[str]:
        """The judge checks that a patch which may write files leaves the tests alone, so this run does too."""
        if not any(map(may_write_files, reference_edits(self.challenge, self.expected))):
            return []
        return sorted(path for path in self.all_files if is_test_file(path) and CODE.fullmatch(path))

    @cached_property
    def all_files(self) -> set[str]:
        return {path for tree in ("repo", "hidden") for path in files_under(self.challenge, tree)}

    def reference_fails(self, run: TestRun) -> ArenaError:
        """If other tests pass, the environment works. This commit is unsuitable, and older ones are still tried."""
        if self.challenge.kind in MINED and run.passed and not refused_tests(run, self.sandbox):
            failed = one_line(", ".join([*run.unloaded, *run.with_outcome("failed", "not_run")]), 200)
            if failed:
                return NothingToFix(f"The fix makes no failing test pass, and leaves {failed} failing.{tail(run)}")
        return super().reference_fails(run)

    async def confirm_failures(self, reference: TestJob) -> None:
        """Running alone stops all other candidates, so wait to see whether the baseline has the same failures."""
        if not any(run.passed and not run.cut_short for run in self.references.runs):
            await super().confirm_failures(reference)

    async def run_baseline(self) -> None:
        if not self.early_baseline:
            self.show(f"running {self.command} without the fix")
        if self.references.best.runners and not (self.has_hidden_tests or self.before.cut_short):
            run = self.early_baseline or await self.whole_baseline(self.baseline.limit)
            if not run.cut_short:
                self.record_visible(run)
                self.baselines.add(run)
                return
        await super().run_baseline()

    async def repeat(self, reference: TestJob) -> None:
        steady = await self.match_changing_ids(reference)
        self.confirmed = steady and self.others_agree() and await self.deciding_tests_hold(reference)
        if not self.confirmed:
            self.show(f"running {self.command} again, with and without the fix")
            if not self.references.alone:
                await super().confirm_failures(reference)
                self.selection.with_reference()
            await super().repeat(reference)

    async def match_changing_ids(self, reference: TestJob) -> bool:
        """An id that differs between the sides may just hold the time. Running its file again shows whether it does.

        Returns whether the tests of that file did the same as before.
        """
        tests = self.references.tests
        differing = find_renames(tests, self.baselines.runs[0], unstable=tests).values()
        if not differing or self.expected.listed or any(tests[test].inline for test in differing):
            return True
        files = self.files_to_repeat(differing)
        again = self.references.match_ids(await replace(reference, files=files, canary=False).run(self.timeout))
        self.baselines.adopt_ids(self.references)
        self.selection.with_reference()
        return all(again.outcome(test) == result.outcome for test, result in tests.items() if result.file in files)

    def files_to_repeat(self, tests: Iterable[str]) -> list[str]:
        files = sorted({self.references.tests[test].file for test in tests})
        self.show(f"running {self.command} again on {one_line(', '.join(files), 200)}")
        return files

    async def screen(self, reference: TestJob) -> None:
        """Reject the challenge if its own test files cannot tell the fix from the bug. In doubt, go on."""
        files = one_line(", ".join(self.test_files), 200)
        self.show(f"running {self.command} on {files}")
        job = replace(self.baseline, files=self.test_files, canary=False, limit=self.screen_limit)
        before = self.before = await job.run(self.timeout)
        if before.cut_short or not (before.results or before.unloaded):
            return
        if self.passes_in_full(before):
            raise NothingToFix(f"The tests already pass without the fix ({files}).")
        after = self.after = await replace(reference, files=self.test_files, canary=False).run(self.timeout)
        failed = after.with_outcome("failed")
        fixes_none = all(before.outcome(test) == "passed" for test in after.with_outcome("passed"))
        is_timing = any(may_be_timing(after.results[test].message) for test in failed)
        if (
            self.is_complete(after)
            and failed
            and fixes_none
            and not is_timing
            and not refused_tests(after, self.sandbox)
        ):
            check_runnable(after, self.challenge, self.sandbox)
            raise NothingToFix(f"The fix makes no failing test pass ({files}).{tail(after)}")

    async def screen_whole_suite(self) -> None:
        """Without files to screen on, the baseline goes first. If it passes, the fix needs no run."""
        self.show(f"running {self.command} without the fix")
        run = self.early_baseline = await self.whole_baseline(self.screen_limit)
        if run.green and self.passes_in_full(run):
            raise NothingToFix("The tests already pass without the fix.")

    def passes_in_full(self, run: TestRun) -> bool:
        return self.is_complete(run) and not run.errors and not run.with_outcome("failed", "not_run")

    def is_complete(self, run: TestRun) -> bool:
        reported = {result.file for result in run.results.values()}
        return bool(run.passed) and reported >= set(self.test_files) and not (run.unloaded or run.cut_short)

    def others_agree(self) -> bool:
        """Whether every test but the deciding ones did the same on both sides, for a reason other than load."""
        fixed, base, deciding = self.references.best, self.baselines.runs[0], set(self.expected.failing)
        if base.cut_short or fixed.rewritten or self.references.flaky or self.baselines.flaky:
            return False
        failed = fixed.with_outcome("failed")
        if not (fixed.green or failed or fixed.unloaded) or set(fixed.errors) - set(base.errors):
            return False
        return (
            base.results.keys() <= fixed.results.keys()
            and fixed.unloaded.keys() <= base.unloaded.keys()
            and all(fixed.outcome(test) == base.outcome(test) for test in base.results.keys() - deciding)
            and all(test in base.results and not self.references.may_be_timing(test) for test in failed)
            and not all(map(self.baselines.may_be_timing, deciding))
        )

    async def deciding_tests_hold(self, reference: TestJob) -> bool:
        deciding, results = self.expected.failing, self.references.tests
        if not deciding or any(results[test].inline for test in deciding):  # Those have no test file to run.
            return False
        if not set(deciding).isdisjoint(self.references.unstable_ids):  # Each run would test other values.
            return False

        def hold() -> bool:
            return all(self.after.outcome(test) == "passed" != self.before.outcome(test) for test in deciding)

        screened = all(test in self.after.results for test in deciding)
        if screened and not hold():
            return False
        # The command for listed tests is narrow already, and naming files would undo its other filters.
        # If the bug stops the suite before any test runs, its files may well pass when they load one by one.
        is_whole = not self.baselines.runs[0].results
        if self.expected.listed or is_whole:
            self.show(f"running {self.command} again")
            files = []
        else:
            files = self.files_to_repeat(deciding)
        jobs = [replace(job, files=files, canary=False) for job in (self.baseline, reference)]
        for _ in range(REPEATS - screened):
            self.before, self.after = await together(*(job.run(self.timeout) for job in jobs))
            if is_whole and self.after.green != self.references.best.green:
                self.references.add(self.after)  # The full repeats may not see the exit status change again.
                return False
            if not hold():
                return False
        return True
