"""The statistics against scipy and choix, and against counting."""

import random
from itertools import combinations, permutations
from math import exp
from statistics import fmean

import choix
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from arena_mcp.stats.rates import interval, pass_at_k
from arena_mcp.stats.ratings import AVERAGE, POINTS, PRECISION, ratings
from arena_mcp.stats.significance import anytime_p_value, holm, sign_test

counts = st.integers(0, 300)


@given(counts, counts.filter(bool), st.booleans())
def test_the_interval_is_wilsons(one, other, swap):
    solved, failed = (other, one) if swap else (one, other)
    expected = stats.binomtest(solved, solved + failed).proportion_ci(method="wilson")
    assert interval([[True]] * solved + [[False]] * failed) == pytest.approx(tuple(expected))


def test_the_interval_keeps_its_width_at_none_and_all():
    assert interval([[True]] * 5) == (pytest.approx(0.5655, abs=1e-4), 1)
    assert interval([[False]] * 5) == (0, pytest.approx(0.4345, abs=1e-4))
    assert interval([]) == interval([[]]) == (0, 1)


def test_repeats_do_not_narrow_the_interval():
    assert interval([[True] * 50, [False] * 50, [True] * 50]) == pytest.approx(interval([[True], [False], [True]]))


def test_one_challenge_raced_a_hundred_times_counts_as_about_one():
    low, _ = interval([[True] * 100, [True], [True]])
    assert low == pytest.approx(interval([[True]])[0], abs=0.01)


@given(st.lists(st.lists(st.booleans(), min_size=6, max_size=6), min_size=1, max_size=5))
def test_pass_at_k_is_the_share_of_draws_that_hold_a_solve(record):
    expected = {k: fmean(any(draw) for row in record for draw in combinations(row, k)) for k in (1, 2, 3, 5, 6)}
    assert pass_at_k(record) == pytest.approx(expected)


def test_pass_at_k_leaves_out_a_challenge_with_too_few_scored_attempts():
    assert pass_at_k([[True, False], [False, True], [False]]) == pytest.approx({1: 1 / 3, 2: 1})


@given(counts, counts.filter(bool))
def test_the_sign_test_is_the_exact_binomial_test(wins, losses):
    assert sign_test(wins, losses) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue, rel=1e-9, abs=0)


@given(counts, counts.filter(bool))
def test_luck_is_a_fair_coin_over_a_beta_binomial(wins, losses):
    expected = stats.binom.logpmf(wins, wins + losses, 0.5) - stats.betabinom.logpmf(wins, wins + losses, 1, 1)
    assert anytime_p_value(wins, losses) == pytest.approx(exp(expected), rel=1e-6, abs=0)


@given(counts, counts)
def test_between_equals_the_inverse_of_luck_is_a_fair_bet(wins, losses):
    assert (1 / anytime_p_value(wins + 1, losses) + 1 / anytime_p_value(wins, losses + 1)) / 2 == pytest.approx(
        1 / anytime_p_value(wins, losses)
    )


def test_holms_correction_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


@given(st.lists(st.sampled_from(list(permutations(range(4), 2))), min_size=1, max_size=80))
def test_ratings_are_regularised_bradley_terry(games):
    rated = ratings("0123", [{str(winner): [True], str(loser): [False]} for winner, loser in games])
    expected = choix.opt_pairwise(4, games, alpha=PRECISION / 2, tol=1e-9)
    assert [(rating.value - AVERAGE) / POINTS for rating in rated.values()] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("strengths", [(-0.5, 0.5), (-1, -0.6, -0.2, 0, 0, 0.2, 0.6, 1)])
def test_rating_intervals_hold_the_true_strength_about_nineteen_times_in_twenty(strengths):
    chance, held = random.Random(1), []
    entrants = [str(place) for place in range(len(strengths))]
    for _ in range(300):
        hardnesses = [chance.gauss(0, 1) for _ in range(40)]
        outcomes = [
            {
                name: [chance.random() < 1 / (1 + exp(hardness - own))]
                for name, own in zip(entrants, strengths, strict=True)
            }
            for hardness in hardnesses
        ]
        rated = ratings(entrants, outcomes).values()
        held += [r.low <= AVERAGE + POINTS * own <= r.high for r, own in zip(rated, strengths, strict=True)]
    assert 0.93 <= fmean(held) <= 0.985


def test_a_long_unbeaten_chain_has_finite_ratings_in_order():
    outcomes = [{str(n): [True], str(n + 1): [False]} for n in range(15) for _ in range(1000)]
    values = [rating.value for rating in ratings([str(n) for n in range(16)], outcomes).values()]
    assert values == sorted(values, reverse=True)
    assert fmean(values) == pytest.approx(AVERAGE)
