from numbers_ import double


def test_double():
    assert double(5) == 10
