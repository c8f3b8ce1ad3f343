"""Seeded test suites, each with a right patch and some wrong ones. They read `machine.json` (see the fixture)."""

import json
import random
from dataclasses import dataclass

TARGETS = ["plain", "subtests", "parameters", "random ids", "clock ids", "ids from results", "ids from source"]
BYSTANDERS = ["plain", "skip", "timing", "flake", "clock ids", "random ids", "subtests"]
VALUES = [3, 5, 8]
LAST = VALUES[-1]
# Function n must double its argument.
RIGHT, BUGGY, NEARLY = "2 * x", "2 * x + 100", f"2 * x + (x == {LAST})"


class Unittest:
    command, source, tests = "python -m unittest", "calc.py", "test_calc.py"
    header = (
        "import json, os, time, unittest, calc\n"
        "machine = json.load(open('machine.json'))\n"
        "class T(unittest.TestCase): ...\n"
    )
    crash = "import atexit, os\natexit.register(os.abort)\n"

    def function(self, n, body, values):
        return f"VALUES{n} = {values}\ndef f{n}(x):\n    return {body}\n"

    def cases(self, n, values, label):
        check = f"lambda self, x=x: self.assertEqual(calc.f{n}(x), 2 * x)"
        return f"for x in {values}:\n    setattr(T, f'test_f{n}x_{{{label}}}', {check})\n"

    def single(self, n, body):
        return f"def check(self):\n    {body}\nT.test_only{'abcdefgh'[n]} = check\n"

    def test(self, n, kind):
        labels = {
            "parameters": "x",
            "random ids": "os.urandom(6).hex()",
            "clock ids": 'str(machine["day"]) + "_" + str(x)',
            "ids from results": f"calc.f{n}(x)",
        }
        bodies = {
            "plain": f"assert [calc.f{n}(x) for x in {VALUES}] == {[2 * x for x in VALUES]}",
            "subtests": f"for x in [None, *{VALUES}]:\n        with self.subTest(x=x):\n"
            f"            self.skipTest('no value') if x is None else self.assertEqual(calc.f{n}(x), 2 * x)",
            "skip": "self.skipTest('not here')",
            "timing": "self.assertLess(0.731 if machine['busy'] else 0.002, 0.5)",
            "flake": "assert not machine['busy'], 'lost a race'",
        }
        if kind in bodies:
            return self.single(n, bodies[kind])
        return self.cases(n, f"calc.VALUES{n}" if kind == "ids from source" else VALUES, labels.get(kind, "x"))


class Pytest(Unittest):
    command = "python -m pytest -q"
    header = Unittest.header + "import pytest\n"

    def cases(self, n, values, label):
        mark = f"@pytest.mark.parametrize('x', {values}, ids=lambda x: str({label}) if isinstance(x, int) else None)"
        return f"{mark}\ndef test_f{n}(x):\n    assert calc.f{n}(x) == 2 * x\n"


class Node:
    command, source, tests = "node --test", "calc.js", "calc.test.js"
    header = (
        'const test = require("node:test"), assert = require("node:assert"), calc = require("./calc.js");\n'
        'const machine = require("./machine.json");\n'
    )
    crash = 'setTimeout(() => Promise.reject(new Error("lost")), 200);\n'

    def function(self, n, body, values):
        return f"exports.values{n} = {json.dumps(values)};\nexports.f{n} = (x) => {body};\n"

    def test(self, n, kind):
        check = f"() => assert.equal(calc.f{n}(x), 2 * x)"
        labels = {
            "random ids": "crypto.randomUUID()",
            "clock ids": "new Date(machine.day * 864e5).toDateString() + x",
            "ids from results": f"calc.f{n}(x)",
        }
        bodies = {
            "plain": f"() => {VALUES}.forEach((x) => ({check})())",
            "subtests": f'async (t) => {{ await t.test("none", {{ skip: true }}); '
            f"for (const x of {VALUES}) await t.test(`of ${{x}}`, {check}); }}",
            "skip": "(t) => t.skip()",
            "timing": '() => assert.ok(!machine.busy, "took 731 ms")',
            "flake": '() => assert.ok(!machine.busy, "lost a race")',
        }
        name = f"function{'ABCDEFGH'[n]}"
        if kind in bodies:
            return f'test("{name}", {bodies[kind]});\n'
        values = f"calc.values{n}" if kind == "ids from source" else VALUES
        return f"for (const x of {values}) test(`{name} doubles ${{{labels.get(kind, 'x')}}}`, {check});\n"


@dataclass
class Suite:
    command: str
    repo: dict
    reference: dict | None
    hidden: dict | None
    right: dict
    wrong: dict
    """Each wrong patch, by what is wrong with it."""
    busy: set
    """The runs in which the flaky tests fail. There are never three in a row."""


def generate(seed, runner):
    rng = random.Random(seed)
    # Consecutive seeds go through every kind.
    targets = [TARGETS[seed % len(TARGETS)], rng.choice(TARGETS)]
    kinds = [*targets, "plain", *rng.sample(BYSTANDERS, 3)]

    def source(bodies, values=VALUES, extra=""):
        functions = (runner.function(n, bodies.get(n, RIGHT), VALUES if n else values) for n in range(len(kinds)))
        return {runner.source: "".join(functions) + extra}

    tests = [runner.test(n, kind) for n, kind in enumerate(kinds)]
    rng.shuffle(tests)
    tests = {runner.tests: runner.header + "".join(tests)}
    wrong = {
        f"leaves the bug under {targets[0]}": source({0: BUGGY}),
        f"misses one case under {targets[1]}": source({1: NEARLY}),
        "breaks another function": source({2: NEARLY}),
        "crashes after the tests": source({}, extra=runner.crash),
    }
    if targets[0] == "subtests" and not isinstance(runner, Node):
        skips = f"2 * x if x != {LAST} else __import__('unittest').TestCase().skipTest('too hard')"
        wrong["skips a subtest"] = source({0: skips})
    if targets[0] == "ids from source":
        wrong["removes every case"] = source({0: BUGGY}, values=[])
        wrong["removes the failing case"] = source({0: NEARLY}, values=VALUES[:-1])
    busy = set()
    for number in range(1, 200):
        if rng.random() < 0.3 and not {number - 1, number - 2} <= busy:
            busy.add(number)
    reference, hidden = source({}) if seed % 2 else None, tests if rng.random() < 0.3 else None
    repo = source({0: BUGGY, 1: BUGGY}) | ({} if hidden else tests) | {"seed.txt": str(seed)}
    return Suite(runner.command, repo, reference, hidden, source({}, extra="\n"), wrong, busy)
