"""From lanes to the tables that a tournament and the leaderboard show."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from arena_mcp.domain.results import Cell, Standing
from arena_mcp.stats.comparisons import Outcome
from arena_mcp.stats.rates import interval, pass_at_k
from arena_mcp.stats.ratings import Rating, ratings

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Play:
    """One entrant's attempt at one challenge or puzzle."""

    entrant: str
    challenge: str
    solved: bool | None
    """None if it is unscored or unverified."""
    tokens: float = 0
    cost_usd: float | None = None
    seconds: float = 0
    lane: int | None = None
    group: str | None = None
    """Its column in the grid, if that is not the challenge."""


def outcomes(plays: Iterable[Play]) -> list[Outcome]:
    """By challenge, in the order of their first plays."""
    return [
        {entrant: _attempts(own) for entrant, own in _grouped(here, lambda play: play.entrant).items()}
        for here in _grouped(plays, lambda play: play.challenge).values()
    ]


def standings(plays: Sequence[Play], entrants: Sequence[str] = ()) -> list[Standing]:
    """Best first by rating, which allows for who met which challenge. `entrants` are listed even with no play."""
    own: dict[str, list[Play]] = {entrant: [] for entrant in entrants} | _grouped(plays, lambda play: play.entrant)
    rated = ratings(list(own), outcomes(plays))
    table = [_standing(entrant, own[entrant], rated[entrant]) for entrant in own]
    return sorted(table, key=lambda row: (not row.scored, -row.rating, -(row.rate or 0), -row.scored))


def grid(plays: Iterable[Play]) -> list[Cell]:
    return [
        Cell(entrant=entrant, challenge=column, lanes=[play.lane for play in own if play.lane], **_counts(own))
        for (column, entrant), own in _grouped(plays, lambda play: (play.group or play.challenge, play.entrant)).items()
    ]


def _standing(entrant: str, plays: list[Play], rating: Rating) -> Standing:
    scored = [play for play in plays if play.solved is not None]
    record = [_attempts(here) for here in _grouped(scored, lambda play: play.challenge).values()]
    solved = sum(map(sum, record))
    low, high = interval(record)
    tokens = sum(play.tokens for play in scored)
    priced = all(play.cost_usd is not None for play in scored)
    cost = sum(play.cost_usd or 0 for play in scored) if priced else None
    return Standing(
        entrant=entrant,
        **_counts(plays),
        rate=_per(solved, len(scored)),
        low=low,
        high=high,
        rating=round(rating.value, 1),
        rating_low=round(rating.low, 1),
        rating_high=round(rating.high, 1),
        pass_at_k={str(k): chance for k, chance in pass_at_k(record).items()},
        tokens_per_solve=_per(tokens, solved),
        cost_per_solve=_per(cost, solved),
        seconds_per_solve=_per(sum(play.seconds for play in scored), solved),
        tokens_per_lane=_per(tokens, len(scored)),
        cost_per_lane=_per(cost, len(scored)),
    )


def _counts(plays: list[Play]) -> dict[str, int]:
    attempts = _attempts(plays)
    return {"solved": sum(attempts), "scored": len(attempts), "unscored": len(plays) - len(attempts)}


def _attempts(plays: list[Play]) -> list[bool]:
    return [play.solved for play in plays if play.solved is not None]


def _per(total: float | None, count: int) -> float | None:
    return total / count if total is not None and count else None


def _grouped(plays: Iterable[Play], key: Callable[[Play], Key]) -> dict[Key, list[Play]]:
    groups = defaultdict(list)
    for play in plays:
        groups[key(play)].append(play)
    return dict(groups)
