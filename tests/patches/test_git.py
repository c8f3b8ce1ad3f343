"""Nothing in a fork or in the user's environment affects Arena's git, and cancelling kills it."""

import asyncio
import os
import shutil
import subprocess

import psutil
import pytest

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.judge.source import edits
from tests.sandbox.helpers import SandboxTester, eventually, sh
from tests.support.challenges import write_files

FILES = {"a.txt": "$Id$\none\n", "src/b.txt": "two\n"}
ATTRIBUTES = "* diff=planted filter=planted ident text eol=crlf working-tree-encoding=UTF-16\n"
CHANGE = "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n $Id$\n-one\n+1\n"


@pytest.fixture
def local(home, tmp_path):
    """The backend that confines nothing, so only Arena's own care keeps a planted program from running."""
    return SandboxTester("local", home, tmp_path, {"ARENA_SANDBOX": "local"})


@pytest.fixture
def marker(tmp_path):
    return tmp_path / "a planted program ran"


@pytest.fixture
def program(tmp_path, marker):
    return script(tmp_path / "planted", f"echo > '{marker}'")


def script(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)
    return path


def config_that_runs(program):
    return (
        f"[core]\nfsmonitor = {program}\nautocrlf = true\n[diff]\nexternal = {program}\nnoprefix = true\n"
        f'[diff "planted"]\ntextconv = {program}\ncommand = {program}\n[diff "default"]\nbinary = true\n'
        f'[filter "planted"]\nclean = {program}\nsmudge = {program}\n'
    )


async def test_a_forks_config_attributes_and_hooks_have_no_effect(local, program, marker):
    snapshot = await local.snapshot(FILES)
    async with snapshot.fork() as fork, snapshot.fork() as fresh:
        await fork.write(".git/config", config_that_runs(program).encode())
        for path in (".git/info/attributes", ".gitattributes"):
            await fork.write(path, ATTRIBUTES.encode())
        hooks = "reference-transaction post-index-change pre-applypatch post-applypatch"
        await sh(fork, f"mkdir -p .git/hooks; for hook in {hooks}; do cp '{program}' .git/hooks/$hook; done")
        await fork.apply(CHANGE)
        patch = await fork.diff()
        assert await fresh.apply(patch) == [".gitattributes", "a.txt"]
        assert await fork.read("a.txt") == await fresh.read("a.txt") == b"$Id$\n1\n"
    assert patch.endswith(CHANGE) and not marker.exists()


async def test_the_users_git_config_and_variables_have_no_effect(local, program, marker, tmp_path, monkeypatch):
    user = write_files(tmp_path / "user", {".gitconfig": config_that_runs(program), "git/attributes": ATTRIBUTES})
    async with local.fork(FILES) as fork:
        variables = {"HOME": user, "XDG_CONFIG_HOME": user, "GIT_CONFIG_GLOBAL": user / ".gitconfig"}
        variables |= {"GIT_EXTERNAL_DIFF": program, "GIT_DIFF_OPTS": "--unified=0", "GIT_TRACE": marker}
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        await fork.apply(CHANGE)
        assert (await fork.diff()).endswith(CHANGE)
    assert not marker.exists()


async def test_links_in_a_fork_are_not_followed(local, tmp_path):
    outside = write_files(tmp_path / "outside", {"b.txt": "private\n"})
    snapshot = await local.snapshot(FILES)
    async with snapshot.fork() as fork, snapshot.fork() as fresh:
        await sh(fork, f"rm -rf .git src a.txt; ln -s '{outside}' .git; ln -s '{outside}' src; ln -s src/b.txt a.txt")
        patch = await fork.diff()
        await fresh.apply(patch)
        assert await fresh.diff() == patch
    assert "private" not in patch and patch.count("new file mode 120000") == 2
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"b.txt": "private\n"}


async def test_cancelling_kills_a_running_git(local, tmp_path, monkeypatch):
    pid_file = tmp_path / "pid"
    slow = script(tmp_path / "bin/git", f"echo $$ > '{pid_file}'; exec {shutil.which('sleep')} 600")
    async with local.fork(FILES) as fork:
        await fork.write("a.txt", b"changed\n")
        monkeypatch.setenv("PATH", f"{slow.parent}:{os.environ['PATH']}")
        diffing = asyncio.create_task(fork.diff())
        await eventually(lambda: pid_file.exists() and pid_file.read_text())
        diffing.cancel()
        with pytest.raises(asyncio.CancelledError):
            await diffing
    assert not psutil.pid_exists(int(pid_file.read_text()))


async def test_a_full_temporary_folder_is_not_the_entrants_fault(local, tmp_path, monkeypatch):
    failing = script(tmp_path / "bin/git", "echo 'fatal: write error: No space left on device' >&2; exit 128")
    async with local.fork(FILES) as fork:
        await fork.write("new", b"new\n")
        monkeypatch.setenv("PATH", f"{failing.parent}:{os.environ['PATH']}")
        for work in (fork.diff, lambda: fork.apply(CHANGE)):
            with pytest.raises(LaneFailure, match="No space left") as caught:
                await work()
            assert caught.value.failure is Failure.SANDBOX


def test_the_number_of_git_processes_does_not_grow_with_the_number_of_files(local, monkeypatch):
    challenge = local.challenge({f"{number}.txt": FILES["a.txt"] for number in range(20)})
    patch = "".join(CHANGE.replace("a.txt", f"{number}.txt") for number in range(20))
    started, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda argv, **options: started.append(argv[1]) or popen(argv, **options))

    changes = edits.of_patch(patch, challenge)

    assert [edit.added for edit in changes] == [{2: "1"}] * 20
    assert started == ["apply", "fast-import", "diff-tree"]
