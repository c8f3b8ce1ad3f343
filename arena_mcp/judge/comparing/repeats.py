"""Repeated runs of the same code, which show the tests that flake and the ids that change."""

from collections.abc import Hashable

from arena_mcp.judge.comparing.failures import may_be_timing
from arena_mcp.judge.comparing.ids import family, find_renames, renamed
from arena_mcp.judge.results import TestResult, TestRun


class Repeats:
    """In `runs`, each test keeps the id under which it was first reported."""

    def __init__(self) -> None:
        self.runs: list[TestRun] = []
        self.alone: list[TestRun] = []
        """The runs that had the machine to themselves."""
        self.tests: dict[str, TestResult] = {}
        self._changing: set[Hashable] = set()

    def add(self, run: TestRun, *, alone: bool = False) -> None:
        if run.cut_short and self.runs:
            return
        run = self.match_ids(run)
        self.tests |= {test: result for test, result in run.results.items() if test not in self.tests}
        self.runs.append(run)
        self.alone += [run] * alone

    def match_ids(self, run: TestRun) -> TestRun:
        """The run under the ids that were first reported. Those that differ are noted as changing."""
        renames = find_renames(self.tests, run, unstable=self.tests)
        self._changing |= set(map(family, renames.values()))
        return renamed(run, renames)

    def adopt_ids(self, other: "Repeats") -> None:
        """Use the other code's ids for the tests whose ids are known to change."""
        unstable = dict.fromkeys(other.unstable_ids)
        own = TestRun(
            results={test: it for test, it in self.tests.items() if test in unstable or test not in other.tests}
        )
        renames = find_renames(unstable, own, unstable)
        self.tests = renamed(TestRun(results=self.tests), renames).results
        self.runs, self.alone = ([renamed(run, renames) for run in runs] for runs in (self.runs, self.alone))

    @property
    def best(self) -> TestRun:
        return max(self.runs, key=lambda run: (run.green, run.passed))

    @property
    def unstable_ids(self) -> list[str]:
        return [test for test in self.tests if family(test) in self._changing] if self._changing else []

    @property
    def flaky(self) -> set[str]:
        """Tests that pass, or are reported, in only some of the runs."""
        return {
            test
            for test in self.tests
            if len({(run.outcome(test) == "passed", test in run.results) for run in self.runs}) > 1
        }

    def ever_passes(self, test: str) -> bool:
        return any(run.outcome(test) == "passed" for run in self.runs)

    def ever_skips(self, test: str) -> bool:
        return any(run.outcome(test) in ("skipped", "expected_failure") for run in self.runs)

    def always_reports(self, test: str) -> bool:
        return all(test in run.results for run in self.runs)

    def share_passed_alone(self, test: str) -> float:
        return sum(run.outcome(test) == "passed" for run in self.alone) / max(len(self.alone), 1)

    def failures(self, test: str) -> list[TestResult]:
        return [run.results[test] for run in self.runs if run.outcome(test) == "failed"]

    def may_be_timing(self, test: str) -> bool:
        return any(may_be_timing(failure.message) for failure in self.failures(test))
