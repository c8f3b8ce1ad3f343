import pytest
from discounts import order_total


def test_a_percentage():
    assert order_total(2000, percent=10) == 1800


def test_a_voucher():
    assert order_total(2000, voucher=500) == 1500


def test_a_percentage_and_a_voucher():
    assert order_total(2000, percent=10, voucher=500) == 1300


def test_more_than_everything_off():
    with pytest.raises(ValueError):
        order_total(2000, percent=101)
