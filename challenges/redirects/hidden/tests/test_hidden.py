import pytest
from redirects import safe_redirect


@pytest.mark.parametrize("target", [None, 7, b"/account", ["/account"]])
def test_what_is_not_a_string(target):
    assert safe_redirect(target, default="/home") == "/home"


def test_forbidden_characters():
    targets = [
        "/\\evil.example",
        "/a\\b",
        "/\t/evil.example",
        "/a\r\nSet-Cookie:x",
        "/a\n",
        "/a b",
        "/\0",
        "/a\x7f",
        "",
    ]
    assert [safe_redirect(target, default="/home") for target in targets] == ["/home"] * len(targets)


def test_local_paths_are_unchanged():
    targets = ["/", "/a//b", "/café", "/a%20b%5C", "/go?next=https://example.com/#top"]
    assert [safe_redirect(target, default="/home") for target in targets] == targets
