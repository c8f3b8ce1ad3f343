"""Runs a repository's existing tests on the code being audited."""

from collections.abc import Collection
from dataclasses import replace

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.event_data import TestResultData, TestStage
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.evidence.audits import OUTSIDE_TESTS, WHOLE_COMMAND, WHOLE_SUITE, ExistingTests
from arena_mcp.domain.text import clip, count, one_line
from arena_mcp.domain.verdicts import TestNote
from arena_mcp.judge.calibration import MAX_OUTPUT
from arena_mcp.judge.comparing.ids import find_renames, renamed
from arena_mcp.judge.expected import TIME_FACTOR, ExpectedTests
from arena_mcp.judge.jobs import TestJob
from arena_mcp.judge.paths import has_test_name, within
from arena_mcp.judge.results import TestResult, TestRun
from arena_mcp.judge.source import edits
from arena_mcp.runs.audit.verifier.mistakes import could_not_start, found_no_tests, is_broken, lacks_package
from arena_mcp.runs.audit.verifier.steps import LATER_STEP_FAILS, STEPS_NOT_RUN, run_every_step
from arena_mcp.sandbox.trees import off_loop

MAX_SHOWN_OUTPUT = 4000
Notes = dict[str, TestNote]


async def compare(
    base: TestJob, change: TestJob, changed: Collection[str], timeout: float, emit: Emit
) -> ExistingTests:
    """Run each side's own tests. Unlike a lane's patch, a change may edit tests, so dropped tests are listed."""
    befores = [await _run(base, timeout, "baseline", "the base", emit)]
    # The change may add tests, which the base's time does not cover.
    change = replace(change, limit=TIME_FACTOR * (befores[0].seconds + timeout))
    afters = [await _run(change, timeout, "judge", "the change", emit)]
    if _failures(afters[0]) or any(afters[0].outcome(test) != "passed" for test in befores[0].with_outcome("passed")):
        # One run of a side cannot tell a flaky test from a broken one.
        afters.append(await _run(change, timeout, "judge", "the change, again", emit, alone=True))
        befores.append(await _run(base, timeout, "baseline", "the base, again", emit, alone=True))
    existing = await off_loop(_compared, befores, afters, changed, change.challenge)
    if not existing.regressions or afters[-1].timed_out:
        return existing
    afters.append(await _run(change, timeout, "judge", "the change, a third time", emit, alone=True))
    return await off_loop(_compared, befores, afters, changed, change.challenge)


async def failing_as_it_stands(code: TestJob, expected: ExpectedTests, timeout: float, emit: Emit) -> ExistingTests:
    """Run only the visible tests. The hidden tests would reveal the bug that the verifier is meant to find."""
    runs = [await _run(code, timeout, "judge", "the code", emit, every_step=False)]
    if _failures(runs[0]):
        runs.append(await _run(code, timeout, "judge", "the code, again", emit, alone=True, every_step=False))
    return await off_loop(_as_it_stands, runs, expected, code.challenge)


async def _run(
    job: TestJob,
    timeout: float,
    stage: TestStage,
    name: str,
    emit: Emit,
    *,
    alone: bool = False,
    every_step: bool = True,
) -> TestRun:
    job = replace(job, hidden=False)
    run = await (run_every_step(job, timeout, alone=alone) if every_step else job.run(timeout, alone=alone))
    data = TestResultData(stage=stage, passed=run.passed, total=len(run.results), output=clip(run.output, MAX_OUTPUT))
    result = f"{run.passed} of {count(len(run.results), 'test')} passed" if run.results else f"the command {_end(run)}"
    emit(
        EventType.TEST_RESULT, f"Existing tests on {name}: {result}.", duration_ms=round(run.seconds * 1000), data=data
    )
    return run


def _compared(
    befores: list[TestRun], afters: list[TestRun], changed: Collection[str], challenge: Challenge
) -> ExistingTests:
    befores, afters = _with_shared_ids(befores, afters, changed)
    before, after = befores[-1], afters[-1]
    worse, sometimes_worse = _repeated([_worse(old, new, changed, challenge) for old in befores for new in afters])
    failing, sometimes_failing = _repeated([_failures(run) for run in afters])
    flaky = [test for test in dict.fromkeys([*sometimes_worse, *sometimes_failing]) if test not in worse]
    unblocked = [test for test in worse if all(_never_reached(test, run, after) for run in befores)]
    blamed = {*worse, *(_load_error(after, before.results[test].file) for test in worse if test in before.results)}
    unusable = {*after.unloaded, *(test for test, result in _failed(after).items() if is_broken(result, challenge))}
    broken = [note for test, note in failing.items() if test in unusable and test not in blamed]
    unlisted = {WHOLE_COMMAND, *worse, *flaky, *(note.id for note in broken)}
    existing = ExistingTests(
        tests_passed=after.passed,
        tests_total=len({*_counted(after), *(test for test in worse if test in before.results)}),
        regressions=[note for test, note in worse.items() if test not in unblocked],
        failing_tests=[worse[test] for test in unblocked],
        broken_tests=broken,
        flaky_tests=flaky,
        already_failing=[test for test in _failures(before) if test in failing and test not in unlisted],
        dropped_tests=[test for test in _dropped(befores, afters) if test not in unlisted],
    )
    return _with_problem(existing, after, challenge)


