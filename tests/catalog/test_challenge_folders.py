import codecs
import re
from pathlib import Path

import pytest

from arena_mcp.catalog import Catalog
from arena_mcp.domain.errors import ArenaError
from tests.catalog.repositories import commit, files_of, freeze
from tests.support.challenges import ADD, FIXED_ADD, write_files
from tests.support.environment import load_settings

MANIFEST = '''title = "Café"
instructions = """
Fix it.
Déjà vu."""
language = "python"
test_command = "pytest"
protected = ["data/*"]

[env]
Mode = "fast"
'''


def challenge_folder(folder, manifest=MANIFEST, name="challenge.toml"):
    write_files(folder / "repo", ADD)
    write_files(folder / "hidden", {"test_secret.py": "def test_secret(): pass\n"})
    write_files(folder / "reference", FIXED_ADD)
    return write_files(folder, {name: manifest})


async def test_a_challenge_folder_is_frozen_with_its_three_trees(settings, tmp_path):
    folder = challenge_folder(tmp_path / "cafe")
    challenge = await freeze(settings, folder)
    assert (challenge.id, challenge.kind, challenge.title) == ("cafe", "folder", "Café")
    assert (challenge.instructions, challenge.env) == ("Fix it.\nDéjà vu.", {"Mode": "fast"})
    assert challenge.origin == folder and challenge.folder.is_relative_to(settings.home)
    for part in ("repo", "hidden", "reference"):
        assert files_of(challenge.folder / part) == files_of(folder / part)
    assert (await freeze(settings, challenge.folder)).digest == challenge.digest


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("challenge.toml", codecs.BOM_UTF8 + MANIFEST.encode()),
        ("challenge.toml", MANIFEST.replace("\n", "\r\n").encode()),
        ("challenge.toml", MANIFEST.replace("\n", "\r\n").encode("utf-16")),
        ("challenge.toml", MANIFEST.encode("cp1252")),
        ("challenge.toml", MANIFEST.replace(" = ", "\xa0=\xa0")),
        ("Challenge.TOML", MANIFEST.replace("test_command", "Test-Command").replace('"python"', '"Python"')),
        ("challenge.toml", MANIFEST.replace('["data/*"]', '"data/*"').replace("[env]", "[ENV]")),
    ],
    ids=["bom", "crlf", "utf-16", "windows-1252", "no-break-space", "case", "one-glob"],
)
async def test_a_manifest_reads_the_same_however_it_was_saved(settings, tmp_path, name, saved):
    clean = await freeze(settings, challenge_folder(tmp_path / "a/cafe"))
    other = await freeze(settings, challenge_folder(tmp_path / "b/cafe", saved, name))
    assert other.model_dump(exclude={"origin"}) == clean.model_dump(exclude={"origin"})


@pytest.mark.parametrize("path", ["~/Mes défis/un", "Mes défis/un/", '"./Mes défis/un"', "Mes défis/un/challenge.toml"])
async def test_a_path_is_read_as_the_client_means_it(home, tmp_path, path):
    challenge_folder(tmp_path / "Mes défis/un")
    assert (await freeze(load_settings(home, HOME=tmp_path), path)).id == "un"


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ('title = "x\n', "is not valid TOML: .*line 1"),
        ("", 'The key "test_command" is required'),
        ('test_comand = "x"', 'Unknown key "test_comand". Did you mean "test_command"'),
        ('test_command = ["a"]', 'Bad key "test_command"'),
        ('test_command = "x"\nworkdir = "../up"', "inside the repository"),
        ('test_command = "x"\nreference_removes = ["/etc/hosts"]', "inside the repository"),
    ],
)
def test_a_broken_manifest_is_refused_before_a_run_starts(settings, tmp_path, manifest, message):
    folder = challenge_folder(tmp_path / "broken", manifest)
    with pytest.raises(ArenaError, match=message) as refusal:
        Catalog(settings).check(str(folder))
    assert str(folder / "challenge.toml") in str(refusal.value)


@pytest.mark.parametrize("workdir", ["set/cafe", "./set/cafe/repo/"])
async def test_a_workdir_that_leads_into_a_challenge_folder_is_refused(settings, tmp_path, workdir):
    challenge_folder(tmp_path / "suite/set/cafe")
    with pytest.raises(ArenaError, match='"set/cafe" in suite is a challenge folder'):
        await freeze(settings, tmp_path / "suite", workdir=workdir)


