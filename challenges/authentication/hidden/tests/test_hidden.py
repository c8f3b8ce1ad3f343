import hashlib
import hmac

import pytest
from auth import authenticate, issue


def test_tokens_keep_their_form():
    assert issue("a.b", "key", 100) == "a.b.100." + hmac.new(b"key", b"a.b.100", hashlib.sha256).hexdigest()


def test_a_token_expires_at_its_expiry_time():
    token = issue("ada", "key", 100)
    assert [authenticate(token, "key", now) for now in (99, 100)] == ["ada", None]


@pytest.mark.parametrize("user", ["ada.lovelace", "a.1.b", "zoë"])
def test_any_name(user):
    assert authenticate(issue(user, "key", 100), "key", now=0) == user


def test_altered_tokens():
    token = issue("ada", "key", 100)
    altered = [token[:-1], token + "0", token[:-1] + "é", "eve" + token[3:], token.replace(".100.", ".0100.")]
    assert [authenticate(each, "key", now=0) for each in altered] == [None] * 5


@pytest.mark.parametrize("token", ["", "ada", "ada.soon.abc", "..", None, 7, b"ada.100.abc"])
def test_what_is_no_token(token):
    assert authenticate(token, "key", now=0) is None
