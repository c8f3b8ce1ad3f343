"""Several results under one id: subtests, retries, and tests that a command runs twice."""

import pytest

from tests.judge.cases import outcomes
from tests.judge.installed import cases_with
from tests.support.tools import python_tool

slow = pytest.mark.slow
BUG = "def half(n):\n    return n // 2 + (n > 2)\n"
FIX = "def half(n):\n    return n // 2\n"
WRONG = "def half(n):\n    return 2 if n == 4 else 0\n"
GIVES_UP = "def half(n):\n    if n == 8:\n        raise NotImplementedError\n    return n // 2\n"
TABLE = """
    import unittest
    from calc import half

    class T(unittest.TestCase):
        def test_four(self):
            self.assertEqual(half(4), 2)

        def test_table(self):
            for n in (0, -1, 8):
                with self.subTest(n=n):
                    if n < 0:
                        self.skipTest("undefined")
                    try:
                        self.assertEqual(half(n), n // 2)
                    except NotImplementedError:
                        self.skipTest("not supported here")
"""
FIXTURE = """
    import pytest
    from calc import half

    def test_four():
        assert half(4) == 2

    def test_table(subtests):
        for n in (0, -1, 8):
            with subtests.test(n=n):
                if n < 0:
                    pytest.xfail("undefined")
                try:
                    assert half(n) == n // 2
                except NotImplementedError:
                    pytest.skip("not supported here")
"""
OLD = ("django==5.2", "pytest==8.3.5", "pytest-xdist==3.6.1")
PLUGINS = ("pytest==8.3.5", "pytest-subtests==0.14.1", "pytest-rerunfailures==15.0")


@pytest.mark.parametrize(
    ("packages", "runner", "tests"),
    [
        pytest.param((), "unittest", TABLE, id="unittest"),
        pytest.param((), "pytest", TABLE, id="pytest", marks=slow),
        pytest.param((), "pytest", FIXTURE, id="pytest's fixture", marks=slow),
        pytest.param(OLD, "pytest", TABLE, id="pytest 8", marks=slow),
        pytest.param(PLUGINS, "pytest", TABLE, id="pytest-subtests", marks=slow),
    ],
)
async def test_a_skipped_subtest_hides_nothing(cases, tmp_path_factory, packages, runner, tests):
    python = "python"
    if packages:
        tool = python_tool(*packages)
        cases, python = cases_with(tool, tmp_path_factory), tool / "bin/python"
    case = await cases.create(f"{python} -m {runner}", {"calc.py": BUG, "test_calc.py": tests})
    base, *runs = [await case.run_all({"calc.py": source}) for source in (BUG, FIX, WRONG, GIVES_UP)]
    for run in runs:
        run.mark_new_skips(base.parts)
    assert [list(outcomes(run).values()) for run in (base, *runs)] == [
        ["failed", "failed"],
        ["passed", "passed"],
        ["passed", "failed"],
        ["passed", "failed"],
    ]


@slow
@pytest.mark.parametrize("reference", [None, {"calc.py": FIX}])
async def test_a_patch_that_turns_a_failing_subtest_into_a_skip_fails(cases, reference):
    case = await cases.create("python -m unittest", {"calc.py": BUG, "test_calc.py": TABLE}, reference=reference)
    assert [(await case.judge({"calc.py": source})).verdict for source in (FIX, GIVES_UP)] == ["solved", "failed"]


async def test_a_test_that_one_of_two_runs_skips_still_counts(cases):
    tests = """
        import os, unittest
        class T(unittest.TestCase):
            @unittest.skipIf(os.environ["MODE"] == "a", "only in mode b")
            def test_it(self):
                assert %s
    """
    case = await cases.create("MODE=a python -m unittest; MODE=b python -m unittest", {"test_a.py": tests % 1})
    passes, fails, exits = [await case.run_all({"test_a.py": tests % body}) for body in (1, 0, "os._exit(0)")]
    assert [run.outcome("test_a.T.test_it") for run in (passes, fails, exits)] == ["passed", "failed", "skipped"]


@slow
async def test_only_the_last_attempt_of_a_retried_test_counts(tmp_path_factory):
    tool = python_tool(*PLUGINS)
    tests = (
        "tries = []\ndef test_second():\n    tries.append(1)\n    assert tries[1:]\ndef test_never():\n    assert 0\n"
    )
    case = await cases_with(tool, tmp_path_factory).create(f"{tool}/bin/pytest --reruns 1", {"test_a.py": tests})
    assert list(outcomes(await case.run_all()).values()) == ["passed", "failed"]
