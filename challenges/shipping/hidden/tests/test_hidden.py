import pytest
from shipping import shipping_cost


@pytest.mark.parametrize(
    ("weight", "cost"), [(0.001, 500), (1, 500), (1.001, 900), (5, 900), (5.001, 1500), (30, 1500)]
)
def test_the_edges_of_each_band(weight, cost):
    assert shipping_cost(weight) == cost


def test_express_at_one_kilogram():
    assert shipping_cost(1.0, express=True) == 1000


@pytest.mark.parametrize("weight", [-1, 30.001])
def test_weights_outside_the_price_list(weight):
    with pytest.raises(ValueError):
        shipping_cost(weight)
