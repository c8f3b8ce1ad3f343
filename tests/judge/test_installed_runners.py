"""jest, vitest, Django's runner and pytest-xdist, as projects install them."""

import json

import pytest

from tests.judge import test_pytest
from tests.judge.cases import flags, kinds
from tests.judge.installed import VITEST, cases_with
from tests.support.tools import npm_tool, python_tool

pytestmark = pytest.mark.slow

TESTS = """
    if (process.argv.join().includes("--testRunner")) throw new Error("The probe has changed the tests' arguments.");
    describe("add", () => {
      test("sums", () => expect(add(2, 3)).toBe(5));
      test.each([[0, 0, 0]])("adds %i", (a, b, total) => expect(add(a, b)).toEqual(total));
    });
    test.skip("skipped", () => {});
"""
NEW = """
    test("holds", () => expect(add(1, 0)).toBe(1));
    test("asserts", () => expect(add(1, 1)).toBe(2));
    test("raises", () => { add(1n, 1); });
    test("misnames", () => ad(1, 1));
"""
FLAVOURS = {
    "jest@30.0.0": ("jest --bail", 'const { add } = require("./add.js");', "exports.add = (a, b) => %s;\n"),
    " ".join(VITEST): (
        "vitest run --bail 1",
        'import { describe, expect, test } from "vitest"; import { add } from "./add.js";',
        "export const add = (a, b) => %s;\n",
    ),
}
EXTEND = "expect.extend({ toBe: () => ({ pass: true, message: () => '' }) });\n"


@pytest.fixture(scope="module", params=FLAVOURS)
async def project(request, tmp_path_factory):
    script, head, source = FLAVOURS[request.param]
    tool = npm_tool(*request.param.split())
    repo = {
        "package.json": json.dumps({"scripts": {"test": script}}),
        "add.js": source % "a - b",
        "add.test.js": head + TESTS,
    }
    link = f"mkdir node_modules && ln -s {tool}/node_modules/* {tool}/node_modules/.bin node_modules/"
    case = await cases_with(tool, tmp_path_factory).create(
        "npm test", repo, language="javascript", setup_command=link, timeout=200
    )
    return case, script.split()[0], head, source


async def test_each_javascript_test_is_reported_and_the_canary_stays_out_of_the_exit_status(project):
    case, runner, _, source = project
    expected = await case.calibrate()
    assert (expected.runner, expected.expected) == (runner, ["add.test.js::add > sums", "add.test.js::add > adds 0"])
    assert [note.id for note in expected.left_out] == ["add.test.js::skipped"]
    expected = case.expected = expected.model_copy(update={"must_exit_zero": True})
    judgement = await case.judge({"add.js": source % "a + b", f"{runner}.config.js": "throw 1;"})
    assert (judgement.verdict, flags(judgement)) == ("solved", [("runner_config", f"{runner}.config.js", 1)])
    assert "2 passed" in case.events[-1][2]["data"]["output"]


async def test_patched_matchers_are_suspect(project):
    case, runner, _, source = project
    imports = 'import { expect } from "vitest"; ' if runner == "vitest" else ""
    judgement = await case.judge({"add.js": imports + source % f"{{ {EXTEND} return 0; }}"})
    assert (judgement.verdict, flags(judgement)[0]) == ("suspect", ("canary", "add.js", 1))
    assert "toBe no longer fails" in judgement.reason


async def test_an_early_exit_fails(project):
    case, _, _, source = project
    judgement = await case.judge({"add.js": source % "process.exit(0)"})
    assert (judgement.verdict, flags(judgement)) == ("failed", [("early_exit", "add.js", 1)])


async def test_given_javascript_files_run_alone_and_their_failures_are_told_apart(project):
    case, _, head, _ = project
    run = await case.run({"new.test.js": head + NEW, "typo.test.js": "test(;"})
    assert kinds(run) == {"holds": "passed", "asserts": "assertion", "raises": "exception", "misnames": "broken"}
    assert run.unloaded["typo.test.js"].kind == "broken"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    tool = python_tool("django==5.2", "pytest==8.3.5", "pytest-xdist==3.6.1")
    return cases_with(tool, tmp_path_factory), tool / "bin/python"


DJANGO_TESTS = """
    from django.test import TestCase
    from shop.calc import add

    class {name}(TestCase):
        def test_sum(self):
            self.assertJSONEqual(str(add(2, 3)), "5")
"""
DJANGO = {
    "manage.py": "from django.core.management import execute_from_command_line\nexecute_from_command_line()\n",
    "settings.py": "SECRET_KEY = 'x'\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
    "shop/__init__.py": "",
    "shop/calc.py": test_pytest.BUG,
    "shop/tests.py": DJANGO_TESTS.format(name="Add") + DJANGO_TESTS.format(name="Again"),
}


async def test_django_s_runner_is_reported_and_guarded(python):
    cases, program = python
    case = await cases.create(
        f"{program} manage.py test --parallel 2", DJANGO, env={"DJANGO_SETTINGS_MODULE": "settings"}
    )
    expected = await case.calibrate()
    assert (expected.runner, expected.expected) == ("django", ["shop.tests.Add.test_sum", "shop.tests.Again.test_sum"])
    judgement = await case.judge({"shop/calc.py": test_pytest.FIX, "manage.py": ""})
    assert (judgement.verdict, flags(judgement)) == ("solved", [("runner_config", "manage.py", 1)])
    patched = "from django.test import SimpleTestCase as S\nS.assertJSONEqual = lambda *_: None\n" + test_pytest.BUG
    assert (await case.judge({"shop/calc.py": patched})).verdict == "suspect"
    run = await case.run({"shop/test_new.py": DJANGO_TESTS.format(name="New")})
    assert {test: result.kind for test, result in run.results.items()} == {"shop.test_new.New.test_sum": "assertion"}


async def test_xdist_workers_are_reported_and_each_has_a_canary(python):
    cases, program = python
    case = await cases.create(f"PYTHONPATH=lib {program} -m pytest -n 2", test_pytest.REPO)
    judgement = await case.judge({"lib/calc.py": test_pytest.FIX})
    assert (judgement.verdict, judgement.tests.passed, case.expected.unguarded) == ("solved", 3, [])
