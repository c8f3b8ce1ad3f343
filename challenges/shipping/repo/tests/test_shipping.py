import pytest
from shipping import shipping_cost


def test_a_light_parcel():
    assert shipping_cost(0.5) == 500


def test_a_medium_parcel():
    assert shipping_cost(3) == 900


def test_express_doubles_the_price():
    assert shipping_cost(12, express=True) == 3000


def test_a_parcel_must_weigh_something():
    with pytest.raises(ValueError):
        shipping_cost(0)
