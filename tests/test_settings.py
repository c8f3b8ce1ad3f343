import pytest

from arena_mcp.domain.errors import ArenaError
from arena_mcp.settings import Settings

CONFIG = """\
AI_PROVIDER = "Lab"
sandbox = "Kernel"
openai_model = "from-the-file"

[Providers.Lab]
Base-URL = "http://127.0.0.1:9/v1"
api_key = "a-secret-of-the-lab"

[prices."lab:café"]
input = 1
output = "2.5"
"""


def load(home, saved, **environ):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    return Settings.load({"ARENA_HOME": str(home), **environ}, home)


def test_the_environment_comes_before_the_file(home):
    settings = load(home, CONFIG, OPENAI_MODEL="from-the-shell", LAB_CONCURRENCY="3", ARENA_SANDBOX=" ")

    assert (settings.provider, settings.sandbox) == ("lab", "kernel")
    assert settings.providers["openai"].model == "from-the-shell"
    assert [settings.providers[name].concurrency for name in ("lab", "ollama", "openai")] == [3, 1, 32]
    assert settings.prices["lab:café"].output == 2.5


def test_the_source_of_each_setting_is_known(home):
    assert load(home, CONFIG, OPENAI_MODEL="from-the-shell", OLLAMA_HOST="gpu-box").sources == {
        "AI_PROVIDER": "config.toml",
        "ARENA_SANDBOX": "config.toml",
        "LAB_API_KEY": "config.toml",
        "LAB_BASE_URL": "config.toml",
        "OLLAMA_HOST": "environment",
        "OPENAI_MODEL": "environment",
    }


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("gpu-box", "http://gpu-box:11434/v1"),
        ("gpu-box:8080", "http://gpu-box:8080/v1"),
        (":8080", "http://127.0.0.1:8080/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        ('"http://0.0.0.0:11434/"', "http://127.0.0.1:11434/v1"),
        ("10.0.0.0", "http://10.0.0.0:11434/v1"),
        ("::", "http://[::1]:11434/v1"),
        ("[::1]:8080", "http://[::1]:8080/v1"),
        ("https://example.com/ollama", "https://example.com/ollama/v1"),
    ],
)
def test_ollama_host_is_read_unless_a_base_url_is_set(home, host, url):
    assert load(home, "", OLLAMA_HOST=host).providers["ollama"].base_url == url
    assert load(home, 'ollama_base_url = "mine"', OLLAMA_HOST=host).providers["ollama"].base_url == "mine"


def test_another_programs_key_in_openai_api_is_not_read_as_the_name_of_an_api(home):
    assert load(home, "", OPENAI_API="sk-0123456789").providers["openai"].api == "auto"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(home, encoding):
    assert load(home, CONFIG.replace("\n", "\r\n").encode(encoding)) == load(home, CONFIG)


def test_no_dump_of_the_settings_holds_a_key(home):
    settings = load(home, CONFIG, ARENA_TOKEN="a-secret-token", ARENA_DATABASE_URL="postgresql://u:a-secret@h/d")

    assert settings.providers["lab"].api_key == "a-secret-of-the-lab"
    assert "a-secret" not in settings.model_dump_json() + repr(settings)


@pytest.mark.parametrize(("key", "secret"), [("placeholder", False), ("lm-studio", False), ("hunter2024", True)])
def test_a_placeholder_key_is_an_ordinary_word(home, key, secret):
    assert (load(home, "", CUSTOM_API_KEY=key).scrub(f"test_{key}") == "test_[key]") is secret


def test_the_home_may_be_relative_or_start_with_a_tilde(tmp_path):
    assert Settings.load({"ARENA_HOME": "a b"}, tmp_path).home == tmp_path / "a b"
    assert Settings.load({"ARENA_HOME": "~/é", "HOME": str(tmp_path)}, tmp_path / "else").home == tmp_path / "é"


@pytest.mark.parametrize(
    ("saved", "environ", "message"),
    [
        ("sandbox = ", {}, r"Cannot read .*config\.toml"),
        ('sandbx = "kernel"', {}, 'No setting "sandbx". Did you mean "arena_sandbox"'),
        ('providers = "lab"', {}, r"\[providers\.example\]"),
        ('[providers.lab]\nurl = "x"', {}, 'Unknown setting "providers.lab.url"'),
        ("", {"AI_PROVIDER": "olama"}, 'Did you mean "ollama"'),
        ("", {"OPENAI_API": "response"}, "providers.openai.api.*'responses'"),
        ("", {"OLLAMA_CONCURRENCY": "0"}, "concurrency"),
        ("", {"ARENA_PUBLIC_URL": "arena.example"}, "ARENA_PUBLIC_URL.*https://"),
        ("", {"ARENA_PUBLIC_URL": "http://host:port"}, "ARENA_PUBLIC_URL"),
    ],
)
def test_a_bad_setting_is_named(home, saved, environ, message):
    with pytest.raises(ArenaError, match=message):
        load(home, saved, **environ)
