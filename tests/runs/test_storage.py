"""Deletions that meet other work, a full disk and damaged files."""

import asyncio
import shlex
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from arena_mcp.catalog import Catalog, holds
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.runs import full_disk
from arena_mcp.runs.copies import erase_unused, holding_copies
from arena_mcp.store import Database, Store
from tests.support.arena import eventually
from tests.support.challenges import write_files
from tests.support.model_server import ModelServer, performs
from tests.support.races import files_holding, long_sleep, running, verdicts

MANIFEST = "title = 'Fix'\ninstructions = 'Fix it.'\nlanguage = 'other'\ntest_command = 'grep fixed state'\n"


def challenge(folder, mark="", more=""):
    files = {"challenge.toml": MANIFEST + more, "repo/state": f"broken {mark}\n", "reference/state": "fixed\n"}
    return str(write_files(folder, files))


def ignore(*_, **__):
    pass


@pytest.fixture
def store(settings):
    database = Database(None, settings.home)
    database.migrate()
    return Store(database)


async def test_a_run_that_stops_as_its_copy_is_made_leaves_no_copy(store, settings, tmp_path, monkeypatch):
    catalog, loop, rename = Catalog(settings), asyncio.get_running_loop(), Path.rename

    def stop_then_rename(path, target):
        if path.name == "copy":
            asyncio.run_coroutine_threadsafe(stop(), loop).result()
        return rename(path, target)

    async def stop():
        run.cancel()

    async def coordinate():
        async with holding_copies(store, "race-1", settings):
            await catalog.freeze(catalog.check(challenge(tmp_path / "c")), ignore)

    monkeypatch.setattr(Path, "rename", stop_then_rename)
    await asyncio.wait([run := asyncio.create_task(coordinate())])

    assert run.cancelled() and list(catalog.cache.root.iterdir()) == []


async def test_a_copy_that_a_new_run_has_found_but_not_recorded_is_not_deleted(store, settings, tmp_path):
    catalog, found = Catalog(settings), asyncio.Event()
    source = catalog.check(challenge(tmp_path / "c"))
    copy = await catalog.freeze(source, ignore)

    async def delete_the_old_run():
        await found.wait()
        return await erase_unused(store, [(copy.digest, copy.repo_digest)], settings)

    deleting = asyncio.create_task(delete_the_old_run())
    with holds.holding():
        await catalog.freeze(source, ignore)
        found.set()
        assert (await deleting).kept == 1 and copy.folder.is_dir()
    assert (await delete_the_old_run()).copies == 1


@pytest.mark.slow
async def test_runs_on_the_same_code_can_be_started_and_deleted_at_once(arena, tmp_path):
    mark = "code-that-several-runs-share"
    arguments = {"challenge": challenge(tmp_path / "c", mark), "agents": ["oracle"]}
    status = await arena.finish("start_race", arguments)
    for _ in range(3):
        doomed = await arena.call("start_race", arguments)
        deletions = [arena.call("delete_run", {"run_id": run["run_id"]}) for run in (status, doomed)]
        status, *_ = await asyncio.gather(arena.finish("start_race", arguments), *deletions)
        assert verdicts(status) == ["solved"], status

    assert (await arena.call("delete_run", {"run_id": status["run_id"]}))["remains"] == []
    assert files_holding(arena.home, mark) == []


@pytest.mark.slow
async def test_deleting_a_collection_does_not_harm_its_tournament(arena, tmp_path):
    for number in range(3):
        challenge(tmp_path / "set" / str(number), f"doomed {number}")
    await arena.finish("add_challenges", {"source": str(tmp_path / "set"), "collection": "doomed"})

    started = await arena.call("start_tournament", {"challenges": ["doomed"], "agents": ["oracle", "noop"]})
    await arena.call("delete_collection", {"collection": "doomed"})

    assert verdicts(await arena.wait(started["run_id"])) == ["solved", "failed"] * 3
    assert (await arena.call("list_challenges", {"query": "doomed"}))["challenges"] == []


@pytest.mark.slow
async def test_a_collection_cannot_be_deleted_while_a_run_adds_to_it(arena, tmp_path):
    sleep = long_sleep()
    folder = challenge(tmp_path / "c", more=f"setup_command = '{sleep}'")
    run_id = (await arena.call("add_challenges", {"source": folder, "collection": "Half Made"}))["run_id"]
    await eventually(lambda: running(sleep))

    with pytest.raises(ArenaError, match=f"{run_id} is still adding to half-made.*Nothing was changed"):
        await arena.call("delete_collection", {"collection": "Half Made"})
    await arena.call("cancel_race", {"run_id": run_id})


async def test_a_step_is_repeated_only_if_the_disk_was_full(tmp_path, monkeypatch):
    monkeypatch.setattr(full_disk, "MAX_PAUSE_SECONDS", 0)
    full = iter([True])
    monkeypatch.setattr(full_disk, "_is_full", lambda _: next(full, False))
    no_space = LaneFailure(Failure.SANDBOX, "Cannot make a fork: [Errno 28] No space left on device")
    outcomes, said = ["failed on a full disk", no_space, "failed", LaneFailure(Failure.SANDBOX, "No bwrap")], []

    async def step():
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    def judge():
        return full_disk.despite_full_disk(step, tmp_path, lambda _, message: said.append(message), lambda _: False)

    assert await judge() == "failed" and len(said) == 1
    with pytest.raises(LaneFailure, match="No bwrap"):
        await judge()


@pytest.mark.slow
@pytest.mark.needs("unshare")
def test_on_a_small_disk_lanes_are_judged_and_pruning_works(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = shlex.join(["mount", "-t", "tmpfs", "-o", "size=120m", "small", str(disk)])
    script = f"{mount} && {shlex.join([sys.executable, '-m', 'tests.runs.full_disk', str(disk)])}"
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr


def damage(file, start):
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with file.open("r+b") as opened:
        opened.seek(start)
        opened.write(b"\xff" * (file.stat().st_size - start))


@pytest.mark.slow
async def test_a_damaged_queue_is_rebuilt_from_the_log(own_arena, tmp_path):
    go, fix = threading.Event(), performs(("execute", {"command": "echo fixed > state"}))
    with ModelServer(lambda request: go.wait(120) and fix(request)) as server:
        arguments = {"challenge": challenge(tmp_path / "c"), "agents": ["deepagents"]}
        run_id = (await own_arena.call("start_race", arguments, env=server.environ))["run_id"]
        await eventually(lambda: server.active)
        own_arena.manager.kill()
        await eventually(lambda: not own_arena.client()._manager_is_running())
        damage(own_arena.home / "queue.db", 0)
        go.set()
        assert verdicts(await own_arena.wait(run_id, env=server.environ)) == ["solved"]

    manager = own_arena.manager
    damage(own_arena.home / "queue.db", 4096)  # This time it is in use.
    assert verdicts(await own_arena.finish("start_race", arguments | {"agents": ["oracle"]})) == ["solved"]
    assert own_arena.manager != manager and len((await own_arena.call("list_races"))["runs"]) == 2


@pytest.mark.parametrize("start", [0, 4096])
async def test_a_damaged_database_is_named_and_left_alone(store, settings, start):
    store.database.engine.dispose()
    damage(file := settings.home / "arena.db", start)
    before = file.read_bytes()

    with pytest.raises(ArenaError, match=f"{file} is damaged.*restore it from a backup") as refusal:
        await store.history()
    assert "intact" not in str(refusal.value) and file.read_bytes() == before
