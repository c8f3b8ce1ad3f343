"""What an audit finds."""

from typing import Literal

from pydantic import BaseModel

from arena_mcp.domain.event_data import Data, Metrics
from arena_mcp.domain.verdicts import Flag, TestNote

AuditOutcome = Literal["defect_found", "no_defect_found", "inconclusive"]
Behaviour = Literal["passed", "failed", "timed_out", "flaky", "skipped", "not_run", "changed_source"]
FAILING: tuple[Behaviour, ...] = ("failed", "timed_out")

# The ids of failures that belong to no test.
WHOLE_COMMAND = "(the test command)"
WHOLE_SUITE = "."
OUTSIDE_TESTS = "(outside any test)"
JUDGE = "(the judge)"
IMPORTING = "(importing the code)"


class GeneratedTest(BaseModel):
    name: str
    file: str
    rationale: str = ""
    on_candidate: Behaviour
    """`failed` and `timed_out` mean twice, on fresh forks."""
    on_reference: Behaviour | None = None
    """Null where there is no reference."""
    valid: bool
    set_aside: str | None = None
    """Why it is not valid."""
    failure: Literal["assertion", "exception", "broken"] | None = None
    """An assertion that did not hold, an exception in the code, or a mistake in the test."""
    output: str = ""

    @property
    def finds_defect(self) -> bool:
        return self.valid and self.on_candidate in FAILING


class Score(BaseModel):
    """A count of the valid generated tests that ran. It is not a probability that the code is right."""

    passed: int = 0
    total: int = 0


class Citation(BaseModel):
    url: str
    title: str = ""
    excerpt: str
    matched: bool
    """The retrieved page contains it. That shows where it is from, not that a test interprets it correctly."""
    checked: bool = True
    """False if the page could not be retrieved, or if no test cites it. `matched` then says nothing."""
    tests: list[str] = []
    """The generated tests that cite it."""


class ExistingTests(Data):
    """The results of the repository's own tests on the code under audit."""

    tests_passed: int = 0
    tests_total: int = 0
    regressions: list[TestNote] = []
    """They fail twice under the change, and did not fail on its base."""
    failing_tests: list[TestNote] = []
    """They were to pass, and do not."""
    already_failing: list[str] = []
    """They fail on the base too, so they do not count against the change."""
    dropped_tests: list[str] = []
    """They passed on the base, and the change removes or skips them."""
    broken_tests: list[TestNote] = []
    """They cannot run, because of a mistake of their own or a missing package, so they say nothing about the code."""
    flaky_tests: list[str] = []
    """They fail in only some runs of the same code, so they do not count."""
    by_id: bool = True
    """False where only the command's exit status could be read."""
    tests_problem: str | None = None
    """Why the tests could not show whether the code works. Unless a defect is found, the audit is then inconclusive."""
    tests_output: str = ""
    """The command's output, if there is a `tests_problem`."""
    flags: list[Flag] = []


class Findings(ExistingTests):
    """An audit's report, beside what every report has."""

    outcome: AuditOutcome | None = None
    """Null until the audit has ended. One that is cancelled or stops with an error is `inconclusive`."""
    validated: bool = False
    score: Score = Score()
    generated_tests: list[GeneratedTest] = []
    test_source: str = ""
    patch: str = ""
    base: str | None = None
    research: list[Citation] = []
    caveats: list[str] = []
    execution_log: str = ""


class AuditedCode(BaseModel):
    """What was audited and against what, so that a report can be read on its own."""

    subject: str = ""
    commit: str | None = None
    """The commit that an audited branch was at."""
    expected_behavior: str = ""
    """The stated behaviour. Empty if there is none."""
    test_command: str | None = None
    pasted_source: str | None = None
    pasted_tests: str | None = None


class LaneFindings(BaseModel):
    lane: int
    outcome: AuditOutcome
    score: Score
    generated_tests: list[GeneratedTest]


class Difference(BaseModel):
    """A generated test on which patches that were all judged `solved` disagree."""

    name: str
    valid: bool
    passes: list[int]
    fails: list[int]


class Verification(Data):
    """A race's `verification`: the same generated tests on every lane's patch."""

    validated: bool = False
    lanes: list[LaneFindings] = []
    differences: list[Difference] = []
    test_source: str = ""
    caveats: list[str] = []
    model: str | None = None
    metrics: Metrics = Metrics()
