"""How Arena holds up as things grow: `python -m benchmarks.scale [stdio fork streaming history memory long_lane]`."""

import asyncio
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

from mcp import Client, StdioServerParameters

from benchmarks.work import arena_with, judged_lanes, median_seconds, row, seconds
from tests.support.challenges import make_challenge, make_snapshot
from tests.support.environment import load_settings
from tests.support.model_server import Reply, call

BARE_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare")
server.add_tool(lambda: "pong", name="ping")
server.run()
"""


async def stdio():
    async def listed(*arguments):
        began = time.perf_counter()
        parameters = StdioServerParameters(command=sys.executable, args=list(arguments), env=arena.environ)
        async with Client(parameters) as client:
            await client.list_tools()
            return time.perf_counter() - began

    with arena_with() as arena:
        ours = "from arena_mcp.__main__ import serve; serve()"
        pairs = [(await listed("-c", ours), await listed("-c", BARE_SERVER)) for _ in range(9)]
    mine, bare = map(statistics.median, zip(*pairs, strict=True))
    row("stdio start to `tools/list`", f"{mine:.2f} s against {bare:.2f} s", mine / bare, 1.3)


async def fork():
    async def forked():
        async with snapshot.fork() as workspace:
            assert (await workspace.run("test -f d199/f99.txt", timeout=60)).exit_code == 0

    with arena_with() as arena:
        files = {f"d{n // 100}/f{n % 100}.txt": f"{n}\n" * 50 for n in range(20_000)}
        challenge = make_challenge(arena.home.parent, files)
        snapshot = await make_snapshot(challenge, load_settings(arena.home, ARENA_SANDBOX="bubblewrap"))
        mine = await median_seconds(forked, 5)
        copies = [["cp", "-a", challenge.repo, arena.home.parent / f"copy{n}"] for n in range(3)]
        plain = statistics.median(
            [await seconds(partial(asyncio.to_thread, subprocess.run, c, check=True)) for c in copies]
        )
    row("Fork of 20,000 files", f"{mine * 1000:.0f} ms against {plain * 1000:.0f} ms", mine / plain, 0.1)


async def streaming():
    """From the moment an event is made, which is before it is stored. Each lane gets 50 tokens a second for 10 s."""
    delays = []

    async def watch():
        started = await arena.call("start_race", {"challenge": "add-js", "agents": ["deepagents"] * 16})
        asked, done = {"run_id": started["run_id"], "types": ["llm_chunk"], "limit": 1000, "wait_seconds": 45}, False
        while not done:
            page = await arena.call("get_events", asked)
            delays.extend(time.time() - event["at"] for event in page["events"])
            asked["cursor"], done = page["next_cursor"], page["done"]

    with arena_with(lambda _: Reply("word " * 500, piece=5, pause=0.02)) as arena:
        await arena.finish("start_race", {"challenge": "add-js", "agents": ["deepagents"]})
        await asyncio.gather(watch(), watch())
    slow = statistics.quantiles(delays, n=100)[94] * 1000
    measured = f"{len(delays):,} events; median {statistics.median(delays) * 1000:.0f} ms"
    row("Event to waiting client, 32 lanes streaming, 95th percentile", measured, slow, 100, " ms")


async def history():
    async def timings():
        calls = {"race_status": {"run_id": run_id}, "get_events": {"run_id": run_id}, "list_races": {"limit": 1}}
        return {name: await median_seconds(partial(arena.call, name, asked), 300) for name, asked in calls.items()}

    with arena_with() as arena:
        run_id = (await arena.finish("start_race", {"challenge": "add-js"}))["run_id"]
        empty = await timings()
        _multiply(arena.home / "arena.db", runs=10_000, events_each=100)
        full = await timings()
    for name, time_taken in full.items():
        measured = f"{time_taken * 1000:.1f} ms against {empty[name] * 1000:.1f} ms"
        row(f"`{name}` among 10,000 runs and 1,000,000 events", measured, time_taken / empty[name], 2)


def _multiply(file, runs, events_each):
    """Copies of the one real run, with random ids as real ones have."""
    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        database.execute("CREATE TEMP TABLE ids (id)")
        database.executemany("INSERT INTO ids VALUES ('race-' || lower(hex(randomblob(5))))", [()] * runs)
        database.execute("CREATE TEMP TABLE numbers (n)")
        database.executemany("INSERT INTO numbers VALUES (?)", [(n + 1,) for n in range(events_each)])
        kept = "kind, label, challenge, version, origin, created_at, state, summary, winner, isolation"
        database.execute(f"INSERT INTO runs (id, last_seq, {kept}) SELECT ids.id, {events_each}, {kept} FROM ids, runs")
        database.execute("INSERT INTO lanes SELECT id, lane, verdict, status FROM ids, lanes")
        database.execute("INSERT INTO notes SELECT id, name, value FROM ids, notes")
        database.execute(
            "INSERT INTO events SELECT id, n, type, lane, body FROM ids, numbers JOIN events ON seq = n % 30 + 1"
        )


async def memory():
    def megabytes():
        return manager.memory_info().rss / 1e6

    async def runs(number):
        for _ in range(number // 10):
            await asyncio.gather(*(judged_lanes(arena, 1) for _ in range(10)))
        return megabytes()

    with arena_with() as arena:
        await judged_lanes(arena, 1)
        manager, peak = arena.manager, 0
        lanes = asyncio.create_task(judged_lanes(arena, 32))
        while not lanes.done():
            peak = max(peak, megabytes())
            await asyncio.sleep(0.05)
        await lanes
        sizes = [await runs(100), await runs(400), await runs(500)]
    row("Manager's memory with 32 lanes", "resident", peak, 400, " MB")
    measured = "{:.0f}, {:.0f} and {:.0f} MB after 100, 500 and 1,000".format(*sizes)
    row("Its growth over 1,000 runs", measured, sizes[-1] / sizes[0], 1.05)


async def long_lane():
    """One `deepagents` lane of 400 calls, each of which runs a command that prints 20 KB.

    Deep Agents summarizes its conversation whenever it fills the window, so each figure is the mean of 100 calls.
    """

    def script(request):
        if not request.get("tools"):
            return Reply("So far, I have printed numbers.")
        used.append(sum(manager.cpu_times()[:2]))
        if len(used) > 450:
            return Reply("Done.")
        return call("execute", command=f"seq {len(used) + 1}000000001 {len(used) + 1}000001600")

    def milliseconds(around):
        return (used[around + 50] - used[around - 50]) * 10

    used = []
    with arena_with(script) as arena:
        await arena.call("info")
        manager = arena.manager
        race = {"challenge": "add-js", "agents": ["deepagents"], "max_model_calls": 1000}
        (lane,) = (await arena.finish("start_race", race))["lanes"]
        assert len(used) > 450, lane
        megabytes = manager.memory_info().rss / 1e6
    early, late = milliseconds(50), milliseconds(400)
    row(
        "Manager's CPU per model call, at call 400 against call 50",
        f"{late:.0f} ms against {early:.0f} ms",
        late / early,
        1.5,
    )
    row("Manager's memory after that lane", "resident", megabytes, 250, " MB")


async def main(names):
    for benchmark in (stdio, fork, streaming, history, memory, long_lane):
        if benchmark.__name__ in names or not names:
            await benchmark()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:]))
