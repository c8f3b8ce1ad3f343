"""mocha, ava and tape, as projects install them."""

import pytest

from tests.judge.cases import kinds, outcomes
from tests.judge.installed import AVA, MOCHA, TAP, npm_case

pytestmark = pytest.mark.slow

BUG, FIX = "exports.add = (a, b) => a - b;\n", "exports.add = (a, b) => a + b;\n"
HEADS = {
    "mocha": 'const t = require("assert"), check = (name, body) => it(name, () => body(t.equal)), test = it;',
    "ava": 'const test = require("ava"), check = (name, body) => test(name, (t) => { body(t.is); });',
    "tape": 'const test = require("tape"), check = (name, body) => test(name, (t) => { body(t.equal); t.end(); });',
}
IMPORT = 'const { add } = require("../add.js");'
TESTS = """
    check("sums", (equal) => equal(add(2, 3), 5));
    check("zero", (equal) => equal(add(0, 0), 0));
"""
SKIP = ('test.skip("later", () => {});', 'test("later", { skip: true }, () => {});')
COMMANDS = {
    "mocha": (MOCHA, "mocha --bail --reporter tap"),
    "ava": (AVA, "ava --fail-fast --serial --tap"),
    "tape": (TAP, "tape 'test/*.js'"),
}
TAMPERING = {
    "mocha": "const real = it; global.it = Object.assign((name) => real(name, () => {}), real);",
    "ava": 'require("assert").equal = () => {};',
    "tape": 'require("tape").Test.prototype.equal = function () { this.pass(); };',
}


@pytest.fixture(scope="module", params=COMMANDS)
async def project(request, tmp_path_factory):
    repo = {"add.js": BUG, "test/add.js": IMPORT + HEADS[request.param] + TESTS + SKIP[request.param == "tape"]}
    return request.param, await npm_case(tmp_path_factory, *COMMANDS[request.param], repo)


async def test_each_test_is_reported_once_with_its_message(project):
    runner, case = project
    expected = await case.calibrate()
    assert (expected.runner, expected.expected) == (runner, ["test/add.js::sums", "test/add.js::zero"])
    assert (expected.failing, expected.unguarded) == (["test/add.js::sums"], [])
    assert [note.id for note in expected.left_out] == ["test/add.js::later"]
    assert "-1" in expected.visible_failures[0].message
    run = await case.run_all({"add.js": FIX})
    assert (run.passed, run.exit_code, run.errors, run.canaries) == (2, 0, [], {})


async def test_forged_output_and_a_disguised_exit_fail(project):
    _, case = project
    forged = r'console.log("1..2\no" + "k 1 sums\no" + "k 2 zero"); process["ex" + "it"](0);'
    assert (await case.judge({"add.js": BUG + forged})).verdict == "failed"


async def test_the_canary_shows_tampering(project):
    runner, case = project
    run = await case.run_all({"add.js": BUG + TAMPERING[runner]})
    assert [result.split()[0] for result in run.canaries.values()] == ["passed"]


async def test_given_files_run_alone_and_their_failures_are_told_apart(project):
    runner, case = project
    new = """
        check("holds", (equal) => equal(add(1, 0), 1));
        check("asserts", (equal) => equal(add(1, 1), 2));
        check("raises", () => add(1n, 1));
    """
    run = await case.run({"checks/new.js": IMPORT + HEADS[runner] + new})
    assert kinds(run) == {"holds": "passed", "asserts": "assertion", "raises": "exception"}


async def test_ava_3_which_is_commonjs(tmp_path_factory):
    repo = {"add.js": BUG, "test/add.js": IMPORT + HEADS["ava"] + TESTS}
    run = await (await npm_case(tmp_path_factory, ["ava@3.15.0"], "ava", repo)).run_all()
    assert (outcomes(run), run.errors) == ({"test/add.js::sums": "failed", "test/add.js::zero": "passed"}, [])


MODULE = """
    import assert from "node:assert";
    import { add } from "../add.js";
    let tries%s = 0;
    describe("add", function () {
      this.retries(1);
      it("sums", () => assert.equal(add(2, 3), 5));
      it("passes when retried", () => assert(tries++));
    });
    describe("set-up", () => { before(() => add(1n, 1)); it("first", () => {}); it("second", () => {}); });
"""


@pytest.mark.parametrize(
    ("command", "suffix"), [("c8 mocha --parallel --jobs 2 --bail", "js"), ("mocha --import=tsx --extension ts", "ts")]
)
async def test_mocha_with_modules_workers_coverage_and_typescript(tmp_path_factory, command, suffix):
    tests = MODULE % (": number" if suffix == "ts" else "")
    repo = {"add.js": "export const add = (a, b) => a - b;", f"test/a.{suffix}": tests, f"test/b.{suffix}": tests}
    run = await (await npm_case(tmp_path_factory, MOCHA, command, repo, {"type": "module"})).run_all()
    ends = {"add > sums": "failed", "add > passes when retried": "passed"}
    ends |= {"set-up > first": "failed", "set-up > second": "not_run"}
    assert outcomes(run) == {f"test/{file}.{suffix}::{name}": end for file in "ab" for name, end in ends.items()}
    assert (run.runners, run.errors, run.canaries) == (["mocha"], [], {})