def _as_it_stands(runs: list[TestRun], expected: ExpectedTests, challenge: Challenge) -> ExistingTests:
    runs, _ = _with_same_ids(runs)
    run, left_out = runs[-1], {note.id for note in expected.left_out}
    failures, flaky = _repeated([_failures(each) for each in runs])
    known = find_renames([*expected.order, *left_out], run, expected.unstable_ids)
    failing = [note for test, note in failures.items() if known.get(test, test) not in left_out]
    existing = ExistingTests(tests_passed=run.passed, tests_total=len(_counted(run)), flaky_tests=flaky)
    if expected.validated:  # The reference passes these tests, so neither they nor the command are at fault.
        return existing.model_copy(update={"failing_tests": failing, "by_id": _by_id(run)})
    broken = {test for test, result in _failed(run).items() if is_broken(result, challenge)}
    excused = broken | ({WHOLE_COMMAND, WHOLE_SUITE} if could_not_start(run, challenge) else set())
    existing.broken_tests = [note for note in failing if note.id in broken]
    existing.failing_tests = [note for note in failing if note.id not in excused]
    return _with_problem(existing, run, challenge)


def _with_same_ids(runs: list[TestRun]) -> tuple[list[TestRun], set[str]]:
    """Runs of the same code under the ids of the first, and the ids that change between them."""
    first = runs[0].results
    renames = [find_renames(first, run, unstable=first) for run in runs]
    return list(map(renamed, runs, renames)), {test for each in renames for test in each.values()}


def _with_shared_ids(
    befores: list[TestRun], afters: list[TestRun], changed: Collection[str]
) -> tuple[list[TestRun], list[TestRun]]:
    """Give the base's tests the ids that they have in the change."""
    (befores, unstable), (afters, _) = _with_same_ids(befores), _with_same_ids(afters)
    # In a file that the change edits, a new id may well be a new test.
    known = {
        test: result
        for test, result in befores[0].results.items()
        if test in unstable or test in afters[0].results or result.file not in changed
    }
    renames = {old: new for new, old in find_renames(known, afters[0], unstable).items()}
    return [renamed(run, renames) for run in befores], afters


def _worse(before: TestRun, after: TestRun, changed: Collection[str], challenge: Challenge) -> Notes:
    """What works in one run of the base, or is new, and fails in one run of the change."""
    known, passed = _failures(before), before.with_outcome("passed")
    worse = {test: note for test, note in _failures(after).items() if test not in known}
    for test, result in _failed(after).items():
        if before.outcome(test) != "passed" and lacks_package(result, challenge):
            worse.pop(test, None)
    # A file that no longer loads stands for each of the tests that passed in it.
    for test in passed:
        if after.outcome(test) == "not_run" and (place := _load_error(after, before.results[test].file)):
            worse.pop(place, None)
            worse[test] = TestNote(id=test, outcome="failed", message=after.unloaded[place].message)
    return worse or _silenced(before, after, changed)


def _never_reached(test: str, before: TestRun, after: TestRun) -> bool:
    """If the base never got as far as a test, nothing shows that the change is what broke it."""
    if test in before.results:
        return before.outcome(test) == "not_run"
    if test not in after.results:
        return STEPS_NOT_RUN in before.errors
    return _stopped_early(before) or _load_error(before, after.results[test].file) is not None


def _stopped_early(run: TestRun) -> bool:
    return WHOLE_COMMAND in _failures(run) or STEPS_NOT_RUN in run.errors


def _silenced(before: TestRun, after: TestRun, changed: Collection[str]) -> Notes:
    """An early exit does not fail any test, but it leaves unchanged tests without a result."""
    notes = {}
    for test in before.with_outcome("passed"):
        untouched = before.results[test].file not in changed and before.results[test].file != "."
        if (test in after.results and after.outcome(test) == "not_run") or (untouched and not after.passed):
            notes[test] = TestNote(id=test, outcome="not_run", message="It passed on the base, and no longer runs.")
    for scope in after.canaries.keys() - before.canaries.keys():
        message = f"A test that must fail was added to the run, and it {after.canaries[scope]}."
        notes[scope] = TestNote(id=f"(canary in {scope})", outcome="failed", message=message)
    return notes


