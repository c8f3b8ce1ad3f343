"""Runs a patch's tests, and runs more only where a failure may not be the patch's fault.

The extra runs are of two kinds: the patch again, alone, and trusted code for comparison. Trusted code is the reference
if there is one, and otherwise the baseline.
"""

from collections.abc import Callable
from dataclasses import replace

from arena_mcp.judge.comparing.failures import may_be_timing, same_failure
from arena_mcp.judge.comparing.ids import family
from arena_mcp.judge.grading import Grade
from arena_mcp.judge.jobs import TestJob
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.testing import WENT_ON
from arena_mcp.sandbox.trees import off_loop

RERUNS = 2
UNRELIABLE_RERUNS = 4
"""For tests that flaked during calibration, or whose failure may be due to load."""


class Retries:
    def __init__(
        self, job: TestJob, grade: Callable[[TestRun], Grade], trusted: Callable[[], str], timeout: float
    ) -> None:
        self.job, self.grade, self.timeout = job, grade, timeout
        self.read_trusted_patch = trusted
        self.grades: list[Grade] = []

    async def settle(self, first: Grade) -> Grade:
        """The final grade, given that of the first run."""
        self.expected, self.targets = first.expected, set(first.expected.failing)
        if first.run.timed_out and (self.job.patch or not self.expected.baseline_hangs):
            first = await self.run_again()
        self.grades = [first]
        while len(self.grades) <= self.reruns_deserved():
            self.grades.append(await self.run_again())
        grade = await self.forgive_flakes()
        if not grade.shortfall or grade.fails_only_by_exit_status:
            grade = await self.check_renames(grade)
        return await self.check_later_steps(grade) if grade.fails_only_by_exit_status else grade

    async def run_again(self) -> Grade:
        return self.grade(await self.job.run(self.timeout, alone=True))

    async def run_trusted(self, *, alone: bool = False, keep_going: bool = False) -> TestRun:
        patch = await off_loop(self.read_trusted_patch)
        return await replace(self.job, patch=patch, keep_going=keep_going).run(self.timeout, alone=alone)

    def never_passed(self) -> set[str]:
        """A test that a later run does not report has not passed. Its id may hold a random value."""
        passed = (grade.run.results.keys() - _missed(grade) for grade in self.grades)
        return set().union(*map(_missed, self.grades)).difference(*passed)

    def is_unreliable(self, test: str, grade: Grade) -> bool:
        return test in self.expected.flaky or may_be_timing(grade.run.results[test].message)

    def reruns_deserved(self) -> int:
        last = self.grades[-1]
        if last.run.timed_out or last.unloaded:
            return 0
        if not self.expected.by_id and not last.required:
            end = "\n".join(last.run.output.strip().splitlines()[-1:])
            return RERUNS if not last.run.green and (self.expected.flaky_exit or "timed out" in end.lower()) else 0
        if not last.missed and last.shortfall:
            # Load can cause an error outside the tests, and a left-out test that flakes can spoil the exit status.
            spoiled = self.expected.only_exit_fails and last.run.with_outcome("failed")
            return UNRELIABLE_RERUNS if spoiled or may_be_timing(last.new_error or "") else 0
        # Tests that did not run may have been stopped by a flaky one, so only the failures are considered.
        failed = [test for test in self.never_passed() if last.run.outcome(test) == "failed"]
        reliable = {test for test in failed if not self.is_unreliable(test, last)}
        if failed and not reliable:
            return UNRELIABLE_RERUNS
        # Under an unstable id, the next run would try other values. A patch that fixes nothing was not just unlucky.
        hopeless = reliable & set(self.expected.unstable_ids) or (reliable & self.targets and not last.fixed)
        return RERUNS if failed and not hopeless else 0

    async def forgive_flakes(self) -> Grade:
        last, never_passed = self.grades[-1], self.never_passed()
        if len(self.grades) == 1 or last.run.timed_out:
            return last
        wavering = set().union(*map(_missed, self.grades)) - never_passed
        last = replace(last, passed_once=wavering)
        if never_passed:
            if not await self.trusted_code_fails_too(never_passed, last):
                failing = [grade for grade in self.grades if never_passed & _missed(grade)]
                return replace(failing[-1], passed_once=wavering)
            last = replace(last, fail_anyway=never_passed)
        # A test that the patch must fix has to pass every time, unless it turns out not to depend on the patch.
        doubts = {
            test: grade
            for grade in self.grades
            for test in wavering & self.targets
            if grade.run.outcome(test) == "failed" and not self.is_unreliable(test, grade)
        }
        for _ in range(UNRELIABLE_RERUNS):
            if doubts:
                baseline = self.grade(await replace(self.job, patch="").run(self.timeout, alone=True)).run
                doubts = {test: grade for test, grade in doubts.items() if baseline.outcome(test) != "passed"}
        return next(iter(doubts.values()), last)

    async def trusted_code_fails_too(self, tests: set[str], grade: Grade) -> bool:
        """Whether these tests now fail in the same way on code that passed them, so that the machine is the cause."""
        if not all(grade.run.outcome(test) == "failed" and self.is_unreliable(test, grade) for test in tests):
            return False
        if not self.expected.validated and tests - (set(self.expected.expected) - self.targets):
            return False
        for _ in range(RERUNS):
            results = self.grade(await self.run_trusted(alone=True)).run.results
            tests = {test for test in tests if not same_failure(grade.run.results[test], results.get(test))}
            if not tests:
                return True
        return False

    async def check_renames(self, grade: Grade) -> Grade:
        """If the reference still reports an id, the id is stable, and the patch has replaced that case with another."""
        if not self.expected.validated or not grade.new_ids:
            return grade
        reference = await self.run_trusted()
        moving = {family(test) for test in self.expected.expected if test not in reference.results}
        stable = {test for test in grade.new_ids if family(test) not in moving}
        return replace(grade, stable_ids=stable)

    async def check_later_steps(self, grade: Grade) -> Grade:
        """Failing tests stop `pytest && ruff check` early, so calibration never saw whether the later steps pass."""
        if self.expected.must_exit_zero or not self.expected.by_id:
            return grade
        trusted = await self.run_trusted(keep_going=True)
        same = WENT_ON in trusted.output and trusted.exit_code == grade.run.exit_code
        return replace(grade, exit_fails_anyway=same)


def _missed(grade: Grade) -> set[str]:
    return {note.id for note in grade.missed}
