"""Kills, pauses and lost databases, with real processes."""

import asyncio
import csv
import json
import random
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

import psutil
import pytest

from arena_mcp.domain.errors import ArenaError
from tests.support.arena import Arena, eventually
from tests.support.challenges import write_files
from tests.support.model_server import ModelServer, Reply, by_model, call, called, performs
from tests.support.postgres import Postgres
from tests.support.races import FIXED, challenge_folder, fix_double, forks, long_sleep, repository, running, verdicts

pytestmark = pytest.mark.slow

KILLS_PER_DATABASE = 10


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


def priced(script):
    """Every call costs $1, and a reply of the longest length would cost thousands."""
    return lambda request: replace(script(request), usage={"prompt_tokens": 10, "completion_tokens": 2})


def configure(home, more=""):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(f'[prices."custom:scripted"]\ninput = 0\noutput = 500_000\n{more}')


@pytest.mark.timeout(900)
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_twenty_kills_at_seeded_moments_lose_nothing_and_repeat_only_calls_in_flight(
    database, request, home, tmp_path
):
    """Ten on each database. Each run is killed until it ends, a seeded number of events further on each time."""
    url = {"ARENA_DATABASE_URL": request.getfixturevalue("postgres").new_database()} if database == "postgres" else {}
    script = performs(
        ("execute", {"command": "sleep 0.1; test ! -e mark && touch mark || echo STALE FORK"}),
        *(("execute", {"command": f"echo step {step} took $RANDOM ms"}) for step in range(4)),
        ("edit_file", {"file_path": "numbers_.py", "old_string": "n + 2", "new_string": "n * 2"}),
    )
    dice, kills, replayed, orphans = random.Random(database), 0, 0, []
    configure(home)
    with ModelServer(priced(script)) as server:
        arena = Arena(home, **url, **server.environ)
        try:
            while kills < KILLS_PER_DATABASE:
                folder = challenge_folder(tmp_path / str(kills), f"# {kills}\ndef double(n):\n    return n + 2\n")
                arguments = {"challenge": folder, "agents": ["langgraph", "oracle", "noop"], "max_total_cost_usd": 40}
                run_id = (await arena.call("start_race", arguments))["run_id"]
                seen, page, kills_before = [], {"done": False}, kills
                while not page["done"] and kills < KILLS_PER_DATABASE:
                    moment = len(seen) + dice.randrange(30)
                    while len(seen) < moment and not page["done"]:
                        asked = {"run_id": run_id, "cursor": len(seen), "types": ["all"], "wait_seconds": 45}
                        page = await arena.call("get_events", asked)
                        seen += page["events"]
                    if not page["done"]:
                        await asyncio.sleep(dice.random() / 20)
                        await arena.call("info")
                        orphans += arena.manager.children(recursive=True)
                        arena.manager.kill()
                        kills += 1
                events = await assert_counts_once(arena, run_id, ["solved", "solved", "failed"])
                assert events[: len(seen)] == seen
                assert not any("STALE FORK" in e["message"] for e in events if e["type"] == "command")
                replayed += sum(event["data"].get("replayed", False) for event in events)

                steps = [len(asked["messages"]) for asked in server.requests]
                assert steps == sorted(steps), "Only the latest call can have been in flight."
                assert len(steps) - len(set(steps)) <= kills - kills_before
                assert len(set(steps)) <= (await arena.wait(run_id))["cost_usd"] <= len(steps)
                server.requests.clear()
            assert replayed > 0
            await eventually(lambda: not alive(orphans) and not forks(home))
        finally:
            arena.stop()


PYTHON_AGENT = """
class Agent:
    async def solve(self, task):
        messages = [{"role": "user", "content": task.briefing.text}]
        while True:
            answer = await task.model.complete({"messages": messages, "tools": task.tools.schemas()})
            messages.append(reply := answer["choices"][0]["message"])
            if not reply.get("tool_calls"):
                return
            for call in reply["tool_calls"]:
                result = await task.tools.call(call["function"]["name"], call["function"]["arguments"])
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
"""


