from auth import authenticate, issue


def test_a_fresh_token():
    assert authenticate(issue("ada", "key", 100), "key", now=50) == "ada"


def test_an_old_token():
    assert authenticate(issue("ada", "key", 100), "key", now=200) is None


def test_another_secret():
    assert authenticate(issue("ada", "key", 100), "other", now=50) is None


def test_a_token_without_a_signature():
    assert authenticate("ada.100.", "key", now=50) is None