async def test_a_plain_folder_gives_away_no_answers_of_a_challenge_inside_it(settings, tmp_path):
    challenge_folder(tmp_path / "suite/set/cafe", name="Challenge.toml")
    others = {"docs/challenge.toml": "", "docs/reference/a.md": ""}
    notices = []
    challenge = await freeze(
        settings, write_files(tmp_path / "suite", others), lambda _, message, **__: notices.append(message)
    )
    assert set(files_of(challenge.repo)) == {*others, "set/cafe/Challenge.toml", *(f"set/cafe/repo/{n}" for n in ADD)}
    assert "set/cafe/hidden/, set/cafe/reference/" in notices[0]


async def test_a_challenge_without_a_repo_says_where_the_code_goes(settings, tmp_path):
    with pytest.raises(ArenaError, match="no repo/ beside it"):
        await freeze(settings, write_files(tmp_path / "bare", {"challenge.toml": MANIFEST}))


async def test_a_repo_that_is_a_link_out_of_the_challenge_is_refused(settings, tmp_path):
    private = write_files(tmp_path / "private", ADD)
    with pytest.raises(ArenaError, match="points outside the challenge"):
        await freeze(settings, write_files(tmp_path / "trap", {"challenge.toml": MANIFEST, "repo": Path(private)}))


async def test_hidden_tests_count_even_when_git_ignores_them(settings, tmp_path):
    folder = challenge_folder(tmp_path / "shy")
    commit(folder, {".gitignore": "hidden/*\n"})
    assert list(files_of((await freeze(settings, folder)).hidden)) == ["test_secret.py"]


async def test_the_digest_follows_what_decides_a_verdict_and_nothing_else(settings, tmp_path):
    folder = challenge_folder(tmp_path / "cafe")
    first = await freeze(settings, folder)
    write_files(folder, {"challenge.toml": MANIFEST.replace("Café", "Tea"), "hidden/__pycache__/x.pyc": "x"})
    retitled = await freeze(settings, folder)
    assert (retitled.title, retitled.digest) == ("Tea", first.digest)

    others = [await freeze(settings, folder, instructions="Other"), await freeze(settings, folder, test_command="true")]
    write_files(folder, {"hidden/test_more.py": ""})
    others.append(await freeze(settings, folder))
    assert len({first.digest, *(other.digest for other in others)}) == 4
    assert {other.repo_digest for other in others} == {first.repo_digest}


async def test_a_challenge_can_be_copied_to_another_home(settings, tmp_path):
    folder = challenge_folder(tmp_path / "cafe")
    write_files(folder / "repo", {"run.sh": "#!/bin/sh\n", "link": Path("add.py"), "é.bin": b"\0\xff"})
    challenge = await freeze(settings, folder, instructions='Tabs\t, "quotes" and \\ stay.\r\nSo do \x7f and \x1b.')
    packed, elsewhere = Catalog(settings).pack(challenge), Catalog(load_settings(tmp_path / "elsewhere"))

    assert elsewhere.local(challenge) is None
    with pytest.raises(ArenaError, match="damaged"):
        elsewhere.unpack(challenge, packed[: len(packed) // 2])
    arrived = elsewhere.unpack(challenge, packed)
    assert arrived == elsewhere.local(challenge)
    assert files_of(arrived.folder) == files_of(challenge.folder)
    assert (elsewhere.forget(challenge.digest), elsewhere.local(challenge)) == (True, None)


async def test_pasted_code_is_the_module_solution(settings):
    challenge = await Catalog(settings).paste("\ufeffx = 1\r\n", "from solution import x\n", "x is 1")
    assert files_of(challenge.repo) == {"solution.py": b"x = 1\n", "test_solution.py": b"from solution import x\n"}
    assert (challenge.kind, challenge.instructions, challenge.reference) == ("pasted", "x is 1", None)


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("shiping", {}, 'No challenge "shiping". Did you mean "shipping"? list_challenges shows all'),
        ("./nowhere", {}, "There is no folder"),
        ("x" * 5000, {}, "No challenge"),
        ("a\0b", {}, "No challenge"),
        ("~nobody-at-all/x", {}, "There is no folder"),
        ("project/add.py", {}, "is a file"),
        ("/", {}, "not a single project"),
        ("add-py", {"ref": "main"}, "`ref` applies only to a folder or a git URL"),
        ("project", {"workdir": "lib"}, 'has no folder "lib"'),
        ("project", {"workdir": "../home"}, "inside the repository"),
        ("project", {"ref": "--upload-pack=x"}, "is not a git ref"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_names_no_challenge_is_refused_with_the_cause(settings, tmp_path, name, given, message):
    write_files(tmp_path / "project", ADD)
    with pytest.raises(ArenaError, match=re.escape(message)):
        Catalog(settings).check(name, **given)
