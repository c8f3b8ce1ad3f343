"""Every test passes, but the test command fails."""

import pytest

from arena_mcp.judge import ExpectedTests, results
from arena_mcp.judge.comparing.exit_status import known_failures
from arena_mcp.judge.grading import Grade
from tests.judge.test_calibration import SUM, UNITTEST
from tests.judge.test_pytest import BUG, FIX

SILENT = ["A test process exits with an error although no test failed."]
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