async def test_every_kind_of_lane_resumes_without_paying_twice(home, tmp_path):
    """The local sandbox gives each fork another path, which the replayed commands must follow."""
    test = "from solution import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
    write_test = performs(("write_file", {"file_path": "test_generated.py", "content": test}))
    killed = threading.Event()

    def play(request):
        if not request.get("tools"):
            return Reply("No idea.", hang=len(request["messages"]) > 2 and not killed.is_set())
        if "It doubles." in json.dumps(request):
            return replace(write_test(request), hang=bool(called(request)) and not killed.is_set())
        fork = re.search(r"/\S+/forks/\w+/tree/challenge", request["messages"][-1]["content"] or "")
        if not called(request):
            return call("execute", command="pwd")
        if len(called(request)) == 1:
            return call("execute", command=f"echo 'def double(n): return n * 2' > {fork[0]}/numbers_.py")
        return Reply("Done.", hang=not killed.is_set())

    write_files(home, {"mine/mine.py": PYTHON_AGENT})
    configure(home, '[agents.mine]\nfactory = "mine:Agent"\npaths = ["mine"]')
    race = {"challenge": repository(tmp_path / "r"), "agents": ["deepagents", "mine"], "max_model_calls": 3}
    verified = challenge_folder(tmp_path / "v", instructions="It doubles.")
    runs = [
        ("start_race", race | {"max_total_cost_usd": 20_000}),
        ("start_arcade", {"game": "sudoku", "rounds": 1, "max_attempts": 2}),
        ("start_audit", {"source": FIXED, "expected_behavior": "It doubles."}),
        ("start_race", {"challenge": verified, "agents": ["oracle"], "verify": True}),
    ]
    with ModelServer(priced(play)) as server:
        arena = Arena(home, ARENA_SANDBOX="local", CUSTOM_CONCURRENCY=5, **server.environ)
        try:
            run_ids = [(await arena.call(operation, arguments))["run_id"] for operation, arguments in runs]
            await eventually(lambda: (server.calls, server.active) == (12, 5), 200)
            arena.manager.kill()
            killed.set()
            statuses = [await arena.wait(run_id) for run_id in run_ids]
            (verification,) = await arena.events(run_ids[3], "evidence")
            table = (await arena.call("export", {"run_id": run_ids[0], "format": "csv"}))["text"]
            steps = json.loads(arena.cli("export", run_ids[0], "--lane", 1, "--format", "atif").stdout)["steps"]
        finally:
            arena.stop()

    assert [verdicts(status) for status in statuses] == [["solved", "solved"], ["failed"], ["solved"], ["solved"]]
    assert (server.calls, [status["cost_usd"] for status in statuses]) == (17, [6, 2, 2, 2])
    assert [lane["attempts"] for status in statuses for lane in status["lanes"]] == [2, 2, 2, 2, 1]
    assert verification["data"]["metrics"]["cost_usd"] == 2
    rows = [(row["attempts"], row["tokens"], row["cost_usd"]) for row in csv.DictReader(table.splitlines())]
    assert rows == [("2", "36", "3.0")] * 2
    assert [step["metrics"]["cost_usd"] for step in steps if "metrics" in step] == [1, 1, 1]
    with closing(sqlite3.connect(home / "arena.db")) as database:
        assert not database.execute("SELECT name FROM notes WHERE name LIKE 'call:%'").fetchall()


