"""The results of one run of a test command."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, cast

from pydantic import BaseModel, Field

from arena_mcp.domain.text import clip
from arena_mcp.judge.paths import is_test_file
from arena_mcp.sandbox.processes.commands import KILLED

TestOutcome = Literal["not_run", "passed", "expected_failure", "skipped", "failed"]
FailureKind = Literal["assertion", "exception", "broken"]

# Of several results under one id, the highest counts. A pass never hides a failure, and a skip never hides either.
RANK = {"not_run": 0, "skipped": 1, "expected_failure": 2, "passed": 3, "failed": 4}
VARYING = re.compile(r"(?:/[\w.@+~-]+){2,}|\b0x[0-9a-f]+|\b(?=[a-f-]*\d)[0-9a-f-]{8,}\b|\b\d+(?:\.\d+)*")
"""The parts of a message that may differ between runs: paths, addresses, random ids and numbers."""
SILENT_EXIT = "A test process exits with an error although no test failed."
"""The error for a runner that fails without saying why. A run with failing tests can never show it."""
COVERAGE_TOO_LOW = re.compile(
    r"coverage threshold for|does not meet .*threshold|Required test coverage .* not reached|Coverage failure"
    r"|incomplete coverage",
    re.IGNORECASE,
)
ASSERTION = re.compile(r"Assert|^Failed$|ExpectationFailed|ComparisonFailure", re.IGNORECASE)
MISTAKE = re.compile(
    r"^(Syntax|Indentation|Tab|Import|ModuleNotFound|Name|UnboundLocal|FixtureLookup|Reference|Compile)Error"
    r"|^AttributeError.*\bmodule '|^TypeError.*(\(\) (takes|missing|got) |is not a (function|constructor))"
    r"|Cannot find (module|package)|Failed to (load url|resolve import)"
)


class ProbeRecord(BaseModel):
    """One line from a probe inside a test process."""

    runner: str
    process: str
    outcome: TestOutcome | Literal["started", "loaded", "unloaded", "wildcard", "error", "exiting", "exited"]
    """`not_run` announces a test. `error` is a failure outside any test. `exiting` promises an `exited` record."""
    id: str = ""
    file: str = "."
    message: str = ""
    error: str = ""
    """The exception's type."""
    frames: list[str] = Field(default_factory=list)
    """Where in the repository it was raised, as `path:line`, innermost last."""
    inline: bool = False
    subtest: bool = False
    """The outcome is that of one subtest of the test `id`."""
    status: int = 0
    """The exit status of a process that has `exited`."""


class Parts(BaseModel):
    """Counts the results under one id: a test's subtests, and its runs if the command runs it more than once."""

    ran: int = 0
    skipped: int = 0
    """Skipped, expected to fail, or announced and never finished."""
    skipped_by_source: int = 0

    def skips_more_than(self, trusted: "Parts") -> bool:
        """Whether a part that should run was skipped. A fix may also reach new skips, or remove a case."""
        replaced = self.skipped > trusted.skipped and self.ran < trusted.ran
        return replaced or self.skipped_by_source > trusted.skipped_by_source


class TestResult(BaseModel):
    outcome: TestOutcome
    message: str = ""
    kind: FailureKind | None = None
    """Why it failed: a failed assertion, an exception in the code under test, or a broken test."""
    file: str = "."
    place: str | None = None
    """The `path:line` in the repository that raised."""
    runner: str = ""
    inline: bool = False
    """The test is in a source file, like a doctest or a Rust unit test."""
    parts: Parts | None = None
    """Set if there is more than one result under this id."""


