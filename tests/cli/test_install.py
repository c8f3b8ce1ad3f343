import json
import stat
import tomllib
from pathlib import Path

import mcp
import pytest

from arena_mcp.cli.install import jsonc
from arena_mcp.cli.install.clients import CLIENTS
from arena_mcp.domain.operations import TOOLS

PLACES = {
    "claude-desktop": ("Claude/claude_desktop_config.json", "mcpServers"),
    "claude-code": ("project/.mcp.json", "mcpServers"),
    "cursor": (".cursor/mcp.json", "mcpServers"),
    "vscode": ("Code/User/mcp.json", "servers"),
    "codex": (".codex/config.toml", "mcp_servers"),
    "gemini": (".gemini/settings.json", "mcpServers"),
    "lmstudio": (".lmstudio/mcp.json", "mcpServers"),
    "zed": (".config/zed/settings.json", "context_servers"),
}
ZED = """\
// Zed settings, café
{
    "theme": "One Dark", /* mine */
    "context_servers": {
        "other": {"command": "https://example.invalid/x"} // keep
    },
}
"""
CODEX = """\
# Mine
model = "o3"

[mcp_servers.other]  # keep
command = "x"

[profiles.fast]
model = "mini"
"""


@pytest.fixture
def user(tmp_path):
    (tmp_path / "Zoë M/project").mkdir(parents=True)
    return tmp_path / "Zoë M"


@pytest.fixture
def install(command, user, monkeypatch):
    monkeypatch.chdir(user / "project")
    return lambda *arguments, **env: command("install", *arguments, env={"HOME": str(user), **env})


@pytest.fixture
def file(user):
    return user / "config"


def read(file):
    return (tomllib if file.suffix == ".toml" else json).loads(file.read_text())


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.slow
async def test_the_installed_entry_starts_the_server_from_the_root_with_a_bare_path(client, user, install):
    place, section = PLACES[client]
    install(client)
    [file] = [path for path in user.rglob("*") if path.is_file()]
    entry = read(file)[section]["arena"]

    env = {"PATH": "/usr/bin:/bin", "HOME": str(user)}
    async with mcp.Client(
        mcp.StdioServerParameters(command=entry["command"], args=entry["args"], env=env, cwd="/")
    ) as arena:
        listed = await arena.list_tools()

    assert str(file).endswith(place)
    assert Path(entry["command"]).is_absolute()
    assert [tool.name for tool in listed.tools] == list(TOOLS)
    assert [path for path in user.rglob("*") if path.is_file()] == [file], "listing needs no manager and no home"


@pytest.mark.parametrize("client", CLIENTS)
def test_the_sample_config_is_what_install_writes(client):
    [sample] = (Path(__file__).parents[2] / "client_configs").glob(f"{client}.*")
    entry = {"command": "/absolute/path/to/arena-mcp", "args": []}

    assert sample.read_text() == CLIENTS[client].merge("", entry)


def test_comments_and_other_entries_stay_and_there_is_a_backup(install, file):
    file.write_text(ZED)
    file.chmod(0o600)

    done = install("Zed", "--file", file)

    command = jsonc.loads(file.read_text())["context_servers"]["arena"]["command"]
    added = f'"arena": {{\n            "command": "{command}",\n            "args": []\n        }}'
    assert done.returncode == 0
    assert file.read_text() == ZED.replace("} // keep", f"}}, // keep\n        {added}")
    assert file.with_suffix(".bak").read_text() == ZED
    assert {stat.S_IMODE(path.stat().st_mode) for path in (file, file.with_suffix(".bak"))} == {0o600}


@pytest.mark.parametrize(
    "before", [CODEX, 'mcp_servers = {other = {command = "x"}}\n', 'mcp_servers.other.command = "x"']
)
def test_toml_keeps_its_comments_and_tables(before, install, file):
    file.write_text(before)

    assert install("codex", "--file", file, ARENA_HOME="/srv/arena").returncode == 0

    after = tomllib.loads(file.read_text())
    assert after["mcp_servers"].pop("arena")["env"] == {"ARENA_HOME": "/srv/arena"}
    assert after == tomllib.loads(before)
    assert file.read_text().count("#") == before.count("#")


