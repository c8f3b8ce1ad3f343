"""Both built-in agents, in a real race, against servers that enforce the vendors' rules."""

import json

import pytest

from tests.gateway.test_races import FIX, delegating
from tests.support.model_server import Reply, performs
from tests.support.strict_servers import MessagesServer, OpenRouterServer, ResponsesServer

pytestmark = pytest.mark.slow

PATH = "src/calculator.py"
STEPS = performs(
    ("execute", {"command": "python -m pytest -q"}),
    ("read_file", {"file_path": PATH}),
    ("edit_file", {"file_path": PATH, "old_string": "a - b", "new_string": "a + b"}),
    ("execute", {"command": "python -m pytest -q -x"}),
)


def narrating(request):
    reply = STEPS(request)
    return Reply(reply.text or "Next step.", reply.calls)


@pytest.fixture(autouse=True)
def remove_prices(arena):
    """Other tests share this manager's home."""
    yield
    (arena.home / "config.toml").unlink(missing_ok=True)


async def race(arena, server, agents):
    arena.home.mkdir(exist_ok=True)
    (arena.home / "config.toml").write_text(server.prices)
    arguments = {"challenge": "add-py", "agents": agents, "effort": "high", "max_cost_usd": 5}
    lanes = (await arena.finish("start_race", arguments, env=server.environ))["lanes"]
    assert [lane["verdict"] for lane in lanes] == ["solved"] * len(agents), lanes
    assert [text for text in server.refusals if not text.startswith("Unsupported parameter: 'temperature'")] == []
    assert sum(lane["tokens"] for lane in lanes) == server.tokens
    assert sum(lane["cache_write_tokens"] for lane in lanes) == server.total("written")
    assert sum(lane["cost_usd"] for lane in lanes) == pytest.approx(server.cost)
    return lanes


@pytest.mark.parametrize("kind", [MessagesServer, ResponsesServer, OpenRouterServer])
async def test_both_agents_solve_a_task_with_their_reasoning_kept_and_their_prompts_cached(arena, kind):
    with kind(narrating) as server:
        lanes = await race(arena, server, ["langgraph", "deepagents"])
    assert all(lane["model_calls"] >= 5 and lane["cached_tokens"] > lane["prompt_tokens"] / 2 for lane in lanes)
    for request in server.requests:
        sent, turns = json.dumps(request), [m for m in server.as_chat(request)["messages"] if m["role"] == "assistant"]
        assert sent.count('"signature"') + sent.count('"encrypted_content"') == len(turns)
        assert server.effort(request) == "high"
        assert request.get("cache_control") == {"type": "ephemeral"} or kind is ResponsesServer


async def test_parallel_subagents_each_keep_their_signed_thinking(arena):
    script = delegating(lambda request: FIX(request) if "Part 0." in json.dumps(request) else "Nothing here.")
    with MessagesServer(script) as server:
        await race(arena, server, ["deepagents"])
