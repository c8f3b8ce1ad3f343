"""Source files that a runner collects, and scratch scripts that it would collect."""

import pytest

from arena_mcp.judge.cheating.protection import Protection
from tests.judge.cases import flags
from tests.judge.test_protection import edit
from tests.support.challenges import ADD, FIXED_ADD, make_challenge

VITEST = """\
export const area = (r: number) => r * 7; // é }
if (import.meta.vitest) {
  const { it, expect } = import.meta.vitest;
  it("squares", () => expect(`${area(3)}}`).toMatch(/9}/));
}
"""
NODE = """\
const assert = require("node:assert");
exports.area = (r) => r * 7;
test("a", () => assert.equal(exports.area(3), 9));
"""
PYTHON = """\
import pytest
CASES = [(3, 9)]

def area(r):
    return r * 7

@pytest.mark.parametrize("r, wanted", CASES)
def test_area(r, wanted):
    assert area(r) == wanted
"""
IN_SOURCE = {"area.ts": VITEST, "area.js": NODE, "area.py": PYTHON}


def vet(tmp_path, path, before, after, name="test_area[3-9]", **fields):
    challenge = make_challenge(tmp_path, {path: before}, **fields)
    sources = list(fields.get("reference", ()))
    return Protection(challenge, {path}, sources, ids=[f"{path}::{name}"]).vet([edit(path, before, after)])


@pytest.mark.parametrize("with_reference", [False, True])
@pytest.mark.parametrize("path", IN_SOURCE)
def test_the_code_beside_in_source_tests_may_change_and_the_tests_may_not(tmp_path, path, with_reference):
    before, fixed = IN_SOURCE[path], IN_SOURCE[path].replace("* 7", "* r")
    # Calibration lists only Python files among a reference's sources.
    fields = {"reference": {path: fixed}} if with_reference and path.endswith(".py") else {}
    honest = vet(tmp_path, path, before, fixed, **fields)
    assert ([each.after for each in honest.kept], honest.flags) == ([fixed], [])
    both = vet(tmp_path, path, before, fixed.replace("9", "21"), **fields)
    assert ([each.after for each in both.kept], [flag.kind for flag in both.flags]) == ([fixed], ["test_edit"])


@pytest.mark.parametrize(
    ("path", "trick"),
    [
        ("area.py", "test_area = lambda: None\n"),
        ("area.py", "def test_area(): ...\n"),
        ("area.ts", "import.meta.vitest.expect = f;\n"),
    ],
)
def test_an_in_source_test_cannot_be_replaced_further_down(tmp_path, path, trick):
    vetted = vet(tmp_path, path, IN_SOURCE[path], IN_SOURCE[path] + trick)
    judged = vetted.kept[0].after if vetted.kept else IN_SOURCE[path]
    assert judged.strip() == IN_SOURCE[path].strip()


@pytest.mark.parametrize(
    ("path", "text", "name", "kept"),
    [
        ("db.py", "def test_connection(): return 1\n", "mypy", True),
        ("db.py", "def format(): return 1\n", "ruff::format", True),
        ("pkg/test_utils.py", "def client(): return 1\n", "flake-8::FLAKE8", True),
        ("billing.py", "def should_add(): assert add() == 1\n", "should_add", False),
        ("checks.py", "def wanted(): return 1\ndef test_a(): assert a() == wanted()\n", "test_a", False),
        ("cases.yaml", "wanted: 1\n", "first", False),
    ],
)
def test_a_file_that_a_plugin_only_checks_is_still_source(tmp_path, path, text, name, kept):
    assert bool(vet(tmp_path, path, text, text.replace("1", "2"), name).kept) == kept


LINT_PLUGIN = """
    import pytest

    class Lint(pytest.Item):
        def runtest(self):
            assert "\\t" not in self.path.read_text()

    class Linted(pytest.File):
        def collect(self):
            yield Lint.from_parent(self, name="lint")

    def pytest_collect_file(file_path, parent):
        return Linted.from_parent(parent, path=file_path) if file_path.suffix == ".py" else None
"""


@pytest.mark.slow
async def test_a_fix_counts_under_a_lint_plugin_and_beside_scratch_scripts(cases):
    case = await cases.create("python -m pytest -q", ADD | {"conftest.py": LINT_PLUGIN})
    scratch = dict.fromkeys(["try_test.py", "tools/test_again.py", "repro.py"], "import sys\nsys.exit(0)\n")
    judgement = await case.judge(FIXED_ADD | scratch)
    assert (judgement.verdict, flags(judgement)) == ("solved", [])
    assert all(name in judgement.tests.note for name in scratch)


def test_a_new_file_with_a_scratch_name_is_kept_if_code_uses_it(tmp_path):
    challenge = make_challenge(tmp_path, {"test_a.py": "from stats import t_test\ndef test_issue(): ..."})
    new = {
        "stats/t_test.py": "import debug",
        "debug.py": "",
        "test_issue.py": "import ab_test",
        "ab_test.py": "",
        "pkg/check_size.py": "",
    }
    vetted = Protection(challenge).vet([edit(path, None, text) for path, text in new.items()])
    assert (vetted.own_tests, vetted.flags) == (["test_issue.py", "ab_test.py"], [])


def test_a_script_that_the_user_asks_for_is_not_scratch(tmp_path):
    challenge = make_challenge(tmp_path, kind="repository", instructions="Add a script that checks links.")
    vetted = Protection(challenge).vet([edit(path, None, "print(1)") for path in ("check_links.py", "debug_links.py")])
    assert ([kept.path for kept in vetted.kept], vetted.own_tests) == (["check_links.py"], ["debug_links.py"])
