from redirects import safe_redirect


def test_a_local_path():
    assert safe_redirect("/account?tab=orders") == "/account?tab=orders"


def test_another_site():
    assert safe_redirect("https://evil.example/") == "/"


def test_a_url_without_a_scheme():
    assert safe_redirect("//evil.example", default="/home") == "/home"