class TestRun(BaseModel):
    results: dict[str, TestResult] = {}
    unloaded: dict[str, TestResult] = {}
    """Test files (Go: packages; "." for the whole suite) that could not be imported or compiled."""
    loaded: list[str] = []
    errors: list[str] = []
    """Failures outside any test, such as an unhandled rejection. Sorted, and worded the same in every run."""
    runners: list[str] = []
    """The runners that reported results. If there are none, only the exit status is known."""
    canaries: dict[str, str] = {}
    """For each test process whose canary did not fail, what happened instead."""
    wildcards: list[str] = []
    """The `path:line` of each `__eq__` that a test used and that accepts any value."""
    rewritten: list[str] = []
    """Test files that changed while the tests ran."""
    build_error: str = ""
    """How the build command failed, in which case no test ran."""
    output: str = ""
    exit_code: int = 0
    timed_out: bool = False
    overran: bool = False
    """It timed out at the limit on the whole run, although it was still making progress."""
    seconds: float = 0

    @property
    def passed(self) -> int:
        return len(self.with_outcome("passed"))

    @property
    def green(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def cut_short(self) -> bool:
        """Whether the time, memory or output limit ended the run."""
        return self.timed_out or self.exit_code == KILLED

    def outcome(self, test: str) -> TestOutcome:
        return self.results[test].outcome if test in self.results else "not_run"

    def with_outcome(self, *outcomes: TestOutcome) -> list[str]:
        return [test for test, result in self.results.items() if result.outcome in outcomes]

    @property
    def parts(self) -> dict[str, Parts]:
        return {test: result.parts for test, result in self.results.items() if result.parts}

    def mark_new_skips(self, trusted: dict[str, Parts]) -> None:
        """Fail each test that passes only by skipping a part that runs on the reference or the baseline."""
        for test, result in self.results.items():
            if result.outcome == "passed" and result.parts and result.parts.skips_more_than(trusted.get(test, Parts())):
                result.outcome, result.message = "failed", "A subtest or one run of this test is now skipped."


def fold(records: Iterable[ProbeRecord], canary: str | None, output: str = "") -> TestRun:
    run, records = TestRun(), list(records)
    by_test: dict[str, list[ProbeRecord]] = defaultdict(list)
    guarded: dict[str, ProbeRecord] = {}
    passing: dict[str, ProbeRecord] = {}
    for record in records:
        if record.runner not in run.runners:
            run.runners.append(record.runner)
        if record.outcome in ("error", "exiting", "exited"):
            continue
        if canary and canary in record.id:
            if record.process not in guarded or record.outcome == "passed":
                guarded[record.process] = record
        elif record.outcome == "loaded":
            run.loaded.append(record.file)
        elif record.outcome == "unloaded":
            run.unloaded[record.file] = _result(record, "failed")
        elif record.outcome == "wildcard":
            # The code may compare with a wildcard of its own, as a pattern matcher does.
            tests = {".", *(reports[0].file for reports in by_test.values())}
            if (record.file in tests or is_test_file(record.file)) and record.id not in run.wildcards:
                run.wildcards.append(record.id)
        elif record.outcome != "started":
            by_test[re.sub(r"\bat 0x[0-9a-f]{6,}", "at 0x…", record.id)].append(record)
            if record.outcome == "passed" and not record.subtest:
                passing.setdefault(record.process, record)
    run.results = {test: _combined(reports) for test, reports in by_test.items()}
    for process, record in passing.items() if canary else ():
        # The part after # is a process id. The part before it is the same in every run.
        scope = f"{record.runner} {process.partition('#')[0]}".strip()
        if process not in guarded:
            run.canaries[scope] = "vanished"
        elif guarded[process].outcome == "passed":
            run.canaries[scope] = f"passed ({guarded[process].message})" if guarded[process].message else "passed"
    # A coverage threshold is like a linter: the judge cannot know that correct code would meet it.
    explained = run.with_outcome("failed", "not_run") or run.unloaded or run.canaries or COVERAGE_TOO_LOW.search(output)
    run.errors = sorted({*_errors(records), *_exit_errors(records, bool(explained))})
    return run


def _combined(reports: list[ProbeRecord]) -> TestResult:
    # A subtest can fail its test, but only the test's own result says that it ran to the end.
    decisive = [report for report in reports if not report.subtest or report.outcome == "failed"]
    worst = max(decisive, key=lambda report: RANK[report.outcome], default=reports[0])
    result = _result(worst, cast(TestOutcome, worst.outcome) if decisive else "not_run")
    own = Counter(report.outcome == "not_run" for report in reports if not report.subtest)
    unfinished = max(own[True] - own[False], 0)
    skips = [report for report in reports if report.outcome in ("skipped", "expected_failure")]
    ran = sum(report.outcome in ("passed", "failed") for report in reports)
    if ran + len(skips) + unfinished > 1:
        by_source = sum(
            _raised_in_source(skip) for skip in skips if skip.outcome == "skipped" or skip.error == "XFailed"
        )
        result.parts = Parts(ran=ran, skipped=len(skips) + unfinished, skipped_by_source=by_source)
    return result


def _raised_in_source(record: ProbeRecord) -> bool:
    file = record.frames[-1].rpartition(":")[0] if record.frames else record.file
    return file != record.file and not is_test_file(file) and not file.endswith("conftest.py")


def _errors(records: list[ProbeRecord]) -> Iterator[str]:
    for record in records:
        if record.outcome == "error":
            message = VARYING.sub("…", record.message.strip().partition("\n")[0])[:200]
            yield message if record.file == "." else f"{record.file}: {message}"


def _exit_errors(records: list[ProbeRecord], explained: bool) -> Iterator[str]:
    """`explained` says that the results already account for an exit status other than 0."""
    exits = [record for record in records if record.outcome == "exited"]
    exited = {record.process for record in exits}
    crashed = any(record.outcome == "exiting" and record.process not in exited for record in records)
    # A shell reports a signal as 128 plus its number. mocha and Perl exit with the number of failed tests.
    if crashed or any(record.status > 128 and record.runner not in ("mocha", "tap") for record in exits):
        yield "A test process crashes."
    elif not explained and any(record.status for record in exits) and not any(_errors(records)):
        yield SILENT_EXIT


def _result(record: ProbeRecord, outcome: TestOutcome) -> TestResult:
    kind = _kind(record) if outcome == "failed" else None
    message = clip(record.message.strip(), 2000)
    # An expected failure may raise anywhere. The place matters only for a call to `pytest.xfail()`.
    place = (
        record.frames[-1] if record.frames and (outcome != "expected_failure" or record.error == "XFailed") else None
    )
    file, runner, inline = record.file, record.runner, record.inline
    return TestResult(outcome=outcome, message=message, kind=kind, place=place, file=file, runner=runner, inline=inline)


def _kind(record: ProbeRecord) -> FailureKind:
    files = [frame.rpartition(":")[0] for frame in record.frames]
    in_source = [file != record.file and not is_test_file(file) for file in files]
    if ASSERTION.search(record.error):
        return "exception" if in_source and in_source[-1] else "assertion"
    if any(in_source):
        return "exception"
    mistaken = record.outcome == "unloaded" or MISTAKE.search(f"{record.error}: {' '.join(record.message.split())}")
    return "broken" if mistaken else "exception"
