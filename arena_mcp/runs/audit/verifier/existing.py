"""Runs a repository's existing tests on the code being audited."""

from collections.abc import Collection
from dataclasses import replace

from arena_mcp.domain.event_data import TestResultData, TestStage
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.evidence.audits import ExistingTests
from arena_mcp.domain.text import clip, count
from arena_mcp.domain.verdicts import TestNote
from arena_mcp.judge.calibration import MAX_OUTPUT
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.jobs import TestJob
from arena_mcp.judge.results import TestRun

WHOLE_COMMAND = "(the test command)"


async def compare(
    base: TestJob, change: TestJob, changed: Collection[str], timeout: float, emit: Emit
) -> ExistingTests:
    """Run each side's own tests. Unlike a lane's patch, a change may edit tests, so dropped tests are listed."""
    before = await _run(base, timeout, "baseline", "the base", emit)
    after = await _run(change, timeout, "judge", "the change", emit)
    broken = _broken(before, after, changed)
    if broken:
        after = await _run(change, timeout, "judge", "the change, again", emit, alone=True)
        broken = {test: note for test, note in _broken(before, after, changed).items() if test in broken}
    gone = [test for test in before.with_outcome("passed") if after.outcome(test) != "passed"]
    return ExistingTests(
        tests_passed=after.passed,
        tests_total=len(after.with_outcome("passed", "failed", "not_run")),
        regressions=list(broken.values()),
        already_failing=[test for test in _failures(after) if test in _failures(before)],
        dropped_tests=[test for test in gone if test not in broken and after.outcome(test) != "failed"],
    )


async def failing_as_it_stands(code: TestJob, expected: ExpectedTests, timeout: float, emit: Emit) -> ExistingTests:
    """Run only the visible tests. The hidden tests would reveal the bug that the verifier is meant to find."""
    run = await _run(code, timeout, "judge", "the code", emit)
    failures = _failures(run)
    if failures:
        again = _failures(await _run(code, timeout, "judge", "the code, again", emit, alone=True))
        left_out = {note.id for note in expected.left_out}
        failures = {test: note for test, note in failures.items() if test in again and test not in left_out}
    total = len(run.with_outcome("passed", "failed", "not_run"))
    return ExistingTests(tests_passed=run.passed, tests_total=total, failing_tests=list(failures.values()))


async def _run(
    job: TestJob, timeout: float, stage: TestStage, name: str, emit: Emit, *, alone: bool = False
) -> TestRun:
    run = await replace(job, hidden=False).run(timeout, alone=alone)
    data = TestResultData(stage=stage, passed=run.passed, total=len(run.results), output=clip(run.output, MAX_OUTPUT))
    message = f"Existing tests on {name}: {run.passed} of {count(len(run.results), 'test')} passed."
    emit(EventType.TEST_RESULT, message, duration_ms=round(run.seconds * 1000), data=data)
    return run


def _failures(run: TestRun) -> dict[str, TestNote]:
    failed = {test: run.results[test] for test in run.with_outcome("failed")} | run.unloaded
    notes = {test: TestNote(id=test, outcome="failed", message=result.message) for test, result in failed.items()}
    # A runner that finds no tests also exits with an error, but that is not a failure.
    if run.timed_out or (not run.green and not notes and (run.results or not run.runners)):
        outcome = "timed_out" if run.timed_out else "failed"
        notes[WHOLE_COMMAND] = TestNote(id=WHOLE_COMMAND, outcome=outcome, message=clip(run.output, 2000))
    return notes


def _broken(before: TestRun, after: TestRun, changed: Collection[str]) -> dict[str, TestNote]:
    known = _failures(before)
    broken = {test: note for test, note in _failures(after).items() if test not in known}
    if broken:
        return broken
    # An early exit does not fail any test, but it leaves unchanged tests without a result.
    for test in before.with_outcome("passed"):
        untouched = before.results[test].file not in changed and before.results[test].file != "."
        if (test in after.results and after.outcome(test) == "not_run") or (untouched and not after.passed):
            broken[test] = TestNote(id=test, outcome="not_run", message="It passed on the base, and no longer runs.")
    for scope in after.canaries.keys() - before.canaries.keys():
        message = f"A test that must fail was added to the run, and it {after.canaries[scope]}."
        broken[scope] = TestNote(id=f"(canary in {scope})", outcome="failed", message=message)
    return broken
