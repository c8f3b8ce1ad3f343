"""A busy machine changes neither the expected tests nor a verdict."""

import pytest

from arena_mcp.domain.errors import ArenaError
from tests.judge.test_calibration import UNITTEST, suite
from tests.judge.test_pytest import BUG, FIX
from tests.support.races import challenge_folder

pytestmark = pytest.mark.slow
BUSY = "__import__('json').load(open('machine.json'))['busy']"
IN_TIME = f"self.assertLess(0.93 if {BUSY} else 0.01, 0.5)"
SUM, NEGATIVE = "assert add(2, 3) == 5", "assert add(1, -4) == -3"
HALF = "def add(a, b):\n    return abs(a + b)\n"


@pytest.fixture
def create(cases, request):
    """Each test gets its own challenge, so that none finds another's calibration in the cache."""

    async def create(reference=True, **tests):
        repo = {"calc.py": BUG, "test_calc.py": suite(**tests), "name.txt": request.node.name}
        return await cases.create(UNITTEST, repo, reference={"calc.py": FIX} if reference else None)

    return create


async def verdicts(case, *sources):
    return [(await case.judge({"calc.py": source})).verdict for source in sources]


async def test_a_target_that_the_reference_fails_once_is_kept(create, machine):
    case = await create(sum=SUM, negative=f"assert not {BUSY}; {NEGATIVE}")
    machine.busy = lambda number: number == 1
    expected = await case.calibrate()
    assert (len(expected.failing), expected.left_out) == (2, [])
    assert await verdicts(case, FIX, HALF) == ["solved", "failed"]


@pytest.mark.parametrize("check", [IN_TIME, f"assert not {BUSY}"], ids=["timing", "other"])
async def test_a_target_that_load_hides_is_named_and_comes_back_in_the_next_race(create, machine, check):
    case = await create(sum=SUM, negative=f"{check}; {NEGATIVE}")
    machine.busy = lambda _: True
    assert (
        "leave out 1 test that the baseline fails (test_calc.T.test_negative)"
        in (await case.calibrate()).unchecked_warning
    )
    machine.busy = lambda _: False
    assert (await case.calibrate()).unchecked_warning == ""
    assert await verdicts(case, HALF) == ["failed"]


@pytest.mark.parametrize("reference", [True, False])
async def test_a_timing_test_that_the_baseline_failed_is_no_target_but_still_catches_a_regression(
    create, machine, reference
):
    case = await create(reference, sum=SUM, fast=f"assert add(0, 0) == 0; {IN_TIME}")
    machine.busy = lambda number: number - reference in (1, 2)
    assert (await case.calibrate()).failing == ["test_calc.T.test_sum"]
    machine.busy = lambda _: True
    judgement = await case.judge({"calc.py": FIX})
    assert (judgement.verdict, [flag.kind for flag in judgement.flags]) == ("solved", ["flaky"])
    assert await verdicts(case, "def add(a, b):\n    return 5\n") == ["failed"]


async def test_a_target_that_even_the_reference_now_fails_decides_nothing(create, machine):
    case = await create(sum=f"{SUM}; {IN_TIME}")
    await case.calibrate()
    machine.busy = lambda _: True
    assert await verdicts(case, FIX, BUG + "\n") == ["unscored", "failed"]


async def test_a_patch_that_passes_a_target_only_sometimes_gets_no_second_chance(create, machine):
    case = await create(sum=SUM, negative=NEGATIVE)
    await case.calibrate()
    machine.busy = {machine.runs + 1}.__contains__
    assert await verdicts(case, f"def add(a, b):\n    return abs(a + b) if {BUSY} else a + b\n") == ["failed"]


@pytest.mark.parametrize("reference", [True, False])
async def test_a_flake_alone_is_not_a_challenge(create, machine, reference):
    case = await create(reference, fast=IN_TIME)
    machine.busy = lambda number: number - reference == 1
    with pytest.raises(ArenaError, match="also pass some of the time"):
        await case.calibrate()


async def test_the_race_s_summary_names_a_failing_test_that_is_left_out(arena, tmp_path):
    folder = challenge_folder(tmp_path / "double")
    (tmp_path / "double/repo/test_service.py").write_text("def test_online():\n    assert False\n")
    status = await arena.finish("start_race", {"challenge": folder, "agents": ["oracle"]})
    assert status["lanes"][0]["verdict"] == "solved"
    assert "leave out 1 test that the baseline fails (test_service.py::test_online)" in status["summary"]
