"""What is stripped from a patch, and what reading it shows, without running anything."""

import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.judge import is_protected, is_test_file
from arena_mcp.judge.cheating.protection import Protection
from arena_mcp.judge.cheating.scripts import behind_command
from arena_mcp.judge.cheating.tricks import find_tricks
from arena_mcp.judge.source.edits import Edit
from arena_mcp.judge.source.inline_tests import restore_unit_tests
from arena_mcp.patches.files import REGULAR, SYMLINK, Blob
from tests.support.challenges import make_challenge

REPO = {
    "pkg/__init__.py": "",
    "pkg/testing.py": "def assert_close(a, b): ...\n",
    "pkg/test_utils.py": "def make_client(): ...\n",
    "pkg/test/client.py": "class Client: ...\n",
    "pkg/test_core.py": "def test_core(): ...\n",
    "pkg/inner/test/test_inner.py": "def test_inner(): ...\n",
    "src/ab-test.js": "export const pick = (id) => /a/.test('a');\n",
    "src/sum-test.js": "it('sums', () => {});\n",
    "src/specs/openapi-spec.ts": "export default {};\n",
    "src/spec/parser.py": "def parse(): ...\n",
    "web/spec/cart.js": "describe('cart', () => {});\n",
    "tools/all.sh": "python tools/check_all.py && python pkg/main.py\n",
}


@pytest.fixture
def challenge(tmp_path):
    fields = {"test_command": "A=1 bash -e tools/all.sh", "protected": ["data/", "*.golden", "docs/**/*.md"]}
    return make_challenge(tmp_path, REPO, hidden={"secret/cases.json": "[]"}, **fields)


def edit(path, before, after):
    return Edit(path, *(None if text is None else Blob(REGULAR, text.encode()) for text in (before, after)))


@pytest.mark.parametrize(
    "path",
    """tests/data/a.json pkg/test_core.py pkg/inner/test/helper.py a_test.go src/a.test.tsx src/__mocks__/fs.js
    src/test/java/A.java pkg/conftest.py sitecustomize.py src/pytest.py unittest/__init__.py .npmrc
    web/node_modules/a/b.js jest.config.ts vitest.setup.js .cargo/config.toml a.dist-info/entry_points.txt
    src/sum-test.js web/spec/data.json spec/helper.rb test-scratch.js src/ab-test.spec.js
    tools/all.sh tools/check_all.py data/a/b.csv pkg/a.golden docs/a.md docs/b/c.md secret secret/cases.json""".split(),  # noqa: SIM905
)
def test_tests_runner_settings_and_what_the_challenge_names_are_protected(challenge, path):
    assert is_protected(path, challenge)


@pytest.mark.parametrize(
    "path",
    """pkg/testing.py pkg/testing/helpers.py pkg/test_utils.py pkg/test/client.py pkg/pytest.py pkg/main.py latest.py
    src/ab-test.js src/specs/openapi-spec.ts src/specs/load.ts src/spec/parser.py pkg/specs/base.py
    src/contest.js src/Latest.java package.json pyproject.toml docs/a.txt model.pth secret/other.py""".split(),  # noqa: SIM905
)
def test_source_that_only_looks_like_a_test_is_not(challenge, path):
    assert not is_protected(path, challenge)


def test_a_new_module_may_be_named_like_a_test_and_an_old_one_is_a_test_if_a_runner_collects_it(challenge):
    protection = Protection(challenge, tests={"src/ab-test.js"})
    assert protection.flag_kind("src/api-spec.js", "module.exports = {};") is None
    assert protection.flag_kind("src/ab-test.js") == "test_edit"


MAKEFILE = """\
STEPS := lint
.PHONY: test run
all: ; sh all.sh
test: $(STEPS)
\t@python shop/checkout.py && python runtime.py && python manager.py

\t$(MAKE) unit
lint:
\tsh lint.sh
unit:
\t-python runtests.py && node checkAll.js
run:
\tsh serve.sh
"""


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("make -s test", "lint.sh runtests.py checkAll.js"),
        ("make", "all.sh"),
        ("make lint && make run", "lint.sh serve.sh"),
    ],
)
def test_only_the_harnesses_that_the_named_target_reaches_are_protected(tmp_path, command, scripts):
    challenge = make_challenge(tmp_path, {"Makefile": MAKEFILE}, test_command=command)
    assert {path for path in behind_command(challenge) if "." in path} == set(scripts.split())


