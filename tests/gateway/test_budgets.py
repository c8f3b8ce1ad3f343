import asyncio
import json
import threading
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import Metrics
from arena_mcp.gateway import Gateway
from tests.support.gateway_lane import TASK, step, until
from tests.support.model_server import Reply, in_turn

PRICED = '[prices."custom:scripted"]\ninput = 10\noutput = 100\ncached = 1'
USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 200,
    "prompt_tokens_details": {"cached_tokens": 600},
    "completion_tokens_details": {"reasoning_tokens": 50},
}


@dataclass
class FakeRunBudget:
    cap: float
    spent: float = 0
    reserved: float = 0

    async def reserve(self, usd):
        await until(lambda: self.spent + usd > self.cap or self.spent + self.reserved + usd <= self.cap)
        if self.spent + usd > self.cap:
            raise LaneFailure(Failure.RUN_BUDGET, "Spent.")
        self.reserved += usd

    async def settle(self, reserved, spent):
        self.reserved, self.spent = self.reserved - reserved, self.spent + spent

    async def remaining(self):
        return self.cap - self.spent


def wordy(request):
    """Writes 300 tokens, or as many as it is allowed."""
    most = request.get("max_tokens", 300)
    usage = {"prompt_tokens": 250, "completion_tokens": min(most, 300)}
    return Reply("Words.", finish="length" if most < 300 else "stop", usage=usage, delay=0.005)


async def exhaust(*lanes, subagents=4):
    async def subagent(lane):
        while True:
            await lane.ask()

    faults = await asyncio.gather(*(subagent(lane) for lane in lanes * subagents), return_exceptions=True)
    return {fault.failure for fault in faults}


async def test_a_limit_of_five_calls_means_five_for_parallel_subagents(bench):
    lane = await bench.lane(wordy, max_model_calls=5)
    assert await exhaust(lane, subagents=8) == {Failure.OUT_OF_BUDGET}
    assert lane.server.calls == lane.client.metrics.model_calls == 5
    assert lane.client.metrics.tokens == lane.server.tokens


async def test_retries_after_unusable_replies_count_as_calls(bench):
    lane = await bench.lane(lambda request: "", max_model_calls=2)
    assert ((await lane.fault()).failure, lane.server.calls) == (Failure.OUT_OF_BUDGET, 2)
    assert sum(event.data["usage"]["prompt_tokens"] for event in lane.of("llm_end")) == lane.server.prompt_tokens


async def test_a_token_budget_is_used_but_not_exceeded(bench):
    lane = await bench.lane(wordy, max_tokens=3200)
    assert await exhaust(lane) == {Failure.OUT_OF_BUDGET}
    assert 2650 < lane.server.tokens == lane.client.metrics.tokens <= 3200


async def test_a_token_budget_allows_for_text_that_the_server_adds_to_prompts(bench):
    padded = Reply("Hi.", usage={"prompt_tokens": 9000, "completion_tokens": 2})
    lane = await bench.lane(lambda request: padded, max_tokens=25_000)
    await exhaust(lane, subagents=1)
    assert lane.server.tokens == 18_004


async def test_a_cost_limit_is_used_but_not_exceeded(bench):
    lane = await bench.lane(wordy, config=PRICED, max_cost_usd=0.15)
    assert await exhaust(lane) == {Failure.OUT_OF_BUDGET}
    assert 0.12 < lane.client.metrics.cost_usd <= 0.15
    assert "max_cost_usd" in str(lane.client.fault)


async def test_the_runs_cost_limit_holds_across_lanes_and_blames_none_of_them(bench):
    server, budget = bench.server(wordy), FakeRunBudget(cap=0.2)
    lanes = [await bench.lane(server, config=PRICED, budget=budget) for _ in range(2)]
    assert await exhaust(*lanes) == {Failure.RUN_BUDGET}
    assert 0.1 < budget.spent <= 0.2
    assert budget.spent == pytest.approx((server.prompt_tokens * 10 + server.completion_tokens * 100) / 1e6)
    assert budget.reserved == pytest.approx(0)


async def test_a_cancelled_call_is_still_paid_for(bench):
    budget = FakeRunBudget(cap=10)
    lane = await bench.lane(lambda request: Reply(hang=True), config=PRICED, budget=budget)
    asking = asyncio.create_task(lane.ask())
    await until(lambda: lane.server.active)
    asking.cancel()
    await until(asking.done)
    assert (budget.reserved, lane.client.metrics.tokens_estimated) == (0, True)
    assert budget.spent == pytest.approx(lane.client.metrics.cost_usd)
    assert budget.spent > 0


async def test_what_was_spent_before_a_restart_still_counts(bench):
    lane = await bench.lane(wordy, max_model_calls=5, spent=Metrics(model_calls=4, tokens=70))
    await exhaust(lane)
    assert (lane.server.calls, lane.client.metrics.tokens) == (1, 620)


@pytest.mark.parametrize("streams", [True, False])
async def test_tokens_and_cost_follow_the_servers_figures(bench, streams):
    lane = await bench.lane(bench.server(lambda request: Reply("Hi.", usage=USAGE), streams=streams), config=PRICED)
    await lane.ask()
    tokens = {"prompt_tokens": 1000, "completion_tokens": 200, "cached_tokens": 600, "reasoning_tokens": 50}
    assert lane.of("llm_end")[0].metrics == Metrics(tokens=1200, **tokens, model_calls=1, cost_usd=0.0246)


