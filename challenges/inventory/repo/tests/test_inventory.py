import pytest
from inventory import Inventory, OutOfStock


def test_reserving_lowers_the_count():
    inventory = Inventory({"bolt": 10})
    inventory.reserve([("bolt", 4)])
    assert inventory.available("bolt") == 6


def test_an_unknown_item():
    with pytest.raises(OutOfStock):
        Inventory({}).reserve([("bolt", 1)])


def test_a_refused_order_reserves_nothing():
    inventory = Inventory({"bolt": 10, "nut": 1})
    with pytest.raises(OutOfStock):
        inventory.reserve([("bolt", 4), ("nut", 2)])
    assert inventory.available("bolt") == 10
