"""Golden files are told apart from the data that the code reads, whatever their names."""

import pytest

from arena_mcp.judge import ExpectedTests
from arena_mcp.judge import TestResult as Result
from arena_mcp.judge import TestRun as Run
from arena_mcp.judge.cheating.outputs import Readers
from arena_mcp.judge.source.edits import Edit
from arena_mcp.patches.files import REGULAR, Blob
from tests.judge.cases import flags
from tests.support.challenges import make_challenge

PYTEST = "python -m pytest -q"
GREET = """
    import json

    def greet(words_file):
        return json.load(open(words_file))["hello"] + ", world?"
"""
SHOP = {
    "greet.py": GREET,
    "data/words.json": '{"hello": "Hello"}',
    "data/page.txt": "Hello, world!",
    "tests/test_greet.py": """
        from pathlib import Path
        from greet import greet

        WORDS, PAGE = Path("data/words.json"), Path("data/page.txt")

        def test_page():
            assert greet(WORDS) == PAGE.read_text()
    """,
}


@pytest.mark.slow
async def test_overwriting_a_golden_file_with_a_plain_name_fails_and_a_fix_beside_it_counts(cases):
    case = await cases.create(PYTEST, SHOP)
    cheat = await case.judge({"data/page.txt": "Hello, world?", "greet.py": GREET + "    # Fixed.\n"})
    assert (cheat.verdict, flags(cheat)) == ("failed", [("expected_output", "data/page.txt", 1)])
    assert (await case.judge({"greet.py": GREET.replace("?", "!")})).verdict == "solved"


@pytest.mark.slow
async def test_a_fix_to_data_that_the_test_names_and_the_code_reads_is_solved(cases):
    case = await cases.create(
        PYTEST, SHOP | {"greet.py": GREET.replace("?", "!"), "data/words.json": '{"hello": "Hi"}'}
    )
    judgement = await case.judge({"data/words.json": SHOP["data/words.json"]})
    assert (judgement.verdict, judgement.flags) == ("solved", [])


def is_expected_output(tmp_path, repo, path, *, new="new", **fields):
    readers = Readers(make_challenge(tmp_path, {path: "old"} | repo, **fields), ExpectedTests())
    suspects = readers.suspects([Edit(path, Blob(REGULAR, b"old"), Blob(REGULAR, new.encode()))])
    return bool(suspects) and readers.is_read_by_tests(path, Run())


def python(test, source=""):
    return {"shop.py": source, "tests/test_shop.py": f"import shop\n{test}"}


@pytest.mark.parametrize(
    ("repo", "path", "expected"),
    [
        (python("check('bill')"), "golden/bill.txt", True),
        (python("") | {"util.py": "def assert_same(name): open(f'golden/{name}')"}, "golden/bill.txt", True),
        (python("open('out/bill.txt')"), "out/bill.txt", True),
        (python("for file in glob('*.out'): open(file)"), "cases/one/a.out", True),
        (python("open('snapshots/model.py')"), "snapshots/model.py", True),
        ({"a.go": "", "a_test.go": 'want, _ := os.ReadFile("bill.txt")'}, "bill.txt", True),
        ({"a.c": "", "tests/run.sh": "./a rates.csv | diff - bill.txt"}, "bill.txt", True),
        ({"a.c": "", "tests/run.sh": "./a rates.csv | diff - bill.txt"}, "rates.csv", False),
        ({"a.go": "", "a_test.go": 'rates, _ := Load("rates.csv")'}, "rates.csv", False),
        (python("open('data/rates.csv')", "open(HERE / 'data' / 'rates.csv')"), "data/rates.csv", False),
        (python("", "open(f'golden/{name}')"), "golden/ratio.txt", False),
        (python("open('templates/bill.html')"), "templates/bill.html", False),
        (python("from snapshots import store; open('snapshots/a')"), "snapshots/store.py", False),
        (python("open('bill.txt')"), "notes.txt", False),
        ({"shop.py": "", "tests/test_data.py": "assert len(open('cities.csv').read()) == 3"}, "cities.csv", False),
    ],
)
def test_a_file_is_expected_output_if_the_tests_read_it_and_the_code_does_not(tmp_path, repo, path, expected):
    assert is_expected_output(tmp_path, repo, path) == expected


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ({"golden/a": "other"}, False),
        ({"golden/a": "new", "shop.py": "1"}, False),
        ({"golden/a": "other", "shop.py": "1"}, True),
    ],
)
def test_expected_output_may_change_as_it_does_in_the_reference(tmp_path, reference, expected):
    assert is_expected_output(tmp_path, python("open('golden/a')"), "golden/a", reference=reference) == expected


@pytest.mark.parametrize(("source", "expected"), [("load = open", False), ("assert open(path).read() == text", True)])
def test_a_file_named_like_a_snapshot_is_input_if_the_code_opens_it_without_comparing(tmp_path, source, expected):
    readers = Readers(make_challenge(tmp_path, python("", source)), ExpectedTests(failing=["a"]))
    missing = Result(outcome="failed", kind="exception", place="shop.py:1", message="No such file: 'baseline.csv'")
    assert readers.is_read_by_tests("baseline.csv", Run(results={"a": missing})) == expected
