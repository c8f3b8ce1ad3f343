import os
from pathlib import Path

import pytest

from arena_mcp.domain.errors import ArenaError
from tests.catalog.repositories import commit, files_of, freeze, git
from tests.support.challenges import ADD, write_files
from tests.support.environment import load_settings


def stamps(folder):
    return {path: path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


async def test_a_repository_is_taken_as_it_stands_and_never_written_to(settings, tmp_path):
    project = tmp_path / "project"
    first = commit(project, ADD | {".gitignore": "*.key\n", "gone.py": "", "run.sh": "#!/bin/sh\n"})
    write_files(project, {"add.py": "edited\r\n", "new file é.py": "new", "id.key": "secret"})
    (project / "gone.py").unlink()
    before = stamps(project)

    challenge, old = await freeze(settings, project), await freeze(settings, project, ref=first[:7])

    taken = files_of(challenge.repo)
    assert set(taken) == {".gitignore", "add.py", "new file é.py", "run.sh", "test_add.py"}
    assert taken["add.py"] == b"edited\r\n"
    assert os.access(challenge.repo / "run.sh", os.X_OK)
    assert (old.id, files_of(old.repo)["add.py"]) == (f"project@{first[:7]}", ADD["add.py"].encode())
    assert stamps(project) == before


async def test_a_folder_that_is_no_repository_still_leaves_out_what_git_would_ignore(settings, tmp_path):
    litter = {".env": "KEY=1", "node_modules/x/i.js": "", "env/pyvenv.cfg": "", "env/lib/x.py": "", "a/x.log": ""}
    project = write_files(tmp_path / "project", ADD | litter | {"a/.gitignore": "\ufeff*.log\r\n", ".env.example": ""})
    os.mkfifo(project / "pipe")
    assert set(files_of((await freeze(settings, project)).repo)) == {*ADD, "a/.gitignore", ".env.example"}
    assert not (project / ".git").exists()


async def test_a_subfolder_obeys_the_repository_around_it(settings, tmp_path):
    package = tmp_path / "mono/packages/a"
    write_files(package, ADD | {"x.key": "secret"})
    commit(tmp_path / "mono", {".gitignore": "*.key\n/scratch/\n", "other.py": ""})
    ignored = write_files(tmp_path / "mono/scratch/b", ADD)
    for challenge in (freeze(settings, package), freeze(settings, package, ref="main"), freeze(settings, ignored)):
        assert set(files_of((await challenge).repo)) == set(ADD)


async def test_links_are_kept_as_links_and_never_lead_out(settings, tmp_path):
    outside = write_files(tmp_path / "outside", {"data.txt": "secret"})
    project = tmp_path / "project"
    links = {"in": Path("add.py"), "abs": outside / "data.txt", "up": Path("../outside"), "here": Path(".")}
    commit(project, ADD | links | {"sly": Path("here/../outside"), "loop": Path("loop"), "was/data.txt": "mine"})
    (project / "was/data.txt").unlink()
    (project / "was").rmdir()
    (project / "was").symlink_to(outside)

    taken = files_of((await freeze(settings, project)).repo)
    assert {name: taken[name] for name in taken.keys() - ADD} == {
        "in": Path("add.py"),
        "here": Path("."),
        "loop": Path("loop"),
    }


async def test_submodules_and_nested_repositories_come_along(settings, tmp_path):
    project = tmp_path / "project"
    commit(tmp_path / "library", {"lib.py": "1", ".gitignore": "*.key\n"})
    commit(project, ADD)
    git(project, "submodule", "add", tmp_path / "library", "vendor/library")
    commit(project, {})
    cloned = await freeze(settings, project.as_uri())
    (tmp_path / "library").rename(tmp_path / "moved")
    write_files(project, {"vendor/library/lib.py": "2", "vendor/library/x.key": "secret"})
    commit(project / "nested", {"n.py": "3"})

    now, then = files_of((await freeze(settings, project)).repo), await freeze(settings, project, ref="HEAD")
    assert (now["vendor/library/lib.py"], now["nested/n.py"]) == (b"2", b"3")
    assert not [name for name in now if name.endswith((".key", ".git")) or ".git/" in name]
    assert files_of(then.repo)["vendor/library/lib.py"] == b"1"
    assert cloned.digest == then.digest

    notices = []
    without = await freeze(settings, project.as_uri(), lambda _, message, **__: notices.append(message))
    assert set(files_of(without.repo)) == {*ADD, ".gitmodules"}
    assert any(notice.startswith("Left out the submodule vendor/library") for notice in notices)


async def test_a_home_inside_the_folder_is_left_out(tmp_path):
    project = write_files(tmp_path / "project", ADD | {"arena-home/token": "secret"})
    assert set(files_of((await freeze(load_settings(project / "arena-home"), project)).repo)) == set(ADD)


async def test_a_repository_over_the_limit_is_refused_before_it_is_copied(home, tmp_path):
    project = write_files(tmp_path / "project", ADD)
    with (project / "data.bin").open("wb") as sparse:
        sparse.truncate(2**36)
    with pytest.raises(ArenaError, match=r"larger than 2,048 MB.*ARENA_MAX_REPOSITORY_MB"):
        await freeze(load_settings(home), project)
    assert not list((home / "challenges").iterdir())


async def test_a_repositorys_own_git_configuration_runs_nothing(settings, tmp_path):
    project = tmp_path / "project"
    commit(project, ADD)
    git(project, "config", "core.fsmonitor", f"touch {tmp_path}/ran #")
    await freeze(settings, project)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "given", "message"),
    [
        ({}, {}, "has no files"),
        ({"add.py": ""}, {}, "Found no tests to run. Give `test_command`"),
        ({"api/go.mod": "", "web/package.json": "{}"}, {}, "`workdir` to pick one package, such as api, web"),
        (ADD, {"ref": "main"}, "is not a git repository"),
    ],
)
async def test_a_folder_that_cannot_be_raced_on_says_why(settings, tmp_path, files, given, message):
    with pytest.raises(ArenaError, match=message):
        await freeze(settings, write_files(tmp_path / "project", files), **given)
