import pytest

from arena_mcp.judge.verifier.checking import Seen, _settled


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
    seen = _settled(list(map(Seen, history.split())))

    assert (seen and seen.behaviour) == settled