async def test_the_last_of_cumulative_usages_wins(bench):
    def cumulative(chunks):
        running = [c | {"usage": {"prompt_tokens": 10, "completion_tokens": n}} for n, c in enumerate(chunks[:-2])]
        return [*running, {"choices": [], "usage": {"prompt_tokens": 0, "completion_tokens": 0}}, chunks[-1]]

    lane = await bench.lane(lambda request: Reply("abc", piece=1, mangle=cumulative))
    await lane.ask()
    assert (lane.client.metrics.tokens, lane.client.metrics.tokens_estimated, lane.client.metrics.cost_usd) == (
        14,
        False,
        None,
    )


@pytest.mark.parametrize("usage", [False, {"prompt_tokens": 0, "completion_tokens": 0}])
@pytest.mark.parametrize("streams", [True, False])
async def test_missing_usage_is_estimated_and_marked(bench, usage, streams):
    lane = await bench.lane(bench.server(lambda request: Reply("word " * 80, usage=usage), streams=streams))
    await lane.ask()
    assert (lane.client.metrics.completion_tokens, lane.client.metrics.tokens_estimated) == (100, True)
    assert lane.client.metrics.prompt_tokens == pytest.approx(len(json.dumps(lane.server.requests[0])) / 4, rel=0.3)


async def test_prices_come_from_the_config_then_the_catalogue_and_a_cost_limit_needs_one(bench):
    server = bench.server(lambda request: Reply("Hi.", usage=USAGE), models=["gpt-4o-mini", "homemade"])
    env = {"AI_PROVIDER": "openai", "OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "k", "OPENAI_MODEL": "gpt-4o-mini"}
    costs = []
    for config in ("", "[prices.GPT-4o-mini]\ninput = 1\noutput = 0"):
        lane = await bench.lane(server, env=env, config=config, max_cost_usd=1)
        await lane.ask()
        costs.append(lane.client.metrics.cost_usd)
    assert costs == pytest.approx([(400 * 0.15 + 600 * 0.075 + 200 * 0.6) / 1e6, 0.001])
    with pytest.raises(ArenaError, match=r'\[prices."openai:homemade"\]'):
        await bench.lane(server, env=env | {"OPENAI_MODEL": "homemade"}, max_total_cost_usd=1)


async def test_a_price_in_the_servers_list_is_used_until_it_bills_otherwise(bench):
    listed = {"id": "scripted", "pricing": {"prompt": "0.000001", "completion": "0.00001"}}
    script = in_turn(Reply("Hi.", usage=USAGE), Reply("Hi.", usage=USAGE | {"cost": 0.5}))
    lane = await bench.lane(bench.server(script, models=[listed]))
    await lane.ask()
    await lane.ask()
    assert [event.metrics.cost_usd for event in lane.of("llm_end")] == [0.003, 0.503]


def steps(count, result, command):
    return TASK + [message for n in range(count) for message in step(n, result(n), command(n))]


@pytest.mark.parametrize(
    "messages",
    [
        steps(6, lambda n: "same", lambda n: "ls"),
        steps(6, lambda n: f"1 failed in 0.{n}s", lambda n: "pytest"),
        steps(12, lambda n: "same", lambda n: f"cat {n % 2}"),
    ],
)
async def test_an_agent_that_loops_is_stopped(bench, messages):
    lane = await bench.lane(wordy)
    await lane.ask(messages[:-2])
    assert ((await lane.fault(messages)).failure, lane.server.calls) == (Failure.NO_PROGRESS, 1)


@pytest.mark.parametrize(
    "messages",
    [
        steps(30, lambda n: f"{30 - n} failed", lambda n: "pytest"),
        steps(30, lambda n: "same", lambda n: "pytest" if n % 2 else f"edit {n}"),
        [message for n in range(30) for message in [TASK[1], *step(n, "same", "pytest")]],
    ],
    ids=["the result changes", "work in between", "a new plan each time"],
)
async def test_repeating_a_call_is_not_always_a_loop(bench, messages):
    assert (await (await bench.lane(wordy)).ask(messages))["content"] == "Words."


async def test_lanes_alternate_however_many_subagents_one_has_and_waiting_is_off_the_clock(bench):
    release = threading.Event()
    server = bench.server(lambda request: release.wait(30) and "Hello.")
    greedy, modest = [await bench.lane(server, env={"CUSTOM_CONCURRENCY": 1}) for _ in range(2)]
    asks = [lane.ask([{"role": "user", "content": name}]) for lane, name in [(greedy, "g")] * 4 + [(modest, "m")] * 2]
    asking = asyncio.gather(*asks)
    await until(lambda: modest.of("waiting") and server.active)

    before = greedy.clock.seconds, modest.clock.seconds
    await asyncio.sleep(0.01)
    assert (greedy.clock.seconds > before[0], modest.clock.seconds) == (True, before[1])
    release.set()
    await asking
    assert "".join(request["messages"][0]["content"] for request in server.requests) == "gmgmgg"
    assert server.most_active == 1


async def test_a_providers_limit_is_reached_and_held_with_other_workers(bench):
    class Slots:
        held = []

        @asynccontextmanager
        async def hold(self, key, limit):
            self.held.append((key, limit))
            yield

    bench.gateway, together = Gateway(Slots()), threading.Barrier(3)
    bench.stack.push_async_callback(bench.gateway.aclose)
    server = bench.server(lambda request: f"I was number {together.wait(30)}.")
    lanes = [await bench.lane(server, env={"CUSTOM_CONCURRENCY": 3}) for _ in range(6)]
    await asyncio.gather(*(lane.ask() for lane in lanes))
    assert (server.most_active, Slots.held) == (3, [(f"custom {server.url}", 3)] * 6)
