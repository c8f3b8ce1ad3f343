"""Lanes that share a local server with one slot and one cached prompt."""

import asyncio
import threading

import pytest

from arena_mcp.gateway import slots
from arena_mcp.gateway.model import Usage
from arena_mcp.gateway.slots import FairQueue, SlotHolder
from tests.support.gateway_lane import TASK, step, until
from tests.support.model_server import Reply

ONE_SLOT = {"/props": {"default_generation_settings": {"n_ctx": 32_000}, "total_slots": 1}}


def holder(reading_seconds=600, limit=1, local=True):
    return SlotHolder("server", limit, local=local, reading_seconds=reading_seconds)


async def call(queue, lane, name, order):
    async with queue.take(lane):
        order.append(name)
        await asyncio.sleep(0)


async def play(queue, lane, name, order):
    for _ in range(3):
        await call(queue, lane, name, order)
        await asyncio.sleep(0.001)
    queue.leave(lane)


async def order_of(*lanes):
    queue, order = FairQueue(), []
    await asyncio.gather(*(play(queue, lane, name, order) for lane, name in zip(lanes, "abc", strict=False)))
    return "".join(order)


async def test_a_lane_keeps_the_server_between_its_calls_until_it_ends():
    assert await order_of(holder(), holder(), holder()) == "aaabbbccc"


async def test_a_hosted_server_never_waits_for_a_lane():
    assert await order_of(holder(local=False), holder(local=False)) == "ababab"


async def test_a_lane_whose_turn_is_over_lets_every_other_go_first(monkeypatch):
    monkeypatch.setattr(slots, "TURN_SECONDS", 0)
    assert await order_of(holder(), holder(), holder()) == "abcabcabc"


@pytest.mark.parametrize(("reading_seconds", "longest"), [(0.01, 600), (600, 0.01)])
async def test_a_lane_in_a_long_command_loses_the_server(monkeypatch, reading_seconds, longest):
    monkeypatch.setattr(slots, "LONGEST_IDLE_SECONDS", longest)
    queue, order, slow, rival = FairQueue(), [], holder(reading_seconds), holder(0)
    async with asyncio.timeout(30):
        for lane, name in [(slow, "slow"), (rival, "rival"), (slow, "slow")]:
            await call(queue, lane, name, order)
    assert (order, slow.interrupted) == (["slow", "rival", "slow"], True)


async def test_a_large_model_that_takes_the_whole_plan_runs_beside_no_small_one():
    queue, order = FairQueue(), []
    async with queue.take(holder(limit=1, local=False)):
        small = asyncio.create_task(call(queue, holder(limit=4, local=False), "small", order))
        await asyncio.sleep(0.01)
        assert order == []
    await small
    assert order == ["small"]


@pytest.mark.parametrize(
    ("interrupted", "cached", "seconds", "refund"),
    [(True, 0, 11, 10), (True, 1000, 1, 0), (False, 0, 11, 0), (True, 0, 110, 10)],
    ids=["evicted", "the server kept it", "no rival", "never more than the first reading took"],
)
def test_only_the_rereading_that_a_rival_caused_is_given_back(interrupted, cached, seconds, refund):
    lane = holder(0)
    assert lane.record_reading(10, Usage(1000, 5)) == 0
    lane.interrupted = interrupted
    assert lane.record_reading(seconds, Usage(1100, 5, cached)) == refund


async def test_two_lanes_on_llama_cpp_with_one_slot_do_not_evict_each_other(bench, monkeypatch):
    # As if each prompt took minutes to read, so that a busy machine cannot end a lane's turn.
    monkeypatch.setattr(SlotHolder, "record_reading", lambda self, *_: setattr(self, "reading_seconds", 600) or 0)
    server = bench.server(pages=ONE_SLOT)

    async def work(lane, name):
        for steps in range(3):
            await lane.ask([{"role": "user", "content": name}, *(m for n in range(steps) for m in step(n, "ok"))])
        await lane.client.aclose()

    lanes = [await bench.lane(server) for _ in "ab"]
    await asyncio.gather(*map(work, lanes, "ab"))
    assert "".join(request["messages"][0]["content"] for request in server.requests) == "aaabbb"


async def test_rereading_after_a_rivals_turn_is_off_the_lanes_clock(bench):
    refunds, answer = [], threading.Event()
    server = bench.server(lambda request: answer.wait(30) and Reply("Hello."), pages=ONE_SLOT)
    lane, rival = [await bench.lane(server) for _ in range(2)]
    lane.clock.refund = refunds.append
    first = asyncio.create_task(lane.ask())
    await until(lambda: server.active)
    answer.set()
    await first
    await rival.ask()
    await lane.ask(TASK + step(1, "ok"))
    await lane.ask(TASK + step(1, "ok") + step(2, "ok"))
    assert [seconds > 0 for seconds in refunds] == [False, True, False]
