"""A second attempt at a lane gets the replies that the first one paid for."""

import asyncio
import json

import pytest

from arena_mcp.domain.blame import Failure
from arena_mcp.store.log import storable
from tests.gateway.test_forwarding import as_claude_code, as_codex
from tests.gateway.test_upstreams import converse, every_api, reasoning_in, refusals, warnings, working
from tests.support.gateway_lane import TASK, calls_of
from tests.support.model_server import Reply, call, in_turn
from tests.support.strict_servers import MessagesServer, ResponsesServer


class Calls:
    def __init__(self):
        self.stored = []

    async def load(self):
        return [json.loads(text) for text in self.stored]

    async def save(self, recorded):
        self.stored.append(storable(recorded))


@pytest.fixture
def attempts(bench):
    """Each call opens the next attempt at one lane."""
    calls, lanes = Calls(), []

    async def attempt(server, opener=bench.lane, **limits):
        spent = lanes[-1].client.metrics if lanes else None
        lanes.append(await opener(server, config=getattr(server, "prices", ""), calls=calls, spent=spent, **limits))
        return lanes[-1]

    return attempt


def replayed(lane):
    return [event.data.replayed for event in lane.of("llm_end")]


@every_api
async def test_replies_are_free_and_the_provider_gets_the_history_that_it_signed(bench, attempts, kind):
    server = bench.stack.enter_context(kind(working))
    await converse(await attempts(server), 2, result="1 failed in 0.31s <f at 0x7f0011223344> 12:00:01")
    await converse(await attempts(server), 3, result="1 failed in 1.02s <f at 0x7f5566778899> 12:07:30")
    last = await attempts(server)
    await converse(last, 5, result="1 failed in 0.9s <f at 0x7faabbccddee> 12:09:11")

    assert replayed(last) == [True, True, True, False, False]
    assert (refusals(last), warnings(last), reasoning_in(server.requests[-1])) == ([], [], 4)
    assert [bill.cached for bill in server.bills[1:]] == [bill.prompt for bill in server.bills[:-1]]
    used = last.client.metrics
    assert (used.model_calls, used.tool_calls, used.tokens) == (5, 5, server.tokens)
    assert used.cost_usd == pytest.approx(server.cost)


@pytest.mark.parametrize(
    "result",
    [
        "Chunk ID: 8cfa{}\nWall time: 0.{} seconds\nOriginal token count: {}\nOutput:\n# duration_ms 8.{}",
        '{{"chunk_id":"8cfa{}","wall_time_seconds":0.{},"original_token_count":{},"output":"# duration_ms 8.{}"}}',
    ],
)
async def test_what_codex_says_about_an_output_is_no_difference(bench, attempts, result):
    server = bench.server(working)
    await converse(await attempts(server), 2, result=result.format(48, 93, 91, 5))
    await converse(second := await attempts(server), 3, result=result.format(17, 3086, 92, 67475))

    assert replayed(second) == [True, True, False]


@pytest.mark.parametrize(("kind", "agent"), [(MessagesServer, as_claude_code), (ResponsesServer, as_codex)])
async def test_an_outside_agent_gets_the_providers_own_replies_again(bench, attempts, served, kind, agent):
    server = bench.stack.enter_context(kind(working))
    await agent(await attempts(server, served), 2)
    await agent(second := await attempts(server, served), 3)

    assert replayed(second) == [True, True, False]
    assert (refusals(second), warnings(second), reasoning_in(server.requests[-1])) == ([], [], 2)


@pytest.mark.parametrize("limit", ["max_model_calls", "max_tokens", "max_cost_usd"])
async def test_discarded_calls_count_towards_cost_and_replayed_ones_towards_the_limits(bench, attempts, limit):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10}
    server = bench.server(lambda request: Reply("x", working(request).calls, usage=usage))
    server.prices = '[prices."custom:scripted"]\ninput = 1000\noutput = 0'
    limits = {limit: {"max_model_calls": 4, "max_tokens": 4500, "max_cost_usd": 4.9}[limit]}
    await converse(await attempts(server, **limits), 3, result="heads")

    second = await attempts(server, **limits)
    messages = await converse(second, 4, result="tails")

    assert replayed(second) == [True, False, False, False]
    assert (await second.fault(messages)).failure is Failure.OUT_OF_BUDGET
    assert (second.client.metrics.model_calls, second.client.metrics.cost_usd) == (6, pytest.approx(6))


async def test_subagents_may_ask_in_any_order_and_one_that_diverges_leaves_the_others_alone(bench, attempts):
    def without_ids(chunks):
        return json.loads(json.dumps(chunks).replace('"id"', '"no id"'))

    server = bench.server(lambda request: Reply(calls=working(request).calls, mangle=without_ids))
    ann, bob = ([{"role": "system", "content": name}, TASK[1]] for name in ("Ann", "Bob"))
    first = await attempts(server)
    talks = await asyncio.gather(converse(first, 3, ann), converse(first, 3, bob))

    second = await attempts(server)
    changed = await converse(second, 3, bob, result="different")
    assert await converse(second, 3, ann) == talks[0]

    assert replayed(second) == [True, False, False, True, True, True]
    ids = [message["tool_call_id"] for message in changed + talks[0] if message["role"] == "tool"]
    assert len(set(ids)) == 6


async def test_equal_requests_get_their_replies_in_turn_and_take_the_time_that_they_first_took(bench, attempts):
    server = bench.server(in_turn("one", "two", "three"))
    first = await attempts(server)
    first.clock.add(1000)
    assert [(await first.ask())["content"] for _ in range(2)] == ["one", "two"]

    second = await attempts(server)
    assert [(await second.ask())["content"] for _ in range(3)] == ["one", "two", "three"]
    assert second.clock.seconds > 1000


async def test_paths_in_replies_move_to_the_new_fork(bench, attempts):
    old, new = (f"/home/.arena/forks/{name}/tree/challenge" for name in ("0123abcd", "4567cdef"))
    server = bench.server(lambda _: call("read_file", file_path=f"{old}/a.py"))
    await converse(await attempts(server), 2, [{"role": "user", "content": f"You are in {old}."}])

    messages = await converse(await attempts(server), 2, [{"role": "user", "content": f"You are in {new}."}])

    assert (server.calls, calls_of(messages[-2])) == (2, [("read_file", {"file_path": f"{new}/a.py"})])


@pytest.mark.parametrize("forwarded", [False, True])
async def test_claude_continues_in_a_fork_whose_new_path_voids_its_signed_thinking(bench, attempts, served, forwarded):
    server = bench.stack.enter_context(MessagesServer(working))
    for fork, steps in (("0123abcd", 2), ("4567cdef", 4)):
        lane, where = await attempts(server, served), f"You are in /forks/{fork}/tree/challenge."
        if forwarded:
            await as_claude_code(lane, steps, system=where)
        else:
            await converse(lane, steps, [{"role": "user", "content": where}])

    assert (replayed(lane), len(server.bills)) == ([True, True, False, False], 4)
