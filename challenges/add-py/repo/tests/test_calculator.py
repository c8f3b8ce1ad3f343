from calculator import add


def test_add_sums_positive_numbers():
    assert add(2, 3) == 5


def test_add_handles_negative_values():
    assert add(-2, 3) == 1
