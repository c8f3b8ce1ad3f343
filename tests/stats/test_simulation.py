import pytest

from tests.stats.simulation import EQUALS, UNEQUALS, simulate

EVERYDAY = "50% each, stop_early"


@pytest.mark.parametrize(
    "name", [name if name == EVERYDAY else pytest.param(name, marks=pytest.mark.slow) for name in EQUALS]
)
@pytest.mark.slow
async def test_equal_entrants_get_a_false_winner_at_most_one_time_in_twenty(name):
    assert (await simulate(EQUALS[name])).any_winner <= 0.05


@pytest.mark.parametrize("name", UNEQUALS)
async def test_stopping_early_finds_a_clear_winner_on_at_most_two_fifths_of_the_lanes(name):
    found = await simulate(UNEQUALS[name])
    assert found.first_is_best >= 0.9
    assert found.lanes <= 0.4
