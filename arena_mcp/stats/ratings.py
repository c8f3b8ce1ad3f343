"""Bradley–Terry ratings, which compare entrants that did not all meet the same challenges."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from math import log, sqrt
from typing import NamedTuple

from arena_mcp.stats.comparisons import Outcome
from arena_mcp.stats.rates import Z

AVERAGE = 1000
POINTS = 400 / log(10)
"""Elo's scale: 400 points more is ten times the odds of solving a challenge."""
PRECISION = 0.25
"""Of the normal prior on each strength, which keeps an unbeaten entrant's rating finite."""


class Rating(NamedTuple):
    value: float
    low: float
    high: float


def ratings(entrants: Sequence[str], outcomes: Iterable[Outcome]) -> dict[str, Rating]:
    """With 95% intervals, relative to the average entrant."""
    if not entrants:
        return {}
    return {
        entrant: Rating(*(AVERAGE + POINTS * (strength + z * sqrt(variance)) for z in (0, -Z, Z)))
        for entrant, (strength, variance) in zip(entrants, _fit(_wins(entrants, outcomes)), strict=True)
    }


def _wins(entrants: Sequence[str], outcomes: Iterable[Outcome]) -> list[list[float]]:
    """On each challenge, the chance that one entrant's attempt solves it and the other's does not.

    A crowd's pairs all reuse the same results, so they are weighted down to the information that those hold.
    """
    index = {entrant: place for place, entrant in enumerate(entrants)}
    wins = [[0.0] * len(entrants) for _ in entrants]
    for outcome in outcomes:
        rates = {index[entrant]: sum(attempts) / len(attempts) for entrant, attempts in outcome.items() if attempts}
        for winner, loser in permutations(rates, 2):
            wins[winner][loser] += rates[winner] * (1 - rates[loser]) * 2 / len(rates)
    return wins


def _fit(table: list[list[float]]) -> list[tuple[float, float]]:
    """Each strength at the posterior's mode, by Newton's method, with its variance from the curvature there."""
    import numpy as np

    wins, size = np.array(table), len(table)
    games = wins + wins.T
    strengths = np.zeros(size)
    for _ in range(200):
        chances = 1 / (1 + np.exp(strengths[None, :] - strengths[:, None]))
        slope = (wins - games * chances).sum(axis=1) - PRECISION * strengths
        weights = games * chances * (1 - chances)
        covariance = np.linalg.inv(np.diag(weights.sum(axis=1) + PRECISION) - weights)
        step = covariance @ slope
        if (longest := np.abs(step).max()) < 1e-9:
            break
        strengths += step / max(1.0, longest)
    # Results say nothing of where the whole field lies, so that part of the prior's variance is no doubt about anyone.
    variances = np.diag(covariance) - (1 / (PRECISION * size) if size > 1 else 0)
    return list(zip(strengths.tolist(), variances.tolist(), strict=True))
