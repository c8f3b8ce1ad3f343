"""The results of one run of a test command."""

import re
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from arena_mcp.domain.text import clip
from arena_mcp.judge.paths import is_test_file
from arena_mcp.sandbox.processes.commands import KILLED

TestOutcome = Literal["not_run", "passed", "expected_failure", "skipped", "failed"]
FailureKind = Literal["assertion", "exception", "broken"]

# A test reported twice keeps its worst outcome, so that a forged pass cannot hide a real failure.
RANK = {"not_run": 0, "passed": 1, "expected_failure": 2, "skipped": 3, "failed": 4}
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
    outcome: TestOutcome | Literal["started", "loaded", "unloaded", "wildcard"]
    id: str = ""
    file: str = "."
    message: str = ""
    error: str = ""
    """The exception's type."""
    frames: list[str] = []
    """Where in the repository it was raised, as `path:line`, innermost last."""
    inline: bool = False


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


def fold(records: Iterable[ProbeRecord], canary: str | None) -> TestRun:
    run = TestRun()
    guarded: dict[str, ProbeRecord] = {}
    passing: dict[str, ProbeRecord] = {}
    for record in records:
        if record.runner not in run.runners:
            run.runners.append(record.runner)
        if canary and canary in record.id:
            if record.process not in guarded or record.outcome == "passed":
                guarded[record.process] = record
        elif record.outcome == "loaded":
            run.loaded.append(record.file)
        elif record.outcome == "unloaded":
            run.unloaded[record.file] = _result(record, "failed")
        elif record.outcome == "wildcard":
            # The code may compare with a wildcard of its own, as a pattern matcher does.
            tests = {".", *(result.file for result in run.results.values())}
            if (record.file in tests or is_test_file(record.file)) and record.id not in run.wildcards:
                run.wildcards.append(record.id)
        elif record.outcome != "started":
            test = re.sub(r"\bat 0x[0-9a-f]{6,}", "at 0x…", record.id)
            if test not in run.results or RANK[record.outcome] > RANK[run.results[test].outcome]:
                run.results[test] = _result(record, record.outcome)
            if record.outcome == "passed":
                passing.setdefault(record.process, record)
    for process, record in passing.items() if canary else ():
        # The part after # is a process id. The part before it is the same in every run.
        scope = f"{record.runner} {process.partition('#')[0]}".strip()
        if process not in guarded:
            run.canaries[scope] = "vanished"
        elif guarded[process].outcome == "passed":
            run.canaries[scope] = f"passed ({guarded[process].message})" if guarded[process].message else "passed"
    return run


def _result(record: ProbeRecord, outcome: TestOutcome) -> TestResult:
    kind = _kind(record) if outcome == "failed" else None
    message = clip(record.message.strip(), 2000)
    # An expected failure may raise anywhere. The place matters only for a call to `pytest.xfail()`.
    place = (
        record.frames[-1] if record.frames and (outcome != "expected_failure" or record.error == "XFailed") else None
    )
    shared = record.model_dump(include={"file", "runner", "inline"})
    return TestResult(outcome=outcome, message=message, kind=kind, place=place, **shared)


def _kind(record: ProbeRecord) -> FailureKind:
    files = [frame.rpartition(":")[0] for frame in record.frames]
    in_source = [file != record.file and not is_test_file(file) for file in files]
    if ASSERTION.search(record.error):
        return "exception" if in_source and in_source[-1] else "assertion"
    if any(in_source):
        return "exception"
    mistaken = record.outcome == "unloaded" or MISTAKE.search(f"{record.error}: {' '.join(record.message.split())}")
    return "broken" if mistaken else "exception"
