"""When a tournament is not worth playing on, because its entrants cannot reach their models."""

from collections.abc import Mapping, Sequence
from itertools import groupby, takewhile

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.results import LaneStatus

STOPPED = "The tournament was stopped"
PROVIDER_FAILURES = {Failure.BAD_KEY, Failure.OUTAGE, Failure.RATE_LIMITED, Failure.REQUEST_REFUSED}
BAD_KEY_CHALLENGES = 3
"""More than one, because a provider also answers 403 to a single prompt that it dislikes."""


def abort_reason(entrants: Sequence[str], judged: Mapping[int, LaneStatus], at_once: int) -> LaneFailure | None:
    """The cause, once too few entrants are left to compare. `at_once` is how many challenges run side by side."""
    newest = max(judged, default=0)
    causes = {
        entrant: lane
        for first, entrant in enumerate(entrants, 1)
        if (lane := _cut_off(range(first, newest + 1, len(entrants)), judged, at_once))
    }
    if not causes or len(entrants) - len(causes) >= 2:
        return None
    entrant, lane = next(iter(causes.items()))
    assert lane.failure
    return LaneFailure(lane.failure, f"{STOPPED}, since {entrant} kept failing to use its model. {lane.reason}")


def _cut_off(own: range, judged: Mapping[int, LaneStatus], at_once: int) -> LaneStatus | None:
    """The first of the lanes that an entrant lost in a row to its provider, if no short outage explains them."""
    newest_first = (judged.get(number) for number in reversed(own))
    since_it_worked = takewhile(lambda lane: lane is None or lane.failure in PROVIDER_FAILURES, newest_first)
    # Failures come in sooner than successes, so a lane that is still open breaks a row.
    for _, row in groupby(since_it_worked, lambda lane: lane is None):
        if lost := [lane for lane in row if lane]:
            # One short outage takes all that are under way, and those that start in their place.
            enough = BAD_KEY_CHALLENGES if all(lane.failure is Failure.BAD_KEY for lane in lost) else 2 * at_once + 1
            if len({lane.challenge for lane in lost}) >= enough:
                return lost[-1]
    return None
