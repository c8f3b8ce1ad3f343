import pytest
from discounts import order_total


@pytest.mark.parametrize(("subtotal", "percent", "total"), [(25, 10, 22), (35, 10, 31), (24, 10, 22), (1, 50, 0)])
def test_halves_of_the_discount_round_up(subtotal, percent, total):
    assert order_total(subtotal, percent) == total


def test_the_total_is_never_negative():
    assert order_total(300, voucher=500) == 0
    assert order_total(1000, percent=100, voucher=1) == 0


def test_the_total_is_an_integer():
    total = order_total(999, percent=15, voucher=100)
    assert (total, type(total)) == (749, int)


@pytest.mark.parametrize("arguments", [(-1, 0, 0), (100, -1, 0), (100, 0, -1)])
def test_negative_arguments(arguments):
    with pytest.raises(ValueError):
        order_total(*arguments)
