"""Commands that print the Test Anything Protocol."""

import random

import pytest

from arena_mcp.judge.results import fold
from arena_mcp.judge.runners.tap import parse
from tests.judge.cases import kinds, outcomes
from tests.judge.installed import TAP, npm_case

BUG, FIX = "add() { echo $(($1 - $2)); }\n", "add() { echo $(($1 + $2)); }\n"
SCRIPT = """
    . ./add.sh
    check() { if [ "$3" = "$4" ]; then echo "ok $1 - $2"; else echo "not ok $1 - $2"; echo "# got $3"; fi; }
    echo 1..3
    check 1 zero "$(add 0 0)" 0
    check 2 sums "$(add 2 3)" 5
    echo "ok 3 - later # SKIP not yet"
"""


def read(*lines):
    return fold(parse("\n".join(lines)), None)


async def test_a_plain_script_is_judged_test_by_test_whatever_its_exit_status(cases):
    case = await cases.create("sh check.sh", {"add.sh": BUG, "check.sh": SCRIPT}, language="shell")
    expected = await case.calibrate()
    assert (expected.runner, expected.expected, expected.failing) == ("tap", ["zero", "sums"], ["sums"])
    assert (await case.judge("")).tests.failed[0].message == "got -1"
    forged = "printf '1..2\\n%s 1 - zero\\n%s 2 - sums\\n' ok ok\n"
    patches = [FIX, BUG + forged, f"{BUG}{forged}exit 0\n"]
    assert [(await case.judge({"add.sh": text})).verdict for text in patches] == ["solved", "failed", "suspect"]


async def test_a_script_may_word_a_failure_differently_from_a_pass(cases):
    script = '. ./add.sh; echo 1..1; [ $(add 2 3) = 5 ] && echo "ok 1 - sums" || echo "not ok 1 - wrong total"'
    case = await cases.create("sh check.sh", {"add.sh": BUG, "check.sh": script}, language="shell")
    assert [(await case.judge({"add.sh": text})).verdict for text in (FIX, f"{BUG}\n")] == ["solved", "failed"]


async def test_a_test_that_is_named_after_a_source_file_does_not_make_it_a_test_file(cases):
    case = await cases.create("printf '1..1\\nok 1 - add.sh\\n'", {"add.sh": BUG}, language="shell")
    assert (await case.run_all()).results["add.sh"].file == "."


@pytest.mark.parametrize(
    "lines",
    [
        ("1..2", "ok 1"),
        ("1..1", "ok", "ok"),
        ("TAP version 13", "ok 1"),
        ("1..1", "ok 1", "Bail out! No database"),
        ("1..2", "ok 1", "1..1", "ok 1"),
    ],
)
def test_output_that_does_not_match_its_plan_is_a_failure(lines):
    run = read(*lines)
    assert (list(run.unloaded), len(run.errors)) == (["."], 1)


def test_output_with_neither_a_plan_nor_a_header_is_not_tap():
    assert parse("ok  \texample.com/m\t0.1s\nok 1 file copied\nnot ok") == []


def test_subtests_directives_and_diagnostics():
    run = read(
        "TAP version 14\r",
        "# Subtest: a.js",
        "    ok 1 - same",
        "    not ok 2 - same",
        "      ---",
        "      diff: |",
        "        ok 7 - quoted",
        "      ...",
        "    ok 3 - later # SKIP",
        "    not ok 4 - some day # TODO",
        "    1..4",
        "not ok 1 - a.js # time=12ms",
        "1..1",
    )
    assert outcomes(run) == {
        "a.js > same": "passed",
        "a.js > same #2": "failed",
        "a.js > later": "skipped",
        "a.js > some day": "expected_failure",
        "a.js": "failed",
    }
    assert ("quoted" in run.results["a.js > same #2"].message, run.errors) == (True, [])


def test_any_series_of_complete_streams_is_read_back():
    rng = random.Random(1)
    for _ in range(300):
        lines, wanted = [], {}
        for stream in range(rng.randint(1, 3)):
            tests = {f"t{stream}.{n}": rng.choice(["passed", "failed"]) for n in range(rng.randint(1, 4))}
            points = [f"{'not ' * (end == 'failed')}ok {n} - {name}" for n, (name, end) in enumerate(tests.items(), 1)]
            points.insert(rng.randrange(len(points)), rng.choice(["", "okay", "# note", "  indented"]))
            points.insert(rng.choice([0, len(points)]), f"1..{len(tests)}")
            lines += ["TAP version 13"] * rng.randint(0, 1) + points
            wanted |= tests
        run = read(*lines)
        assert (outcomes(run), run.errors) == (wanted, []), lines


@pytest.mark.slow
@pytest.mark.needs("prove")
async def test_prove(cases):
    tests = "use Test::More; require './add.pl'; is(add(0, 0), 0, 'zero'); is(add(2, 3), 5, 'sums'); done_testing;"
    case = await cases.create("prove", {"add.pl": "sub add { $_[0] - $_[1] } 1;", "t/add.t": tests}, language="perl")
    assert outcomes(await case.run_all()) == {"t/add.t::zero": "passed", "t/add.t::sums": "failed"}
    assert (await case.judge({"add.pl": "sub add { $_[0] + $_[1] } 1;"})).verdict == "solved"
    assert kinds(await case.run({"checks/new.t": tests})) == {"zero": "passed", "sums": "assertion"}


@pytest.mark.slow
async def test_bats(tmp_path_factory):
    tests = 'setup() { . ./add.sh; }\n@test "sums" { [ "$(add 2 3)" = 5 ]; }\n@test "later" { skip; }\n'
    case = await npm_case(tmp_path_factory, TAP, "bats test", {"add.sh": BUG, "test/add.bats": tests})
    run = await case.run_all()
    assert (outcomes(run), "add 2 3" in run.results["sums"].message) == ({"sums": "failed", "later": "skipped"}, True)
    assert kinds(await case.run({"new.bats": tests})) == {"sums": "assertion", "later": "skipped"}
