from callback import decode_callback


def test_an_empty_value_is_kept():
    assert decode_callback("order=42&coupon=&status=paid") == {"order": "42", "coupon": "", "status": "paid"}


def test_a_body_of_empty_values():
    assert decode_callback("a=&b%20c=") == {"a": "", "b c": ""}


def test_the_last_value_wins_even_when_empty():
    assert decode_callback("note=first&note=&id=1&id=2") == {"note": "", "id": "2"}


def test_a_value_is_decoded_once():
    assert decode_callback("sig=ab%2B%253D==") == {"sig": "ab+%3D=="}
