from callback import decode_callback


def test_plain_fields():
    assert decode_callback("order=42&status=paid") == {"order": "42", "status": "paid"}


def test_escapes_are_decoded():
    assert decode_callback("name=Zo%C3%AB+Li&note=a%26b") == {"name": "Zoë Li", "note": "a&b"}


def test_an_empty_body():
    assert decode_callback("") == {}
