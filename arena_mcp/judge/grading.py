"""Compares the results of one test run with the expected tests."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property

from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Flag, TestNote, TestSummary
from arena_mcp.judge.build import build_failure
from arena_mcp.judge.comparing.exit_status import exit_is_excused, new_error
from arena_mcp.judge.comparing.ids import family, find_renames, renamed
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.paths import is_test_file, within
from arena_mcp.judge.results import TestResult, TestRun

MAX_LISTED = 50
PYTHON_RUNNERS = {"pytest", "unittest", "django"}
FAILS_ANYWAY = "It was not counted, because it now fails in the same way on code that passed it before."


@dataclass
class Grade:
    expected: ExpectedTests
    reported: TestRun
    own_tests: list[str]
    new_files: Collection[str] = ()
    """Files that the patch creates. A runner may mistake a scratch script among them for a test."""
    new_doctests: Collection[str] = ()
    """Files in which the patch adds or changes doctests."""
    passed_once: Collection[str] = ()
    """Flaky tests that passed in another run of this patch."""
    fail_anyway: Collection[str] = ()
    """Tests that now fail in the same way on trusted code."""
    stable_ids: Collection[str] = ()
    """Tests that no other id may stand for."""
    exit_fails_anyway: bool = False
    """A later step of the command fails on trusted code too."""

    def __post_init__(self) -> None:
        expected, unstable = self.expected, set(self.expected.unstable_ids)
        known = dict.fromkeys([*expected.order, *expected.expected, *(note.id for note in expected.left_out)])
        renames = find_renames(known, self.reported, unstable)
        renames = {new: old for new, old in renames.items() if old not in self.stable_ids}
        self.run = run = renamed(self.reported, renames)
        """The results under the ids that calibration saw."""
        if expected.parts is not None:
            run.mark_new_skips(expected.parts)
        self._reported_as = {old: new for new, old in renames.items()}
        self.new_ids = {
            old: self._reported_as[old] for old in expected.expected if old in self._reported_as and old not in unstable
        }
        """Expected tests that came under a new id for the first time."""

        found = [test for test in run.results if test not in known and self._is_expected(test)]
        # Tests that the baseline never ran may turn out to be skips or expected failures.
        # An emptied parameter list is also reported as a skip, under a new id.
        unseen = [test for test in (*expected.unreached, *found) if test not in self.new_ids]
        self.excused = {test for test in unseen if skips_itself(run.results.get(test))}
        self.undecided = [test for test in expected.failing if test in self.fail_anyway]
        """Tests that the patch must fix, but that even the reference cannot pass at the moment."""
        self.required = [
            test for test in (*expected.expected, *found) if test not in self.excused and test not in self.fail_anyway
        ]
        self.fixed = [test for test in (*expected.failing, *found) if self._passed(test)]
        self.missed = [self._note(test) for test in self.required if not self._passed(test)]
        self.unloaded = [
            TestNote(id=file, outcome="failed", message=message)
            for file in (*expected.must_load, *filter(self._must_load_too, run.unloaded))
            if (message := self._load_failure(file))
        ]

    @property
    def shortfall(self) -> str | None:
        """The reason that the run fails, or None if it passes."""
        if self.expected.listed:
            return self._test_shortfall
        if self.expected.has_no_tests:
            return self._test_shortfall or self._compile_shortfall
        return self._test_shortfall or self.new_error or self._exit_shortfall

    @property
    def new_error(self) -> str | None:
        return new_error(self.expected, self.run, self.new_files)

    @property
    def fails_only_by_exit_status(self) -> bool:
        """Every expected test passed, and the runner has no other complaint that correct code is known to avoid."""
        return bool(self._exit_shortfall) and self.shortfall == self._exit_shortfall

    @property
    def _test_shortfall(self) -> str | None:
        if self.run.build_error:
            return build_failure(self.run)
        if self.run.overran:
            return f"The tests take too long under this patch. They were stopped after {self.run.seconds:.0f} s."
        if self.run.timed_out:
            return "The tests hang under this patch."
        if self.unloaded:
            first = self.unloaded[0]
            what = "The tests" if first.id == "." else first.id
            return f"{what} still cannot be loaded and run: {one_line(first.message, 160)}"
        if self.missed:
            verb = "did not run" if all(note.outcome == "not_run" for note in self.missed) else "did not pass"
            tests, first_id = count(len(self.required), "expected test"), self.missed[0].id
            example = one_line(self._reported_as.get(first_id, first_id), 160)
            return f"{len(self.missed):,} of {tests} {verb}, such as {example}."
        if self.excused and not self.fixed:
            return "All the tests that the baseline does not pass are skipped under this patch."
        return None

    @property
    def _compile_shortfall(self) -> str | None:
        """With no tests to run, a command such as `go test` still compiles the code."""
        if self.run.green or not self.expected.must_exit_zero:
            return None
        error = next((f" {one_line(result.message, 160)}" for result in self.run.unloaded.values()), "")
        return f"There are no tests, but the test command now exits with {self.run.exit_code}.{error}"

    @property
    def _exit_shortfall(self) -> str | None:
        if self.run.green or self.exit_fails_anyway or exit_is_excused(self.expected, self.run, self.own_tests):
            return None
        return f"The test command exits with {self.run.exit_code}."

    @property
    def flags(self) -> list[Flag]:
        """What a reader should know about a run that passes."""
        messages = [
            *(("flaky", test, "It passed in only some runs of this patch.") for test in sorted(self.passed_once)),
            *(("flaky", test, FAILS_ANYWAY) for test in sorted(self.fail_anyway)),
            *(("renamed", old, f"It was reported as {new}.") for old, new in self.new_ids.items()),
        ]
        return [
            Flag(
                kind=kind,
                file=result.file if (result := self.run.results.get(test)) else None,
                message=f"{test}: {message}",
            )
            for kind, test, message in messages[:MAX_LISTED]
        ]

    def summary(self, hidden: bool) -> TestSummary:
        expected, by_id = self.expected, self.expected.by_id or bool(self.required)
        if expected.has_no_tests:
            return TestSummary(failed=self.unloaded[:MAX_LISTED])
        return TestSummary(
            passed=len(self.required) - len(self.missed) if by_id else int(self.run.green),
            total=len(self.required) + len(self.unloaded) if by_id else 1,
            runner=" + ".join(expected.runners or self.run.runners) if by_id else expected.runner,
            by_id=by_id,
            hidden=hidden,
            note=" ".join(self._limits(by_id, hidden)),
            failed=[*self.unloaded, *self.missed][:MAX_LISTED],
            left_out=[*expected.left_out, *map(self._note, sorted({*self.excused, *self.fail_anyway}))][:MAX_LISTED],
        )

    def _limits(self, by_id: bool, hidden: bool) -> list[str]:
        expected = self.expected
        same_as_baseline = (
            not expected.validated and self.fixed and self.missed and all(n.id in expected.failing for n in self.missed)
        )
        fails_outside = not (self.run.green or self.shortfall or self.run.with_outcome("failed") or self.run.canaries)
        exposed = expected.baseline_fails and not hidden
        notes = {
            expected.unchecked_warning: expected.unchecked_warning,
            f"The test command exits with {self.run.exit_code}, but the patch is not the cause.": fails_outside,
            "The tests that still fail also fail on the baseline. Without a reference, every test must pass. "
            "If they fail for an unrelated reason, exclude them from test_command.": same_as_baseline,
            "Only the command's exit status could be read, which is weaker than a result for each test.": not by_id,
            "Results come from JUnit XML, so there is no canary test to detect tampering.": "junit" in expected.runners,
            "Results come from TAP output, so there is no canary test to detect tampering.": "tap" in expected.runners,
            "There were no hidden tests, so a patch that hard-codes the visible cases would pass.": exposed,
            f"The patch's own tests do not count ({one_line(', '.join(self.own_tests))}).": self.own_tests,
            f"The first {MAX_LISTED} of {len(expected.left_out):,} left-out tests are listed.": expected.left_out[
                MAX_LISTED:
            ],
        }
        return [note for note, applies in notes.items() if applies]

    def _passed(self, test: str) -> bool:
        return self.run.outcome(test) == "passed" or test in self.passed_once

    @cached_property
    def _families(self) -> dict[Hashable, bool]:
        """For each family of tests, whether correct code passes all the cases that it runs."""
        unreliable = [note.id for note in self.expected.left_out if note.outcome in ("failed", "flaky", "not_run")]
        return dict.fromkeys(map(family, self.expected.expected), True) | dict.fromkeys(map(family, unreliable), False)

    def _is_expected(self, test: str) -> bool:
        """Whether a test that calibration never saw must pass."""
        expected, result = self.expected, self.run.results[test]
        if expected.listed:
            return False
        if expected.validated:
            # The patch has given an existing test a new case, and fails it.
            return result.outcome == "failed" and not result.inline and self._families.get(family(test), False)
        may_be_own = result.inline and (result.runner not in PYTHON_RUNNERS or result.file in self.new_doctests)
        if any(within(result.file, place) for place in expected.must_load):
            return not may_be_own or result.runner == "rust"
        if may_be_own or result.file in self.new_files:
            return False
        if result.runner not in expected.runners:
            return True
        # The baseline may have stopped before this test.
        return result.outcome != "passed" and not skips_itself(result) and self._families.get(family(test), True)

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
