"""Failures outside any test, and whether the baseline or the reference has them too."""

import re
from collections.abc import Collection, Sequence

from arena_mcp.domain.text import one_line
from arena_mcp.judge.comparing.failures import without_numbers
from arena_mcp.judge.expected import ExpectedTests, KnownFailures
from arena_mcp.judge.results import SILENT_EXIT, TestRun

TESTS_FAILED = {1, 2, 101}
"""How runners, make and cargo exit when a test fails. mocha exits with the number of failures."""
LOW_COVERAGE = re.compile(r"coverage.*(?:not reached|not meet|not met|less than|below)", re.IGNORECASE)
LEAK = re.compile(r"\bleak(?:s|ed)?\b|\b(?:still|left) (?:open|running|alive|behind)\b", re.IGNORECASE)
WARNING = re.compile(r"\wWarning: ")
"""Node and Python print these without failing, as in `MaxListenersExceededWarning: Possible memory leak`."""


def known_failures(runs: Sequence[TestRun]) -> KnownFailures:
    """What these runs of trusted code show, apart from their tests."""
    failing = [run for run in runs if not run.green and not run.cut_short]
    finished = [run for run in failing if not run.unloaded and not run.with_outcome("not_run")]
    return KnownFailures(
        errors=sorted({error for run in runs for error in run.errors}),
        complaints=sorted({line for run in runs for line in _complaints(run)}),
        exit_codes=sorted({run.exit_code for run in failing}),
        unexplained_exit_codes=sorted(
            {run.exit_code for run in finished if not run.errors and not _tests_explain(run)}
        ),
    )


def new_error(expected: ExpectedTests, run: TestRun, new_files: Collection[str] = ()) -> str | None:
    """Describe an error that the runner reported outside any test, and that trusted code does not have."""
    known, complaints = expected.known, _complaints(run)
    errors = [error for error in run.errors if error not in known.errors]
    if run.exit_code in known.unexplained_exit_codes or (complaints and complaints <= set(known.complaints)):
        errors = [error for error in errors if error != SILENT_EXIT]
    # A module with no tests can fail to load too, such as a Go command or a file that is searched for doctests.
    unloadable = {*expected.must_load, *(note.id for note in expected.left_out), *new_files}
    errors += [f"{file}: {result.message}" for file, result in run.unloaded.items() if file not in unloadable]
    if not errors or (run.green and not expected.hides_exit_status):
        return None
    return f"The tests pass, but the run fails outside them: {one_line(errors[0], 200)}"


def exit_is_excused(expected: ExpectedTests, run: TestRun, own_tests: Collection[str]) -> bool:
    """Whether a run in which every expected test passed may still exit with an error."""
    known, complaints = expected.known, _complaints(run)
    if not expected.by_id:
        return False
    if run.canaries.keys() - expected.unguarded:  # The patch is reported as a cheat instead.
        return True
    if expected.only_exit_fails:
        return False
    if _tests_explain(run, known.exit_codes):
        return True
    # Coverage may drop because the patch's own tests were removed.
    if own_tests and any(map(LOW_COVERAGE.search, complaints)):
        return True
    return not expected.must_exit_zero and (
        run.exit_code in known.unexplained_exit_codes
        or (
            bool(run.errors or complaints) and run.exit_code in known.exit_codes and complaints <= set(known.complaints)
        )
    )


def _tests_explain(run: TestRun, also: Collection[int] = ()) -> bool:
    failures = len(run.with_outcome("failed")) + len(run.unloaded)
    return bool(failures) and run.exit_code in {*TESTS_FAILED, failures, *also}


def _complaints(run: TestRun) -> set[str]:
    """Lines from checks that fail a run without telling the runner. Both sides' failing tests would hide them."""
    lines = {line.strip() for line in run.output.splitlines() if LOW_COVERAGE.search(line) or LEAK.search(line)}
    lines = {line for line in lines if not WARNING.search(line)}
    titles = [re.split(" > |::", test)[-1] for test in run.results if LEAK.search(test)]
    # A progress bar may come before the complaint on its line.
    return {without_numbers(line.lstrip(".FEsx"))[:200] for line in lines if not any(title in line for title in titles)}