def _dropped(befores: list[TestRun], afters: list[TestRun]) -> list[str]:
    """A test that is missing from a run that crashed, hung or stopped early may still exist, so it is not counted."""

    def gone(test: str, run: TestRun, complete: bool) -> bool:
        if test in run.results:
            return run.outcome(test) in ("skipped", "expected_failure")
        return complete

    passed = [test for test in befores[0].results if all(run.outcome(test) == "passed" for run in befores)]
    runs = [(run, not (run.with_outcome("not_run") or run.cut_short or _stopped_early(run))) for run in afters]
    return [test for test in passed if all(gone(test, run, complete) for run, complete in runs)]


def _with_problem(existing: ExistingTests, run: TestRun, challenge: Challenge) -> ExistingTests:
    existing.by_id = _by_id(run)
    if not (existing.regressions or existing.failing_tests) and (problem := _problem(existing, run, challenge)):
        existing.tests_problem, existing.tests_output = problem, clip(run.output.strip(), MAX_SHOWN_OUTPUT)
    return existing


def _problem(existing: ExistingTests, run: TestRun, challenge: Challenge) -> str | None:
    """Why a defect could have gone unnoticed in a run that shows none."""
    if broken := existing.broken_tests:
        if broken[0].id == WHOLE_SUITE:
            return f"The existing tests cannot be built or loaded{_last_line(broken[0].message)}."
        which = f"tests {broken[0].id} and {len(broken) - 1:,} more are" if broken[1:] else f"test {broken[0].id} is"
        return f"The existing {which} broken{_last_line(broken[0].message)}."
    if found_no_tests(run):
        has_tests = any(map(has_test_name, edits.files_under(challenge, "repo")))
        return f"The test command ran no tests{_last_line(run.output)}." if has_tests else None
    if _failures(run).keys() & {WHOLE_COMMAND, WHOLE_SUITE}:
        return f"The test command {_end(run)}{_last_line(run.output)}."
    if not run.runners and could_not_start(run, challenge):  # A pipe or `|| true` hides the exit status.
        return f"The test command ran no tests{_last_line(run.output)}."
    if STEPS_NOT_RUN in run.errors:
        return STEPS_NOT_RUN
    if unreached := run.with_outcome("not_run"):
        return f"The test command ended before {count(len(unreached), 'test')} could run."
    return "None of the existing tests passes." if _by_id(run) and not run.passed else None


def _failures(run: TestRun) -> Notes:
    notes = {test: TestNote(id=test, outcome="failed", message=result.message) for test, result in _failed(run).items()}
    if run.results and not run.green:
        errors = [error for error in run.errors if error not in (LATER_STEP_FAILS, STEPS_NOT_RUN)]
        notes |= {error: TestNote(id=OUTSIDE_TESTS, outcome="failed", message=error) for error in errors}
    # A runner that finds no tests also exits with an error, but that is not a failure.
    if run.timed_out or LATER_STEP_FAILS in run.errors or not (run.green or notes or found_no_tests(run)):
        outcome = "timed_out" if run.timed_out else "failed"
        notes[WHOLE_COMMAND] = TestNote(id=WHOLE_COMMAND, outcome=outcome, message=clip(run.output, 2000))
    return notes


def _failed(run: TestRun) -> dict[str, TestResult]:
    return {test: run.results[test] for test in run.with_outcome("failed")} | run.unloaded


def _repeated(attempts: list[Notes]) -> tuple[Notes, list[str]]:
    """The notes that every attempt has, and the ids that only some have."""
    always = {test: note for test, note in attempts[-1].items() if all(test in notes for notes in attempts)}
    return always, list(dict.fromkeys(test for notes in attempts for test in notes if test not in always))


def _load_error(run: TestRun, file: str) -> str | None:
    """The file or package that did not load, if this file is part of one."""
    return next((place for place in run.unloaded if within(file, place)), None)


def _counted(run: TestRun) -> list[str]:
    return run.with_outcome("passed", "failed", "not_run")


def _by_id(run: TestRun) -> bool:
    return bool(run.runners) or found_no_tests(run)


def _end(run: TestRun) -> str:
    return "did not finish in time" if run.timed_out else f"exited with {run.exit_code}"


def _last_line(output: str) -> str:
    lines = output.strip().splitlines()
    return f" ({one_line(lines[-1], 160)})" if lines else ""
