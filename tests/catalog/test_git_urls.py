import asyncio
import os

import pytest

from arena_mcp.catalog import Catalog, without_credentials
from arena_mcp.catalog.git import command as git_module
from arena_mcp.domain.errors import ArenaError
from tests.catalog.repositories import PLAIN_GIT, commit, files_of, freeze, git, private_server
from tests.support.challenges import ADD, write_files
from tests.support.environment import load_settings


@pytest.fixture
def settings(home):
    return load_settings(home, **PLAIN_GIT)


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("origin") / "my project"
    commit(folder, ADD | {"which": "first", ".gitattributes": "test_add.py export-ignore\n"})
    git(folder, "tag", "--annotate", "--message=One", "v1")
    git(folder, "switch", "--create", "topic/x")
    commit(folder, {"which": "topic"})
    git(folder, "switch", "--detach")
    git(folder, "update-ref", "refs/pull/7/head", commit(folder, {"which": "pull"}))
    git(folder, "switch", "main")
    commit(folder, {"which": "main"})
    return folder


@pytest.mark.parametrize(
    ("ref", "which"),
    [(None, "main"), ("topic/x", "topic"), ("v1", "first"), ("main~1", "first"), ("pull/7/head", "pull")],
)
async def test_a_url_is_cloned_at_its_ref(settings, origin, ref, which):
    challenge = await freeze(settings, origin.as_uri(), ref=ref)
    assert set(files_of(challenge.repo)) == {*ADD, "which", ".gitattributes"}
    assert (challenge.repo / "which").read_text() == which
    assert [path.name for path in challenge.folder.parent.iterdir()] == [challenge.digest]


async def test_a_short_commit_and_a_bare_repository_work(settings, origin, tmp_path):
    short = git(origin, "rev-parse", "--short", "topic/x")
    challenge = await freeze(settings, origin.as_uri(), ref=short)
    assert (challenge.id, (challenge.repo / "which").read_text()) == (f"my project@{short}", "topic")
    git(tmp_path, "clone", "--bare", origin, "bare.git")
    assert ((await freeze(settings, tmp_path / "bare.git")).repo / "which").read_text() == "main"


async def test_an_unknown_ref_or_repository_is_named(settings, origin, tmp_path):
    for source in (origin, origin.as_uri()):
        with pytest.raises(ArenaError, match=r'No ref "mian". Did you mean "main"\?'):
            await freeze(settings, source, ref="mian")
    with pytest.raises(
        ArenaError, match=r"Cannot clone file://.*does not appear to be a git repository.*Check the URL"
    ):
        await freeze(settings, (tmp_path / "nothing").as_uri())


@pytest.mark.parametrize(
    "url", ["ext::sh -c true", "fd::0", "ssh://-oProxyCommand=x/y", "-u@x:y", "ftp://example.invalid/x"]
)
def test_a_url_that_could_steer_git_is_refused(settings, url):
    with pytest.raises(ArenaError, match="Cannot clone"):
        Catalog(settings).check(url)


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://token@example.invalid/a.git", "https://example.invalid/a.git"),
        ("https://me:p@ss/w0rd@example.invalid/a.git", "https://example.invalid/a.git"),
        ("https://me:pw@example.invalid/@scope/a.git", "https://example.invalid/@scope/a.git"),
        ("https://example.invalid:8443/@scope/a.git", "https://example.invalid:8443/@scope/a.git"),
        ("ssh://git:pw@example.invalid:22/a.git", "ssh://git@example.invalid:22/a.git"),
        ("git@example.invalid:me/a.git", "git@example.invalid:me/a.git"),
    ],
)
def test_credentials_are_taken_out_of_a_url(settings, given, kept):
    source = Catalog(settings).check(given)
    assert (without_credentials(given), source.location, source.name) == (kept, kept, "a")


async def test_credentials_in_a_url_clone_it_and_are_kept_nowhere(home, origin, tmp_path):
    config = write_files(tmp_path, {"gitconfig": f"[credential]\nhelper = store --file {home}/stored\n"}) / "gitconfig"
    catalog, said = Catalog(load_settings(home, **PLAIN_GIT | {"GIT_CONFIG_GLOBAL": config})), []
    with private_server(origin, "me", "s3cret/+") as url:
        source = catalog.check(url.replace("://", "://me:s3cret%2F+@").replace(" ", "%20"))
        challenge = await catalog.freeze(source, lambda *event, **details: said.append((event, details)))
        with pytest.raises(ArenaError, match="Authentication failed") as refusal:
            await freeze(catalog.settings, url.replace("://", "://me:s3cret-wrong@").replace(" ", "%20"))
    assert (challenge.repo / "which").read_text() == "main"
    assert "s3cret" not in repr([source, source.model_dump(), challenge, said, refusal.value, files_of(home)])


async def test_the_users_own_git_credentials_clone_a_private_repository(settings, home, origin, tmp_path):
    helper = '[credential]\nhelper = "!f() { echo username=me; echo password=$MY_TOKEN; }; f"\n'
    config = write_files(tmp_path, {"gitconfig": helper}) / "gitconfig"
    theirs = load_settings(home, **PLAIN_GIT | {"GIT_CONFIG_GLOBAL": config, "MY_TOKEN": "pw"})
    with private_server(origin, "me", "pw") as url:
        with pytest.raises(ArenaError, match="without asking for a password"):
            await freeze(settings, url.replace(" ", "%20"))
        assert (await freeze(theirs, url.replace(" ", "%20"), ref="v1")).title == "my project@v1"


@pytest.fixture
async def silent_server():
    """Yields its URL, and events for a client's arrival and departure."""
    arrived, left = asyncio.Event(), asyncio.Event()

    async def listen(reader, writer):
        arrived.set()
        try:
            await reader.read()
        finally:
            left.set()
            writer.close()

    async with await asyncio.start_server(listen, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/slow.git", arrived, left


async def test_cancelling_a_clone_ends_git_and_leaves_nothing(settings, silent_server):
    url, arrived, left = silent_server
    cloning = asyncio.create_task(freeze(settings, url))
    await arrived.wait()
    cloning.cancel()
    await asyncio.gather(cloning, left.wait(), return_exceptions=True)
    assert not list((settings.home / "challenges").iterdir())


async def test_a_server_that_never_answers_is_given_up_on(settings, silent_server, monkeypatch):
    monkeypatch.setattr(git_module, "SILENCE_SECONDS", 0.2)
    with pytest.raises(ArenaError, match=r"Cannot clone .*produced no output"):
        await freeze(settings, silent_server[0])


def test_the_clones_of_a_killed_manager_are_deleted(settings):
    alive, dead = (settings.home / f"challenges/scratch-{pid}-x" for pid in (os.getpid(), 2**30))
    for folder in (alive, dead):
        write_files(folder, ADD)
    Catalog(settings).sweep()
    assert (alive.exists(), dead.exists()) == (True, False)
