"""Arena beside inspect-ai and mini-swe-agent, on the same work: `python -m benchmarks.speed`."""

import asyncio
import statistics
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import psutil

from arena_mcp.sandbox.processes.environment import ALWAYS
from benchmarks.work import ADD_JS, arena_with, judged_lanes, row, seconds
from tests.support.tools import python_tool

PEERS = {
    "inspect-ai": ("with_inspect.py", "inspect-ai==0.3.298", "openai==3.76.1"),
    "mini-swe-agent": ("with_mini_swe_agent.py", "mini-swe-agent==2.4.6"),
}
CONCURRENCIES = (2, 4, 8, 20)
ROUNDS = 5


def peer_environ(arena):
    """Node starts as bare as it does in a sandbox: extra certificates and npm's update check would slow peers alone."""
    bare = {name: value for name, value in arena.environ.items() if not name.startswith("NODE_")}
    npm = {name: value for name, value in ALWAYS.items() if name.startswith("npm_") and value == "false"}
    offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "CUSTOM_API_KEY": "none", "MSWEA_SILENT_STARTUP": "1"}
    return bare | npm | offline | dict.fromkeys(["XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(arena.home.parent))


async def peer(arena, name, runs, concurrency):
    script, *packages = PEERS[name]
    command = [python_tool(*packages) / "bin/python", Path(__file__).parent / "peers" / script, ADD_JS]
    command += [str(runs), str(concurrency)]
    done = subprocess.run(command, env=peer_environ(arena), capture_output=True, text=True)
    assert done.stdout.split()[-1:] == [str(runs)], done.stdout + done.stderr


async def time_peer(arena, name, runs, concurrency):
    return await seconds(partial(peer, arena, name, runs, concurrency))


async def time_cold(arena):
    async def race():
        assert arena.cli("race", "add-js", "--agent", "deepagents", "--json").returncode == 0

    arena.stop()
    return await seconds(race)


async def time_warm(arena, lanes):
    return await seconds(partial(judged_lanes, arena, lanes))


async def best_concurrency(name, time_twenty):
    tried = {n: min([await time_twenty(n) for _ in range(2)]) for n in CONCURRENCIES}
    print(f"{name}, twenty runs:", ", ".join(f"{took:.1f} s at {n}" for n, took in tried.items()), flush=True)
    return min(tried, key=tried.get)


def processor_seconds(manager):
    used = manager.cpu_times()
    return used.children_user + used.children_system, used.user + used.system, psutil.cpu_times().idle


async def measure(arena, best):
    """Each round times every tool, so that a machine that speeds up or slows down does so for all alike."""
    taken = defaultdict(list)
    for number in range(ROUNDS):
        for name in PEERS:
            taken[f"{name}, one"].append(await time_peer(arena, name, 1, 1))
            taken[f"{name}, twenty"].append(await time_peer(arena, name, 20, best[name]))
        taken["cold"].append(await time_cold(arena))
        taken["one"].append(await time_warm(arena, 1))
        before = processor_seconds(arena.manager)
        taken["twenty"].append(await time_warm(arena, 20))
        parts = zip(("commands", "manager", "idle"), before, processor_seconds(arena.manager), strict=True)
        for part, start, end in parts:
            taken[f"processor time of twenty, {part}"].append(end - start)
        if number % 2 == 0:
            taken["two hundred"].append(await time_warm(arena, 200))
    for what, times in taken.items():
        print(f"{what}: {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
    return {what: statistics.median(times) for what, times in taken.items()}


async def main():
    with arena_with() as arena:
        best = {}
        for name in PEERS:
            await peer(arena, name, 1, 1)  # installs it, and warms the disk's cache
            best[name] = await best_concurrency(name, partial(time_peer, arena, name, 20))
        print(f"Arena's first race in an empty home: {await time_cold(arena):.2f} s")
        took = await measure(arena, best)
    one, twenty = (min(took[f"{name}, {runs}"] for name in PEERS) for runs in ("one", "twenty"))
    for name, ours, theirs, target in [
        ("One judged lane, warm", took["one"], one, 0.25),
        ("The same from a cold start", took["cold"], one, 0.75),
        ("20 judged lanes, warm", took["twenty"], twenty, 0.55),
        ("200 lanes against 20", took["two hundred"], took["twenty"], 11),
    ]:
        row(name, f"{ours:.2f} s against {theirs:.2f} s", ours / theirs, target)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
