import pytest
from inventory import Inventory, OutOfStock


def test_repeated_items_are_added_up():
    inventory = Inventory({"bolt": 5})
    with pytest.raises(OutOfStock):
        inventory.reserve([("bolt", 3), ("bolt", 3)])
    assert inventory.available("bolt") == 5
    inventory.reserve([("bolt", 3), ("bolt", 2)])
    assert inventory.available("bolt") == 0


@pytest.mark.parametrize("lines", [[("bolt", 2), ("bolt", -1)], [("bolt", 9), ("nut", 0)]])
def test_a_bad_quantity_comes_before_a_shortage_and_reserves_nothing(lines):
    inventory = Inventory({"bolt": 5, "nut": 5})
    with pytest.raises(ValueError):
        inventory.reserve(lines)
    assert inventory.available("bolt") == 5


def test_the_callers_dict_is_left_alone():
    stock = {"bolt": 5}
    Inventory(stock).reserve([("bolt", 1)])
    assert stock == {"bolt": 5}
