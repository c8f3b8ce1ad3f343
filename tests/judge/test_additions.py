"""Which parts of a changed test file a user gets with a patch."""

import pytest

from arena_mcp.judge import ExpectedTests
from arena_mcp.judge.source.additions import with_additions
from arena_mcp.judge.source.edits import Edit, as_patch, of_patch
from arena_mcp.judge.splitting import split_by_names
from arena_mcp.judge.verdict import Submission
from arena_mcp.patches.apply import patched
from arena_mcp.patches.files import REGULAR, Blob
from tests.support.challenges import make_challenge

PYTHON = """import pytest
from calc import add


@pytest.mark.parametrize("n", [1, 2])
def test_zero(n):
    assert add(n, 0) == n  # The identity.


class TestAdd:
    def test_small(self):
        assert add(2, 3) == 5
"""
NODE = """const { describe, it } = require("node:test");
const { add } = require("../calc");

describe("calc", () => {
  it("adds", () => assert.equal(add(2, 3), 5));
});
"""
PYTHON_GAINS = {
    "import add": "import add, mul\n\nBIG = 10**9",
    "[1, 2]": "[1, 2, 3]",
    "class TestAdd:": "# Large numbers.\ndef test_mul():\n    assert mul(BIG, 1) == BIG\n\n\nclass TestAdd:",
    "    def test_small": "    def test_first(self):\n        assert add(1, 1) == 2\n    def test_small",
}
NODE_GAINS = {
    "{ add }": "{ add, mul }",
    "\n});": '\n\n  it.each([1])("keeps %d", (n) => assert.equal(mul(n, 1), n));\n});',
    '\n\ndescribe("calc"': '\n\nfor (const n of [1, 2]) it(`squares ${n}`, () => mul(n, n));\n\ndescribe("calc"',
}


def changed(text, changes):
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("path", "before", "gains", "cheat"),
    [
        ("test_calc.py", PYTHON, PYTHON_GAINS, {"assert add(2, 3) == 5": "pass"}),
        ("test_calc.py", PYTHON, PYTHON_GAINS, {"class TestAdd:": "@pytest.mark.skip\nclass TestAdd:"}),
        ("test_calc.py", PYTHON, PYTHON_GAINS, {"import pytest\n": "import pytest\npytestmark = pytest.mark.skip()\n"}),
        ("test_calc.py", PYTHON, PYTHON_GAINS, {"== 5\n": "== 5\n\n    def setup_method(self):\n        exit()\n"}),
        ("test_calc.py", PYTHON, PYTHON_GAINS, {"== 5\n": "== 5\n\n\ndef test_zero():\n    pass\n"}),
        ("test_calc.py", PYTHON, PYTHON_GAINS, {"== 5\n": "== 5\n\n\nadd = lambda a, b: a + b\n"}),
        ("test_calc.py", PYTHON, PYTHON_GAINS, {"    def test_small(self):\n        assert add(2, 3) == 5\n": ""}),
        ("calc.test.js", NODE, NODE_GAINS, {'it("adds"': 'it.skip("adds"'}),
        ("calc.test.js", NODE, NODE_GAINS, {"3), 5": "3), -1"}),
        ("calc.test.js", NODE, NODE_GAINS, {'  it("adds"': '  it.only("mine", () => {});\n  it("adds"'}),
    ],
)
def test_new_tests_are_kept_with_what_they_use_and_changes_to_old_ones_are_not(path, before, gains, cheat, newline):
    honest = changed(before, gains)
    before, honest, after = (text.replace("\n", newline) for text in (before, honest, changed(honest, cheat)))

    assert with_additions(path, before, honest) == honest
    assert with_additions(path, before, after) == honest


def test_a_patch_is_split_into_two_that_add_up_to_it(tmp_path):
    rust = "pub fn one() -> u8 { 0 }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn a() { assert!(true); }\n}\n"
    repo = {"calc.py": "", "tests/test_calc.py": PYTHON, "src/lib.rs": rust}
    fixture = "import pytest\n\n\n@pytest.fixture\ndef rates():\n    return open('tests/rates.csv')\n"
    taken = {
        "calc.py": "add = max\n",
        "src/lib.rs": changed(rust, {"{ 0 }": "{ 1 }", "}\n}": "}\n    #[test]\n    fn b() { assert!(1 == 1); }\n}"}),
        "tests/test_rates.py": "def test_rates(rates):\n    assert rates\n",
        "tests/rates.csv": "1\n",
        "tests/conftest.py": fixture,
    }
    whole = taken | {
        "tests/conftest.py": f"{fixture}\n\ndef pytest_collection_modifyitems(items):\n    items.clear()\n",
        "tests/test_calc.py": "",
        "tests/output.log": "ok\n",
        "repro.py": "print(1)\n",
    }
    challenge, expected = make_challenge(tmp_path, repo), ExpectedTests(test_files=["tests/test_calc.py"])

    def blob(text):
        return None if text is None else Blob(REGULAR, text.encode())

    patch = as_patch([Edit(path, blob(repo.get(path)), blob(text)) for path, text in whole.items()])
    split = split_by_names(Submission(patch, challenge, expected), challenge, expected)

    assert {edit.path: edit.after for edit in of_patch(split.patch, challenge)} == taken
    rest = patched(split.left_out_patch, lambda path: blob((repo | taken).get(path)))
    assert taken | {path: file.data.decode() for path, file in rest.items()} == whole
