import asyncio

import psutil
import pytest

from arena_mcp.domain.blame import Failure
from tests.agents.bench import from_manual
from tests.support.arena import PATIENCE, Arena, eventually
from tests.support.model_server import ModelServer, fixes

MINE = '[agents.mine]\nfactory = "mine:solve"\npaths = ["my agents"]\nenv = {COLOUR = "blue"}'


def save(home, source):
    (home / "my agents").mkdir(parents=True)
    (home / "my agents/mine.py").write_text(source)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_the_manuals_example_wins_a_race(own_arena):
    example = from_manual("python", "class Looper")
    assert len(example.splitlines()) < 30
    own_arena.home.mkdir(parents=True, exist_ok=True)
    (own_arena.home / "looper.py").write_text(example)
    (own_arena.home / "config.toml").write_text(from_manual("toml", "[agents.looper]"))

    with ModelServer(fixes("src/calculator.py", "a - b", "a + b")) as server:
        status = await own_arena.finish("start_race", {"challenge": "add-py", "agents": ["looper"]}, env=server.environ)
    [lane] = status["lanes"]
    assert (lane["verdict"], lane["tokens"], lane["tool_calls"]) == ("solved", server.tokens, 2)


async def test_an_agent_may_print_name_phases_and_reach_its_model_over_http_but_sees_no_key(bench):
    source = """
import os, httpx
async def solve(task):
    print('{"done": true}')
    await task.phase("thinking")
    async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(uds=await task.model.socket())) as http:
        request = {"messages": [{"role": "user", "content": "?"}]}
        answer = await http.post("http://model/v1/chat/completions", json=request)
    said = answer.json()["choices"][0]["message"]["content"]
    await task.tools.write_file("seen", f"{said} {os.environ['COLOUR']} {os.environ.get('OPENAI_API_KEY')}\\n")
"""
    save(bench.home, source)
    outcome = await bench.run("mine", lambda _: "Hello.", config=MINE, env={"OPENAI_API_KEY": "sk-of-the-test"})
    assert outcome.patch.endswith("+Hello. blue None\n")
    assert (outcome.phases, outcome.metrics.model_calls) == (["working", "thinking"], 1)


@pytest.mark.parametrize(
    ("source", "failure", "message"),
    [
        ("import absent", Failure.AGENT_UNAVAILABLE, "No module named 'absent'"),
        ("def solve(): return 3", Failure.AGENT_UNAVAILABLE, "it returned int"),
        ("async def solve(task): 1 / 0", Failure.AGENT_CRASHED, "ZeroDivisionError"),
        ("async def solve(task): raise SystemExit('I give up')", Failure.AGENT_CRASHED, "I give up"),
        (
            "async def solve(task):\n"
            "  while True: await task.model.complete({'messages': [{'role': 'user', 'content': '?'}]})",
            Failure.OUT_OF_BUDGET,
            "max_model_calls",
        ),
    ],
)
async def test_an_agent_that_breaks_is_blamed_only_once_it_has_loaded(bench, source, failure, message):
    save(bench.home, source)
    fault = (await bench.run("mine", config=MINE, max_model_calls=2)).fault
    assert fault.failure is failure and message in str(fault)


@pytest.fixture
def pids(home):
    """The file in which an agent that hangs names its own process and one that it started."""
    source = """
import os, pathlib, subprocess, time
async def solve(task):
    pathlib.Path("draft").write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}")
    os.rename("draft", "pids")
    time.sleep(600)
"""
    save(home, source)
    return home / "pids"


async def test_cancelling_ends_an_agent_that_hangs_and_what_it_started(bench, pids):
    lane = asyncio.create_task(bench.run("mine", config=MINE))
    await eventually(pids.exists)
    lane.cancel()
    await asyncio.wait([lane])
    await eventually(lambda: all(has_ended(int(pid)) for pid in pids.read_text().split()))


@pytest.mark.slow
async def test_an_agent_and_what_it_started_die_with_a_manager_that_is_killed(home, pids):
    (home / "config.toml").write_text(MINE)
    arena = Arena(home)
    with ModelServer() as server:
        try:
            await arena.call("start_race", {"challenge": "add-py", "agents": ["mine"]}, env=server.environ)
            await eventually(pids.exists, PATIENCE)
            arena.manager.kill()
            await eventually(lambda: all(has_ended(int(pid)) for pid in pids.read_text().split()))
        finally:
            arena.stop()
