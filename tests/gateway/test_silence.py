"""Who is to blame when a lane's time ends during a model call."""

import asyncio
import threading
from contextlib import suppress
from types import SimpleNamespace

import pytest

from arena_mcp.domain import clock
from arena_mcp.domain.blame import Failure
from arena_mcp.domain.requests import Limits
from arena_mcp.gateway.providers import hangs
from arena_mcp.runs.lane import within_limits
from tests.support.arena import eventually
from tests.support.gateway_lane import Lane, until
from tests.support.model_server import ModelServer, Raw, Reply, by_model, error, in_turn
from tests.support.races import fix_double, repository, verdicts

LIMIT = 200


@pytest.fixture
def now(monkeypatch):
    """The time on lanes' clocks, which moves only when a test moves it."""
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


async def ending(lane):
    """What ends a lane whose time is up."""
    return await within_limits(lane.clock, LIMIT, asyncio.Event().wait(), lane.client)


async def hang_up(call):
    call.cancel()
    with suppress(asyncio.CancelledError):
        await call


async def wait_in_vain(lane, now, seconds):
    calls, call = lane.server.calls, asyncio.create_task(lane.ask())
    await until(lambda: lane.server.calls > calls)
    now.seconds += seconds
    await hang_up(call)


@pytest.mark.parametrize(
    ("waits", "failure"),
    [([200], Failure.OUTAGE), ([50], Failure.OUTAGE), ([20, 20, 20], Failure.OUTAGE), ([49], Failure.OUT_OF_TIME)],
)
async def test_silence_is_an_outage_if_it_took_a_real_part_of_the_time(bench, now, waits, failure):
    lane = await bench.lane(lambda request: Reply(hang=True))
    for seconds in waits:
        await wait_in_vain(lane, now, seconds)
    now.seconds = LIMIT
    assert (await ending(lane)).failure is failure


async def test_a_server_that_stops_in_the_middle_of_a_reply_is_an_outage(bench, now):
    # Empty items send nothing, but the server pauses before each.
    lane = await bench.lane(lambda request: Reply("Half", pause=0.01, mangle=lambda sent: sent[:2] + [""] * 99_999))
    call = asyncio.create_task(lane.ask())
    await until(lambda: lane.of("llm_chunk"))
    now.seconds = LIMIT
    fault = await ending(lane)
    await hang_up(call)
    assert (fault.failure, fault.blame.counts) == (Failure.OUTAGE, False)
    assert "raise timeout_seconds" in str(fault)


async def test_a_model_that_thinks_aloud_until_the_end_is_out_of_time(bench, now):
    lane = await bench.lane(lambda request: Reply(reasoning="Hm. " * 9999, piece=4, pause=0.01))
    call = asyncio.create_task(lane.ask())
    while now.seconds < LIMIT:
        now.seconds += 40
        shown = len(lane.of("llm_chunk"))
        await until(lambda shown=shown: len(lane.of("llm_chunk")) > shown + 1)
    await hang_up(call)
    assert (await ending(lane)).failure is Failure.OUT_OF_TIME


async def test_a_model_that_is_always_slow_to_begin_is_out_of_time(bench, now):
    def slow(request):
        now.seconds += 70
        return "Hello."

    lane = await bench.lane(in_turn(slow, slow, Reply(hang=True)))
    for _ in range(2):
        await lane.ask()
    await wait_in_vain(lane, now, 60)
    assert (await ending(lane)).failure is Failure.OUT_OF_TIME


@pytest.mark.slow
async def test_a_race_on_a_silent_server_is_unscored_though_the_lanes_time_ends_first(arena):
    with ModelServer(lambda request: Reply(hang=True)) as server:
        arguments = {"challenge": "add-py", "agents": ["langgraph"], "timeout_seconds": 4}
        [lane] = (await arena.finish("start_race", arguments, env=server.environ))["lanes"]
    assert (lane["verdict"], lane["failure"]) == ("unscored", "outage")


