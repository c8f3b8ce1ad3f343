"""Kills, pauses and lost databases, with real processes."""

import asyncio
import random
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest

from arena_mcp.domain.errors import ArenaError
from tests.support.arena import Arena, eventually
from tests.support.model_server import ModelServer, Reply, call, performs
from tests.support.postgres import Postgres
from tests.support.races import challenge_folder, fix_double, forks, long_sleep, repository, running, verdicts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@contextmanager
def worker(home, **env):
    arena = Arena(home, **env)
    command = [sys.executable, "-m", "arena_mcp", "worker"]
    with subprocess.Popen(command, env=arena.environ, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "Working for" in process.stdout.readline()
            yield arena
        finally:
            process.kill()


class Gate:
    """Holds every model call until it is opened."""

    def __init__(self, script):
        self.script, self.opened = script, threading.Event()

    def __call__(self, request):
        self.opened.wait(200)
        return self.script(request)


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


async def assert_counts_once(arena, run_id, expected, env=None):
    status = await arena.wait(run_id, env=env)
    events = await arena.events(run_id)
    assert (status["state"], verdicts(status)) == ("finished", expected), status
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert sorted(e["lane"] for e in events if e["type"] == "verdict") == list(range(1, len(expected) + 1))
    return events


@pytest.mark.timeout(900)
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_twenty_kills_at_seeded_moments_lose_nothing(database, request, home, tmp_path):
    """Each run is killed until it ends, a seeded number of events further on each time, so all its stages are hit."""
    url = {"ARENA_DATABASE_URL": request.getfixturevalue("postgres").new_database()} if database == "postgres" else {}
    script = performs(
        ("execute", {"command": "sleep 0.2; test ! -e mark && touch mark || echo STALE FORK"}),
        ("edit_file", {"file_path": "numbers_.py", "old_string": "n + 2", "new_string": "n * 2"}),
    )
    dice, kills, restarts, orphans = random.Random(database), 0, 0, []
    with ModelServer(script) as server:
        arena = Arena(home, **url, **server.environ)
        try:
            while kills < 20:
                folder = challenge_folder(tmp_path / str(kills), f"# {kills}\ndef double(n):\n    return n + 2\n")
                arguments = {"challenge": folder, "agents": ["langgraph", "oracle", "noop"]}
                run_id = (await arena.call("start_race", arguments))["run_id"]
                seen, page = [], {"done": False}
                while not page["done"]:
                    moment = len(seen) + dice.randrange(22)
                    while len(seen) < moment and not page["done"]:
                        asked = {"run_id": run_id, "cursor": len(seen), "types": ["all"], "wait_seconds": 45}
                        page = await arena.call("get_events", asked)
                        seen += page["events"]
                    if page["done"] or kills == 20:
                        break
                    await asyncio.sleep(dice.random() / 20)
                    await arena.call("info")
                    orphans += arena.manager.children(recursive=True)
                    arena.manager.kill()
                    kills += 1
                events = await assert_counts_once(arena, run_id, ["solved", "solved", "failed"])
                assert events[: len(seen)] == seen
                assert not any("STALE FORK" in e["message"] for e in events if e["type"] == "command")
                restarts += sum("fresh fork (attempt" in event["message"] for event in events)
            assert restarts > 0
            await eventually(lambda: not alive(orphans) and not forks(home))
        finally:
            arena.stop()


async def test_a_killed_manager_leaves_no_command_and_its_lane_waits_visibly_for_the_key(own_arena, tmp_path):
    sleep = long_sleep()
    with ModelServer(lambda _: call("execute", command=sleep), key="sk-only-in-the-client") as server:
        arguments = {"challenge": repository(tmp_path / "r"), "agents": ["langgraph"]}
        run_id = (await own_arena.call("start_race", arguments, env=server.environ))["run_id"]
        await eventually(lambda: running(sleep))
        own_arena.manager.kill()
        server.script = fix_double

        elsewhere = {"CUSTOM_API_KEY": "sk-for-another-address"}
        await own_arena.until(run_id, lambda event: event["data"].get("on") == "key", env=elsewhere)
        assert running(sleep) == []
        (lane,) = (await own_arena.call("race_status", {"run_id": run_id}))["lanes"]
        assert "Waiting for a key: set CUSTOM_API_KEY" in lane["last_action"]

        await assert_counts_once(own_arena, run_id, ["solved"], env=server.environ)
    assert not any("another-address" in str(headers) for _, _, headers in server.visits)


@pytest.mark.parametrize("mishap", ["kill", "suspend"])
async def test_a_lost_workers_lane_moves_and_is_judged_once(postgres, tmp_path, mishap):
    gate = Gate(fix_double)
    with ModelServer(gate, key="sk-each-worker-has-it") as server:
        env = {"ARENA_DATABASE_URL": postgres.new_database(), "ARENA_LANES": 1, "ARENA_WORKER_TIMEOUT_SECONDS": 6}
        with worker(tmp_path / "a", **env, **server.environ) as a, worker(tmp_path / "b", **env, **server.environ) as b:
            arguments = {"challenge": repository(tmp_path / "r"), "agents": ["langgraph", "langgraph"]}
            run_id = (await a.call("start_race", arguments))["run_id"]
            await eventually(lambda: server.active == 2, 120)
            assert len({event["data"]["worker"] for event in await b.events(run_id, "lane_started")}) == 2

            lost = a.manager  # the coordinator is there too
            getattr(lost, mishap)()
            gate.opened.set()
            events = await assert_counts_once(b, run_id, ["solved", "solved"])

            assert any(event["type"] == "lane_started" and event["data"]["attempt"] > 1 for event in events)
            if mishap == "suspend":
                lost.resume()
                await eventually(lambda: not forks(a.home))
                assert await a.events(run_id) == events


async def test_a_providers_limit_holds_across_workers(postgres, tmp_path):
    def slowly(request):
        reply = fix_double(request)
        return Reply(reply.text, reply.calls, delay=0.2)

    with ModelServer(slowly) as server:
        env = {"ARENA_DATABASE_URL": postgres.new_database(), "ARENA_LANES": 2, "CUSTOM_CONCURRENCY": 1}
        with worker(tmp_path / "a", **env, **server.environ) as a, worker(tmp_path / "b", **env) as b:
            arguments = {"challenge": repository(tmp_path / "r"), "agents": ["langgraph"] * 4}
            run_id = (await a.call("start_race", arguments))["run_id"]
            events = await assert_counts_once(b, run_id, ["solved"] * 4)

    assert len({event["data"]["worker"] for event in events if event["type"] == "lane_started"}) == 2
    assert server.most_active == 1


async def test_a_worker_without_the_key_gives_the_lane_back(postgres, tmp_path):
    gate = Gate(fix_double)
    with ModelServer(gate, key="sk-only-one-worker-has-it") as server:
        env = {"ARENA_DATABASE_URL": postgres.new_database(), "ARENA_LANES": 1}
        with worker(tmp_path / "a", **env, **server.environ) as a, worker(tmp_path / "b", **env):
            arguments = {"challenge": repository(tmp_path / "r"), "agents": ["langgraph"] * 2}
            run_id = (await a.call("start_race", arguments))["run_id"]
            await a.until(run_id, lambda event: event["data"].get("on") == "key")
            gate.opened.set()
            await assert_counts_once(a, run_id, ["solved", "solved"])


async def test_a_lost_database_is_reported_and_the_run_goes_on_when_it_is_back(postgres, home, tmp_path):
    gate = Gate(fix_double)
    with (
        ModelServer(gate) as server,
        worker(home, ARENA_DATABASE_URL=postgres.new_database(), **server.environ) as arena,
    ):
        run_id = (await arena.call("start_race", {"challenge": repository(tmp_path / "r"), "agents": "langgraph"}))[
            "run_id"
        ]
        await eventually(lambda: server.active, 120)
        seen = await arena.events(run_id)
        postgres.crash()
        try:
            gate.opened.set()
            with pytest.raises(ArenaError, match="Check that Postgres is running"):
                await arena.call("race_status", {"run_id": run_id})
        finally:
            postgres.start()

        assert (await assert_counts_once(arena, run_id, ["solved"]))[: len(seen)] == seen


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux, to limit another process")
async def test_a_full_disk_is_reported_and_nothing_is_lost(own_arena, tmp_path):
    gate = Gate(lambda _: Reply("Let me think about it. " * 2000))
    with ModelServer(gate) as server:
        arguments = {"challenge": repository(tmp_path / "r"), "agents": ["deepagents"]}
        run_id = (await own_arena.call("start_race", arguments, env=server.environ))["run_id"]
        await eventually(lambda: server.active, 120)
        seen = await own_arena.events(run_id)
        file_limit = own_arena.manager.rlimit(psutil.RLIMIT_FSIZE)
        own_arena.manager.rlimit(psutil.RLIMIT_FSIZE, (20_000, file_limit[1]))
        gate.opened.set()

        with pytest.raises(ArenaError, match="free some space"):
            async with asyncio.timeout(60):
                while True:
                    await own_arena.call("race_status", {"run_id": run_id, "wait_seconds": 0.2})
        own_arena.manager.rlimit(psutil.RLIMIT_FSIZE, file_limit)

        events = await assert_counts_once(own_arena, run_id, ["failed"])
    assert events[: len(seen)] == seen
    assert any(event["type"] == "llm_end" for event in events)
