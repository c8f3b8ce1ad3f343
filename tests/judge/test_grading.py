"""How results that the baseline never reported are graded."""

import pytest

from arena_mcp.domain import verdicts
from arena_mcp.judge import ExpectedTests, results
from arena_mcp.judge.grading import Grade

EXPECTED = ExpectedTests(expected=["add"], failing=["add"], runners=["node"], test_files=["a.test.js"])


def result(outcome, file="b.test.js", **fields):
    return results.TestResult(outcome=outcome, file=file, runner="node", **fields)


def passes(later, unloaded=(), **fields):
    run = results.TestRun(
        results={"add": result("passed", "a.test.js"), **later},
        unloaded={file: result("failed", file) for file in unloaded},
        exit_code=int(bool(unloaded) or any(it.outcome == "failed" for it in later.values())),
    )
    return Grade(EXPECTED.model_copy(update=fields), run, [], {"test-scratch.js"}).shortfall is None


@pytest.mark.parametrize(
    ("later", "passed"),
    [
        (result("failed"), False),
        (result("failed", "a.test.js"), False),
        (result("not_run"), False),
        (result("skipped", place="calc.js:1"), False),
        (result("skipped"), True),
        (result("failed", inline=True), True),
        (result("failed", "test-scratch.js"), True),
    ],
)
def test_with_no_reference_a_test_that_the_baseline_stopped_short_of_must_not_fail(later, passed):
    assert passes({"mul": later}) == passed
    assert passes({"mul": later}, validated=True)


def test_its_file_must_load_too():
    assert [passes({}, [file]) for file in ("b.test.js", "test-scratch.js")] == [False, True]


def test_a_flaky_test_is_still_left_out_under_a_new_name():
    assert passes({"seed 2": result("failed")}, left_out=[verdicts.TestNote(id="seed 1", outcome="flaky", message="")])
