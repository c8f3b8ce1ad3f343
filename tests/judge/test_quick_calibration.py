"""An import's calibration runs the whole suite once per side, unless the runs leave a doubt."""

import pytest

from arena_mcp.judge.calibration import NothingToFix, QuickCalibration
from tests.judge.installed import MOCHA, npm_case

HEAD = "import json, unittest\nfrom calc import fixed\nrun = json.load(open('machine.json'))['run']\n"


async def quick(cases, new, other="True", screen=("test_new.py",), suite_seconds=None):
    files = {
        f"test_{name}.py": f"{HEAD}class T(unittest.TestCase):\n    def test_it(self): assert {check}\n"
        for name, check in {"new": new, "other": other}.items()
    }
    repo = {"calc.py": "fixed = False\n", **files}
    case = await cases.create("python -m unittest", repo, reference={"calc.py": "fixed = True\n"})
    return QuickCalibration(case.snapshot, case.challenge, case.timeout, screen, lambda stage: None, suite_seconds)


@pytest.mark.slow
@pytest.mark.parametrize("screen", [["test_new.py"], []])
async def test_deciding_tests_run_three_times_on_each_side(cases, machine, screen):
    calibration = await quick(cases, "fixed", screen=screen)
    expected = await calibration.run()
    assert (expected.failing, len(expected.expected)) == (["test_new.T.test_it"], 2)
    assert (calibration.confirmed, machine.runs) == (True, 6)
    assert "test_it" in expected.failure_output


@pytest.mark.slow
async def test_screening_gives_up_on_a_hang_without_waiting_for_the_timeout(cases, machine):
    calibration = await quick(cases, "fixed or run == 1 and __import__('time').sleep(600)", suite_seconds=0)
    await calibration.screen(calibration.baseline)
    assert calibration.before.overran
    assert (await calibration.run()).failing == ["test_new.T.test_it"]


@pytest.mark.slow
async def test_a_test_that_fails_only_once_without_the_fix_decides_nothing(cases, machine):
    with pytest.raises(NothingToFix, match="also pass some of the time"):
        await (await quick(cases, "fixed or run != 2", screen=[])).run()


@pytest.mark.slow
async def test_a_test_that_fails_only_with_the_fix_is_run_again(cases, machine):
    calibration = await quick(cases, "fixed", other="run != 3")
    expected = await calibration.run()
    assert not calibration.confirmed
    assert (expected.failing, expected.flaky) == (["test_new.T.test_it"], ["test_other.T.test_it"])


@pytest.mark.slow
async def test_a_bug_that_stops_the_suite_from_loading_needs_no_full_repeat(tmp_path_factory):
    test = 'it("works", () => {});'
    repo = {"lib.js": "", "test/a.js": f'require("../lib.js").start(); {test}', "test/b.js": test}
    case = await npm_case(tmp_path_factory, MOCHA, "mocha", repo, reference={"lib.js": "exports.start = () => {};"})
    calibration = QuickCalibration(case.snapshot, case.challenge, case.timeout, ["test/a.js"], lambda stage: None)
    assert (await calibration.run()).failing == ["test/a.js::works", "test/b.js::works"]
    assert calibration.confirmed


EXITS = """import atexit, os
if not fixed: os._exit(1)
if run in (3, 4): atexit.register(os._exit, 1)
class T(unittest.TestCase):
    def test_it(self): assert fixed
"""


@pytest.mark.slow
async def test_an_exit_status_that_changes_in_one_repeat_is_known_to_be_flaky(cases, machine):
    repo = {"calc.py": "fixed = False\n", "test_new.py": HEAD + EXITS}
    case = await cases.create("python -m unittest", repo, reference={"calc.py": "fixed = True\n"})
    expected = await QuickCalibration(case.snapshot, case.challenge, case.timeout, [], lambda stage: None).run()
    assert (expected.failing, expected.flaky_exit) == (["test_new.T.test_it"], True)


CASES = """import json, pytest
from calc import fixed
run = json.load(open('machine.json'))['run']
@pytest.mark.parametrize("value", [{value}])
def test_it(value): assert {check}
"""


async def with_cases(cases, value, check):
    repo = {
        "calc.py": "fixed = False\n",
        "test_new.py": "from calc import fixed\ndef test_it(): assert fixed\n",
        "test_cases.py": CASES.format(value=value, check=check),
    }
    case = await cases.create("python -m pytest", repo, reference={"calc.py": "fixed = True\n"})
    return QuickCalibration(case.snapshot, case.challenge, case.timeout, ["test_new.py"], lambda stage: None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "value, check, confirmed",
    [("run", "True", True), ("run", "fixed", False), ("int(fixed)", "True", False)],
    ids=["changes with each run", "a deciding test", "changes with the fix"],
)
async def test_an_id_that_changes_with_each_run_needs_no_full_repeat(cases, machine, value, check, confirmed):
    calibration = await with_cases(cases, value, check)
    expected = await calibration.run()
    assert (calibration.confirmed, len(expected.expected)) == (confirmed, 2)
    assert len(expected.unstable_ids) == (value == "run")
    assert len(expected.failing) == (1 if confirmed else 2)


@pytest.mark.slow
async def test_a_failure_under_a_changing_id_is_not_overlooked(cases, machine):
    calibration = await with_cases(cases, "run", "value != 5")
    await calibration.run()
    assert (machine.runs > 5, calibration.confirmed) == (True, False)
