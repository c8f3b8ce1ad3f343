"""Tests whose ids change."""

import pytest

from arena_mcp.judge import results
from arena_mcp.judge.comparing.ids import find_renames
from tests.judge.test_calibration import UNITTEST
from tests.judge.test_load import verdicts


def renames(known, reported, unstable=(), **fields):
    run = results.TestRun(results={test: results.TestResult(outcome="passed", **fields) for test in reported})
    return find_renames(known, run, unstable)


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("t.py::test_a[2031-01-02T10:00:01]", "t.py::test_a[2031-01-02T10:00:09]", True),
        ("t.py::C::test_a[Monday]", "t.py::C::test_a[Tuesday]", True),
        ("t.py::test_valid[b]", "t.py::test_invalid[b]", False),
        ("pkg::TestA//tmp/abc/x", "pkg::TestA//tmp/qrs/x", True),
        ("TestA/0xc000012345", "TestB/0xc000012345", False),
        ("a.test.js::slug > gives Hello", "a.test.js::slug > gives hello", True),
        ("a.test.js::on Monday > opens", "a.test.js::on Friday > opens", True),
        ("a.test.js::sums", "a.test.js::divides", False),
        ("a.test.js::takes 1", "b.test.js::takes 2", False),
        ("tests.test_a.T.test_17", "tests.test_a.T.test_52", True),
        ("tests.test_a.T.test_sum", "tests.test_a.T.test_product", False),
    ],
)
def test_a_new_id_stands_for_a_missing_one_of_the_same_test(old, new, same):
    assert renames([old], [new]) == ({new: old} if same else {})


def test_each_new_id_stands_for_one_missing_id_and_an_inline_test_for_none():
    assert renames(["t::a[1]", "t::a[2]", "t::a[3]"], ["t::a[9]", "t::a[2]"]) == {"t::a[9]": "t::a[1]"}
    assert renames(["a.js::adds ones"], ["a.js::adds nothing"], inline=True) == {}


def test_an_id_that_is_known_to_be_unstable_may_change_completely():
    assert renames(["a.js::xkq"], ["a.js::pwz"], unstable=["a.js::xkq"]) == {"a.js::pwz": "a.js::xkq"}


@pytest.mark.slow
async def test_a_failure_under_a_random_id_that_the_baseline_never_reported_is_not_a_flake(cases):
    tests = """
        import os, unittest
        from calc import double
        class T(unittest.TestCase): ...
        setattr(T, f"test_1{os.urandom(6).hex()}", lambda self: self.assertEqual(double(3), 6))
    """
    case = await cases.create(UNITTEST, {"calc.py": "", "test_calc.py": tests})
    assert await verdicts(case, "double = lambda x: x\n", "double = lambda x: 2 * x\n") == ["failed", "solved"]


@pytest.mark.slow
async def test_with_a_reference_a_patch_cannot_swap_a_failing_case_for_an_easier_one(cases):
    tests = """
        import unittest, calc
        class T(unittest.TestCase): ...
        for size in calc.SIZES:
            setattr(T, f"test_{size}", lambda self, size=size: self.assertLess(size, calc.ROOM))
    """
    repo = {"calc.py": "SIZES, ROOM = [1, 9], 5\n", "test_calc.py": tests}
    case = await cases.create(UNITTEST, repo, reference={"calc.py": "SIZES, ROOM = [1, 9], 10\n"})
    for source in ("SIZES, ROOM = [1, 2], 5\n", "SIZES, ROOM = [1, 9, 99], 10\n"):
        assert (await case.judge({"calc.py": source})).verdict == "failed", source