@pytest.mark.slow
async def test_a_model_that_hangs_is_noticed_before_the_race_and_its_rival_still_plays(arena, tmp_path):
    with ModelServer(fix_double, models=["hangs", "works"]) as server:
        server.trial = by_model(hangs=lambda _: Reply(hang=True), works=lambda _: Reply("OK"))
        agents = ["langgraph@hangs", "langgraph@works"]
        arguments = {"challenge": repository(tmp_path / "r"), "agents": agents, "request_timeout_seconds": 8}
        hung, rival = (await arena.finish("start_race", arguments, env=server.environ))["lanes"]
    assert (hung["verdict"], hung["failure"], rival["verdict"]) == ("unscored", "outage", "solved")
    assert "hangs did not answer a trial call in 8 s). If it is just slow, raise request_timeout" in hung["reason"]
    assert {request["model"] for request in server.requests} == {"works"}


async def silent_models(bench, server, names=(None,), config="", **limits):
    settings = bench.settings(config, **server.environ)
    models = [await bench.gateway.resolve(settings, name, Limits()) for name in names]
    return list(await bench.gateway.find_silent(models, settings, Limits(**limits), Lane(server, None).emit))


async def test_the_trial_call_fails_only_on_silence_and_spares_servers_that_may_charge(bench, monkeypatch):
    async def silent(trial, **options):
        server.trial = lambda _: trial
        return await silent_models(bench, server, **options)

    monkeypatch.setattr(hangs, "ANSWER_SECONDS", 0.05)
    server = bench.server()
    assert await silent(Reply(hang=True)) == ["custom:scripted"]
    assert await silent(Reply("Loaded.", delay=0.1), request_timeout_seconds=60) == []
    assert await silent(error(503, "Loading model"), request_timeout_seconds=60) == []
    assert await silent(Reply(hang=True), config='[prices."custom:scripted"]\ninput = 1\noutput = 1') == []
    monkeypatch.setattr(hangs, "is_local", lambda _: False)
    assert await silent(Reply(hang=True)) == []


@pytest.mark.slow
async def test_a_model_that_is_still_writing_its_answer_to_the_trial_call_is_not_silent(bench):
    server = bench.server()
    server.trial = lambda _: Raw([{"choices": [{"index": 0, "delta": {"content": "Hmm. "}}]}] * 1000, pause=0.05)

    assert await silent_models(bench, server, request_timeout_seconds=3) == []


async def test_a_server_of_several_models_gets_time_to_load_one_and_is_given_up_after_two(bench, monkeypatch):
    monkeypatch.setattr(hangs, "ANSWER_SECONDS", 0)
    server = bench.stack.enter_context(ModelServer(fix_double, models=["a", "b", "c"]))
    assert await silent_models(bench, server, "abc") == []

    monkeypatch.setattr(hangs, "LOADING_SECONDS", 0.05)
    server.trial = lambda request: Reply("OK", hang=request["model"] != "c")
    assert await silent_models(bench, server, "abc") == ["custom:a", "custom:b", "custom:c"]


@pytest.mark.slow
async def test_a_server_that_another_run_is_using_gets_no_trial_call(arena):
    trials, puzzle = [], {"game": "sudoku", "max_attempts": 1}
    with ModelServer(in_turn(Reply(hang=True), "No idea.")) as server:
        server.trial = lambda request: trials.append(request) or Reply("OK")
        env = server.environ | {"CUSTOM_CONCURRENCY": 2}
        first = await arena.call("start_arcade", puzzle, env=env)
        await eventually(lambda: server.active)
        second = await arena.finish("start_arcade", puzzle, env=env)
        await arena.call("cancel_race", {"run_id": first["run_id"]})

    assert (len(trials), verdicts(second)) == (1, ["failed"])


async def test_overlapping_calls_that_fail_on_the_server_leave_none_of_their_time_on_the_clock(
    bench, now, short_pauses
):
    gates = [threading.Event(), threading.Event()]
    unused = list(gates)

    def corrupt(request):
        return unused.pop(0).wait(60) and error(500, "Down")

    lane, calls = await bench.lane(in_turn(corrupt, corrupt, "Hello.")), []
    for left in (1, 0):
        calls.append(asyncio.create_task(lane.ask()))
        await until(lambda left=left: len(unused) == left)
        now.seconds += 50
    for gate, call in zip(gates, calls, strict=True):
        gate.set()
        await call
    assert lane.clock.seconds == 0
