"""Whether a lead of so many wins to so many losses could be luck. Every test here is two-sided."""

from collections.abc import Sequence
from math import exp, lgamma, log


def sign_test(wins: int, losses: int) -> float:
    """The exact p-value, for a number of challenges that was fixed beforehand."""
    decisive = wins + losses
    ways = tail = 1
    for taken in range(min(wins, losses)):
        ways = ways * (decisive - taken) // (taken + 1)
        tail += ways
    return min(1.0, 2 * tail / (1 << decisive))


def anytime_p_value(wins: int, losses: int) -> float:
    """How likely the record is between equals, over how likely it is with a win rate drawn uniformly.

    Between equals its inverse is a martingale that starts at 1, so by Ville's inequality it ever falls to p with
    probability at most p. Its lowest value so far is therefore a p-value that may be watched and stopped on.
    """
    decisive = wins + losses
    return exp(lgamma(decisive + 2) - lgamma(wins + 1) - lgamma(losses + 1) - decisive * log(2))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them stays within the level."""
    corrected, floor = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        corrected[index] = floor = max(floor, min(1.0, (len(p_values) - rank) * p_values[index]))
    return corrected