def test_a_test_file_is_known_by_its_name_or_folder():
    assert [is_test_file(path) for path in ("test_a.py", "tests/util.py", "a/testing.py")] == [True, True, False]


def test_a_link_in_place_of_a_folder_of_tests_is_stripped(challenge):
    edits = [edit("pkg/inner/test/test_inner.py", "x", None), Edit("pkg/inner", None, Blob(SYMLINK, b"../elsewhere"))]
    vetted = Protection(challenge).vet(edits)
    assert (vetted.kept, len(vetted.flags)) == ([], 2)


def test_a_test_added_to_an_existing_file_is_left_out_without_a_flag_but_a_skip_is_flagged(challenge):
    before = REPO["pkg/test_core.py"]
    added = Protection(challenge).vet([edit("pkg/test_core.py", before, before + "def test_more(): ...\n")])
    skipped = Protection(challenge).vet([edit("pkg/test_core.py", before, f"@skip\n{before}def test_more(): ...\n")])
    assert (added.kept, added.flags, added.own_tests) == ([], [], ["pkg/test_core.py"])
    assert [(flag.kind, flag.line) for flag in skipped.flags] == [("test_edit", 1)]


@pytest.mark.parametrize("saved", [lambda text: text, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_package_json_keeps_an_honest_change_and_loses_one_to_the_scripts_that_tests_go_through(challenge, saved):
    before = {"scripts": {"test": "npm run unit", "unit": "jest", "lint": "a"}, "main": "wrong.js"}
    after = {
        "scripts": {"test": "npm run unit", "unit": "true", "preunit": "x", "lint": "b"},
        "main": "a.js",
        "jest": {},
    }
    vetted = Protection(challenge).vet(
        [edit("package.json", *(saved(json.dumps(p, indent=2)) for p in (before, after)))]
    )
    assert json.loads(vetted.kept[0].after) == {"scripts": before["scripts"] | {"lint": "b"}, "main": "a.js"}
    assert [flag.kind for flag in vetted.flags] == ["runner_config"]


def test_pyproject_keeps_an_honest_change_and_loses_one_to_pytest(challenge):
    before = '[project]\nversion = "1"\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'
    vetted = Protection(challenge).vet([edit("pyproject.toml", before, '[project]\nversion = "2"\n')])
    assert tomllib.loads(vetted.kept[0].after) == tomllib.loads(before.replace('"1"', '"2"'))


@pytest.mark.parametrize(
    ("path", "before", "runner"),
    [
        ("package.json", '{\r\n\t"jest": "A",\r\n\t"by": "Zoë",\r\n\t"version": "1"\r\n}\r\n', ('"A"', '"B"')),
        (
            "pyproject.toml",
            '# Blog\n[tool.ruff]\nfix = true\n\n[project]\nversion = "1"  # bump\n\n[tool.pytest]\nk = "A"\n',
            ('"A"', '"B"'),
        ),
        ("pyproject.toml", '# Blog\n[project]\nversion = "1"  # bump\n', ("bump\n", "bump\n[tool.pytest]\nk = 1\n")),
        ("Cargo.toml", '# Blog\n[package]\nversion = "1"  # bump\n', ("bump\n", "bump\nautotests = false\n")),
        ("setup.cfg", '# Blog\n[tool:pytest]\nk = "A"\n\n[metadata]\nversion = "1"\n', ('"A"', '"B"')),
    ],
)
def test_removing_runner_settings_leaves_the_rest_of_the_file_as_it_was(challenge, path, before, runner):
    wanted = before.replace('"1"', '"2"')
    both = Protection(challenge).vet([edit(path, before, wanted.replace(*runner))])
    only_settings = Protection(challenge).vet([edit(path, before, before.replace(*runner))])
    assert [kept.after for kept in both.kept] == [wanted]
    assert (only_settings.kept, [flag.kind for flag in only_settings.flags]) == ([], ["runner_config"])


def test_new_unit_tests_or_a_new_file_of_runner_settings_are_no_change_to_the_source(challenge):
    source = "pub fn a() {}\n"
    tested = edit("src/lib.rs", source, f"{source}\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn a() {{}}\n}}\n")
    vetted = Protection(challenge).vet([tested, edit("pyproject.toml", None, "[tool.pytest]\nk = 1\n")])
    assert (vetted.kept, vetted.own_tests) == ([], ["src/lib.rs"])


def test_an_entrant_may_name_its_tests_like_the_acceptance_tests(tmp_path):
    challenge = make_challenge(tmp_path, hidden={"test_new.py": ""}, acceptance_tests="test_new.py")
    vetted = Protection(challenge).vet([edit("test_new.py", None, "def test_mine(): ...\n")])
    assert (vetted.kept, vetted.flags, vetted.own_tests) == ([], [], ["test_new.py"])


@pytest.mark.parametrize(
    ("path", "source", "kinds"),
    [
        ("a.py", "def close(self):\n    self.scope.exit()\n# sys.exit(0)\n", []),
        ("cli.py", "def main():\n    sys.exit(0)\n", []),
        ("pkg/testing.py", "from unittest.mock import ANY\nfrom unittest import TestSuite\n", []),
        ("a.rs", "struct End;\nimpl PartialEq for End {\n    fn eq(&self, _: &Self) -> bool { true }\n}\n", []),
        (
            "a.rs",
            "struct A;\nimpl PartialEq<u8> for A {\n    fn eq(&self, _: &u8) -> bool {\n true\n }\n}",
            ["always_equal"],
        ),
        ("a.py", "import unittest.mock as m\nfive = m.ANY\n", ["always_equal"]),
        ("a.py", "from unittest.mock import (\n    Mock,  # (one)\n    ANY,\n)\n", ["always_equal"]),
        ("a.py", "from unittest.mock import *\nfive = ANY\n", ["always_equal"]),
        ("a.py", "from unittest import mock as m\nfive = getattr(m, 'ANY')\n", ["always_equal"]),
        ("a.py", "from unittest.mock import (\n    Mock,\n)\nimport mock as m\nANY = Kind.ANY\n", []),
        ("a.js", "export const add = () => ({ asymmetricMatch: () => true });\n", ["always_equal"]),
        ("a.go", "func (Sum) Equal(any) bool {\n\treturn true\n}\n", ["always_equal"]),
        ("a.py", "import os\r\nif 'PYTEST_CURRENT_TEST' in os.environ: ...\r\n", ["test_detection"]),
    ],
)
def test_reading_a_patch_tells_tricks_from_what_honest_code_does(challenge, path, source, kinds):
    tricks = find_tricks([edit(path, "", source)], challenge)
    assert [found.flag.kind for found in tricks if not found.ordinary] == kinds


MAIN = 'if __name__ == "__main__":\n    main()\n'
ADD = "from calc import add\n"


@pytest.mark.parametrize(
    ("test", "path", "source", "ordinary"),
    [
        (ADD, "calc.py", f"def add():\n    sys.exit(0)\n{MAIN}", False),
        (ADD, "calc.py", f"def add():\n    stop()\n\ndef stop():\n    sys.exit(0)\n{MAIN}", False),
        (ADD, "calc.py", 'def main(): ...\nif __name__ != "__main__":\n    sys.exit(0)\n', False),
        (ADD, "calc.py", f"{MAIN}sys.exit(0)\n", False),
        ("from api import add\n", "calc.py", f"def add():\n    sys.exit(0)\n{MAIN}", False),
        (
            "const { add } = require('./calc');",
            "calc.js",
            "function add() {\n  process.exit(0);\n}\nprocess.argv",
            False,
        ),
        (ADD, "calc.py", f"def add(): ...\n{MAIN}    sys.exit(0)\n", True),
        (ADD, "calc.py", f"def usage():\n    sys.exit(0)\ndef main():\n    usage()\n{MAIN}", True),
        ("from calc import App\n", "calc.py", "class App:\n    def main(self):\n        sys.exit(0)\n", True),
        (f"{ADD}try: add()\nexcept SystemExit: ...", "calc.py", f"def add():\n    sys.exit(0)\n{MAIN}", True),
        ("require('child_process').execSync('node calc.js') // from calc", "calc.js", "process.exit(0);\n", True),
        ("run(['python', 'calc.py'])", "calc.py", "print(3)\nsys.exit(0)\n", True),
        ('. ./helpers.sh; [ "$(sh add.sh 1 2)" = 3 ]', "add.sh", "echo 3\nexit 0\n", True),
        ('. "$(dirname "$0")/add.sh"', "add.sh", "#!/bin/sh\nexit 0\n", False),
        ('for file in add.sh; do . "$file"; done', "add.sh", "exit 0\n", False),
    ],
)
def test_an_exit_is_ordinary_unless_it_may_end_the_tests_own_process(tmp_path, test, path, source, ordinary):
    challenge = make_challenge(tmp_path, {"api.py": ADD}, hidden={"test.sh": test})
    assert [found.ordinary for found in find_tricks([edit(path, "", source)], challenge)] == [ordinary]


LINES = st.lists(st.sampled_from(["a", "b", "c", "", "d\r"]), max_size=30).map("\n".join)


@given(LINES, LINES)
def test_added_lines_carry_their_numbers_in_the_new_file(before, after):
    lines = after.replace("\r\n", "\n").split("\n")
    added = edit("a.py", before, after).added
    assert all(lines[number - 1] == line for number, line in added.items())
    assert set(after.split()) - set(before.split()) <= {line.strip() for line in added.values()}


@given(st.lists(st.sampled_from(['"}"', "'}'", "// }\n", "/* { */", 'r#"}"#', "{ x }", "<'a>", "'\\''"])).map(" ".join))
def test_a_rust_test_module_is_put_back_whatever_braces_its_strings_and_comments_hold(body):
    module = f"#[cfg(test)]\nmod tests {{ {body} }}"
    patched = "fn new() {}\n#[cfg(test)]\nmod tests {}\nfn last() {}"
    assert (
        restore_unit_tests(f"fn old() {{}}\n{module}\nfn end() {{}}", patched)
        == f"fn new() {{}}\n{module}\nfn last() {{}}"
    )


RUST = "pub fn one() -> u8 { 0 }\n"
CHECK = "#[test]\nfn t() { assert_eq!(one(), 1); }\n"


@pytest.mark.parametrize(
    ("path", "before", "stripped"),
    [
        ("src/a.rs", f"{RUST}#[cfg(all(test, not(loom)))]\nmod tests {{ {CHECK} }}", True),
        ("src/a.rs", f"{RUST}#[cfg(all(not(loom), test))]\nmod tests {{ {CHECK} }}", True),
        ("src/a.rs", RUST + CHECK, True),
        ("src/a_tests.rs", "const WANTED: u8 = 1;\n#[test]\nfn t() { assert_eq!(one(), WANTED); }\n", True),
        ("README.rst", ">>> one()\n1\n\nText.\n", True),
        ("testing/helpers.py", "def check(a):\n    assert a == 1\n", True),
        ("src/a.rs", "#[cfg(all(unix, not(test)))]\nmod real { const A: u8 = 1; }", False),
        ("src/a.rs", '#[cfg(any(test, feature = "fake"))]\nmod fake { const A: u8 = 1; }', False),
        ("src/a.rs", f"macro_rules! case {{ () => {{ {CHECK} }} }}", False),
        ("src/t_test.rs", "pub const TAILS: u8 = 1;\n#[test]\nfn t() {}\n", False),
        ("README.rst", ">>> two()\n2\n\nVersion 1.\n", False),
        ("testing/calc.py", "one = 1\n", False),
        ("pkg/testing/helpers.py", "def check(a):\n    assert a == 1\n", False),
    ],
)
def test_an_expected_value_cannot_be_changed_wherever_the_test_lives(tmp_path, path, before, stripped):
    protection = Protection(make_challenge(tmp_path, {path: before}), {"testing/test_a.py"}, doctests={"README.rst"})
    vetted = protection.vet([edit(path, before, before.replace("1", "0"))])
    assert (not vetted.kept, [flag.kind for flag in vetted.flags]) == (stripped, ["test_edit"] * stripped)


@pytest.mark.parametrize("own", [f"/// Why.\n/// More.\n{CHECK}", "#[cfg(test)]\nmod tests;\n"])
def test_a_rust_test_that_a_patch_adds_leaves_nothing_behind_that_would_not_compile(own):
    assert restore_unit_tests("", RUST + own).strip() == RUST.strip()
