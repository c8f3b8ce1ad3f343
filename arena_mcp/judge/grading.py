"""Compares the results of one test run with the expected tests."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import TestNote, TestSummary
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.paths import is_test_file, within
from arena_mcp.judge.results import TestResult, TestRun

MAX_LISTED = 50
TIMED_OUT = re.compile(r"timed? ?out|deadline", re.IGNORECASE)


@dataclass
class Grade:
    expected: ExpectedTests
    run: TestRun
    own_tests: list[str]
    new_files: Collection[str] = ()
    """Files that the patch creates. A runner may mistake a scratch script among them for a test."""

    def __post_init__(self) -> None:
        expected, run = self.expected, self.run
        known = {*expected.expected, *(note.id for note in expected.left_out)}
        found = [test for test, result in run.results.items() if test not in known and self._is_expected(result)]
        # Tests that the baseline never ran may turn out to be skips or expected failures.
        self.excused = {test for test in (*expected.unreached, *found) if skips_itself(run.results.get(test))}
        self.required = [test for test in (*expected.expected, *found) if test not in self.excused]
        self.fixed = [test for test in (*expected.failing, *found) if run.outcome(test) == "passed"]
        self.missed = [self._note(test) for test in self.required if run.outcome(test) != "passed"]
        self.unloaded = [
            TestNote(id=file, outcome="failed", message=message)
            for file in (*expected.must_load, *filter(self._must_load_too, run.unloaded))
            if (message := self._load_failure(file))
        ]

    @property
    def shortfall(self) -> str | None:
        """The reason that the run fails, or None if it passes."""
        run = self.run
        if run.timed_out:
            return "The tests hang under this patch."
        if self.unloaded:
            first = self.unloaded[0]
            what = "The tests" if first.id == "." else first.id
            return f"{what} still cannot be loaded and run: {one_line(first.message, 160)}"
        if self.missed:
            verb = "did not run" if all(note.outcome == "not_run" for note in self.missed) else "did not pass"
            tests = count(len(self.required), "expected test")
            return f"{len(self.missed):,} of {tests} {verb}, such as {one_line(self.missed[0].id, 160)}."
        if self.excused and not self.fixed:
            return "All the tests that the baseline does not pass are skipped under this patch."
        # Other tests are allowed to fail, and coverage may drop because the patch's own tests were removed.
        explained = run.with_outcome("failed") or run.canaries or (self.own_tests and "coverage" in run.output.lower())
        if not run.green and (not self.expected.by_id or (self.expected.must_exit_zero and not explained)):
            return f"The test command exits with {run.exit_code}."
        return None

    @property
    def may_be_slow(self) -> bool:
        """The run timed out, or every failure is a test that reached its own time limit."""
        return self.run.timed_out or (bool(self.missed) and all(TIMED_OUT.search(n.message) for n in self.missed))

    @property
    def may_be_flaky(self) -> bool:
        """Every failure is a test that passes on the baseline."""
        passing = set(self.expected.expected) - set(self.expected.failing)
        only_passing = all(note.id in passing and note.outcome == "failed" for note in self.missed)
        return bool(self.missed) and only_passing and not self.unloaded and not self.run.timed_out

    def summary(self, hidden: bool) -> TestSummary:
        expected, by_id = self.expected, self.expected.by_id or bool(self.required)
        return TestSummary(
            passed=len(self.required) - len(self.missed) if by_id else int(self.run.green),
            total=len(self.required) + len(self.unloaded) if by_id else 1,
            runner=" + ".join(expected.runners or self.run.runners) if by_id else expected.runner,
            by_id=by_id,
            hidden=hidden,
            note=" ".join(self._limits(by_id, hidden)),
            failed=[*self.unloaded, *self.missed][:MAX_LISTED],
            left_out=[*expected.left_out, *map(self._note, sorted(self.excused))][:MAX_LISTED],
        )

    def _limits(self, by_id: bool, hidden: bool) -> list[str]:
        expected = self.expected
        same_as_baseline = (
            not expected.validated and self.fixed and self.missed and all(n.id in expected.failing for n in self.missed)
        )
        notes = {
            "The tests that still fail also fail on the baseline. Without a reference, every test must pass. "
            "If they fail for an unrelated reason, exclude them from test_command.": same_as_baseline,
            "Only the command's exit status could be read, which is weaker than a result for each test.": not by_id,
            "Results come from JUnit XML, so there is no canary test to detect tampering.": "junit" in expected.runners,
            "There were no hidden tests, so a patch that hard-codes the visible cases would pass.": not hidden,
            f"The patch's own tests were not run ({one_line(', '.join(self.own_tests))}).": self.own_tests,
            f"The first {MAX_LISTED} of {len(expected.left_out):,} left-out tests are listed.": expected.left_out[
                MAX_LISTED:
            ],
        }
        return [note for note, applies in notes.items() if applies]

    def _is_expected(self, result: TestResult) -> bool:
        """Whether a test that the baseline never reported must pass."""
        expected = self.expected
        if expected.validated:
            return False
        if any(within(result.file, place) for place in expected.must_load):
            return not result.inline or result.runner == "rust"
        if result.inline or result.file in self.new_files:
            return False
        if result.runner not in expected.runners:
            return True
        # The baseline may have stopped before this test, or it may be a flaky test whose name changes.
        renamed = any(note.outcome == "flaky" and note.id not in self.run.results for note in expected.left_out)
        return result.outcome != "passed" and not skips_itself(result) and not renamed

    def _must_load_too(self, file: str) -> bool:
        """Whether a file that fails to load counts as a failure although the baseline never reached it."""
        expected = self.expected
        known = any(within(file, place) for place in (*expected.must_load, *expected.test_files, *self.new_files))
        return not expected.validated and not known and is_test_file(file)

    def _load_failure(self, place: str) -> str | None:
        run = self.run
        for file, result in run.unloaded.items():
            if within(file, place) or within(place, file):
                return result.message or "It cannot be imported."
        passed = any(within(result.file, place) and result.outcome == "passed" for result in run.results.values())
        skipped = any(within(result.file, place) and test != result.file for test, result in run.results.items())
        return None if passed or skipped or place in run.loaded else "None of its tests ran."

    def _note(self, test: str) -> TestNote:
        if test in self.run.results:
            return TestNote(id=test, outcome=self.run.outcome(test), message=self.run.results[test].message[:500])
        causes = [result.message for file, result in self.run.unloaded.items() if file in test]
        causes += [result.message for result in self.run.unloaded.values()]
        return TestNote(id=test, outcome="not_run", message=causes[0][:500] if causes else "It was not reported.")


def skips_itself(result: TestResult | None) -> bool:
    """Whether the test itself asked to be skipped, as opposed to the code under test."""
    if result is None or result.outcome not in ("skipped", "expected_failure"):
        return False
    file = result.place.rpartition(":")[0] if result.place else result.file
    return file == result.file or is_test_file(file) or file.endswith("conftest.py")
