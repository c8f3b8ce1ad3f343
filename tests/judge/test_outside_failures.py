"""Every test passes, but the test command fails."""

import pytest

from arena_mcp.judge import ExpectedTests, results
from arena_mcp.judge.comparing.exit_status import known_failures
from arena_mcp.judge.grading import Grade
from tests.judge.test_calibration import SUM, UNITTEST, suite
from tests.judge.test_load import BUSY, verdicts
from tests.judge.test_pytest import BUG, FIX

SILENT = [results.SILENT_EXIT]
WARNING = "(node:7) MaxListenersExceededWarning: Possible EventEmitter memory leak detected."
COVERAGE = "FAIL Required test coverage of 90% not reached. Total coverage: {}%"


def run(outcome, exit_code=1, other="passed", **fields):
    tests = {"sums": results.TestResult(outcome=outcome), "other": results.TestResult(outcome=other)}
    return results.TestRun(results=tests, exit_code=exit_code, runners=["vitest"], **fields)


@pytest.mark.parametrize(
    ("baseline", "patched", "passes"),
    [
        ({}, {}, False),
        ({}, {"errors": ["Error: lost"]}, False),
        ({"errors": ["Error: lost"]}, {"errors": ["Error: lost"]}, True),
        ({"errors": ["Error: lost"]}, {"errors": ["Error: lost", "Error: new"]}, False),
        ({"errors": ["Error: lost"]}, {"errors": ["Error: lost"], "exit_code": 139}, False),
        ({}, {"other": "failed"}, True),
        ({}, {"other": "failed", "errors": ["Error: lost"]}, False),
        ({}, {"other": "failed", "exit_code": 139}, False),
        ({"exit_code": 139}, {"exit_code": 139}, True),
        ({}, {"errors": SILENT, "output": "1 thread still running"}, False),
        ({"output": "1 thread still running"}, {"errors": SILENT, "output": "1 thread still running"}, True),
        ({"output": WARNING}, {"output": WARNING}, False),
        ({}, {"output": COVERAGE.format(71)}, False),
        ({"output": COVERAGE.format(70)}, {"output": COVERAGE.format(71)}, True),
        ({"output": "F.2 sockets leaked"}, {"output": "..2 sockets leaked"}, True),
        ({"output": COVERAGE.format(70)}, {"output": COVERAGE.format(70) + "\n2 sockets leaked"}, False),
    ],
)
def test_it_counts_against_the_patch_unless_the_baseline_has_it_too(baseline, patched, passes):
    expected = ExpectedTests(expected=["sums"], failing=["sums"], order=["sums", "other"], runners=["vitest"])
    expected.known = known_failures([run("failed", **baseline)])
    assert (Grade(expected, run("passed", **patched), []).shortfall is None) == passes


def test_a_canary_that_never_works_does_not_excuse_the_exit_status():
    expected = ExpectedTests(expected=["sums"], runners=["vitest"], unguarded=["vitest"], must_exit_zero=True)
    expected.failing = ["sums"]
    assert Grade(expected, run("passed", canaries={"vitest": "vanished"}), []).shortfall


def test_an_added_test_does_not_excuse_low_coverage_if_nothing_else_fails():
    expected = ExpectedTests(expected=["sums"], runners=["vitest"], must_exit_zero=True)
    assert Grade(expected, run("passed", output=COVERAGE.format(70)), ["empty.test.js"]).shortfall


TEARDOWN = "def tearDownModule():\n    assert not leaks\n"


@pytest.mark.slow
@pytest.mark.parametrize("reference", [None, {"calc.py": "leaks = 0\n"}])
async def test_if_only_a_teardown_fails_no_other_failure_excuses_it(cases, reference):
    repo = {"calc.py": "leaks = 1\n", "test_calc.py": suite(fine="...") + TEARDOWN}
    case = await cases.create("pytest --doctest-modules", repo, reference=reference)
    sources = ("leaks = 1\n", '""">>> 1\n2"""\nleaks = 1\n', "leaks = 0\n")
    assert await verdicts(case, *sources) == ["failed", "failed", "solved"]


@pytest.mark.slow
async def test_a_left_out_test_that_flakes_neither_hides_the_only_failure_nor_fails_its_fix(cases, machine):
    repo = {"calc.py": "leaks = 1\n", "test_calc.py": suite(fine="...", flaky=f"assert not {BUSY}") + TEARDOWN}
    case = await cases.create(UNITTEST, repo)
    machine.busy = lambda number: number % 2 == 0
    assert [note.outcome for note in (await case.calibrate()).left_out] == ["flaky"]
    for source, verdict in [("leaks = 2\n", "failed"), ("leaks = 0\n", "solved")]:
        machine.busy = {machine.runs + 1}.__contains__
        assert await verdicts(case, source) == [verdict]


@pytest.mark.slow
async def test_an_error_that_the_reference_fixes_counts_although_it_fails_an_unrelated_test(cases):
    tests = suite(sum="assert add(2, 3) == 5", online="assert False") + TEARDOWN
    repo = {"calc.py": BUG + "leaks = 1\n", "test_calc.py": tests}
    case = await cases.create(UNITTEST, repo, reference={"calc.py": FIX + "leaks = 0\n"})
    assert await verdicts(case, FIX + "leaks = 1\n", FIX + "leaks = 0\n") == ["failed", "solved"]


@pytest.mark.slow
async def test_an_error_that_load_may_have_caused_gets_another_run(cases, machine):
    tests = f"{SUM}def tearDownModule():\n    assert not {BUSY}, 'timed out'\n"
    case = await cases.create(UNITTEST, {"calc.py": BUG, "test_calc.py": tests})
    await case.calibrate()
    machine.busy = {machine.runs + 1}.__contains__
    assert await verdicts(case, FIX) == ["solved"]


@pytest.mark.slow
@pytest.mark.parametrize("reference", [None, {"calc.py": FIX}])
async def test_a_module_with_no_tests_must_still_load(cases, reference):
    repo = {"calc.py": BUG, "cli.py": "from calc import add\n", "test_calc.py": SUM}
    case = await cases.create("pytest --doctest-modules", repo, reference=reference)
    judgement = await case.judge({"calc.py": FIX, "cli.py": "from calc import plus\n"})
    assert (judgement.verdict, "cli.py: ImportError" in judgement.reason) == ("failed", True)


@pytest.mark.slow
@pytest.mark.parametrize(("baseline", "verdict"), [(BUG, "failed"), (BUG + "# TODO\n", "solved")])
async def test_a_later_step_that_the_baseline_never_reached_is_tried_on_it(cases, baseline, verdict):
    lint = "import sys\nsys.exit('TODO' in open('calc.py').read())\n"
    repo = {"calc.py": baseline, "test_calc.py": SUM, "lint.py": lint, "check.sh": f"{UNITTEST} && python lint.py\n"}
    case = await cases.create("sh check.sh", repo)
    judgement = await case.judge({"calc.py": FIX + "# TODO\n"})
    assert (judgement.verdict, "the patch is not the cause" in judgement.tests.note) == (verdict, verdict == "solved")


@pytest.mark.slow
async def test_a_pipe_does_not_hide_a_crash(cases):
    case = await cases.create(f"{UNITTEST} 2>&1 | cat", {"calc.py": BUG, "test_calc.py": SUM})
    crash = "import atexit, os\natexit.register(os.abort)\n"
    assert [(await case.judge({"calc.py": FIX + end})).verdict for end in ("", crash)] == ["solved", "failed"]
