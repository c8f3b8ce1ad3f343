"""The arena beside inspect-ai and mini-swe-agent, on the same work: `python -m benchmarks.speed`."""

import asyncio
import statistics
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.work import ADD_JS, arena_with, judged_lanes, median_seconds, row, seconds
from tests.support.tools import python_tool

PEERS = {
    "inspect-ai": ("with_inspect.py", "inspect-ai==0.3.298", "openai==3.76.1"),
    "mini-swe-agent": ("with_mini_swe_agent.py", "mini-swe-agent==2.4.6"),
}
CONCURRENCIES = (2, 4, 20)
TIMES = 5


async def run_peer(arena, name, runs, concurrency):
    script, *packages = PEERS[name]
    offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "CUSTOM_API_KEY": "none", "MSWEA_SILENT_STARTUP": "1"}
    environ = arena.environ | offline | dict.fromkeys(["XDG_CONFIG_HOME", "XDG_DATA_HOME"], str(arena.home.parent))
    command = [
        python_tool(*packages) / "bin/python",
        Path(__file__).parent / "peers" / script,
        ADD_JS,
        runs,
        concurrency,
    ]
    done = subprocess.run(list(map(str, command)), env=environ, capture_output=True, text=True)
    assert done.stdout.split()[-1:] == [str(runs)], done.stdout + done.stderr


async def time_peer(arena, name):
    await run_peer(arena, name, 1, 1)  # installs it, and warms the disk's cache
    one = await median_seconds(partial(run_peer, arena, name, 1, 1), TIMES)
    tried = {n: await seconds(partial(run_peer, arena, name, 20, n)) for n in CONCURRENCIES}
    best = min(tried, key=tried.get)
    twenty = statistics.median(
        [tried[best], *[await seconds(partial(run_peer, arena, name, 20, best)) for _ in range(2)]]
    )
    print(f"{name}: one run {one:.2f} s; twenty {twenty:.2f} s, {best} at a time", flush=True)
    return one, twenty


async def cold_start(arena):
    arena.stop()
    race = partial(asyncio.to_thread, arena.cli, "race", "add-js", "--agent", "deepagents", "--json")

    async def solved():
        assert (await race()).returncode == 0

    return await seconds(solved)


async def main():
    with arena_with() as arena:
        one, twenty = map(min, zip(*[await time_peer(arena, name) for name in PEERS], strict=True))
        print(f"The arena's first race in an empty home: {await cold_start(arena):.2f} s\n")
        cold = statistics.median([await cold_start(arena) for _ in range(TIMES)])
        warm = await median_seconds(partial(judged_lanes, arena, 1), TIMES)
        row("One judged lane, warm", f"{warm:.2f} s against {one:.2f} s", warm / one, 0.25)
        row("The same from a cold start", f"{cold:.2f} s against {one:.2f} s", cold / one, 1)
        few = await median_seconds(partial(judged_lanes, arena, 20), TIMES)
        row("20 judged lanes, warm", f"{few:.2f} s against {twenty:.2f} s", few / twenty, 0.6)
        many = await seconds(partial(judged_lanes, arena, 200))
        row("200 lanes against 20", f"{many:.1f} s against {few:.2f} s", many / few, 11)


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
