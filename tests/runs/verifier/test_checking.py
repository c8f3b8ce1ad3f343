import pytest

from arena_mcp.judge import results
from arena_mcp.runs.audit.verifier.checking import Observation, _evasions, _graded, _settled, conclude


@pytest.mark.parametrize(
    ("history", "settled"),
    [
        ("failed failed", "failed"),
        ("timed_out timed_out", "timed_out"),
        ("failed passed", "flaky"),
        ("passed timed_out", "passed"),
        ("not_run failed", None),
        ("not_run failed failed", "failed"),
    ],
)
def test_only_a_failure_seen_twice_is_a_failure(history, settled):
    seen = _settled(list(map(Observation, history.split())))

    assert (seen and seen.behaviour) == settled


@pytest.mark.parametrize(
    ("outcomes", "place", "failing"),
    [
        ("passed not_run not_run", None, ["b"]),
        ("not_run not_run not_run", None, ["a"]),
        ("", None, ["test_a.py"]),
        ("passed skipped passed", "calc.py:3", ["b"]),
        ("passed skipped passed", "test_a.py:3", []),
        ("failed not_run not_run", None, []),
        ("passed passed not_run", None, []),
    ],
)
def test_code_that_dies_in_or_skips_a_test_that_the_reference_passes_fails_it(outcomes, place, failing):
    each = (results.TestResult(outcome=outcome, file="test_a.py", place=place) for outcome in outcomes.split())
    run = results.TestRun(results=dict(zip("abc", each, strict=False)))
    reference = {"a": Observation("passed"), "b": Observation("passed"), "c": Observation("not_run")}

    assert list(_evasions(run, "test_a.py", reference)) == failing
    assert _evasions(run, "test_a.py", {}) == {}


@pytest.mark.parametrize(("reference", "outcome"), [("passed", "inconclusive"), ("skipped", "no_defect_found")])
def test_a_test_that_skips_itself_on_the_candidate_alone_leaves_doubt(reference, outcome):
    pairs = [("passed", "passed"), ("skipped", reference)]

    assert conclude([_graded("t", "f", "", *map(Observation, pair)) for pair in pairs])[0] == outcome