@pytest.mark.parametrize(("client", "text"), [("zed", ZED), ("codex", CODEX)], ids=["json", "toml"])
@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_a_file_keeps_its_encoding_and_line_ends(client, text, encoding, ending, install, file, user):
    (user / "clean").write_text(text)
    file.write_bytes(text.replace("\n", ending).encode(encoding))

    install(client, "--file", user / "clean")
    install(client, "--file", file)

    assert "arena" in (user / "clean").read_text()
    assert file.read_bytes() == (user / "clean").read_text().replace("\n", ending).encode(encoding)


@pytest.mark.parametrize(
    ("client", "text", "reason"),
    [
        ("cursor", '{\n"mcpServers": {', "line 2"),
        ("cursor", "[]", "list"),
        ("cursor", '{"mcpServers": ["x"]}', "list"),
        ("cursor", '{"mcpServers": {"arena": {"url": "http://127.0.0.1:1/mcp"}}}', "HTTP"),
        ("codex", "model = \n", "line 1"),
    ],
)
def test_a_file_that_cannot_take_the_entry_is_left_alone_and_the_entry_is_printed(client, text, reason, install, file):
    file.write_text(text)

    done = install(client, "--file", file)

    assert (done.returncode, file.read_text()) == (2, text)
    assert reason in done.stderr
    assert done.stdout == install(client, "--print").stdout
    assert not file.with_suffix(".bak").exists()


@pytest.mark.parametrize("text", ["", "\n", "// nothing yet", "{}", '{"mcpServers": null}'])
def test_a_file_with_no_servers_yet_gets_the_entry(text, install, file):
    file.write_text(text)

    install("cursor", "--file", file)

    assert list(jsonc.loads(file.read_text())["mcpServers"]) == ["arena"]


def test_installing_again_changes_only_what_is_out_of_date_and_overwrites_no_backup(install, file):
    old = '{"mcpServers": {"arena": {"command": "/old", "env": {"AI_PROVIDER": "ollama"}, "timeout": 9}}}'
    file.write_text(old)
    file.with_suffix(".bak").write_text("older")

    install("cursor", "--file", file, ARENA_HOME="/srv/arena")
    again = install("cursor", "--file", file, ARENA_HOME="/srv/arena")

    entry = read(file)["mcpServers"]["arena"]
    assert entry["command"] != "/old"
    assert (entry["env"], entry["timeout"]) == ({"AI_PROVIDER": "ollama", "ARENA_HOME": "/srv/arena"}, 9)
    assert "already" in again.stdout
    assert [path.read_text() for path in sorted(file.parent.glob("config.bak*"))] == ["older", old]


def test_a_link_into_a_folder_of_dotfiles_stays_a_link(install, file, user):
    (user / "dotfile").write_text("{}")
    file.symlink_to(user / "dotfile")

    install("cursor", "--file", file)

    assert file.is_symlink()
    assert "arena" in read(user / "dotfile")["mcpServers"]


def test_settings_that_only_the_shell_has_are_named_but_never_copied(install, file, user):
    (user / "arena").mkdir()
    (user / "arena/config.toml").write_text('OPENAI_MODEL = "m"')
    shell = {"OPENAI_API_KEY": "sk-very-secret", "OPENAI_MODEL": "m", "AI_PROVIDER": "openai"}

    done = install("cursor", "--file", file, ARENA_HOME=str(user / "arena"), **shell)

    assert "may not see them: AI_PROVIDER, OPENAI_API_KEY." in done.stderr
    assert "sk-very-secret" not in done.stdout + done.stderr + file.read_text()


def test_an_unknown_client_is_refused_with_the_nearest(install):
    done = install("cursr")

    assert done.returncode == 2
    assert 'Did you mean "cursor"?' in done.stderr
