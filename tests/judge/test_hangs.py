"""A run hangs when no test finishes in time. A slow suite does not, and every run ends."""

import pytest

from arena_mcp.judge import run_tests
from tests.judge.test_calibration import SUM
from tests.judge.test_pytest import BUG, FIX

SLOW = """
    import time, unittest
    class T(unittest.TestCase): ...
    for n in range(8):
        setattr(T, f"test_{n}", lambda self: time.sleep(0.6))
"""
CHATTY = """
    import time, unittest
    class T(unittest.TestCase):
        def test_stuck(self):
            while True:
                print("still trying", flush=True)
                time.sleep(0.05)
"""
pytestmark = pytest.mark.slow


async def run(cases, command, timeout, files=None, **options):
    case = await cases.create(command, files or {"calc.py": ""})
    async with case.snapshot.fork() as workspace:
        return await run_tests(workspace, case.challenge, timeout, **options)


async def test_a_suite_may_take_longer_than_the_timeout_while_its_tests_keep_finishing(cases):
    done = await run(cases, "python -m unittest >/dev/null 2>&1", 4, {"test_slow.py": SLOW})
    assert (done.green, done.passed, done.output) == (True, 8, "")


async def test_a_test_that_prints_for_ever_is_a_hang(cases):
    done = await run(cases, "python -m unittest", 2, {"test_stuck.py": CHATTY})
    assert (done.timed_out, done.overran) == (True, False)


async def test_without_results_for_each_test_output_counts_as_progress_up_to_the_limit(cases):
    assert (await run(cases, "for n in 1 2 3 4 5 6 7 8; do echo $n; sleep 0.3; done", 2)).green
    silent = await run(cases, "sleep 60", 0.5)
    endless = await run(cases, "while sleep 0.05; do echo more; done", 2, limit=2.5)
    assert [(done.timed_out, done.overran) for done in (silent, endless)] == [(True, False), (True, True)]


async def test_without_a_reference_a_step_that_the_baseline_never_reaches_may_be_slow(cases):
    command = "python -m unittest && for n in $(seq 16); do python -m unittest; sleep 0.5; done"
    case = await cases.create(command, {"calc.py": BUG, "test_calc.py": SUM}, timeout=3)
    assert (await case.judge({"calc.py": FIX})).verdict == "solved"
