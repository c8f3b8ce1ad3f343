from calculator import add


def test_add_sums_two_negative_numbers():
    assert add(-40, -2) == -42


def test_add_sums_fractions():
    assert add(0.25, 0.5) == 0.75
