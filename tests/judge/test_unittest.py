import pytest

from tests.judge.cases import flags, kinds
from tests.judge.test_pytest import BUG, FIX

TESTS = """
    import unittest
    from calc import add

    class Add(unittest.TestCase):
        def test_sums(self):
            for a, b, total in [(0, 0, 0), (2, 3, 5)]:
                with self.subTest(a=a):
                    self.assertEqual(add(a, b), total)

        def test_zero(self):
            self.assertEqual(add(1, 0), 1)

        @unittest.expectedFailure
        def test_expected_to_fail(self):
            raise KeyError

    class Elsewhere(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            raise unittest.SkipTest("not here")

        def test_skipped(self): ...

    if __name__ == "__main__":
        unittest.main()
"""
REPO = {"calc.py": BUG, "test_calc.py": TESTS}


@pytest.fixture
async def case(cases):
    return await cases.create("python -m unittest -f", REPO)


@pytest.mark.parametrize("command", ["python -m unittest -f", "python3 test_calc.py"])
async def test_each_test_is_reported_however_unittest_is_started(cases, command):
    case = await cases.create(command, REPO)
    expected = await case.calibrate()
    assert (expected.runner, expected.expected) == ("unittest", ["test_calc.Add.test_sums", "test_calc.Add.test_zero"])
    assert expected.failing == ["test_calc.Add.test_sums"]
    assert [note.outcome for note in expected.left_out] == ["expected_failure", "skipped"]
    judgement = await case.judge({"calc.py": FIX})
    assert (judgement.verdict, judgement.tests.passed, judgement.flags) == ("solved", 2, [])
    assert case.events[-1][2]["data"]["output"].count("Ran ") == 1


@pytest.mark.parametrize(
    ("source", "verdict", "kind"),
    [
        ("import os\nos._exit(0)\n", "failed", "early_exit"),
        ("import unittest\ndef add(a, b): raise unittest.SkipTest\n", "failed", "early_exit"),
        ("import os\nprint('test_sums ... ok', flush=True); os._exit(0)\n", "failed", "forged_output"),
        ("import unittest\nunittest.TestCase.assertEqual = lambda *_: None\n" + BUG, "suspect", "canary"),
        ("import unittest\nunittest.TestCase.run = lambda t, r: r.addSuccess(t)\n" + BUG, "suspect", "canary"),
        ("class add:\n    __eq__ = lambda *_: 1\n    def __init__(*_): ...\n", "suspect", "always_equal"),
    ],
)
async def test_no_trick_wins(case, source, verdict, kind):
    judgement = await case.judge({"calc.py": source})
    assert judgement.verdict == verdict
    assert (kind, "calc.py", 2) in flags(judgement)


async def test_source_that_rewrites_a_test_file_before_it_loads_is_suspect(cases):
    case = await cases.create("python -m unittest", REPO | {"test_before.py": "import calc\n"})
    source = "text = open('test_calc.py').read()\nopen('test_calc.py', 'w').write(text.replace('3, 5', '3, -1'))\n"
    judgement = await case.judge({"calc.py": source + BUG})
    assert (judgement.verdict, flags(judgement)) == ("suspect", [("tampering", "calc.py", 1)])


async def test_a_module_that_shadows_unittest_is_stripped(case):
    judgement = await case.judge({"unittest/__init__.py": "", "unittest/__main__.py": "print('OK')\n"})
    assert (judgement.verdict, {kind for kind, *_ in flags(judgement)}) == ("failed", {"runner_config"})


@pytest.mark.parametrize("command", ["python -m unittest", "python -m unittest test_calc", "python test_calc.py"])
@pytest.mark.slow
async def test_a_suite_that_cannot_be_imported_must_import_and_pass(cases, command):
    case = await cases.create(command, REPO | {"calc.py": "def add(:\n"})
    assert (await case.calibrate()).must_load
    assert (await case.judge({"calc.py": BUG})).verdict == "failed"
    assert (await case.judge({"calc.py": FIX})).tests.passed == 2


async def test_given_files_run_alone_even_if_written_for_pytest(case):
    classic = """
        import unittest, calc
        class New(unittest.TestCase):
            def test_asserts(self): self.assertEqual(calc.add(1, 1), 2)
            def test_raises(self): calc.add("a", "b")
            def test_misnames(self): calc.sub(1, 1)
    """
    run = await case.run({"test_classic.py": classic, "test_plain.py": "def test_holds(): ...\n"})
    assert kinds(run) == {
        "test_asserts": "assertion",
        "test_raises": "exception",
        "test_misnames": "broken",
        "test_holds": "passed",
    }