async def test_a_pause_of_the_manager_is_off_every_clock_and_time_out(own_arena, tmp_path):
    """One lane waits for its model and one for a command. Neither ends until the manager is running again."""
    limit, gate, sleep = 15, Gate(fix_double), long_sleep()
    edit = "edit_file", {"file_path": "numbers_.py", "old_string": "n + 2", "new_string": "n * 2"}
    scripts = {"thinks": gate, "works": performs(("execute", {"command": sleep}), edit)}
    with ModelServer(by_model(**scripts), models=scripts) as server:
        limits = dict.fromkeys(("timeout_seconds", "request_timeout_seconds", "command_timeout_seconds"), limit)
        arguments = {"challenge": repository(tmp_path / "r"), "agents": [f"deepagents@{name}" for name in scripts]}
        run_id = (await own_arena.call("start_race", arguments | limits, env=server.environ))["run_id"]
        (command,) = await eventually(lambda: server.active and running(sleep), 120)
        own_arena.manager.suspend()
        await asyncio.sleep(limit + 1)
        own_arena.manager.resume()
        await own_arena.call("info")
        gate.opened.set()
        command.kill()
        status = await own_arena.wait(run_id)

    assert [(lane["verdict"], lane["failure"]) for lane in status["lanes"]] == [("solved", None)] * 2
    assert not [event for event in await own_arena.events(run_id, "waiting") if event["data"]["on"] == "retry"]
    assert not any(event["data"]["timed_out"] for event in await own_arena.events(run_id, "command") if event["lane"])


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

        await own_arena.call("race_status", {"run_id": run_id}, env=server.environ)
        (replayed,) = await eventually(lambda: running(sleep))
        replayed.kill()
        await assert_counts_once(own_arena, run_id, ["solved"], env=server.environ)
    assert not any("another-address" in str(headers) for _, _, headers in server.visits)


async def test_a_lost_workers_lane_moves_and_is_judged_once(postgres, tmp_path):
    gate = Gate(fix_double)
    with ModelServer(gate, key="sk-each-worker-has-it") as server:
        env = {"ARENA_DATABASE_URL": postgres.new_database(), "ARENA_LANES": 1, "ARENA_WORKER_TIMEOUT_SECONDS": 6}
        arguments = {"challenge": repository(tmp_path / "r"), "agents": ["langgraph", "langgraph"]}
        with worker(tmp_path / "a", **env, **server.environ) as a, worker(tmp_path / "b", **env, **server.environ) as b:
            for mishap in ("suspend", "kill"):
                gate.opened.clear()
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


@pytest.fixture(scope="module")
def two_workers(postgres, tmp_path_factory):
    """With a repository for them to race on. Neither has a model server of its own."""
    folder = tmp_path_factory.mktemp("workers")
    env = {"ARENA_DATABASE_URL": postgres.new_database(), "ARENA_LANES": 1, "CUSTOM_CONCURRENCY": 1}
    with worker(folder / "a", **env) as a, worker(folder / "b", **env) as b:
        yield a, b, repository(folder / "r")


async def test_a_providers_limit_holds_across_workers(two_workers):
    a, b, challenge = two_workers
    with ModelServer(lambda request: replace(fix_double(request), delay=0.2)) as server:
        arguments = {"challenge": challenge, "agents": ["langgraph"] * 4}
        run_id = (await a.call("start_race", arguments, env=server.environ))["run_id"]
        events = await assert_counts_once(b, run_id, ["solved"] * 4)

    assert len({event["data"]["worker"] for event in events if event["type"] == "lane_started"}) == 2
    assert server.most_active == 1


async def test_a_worker_without_the_key_gives_the_lane_back(two_workers):
    (a, _, challenge), gate = two_workers, Gate(fix_double)
    with ModelServer(gate, key="sk-only-one-worker-has-it") as server:
        arguments = {"challenge": challenge, "agents": ["langgraph"] * 2}
        run_id = (await a.call("start_race", arguments, env=server.environ))["run_id"]
        await a.until(run_id, lambda event: event["data"].get("on") == "key")
        gate.opened.set()
        await assert_counts_once(a, run_id, ["solved", "solved"], env=server.environ)


async def test_a_lost_database_is_reported_and_the_run_goes_on_when_it_is_back(postgres, two_workers):
    (arena, _, challenge), gate = two_workers, Gate(fix_double)
    with ModelServer(gate) as server:
        arguments = {"challenge": challenge, "agents": "langgraph"}
        run_id = (await arena.call("start_race", arguments, env=server.environ))["run_id"]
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
