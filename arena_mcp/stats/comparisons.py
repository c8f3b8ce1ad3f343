"""Who is better than whom, and when a tournament may stop."""

from bisect import bisect_left
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, permutations
from typing import TypeVar

from arena_mcp.domain.results import Comparison
from arena_mcp.stats.rates import Attempts
from arena_mcp.stats.significance import anytime_p_value, holm, sign_test

T = TypeVar("T")
Outcome = Mapping[str, Attempts]
"""Each entrant's scored attempts at one challenge."""

LEVEL = 0.05
IN_FLIGHT = 4
"""The challenges that run at once while a tournament may still stop. More would be faster, and waste more."""
MOST_FORECAST = 2000


@dataclass
class _PairRecord:
    wins: int = 0
    losses: int = 0
    ties: int = 0
    least_p_value: dict[bool, float] = field(default_factory=lambda: {True: 1.0, False: 1.0})
    """Kept apart for each side, so that an early lead is no evidence for the entrant that overtook it."""

    def add(self, ours: Attempts, theirs: Attempts) -> None:
        # Equals split wins and losses evenly only on equal numbers of attempts, and an outage can take some away.
        if shared := min(len(ours), len(theirs)):
            lead = sum(ours[:shared]) - sum(theirs[:shared])
            self.wins, self.losses, self.ties = self.wins + (lead > 0), self.losses + (lead < 0), self.ties + (not lead)
            side = self.wins > self.losses
            self.least_p_value[side] = min(self.least_p_value[side], anytime_p_value(self.wins, self.losses))

    def p_value(self, anytime: bool) -> float:
        if self.wins == self.losses:
            return 1.0
        return self.least_p_value[self.wins > self.losses] if anytime else sign_test(self.wins, self.losses)

    def better(self, a: str, b: str, p_value: float) -> str | None:
        return None if p_value > LEVEL else a if self.wins > self.losses else b


class HeadToHead:
    """Every pair of entrants, challenge by challenge: the one that solves it more often wins it.

    `anytime` is for results whose number was not fixed beforehand. Add them in an order that they did not influence.
    """

    def __init__(self, entrants: Sequence[str], outcomes: Iterable[Outcome] = (), *, anytime: bool) -> None:
        self._entrants = entrants
        self._anytime = anytime
        self._pairs = {pair: _PairRecord() for pair in combinations(entrants, 2)}
        for outcome in outcomes:
            self.add(outcome)

    def add(self, outcome: Outcome) -> None:
        for a, b in permutations(outcome, 2):
            if record := self._pairs.get((a, b)):
                record.add(outcome[a], outcome[b])

    def comparisons(self) -> list[Comparison]:
        return [
            Comparison(
                a=a,
                b=b,
                wins=record.wins,
                losses=record.losses,
                ties=record.ties,
                p_value=p_value,
                better=record.better(a, b, p_value),
            )
            for ((a, b), record), p_value in zip(self._pairs.items(), self._p_values(), strict=True)
        ]

    def champion(self) -> str | None:
        """The entrant that is better than every other."""
        pairs = zip(self._pairs.items(), self._p_values(), strict=True)
        better = [record.better(a, b, p_value) for ((a, b), record), p_value in pairs]
        return next((name for name in better if name and better.count(name) == len(self._entrants) - 1), None)

    def more_challenges(self, a: str, b: str) -> int | None:
        """Roughly how many more would settle a pair if its gap is real. None for no gap, or too small a one."""
        record = self._pairs.get((a, b)) or self._pairs[b, a]
        ahead, behind = max(record.wins, record.losses), min(record.wins, record.losses)
        # One more win and one more loss than were seen keep a short streak from promising too much.
        played = ahead + behind + record.ties + 2
        test = anytime_p_value if self._anytime else sign_test

        def settles(more: int) -> bool:
            wins, losses = (seen + round(more * (seen + 1) / played) for seen in (ahead, behind))
            return test(wins, losses) * len(self._pairs) <= LEVEL

        if ahead == behind or not settles(MOST_FORECAST):
            return None
        return bisect_left(range(MOST_FORECAST), True, lo=1, key=settles)

    def _p_values(self) -> list[float]:
        return holm([record.p_value(self._anytime) for record in self._pairs.values()])


async def while_undecided(
    challenges: Sequence[T], entrants: Sequence[str], outcome: Callable[[T], Awaitable[Outcome]]
) -> AsyncIterator[T]:
    """Each challenge as it may start, until one entrant is known to be the best.

    Outcomes are read in the order given, never as they arrive: quick results are not a fair sample.
    """
    head_to_head = HeadToHead(entrants, anytime=True)
    for place, challenge in enumerate(challenges):
        if place >= IN_FLIGHT:
            head_to_head.add(await outcome(challenges[place - IN_FLIGHT]))
            if head_to_head.champion():
                return
        yield challenge
