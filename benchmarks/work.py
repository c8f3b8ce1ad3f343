"""What the benchmarks share: a scripted model with no latency, a home of their own, and the table they print."""

import asyncio
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.arena import Arena
from tests.support.model_server import ModelServer, Reply, by_model, call, called, fixes

ADD_JS = Path(__file__).parent.parent / "challenges/add-js"
COMMANDS = ["cat src/math.js", "sed -i.bak 's/a - b/a + b/' src/math.js", "npm test"]


def _through_bash(last):
    """The same read, edit, test and finish for a harness whose one tool is a shell."""

    def script(request):
        done = len(called(request))
        return call("bash", command=COMMANDS[done]) if done < len(COMMANDS) else last

    return script


SCRIPT = by_model(
    arena=fixes("src/math.js", "a - b", "a + b", test_command="npm test"),
    inspect=_through_bash(Reply("Done.")),
    mini=_through_bash(call("bash", command="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT")),
)


@contextmanager
def arena_with(script=SCRIPT):
    with tempfile.TemporaryDirectory() as folder, ModelServer(script, models=["arena"], record=False) as server:
        arena = Arena(Path(folder) / "home", ARENA_IDLE_SECONDS=3600, **server.environ)
        try:
            yield arena
        finally:
            arena.stop()


async def judged_lanes(arena, lanes):
    """Ask for this many `deepagents` lanes, and wait until all are solved."""
    sizes = [min(10, lanes - start) for start in range(0, lanes, 10)]
    races = [arena.finish("start_race", {"challenge": "add-js", "agents": ["deepagents"] * size}) for size in sizes]
    verdicts = [lane["verdict"] for status in await asyncio.gather(*races) for lane in status["lanes"]]
    assert verdicts == ["solved"] * lanes, verdicts


async def seconds(work):
    began = time.perf_counter()
    await work()
    return time.perf_counter() - began


async def median_seconds(work, times):
    return statistics.median([await seconds(work) for _ in range(times)])


def row(measure, measured, value, target, unit="×"):
    met = "met" if value <= target else "**missed**"
    print(f"| {measure} | {measured} | {value:.3g}{unit} | ≤ {target:g}{unit} | {met} |", flush=True)
