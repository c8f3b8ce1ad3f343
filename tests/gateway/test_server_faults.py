import asyncio
import json
import time
from email.utils import formatdate

import pytest

from arena_mcp.domain.blame import BLAME, Failure, LaneFailure
from arena_mcp.gateway.errors import read_error
from arena_mcp.gateway.recovery import PAUSES
from tests.support.gateway_lane import TASK, until
from tests.support.model_server import Raw, Reply, call, error, in_turn

pytestmark = pytest.mark.usefixtures("short_pauses")

PART = {"choices": [{"delta": {"content": "Half a"}}]}
KEY = "sk-test-0123456789abcdef"
PASSING = {
    "500": error(500, "Internal error"),
    "503 in HTML": Raw("<html>Service unavailable</html>", 503),
    "error in a 200": Raw({"error": {"message": "Upstream failed", "code": 502}}),
    "error chunk": Raw([PART, {"error": {"message": "Upstream failed"}}, "data: [DONE]\n\n"]),
    "error line": Raw([PART, 'error: {"code": 500, "message": "Decode failed"}\n\n', "data: [DONE]\n\n"]),
    "error event": Raw([PART, 'event: error\ndata: {"message": "Overloaded"}\n\n']),
    "dropped": Raw([PART], drop=True),
    "empty stream": Raw([]),
    "429": error(429, "Slow down", {"retry-after": "0.01"}),
    "429 for days": error(429, "Slow down", {"retry-after": "259200"}),
    "429 in a 200": Raw({"error": {"message": "Slow down", "code": 429}}),
}


def test_exactly_what_the_blame_table_retries_has_pauses():
    assert set(PAUSES) == {failure for failure, blame in BLAME.items() if blame.retry}


@pytest.mark.parametrize(("name", "fault"), PASSING.items(), ids=PASSING)
async def test_a_temporary_fault_is_retried_at_no_cost_to_the_lane(bench, name, fault):
    lane = await bench.lane(in_turn(fault, "Whole."), max_model_calls=1, strict=True)
    assert (await lane.ask())["content"] == "Whole."
    assert (lane.client.metrics.tokens, lane.client.metrics.tokens_estimated) == (lane.server.tokens, False)
    waits = [(e.data["on"], e.duration_ms is None) for e in lane.of("waiting") if e.data["on"] != "slot"]
    assert waits == [("rate_limit" if "429" in name else "retry", begins) for begins in (True, False)]


@pytest.mark.parametrize(
    ("reply", "failure", "requests", "advice"),
    [
        (error(500, "Internal error"), Failure.OUTAGE, 5, "server's log"),
        (error(429, "Slow down"), Failure.RATE_LIMITED, 9, "CUSTOM_CONCURRENCY"),
        (PASSING["429 for days"], Failure.RATE_LIMITED, 2, "72.0 hours"),
        (error(429, "Quota", code="insufficient_quota"), Failure.BAD_KEY, 1, "out of credit"),
        (error(401, "Who are you?"), Failure.BAD_KEY, 1, "CUSTOM_API_KEY"),
        (error(404, "The model `scripted` does not exist"), Failure.REQUEST_REFUSED, 1, "CUSTOM_MODEL"),
        (error(400, "Nope"), Failure.REQUEST_REFUSED, 1, "Nope"),
        (Raw("", 307, {"location": "/elsewhere"}), Failure.REQUEST_REFUSED, 1, "CUSTOM_BASE_URL"),
    ],
)
async def test_a_lasting_fault_ends_the_lane_unscored_with_the_fix(bench, reply, failure, requests, advice):
    lane = await bench.lane(lambda request: reply)
    fault = await lane.fault()
    assert (fault.failure, fault.blame.counts, lane.server.calls) == (failure, False, requests)
    assert advice in str(fault)
    assert await lane.fault() is fault
    assert lane.server.calls == requests


async def test_a_server_that_dies_during_a_race_is_an_outage(bench):
    lane = await bench.lane(lambda request: "Hello.")
    await lane.ask()
    lane.server.close()
    fault = await lane.fault()
    assert fault.failure is Failure.OUTAGE
    assert "CUSTOM_BASE_URL" in str(fault)


async def test_a_silent_server_is_an_outage_and_the_silence_is_off_the_clock(bench):
    lane = await bench.lane(lambda request: Reply(hang=True), request_timeout_seconds=0.1)
    began, worked = time.monotonic(), lane.clock.seconds
    fault = await lane.fault()
    assert fault.failure is Failure.OUTAGE
    assert lane.clock.seconds - worked <= time.monotonic() - began - 0.4


def test_retry_after_may_be_a_date():
    assert read_error(429, "", {"retry-after": formatdate(time.time() + 3600, usegmt=True)}).wait > 3000


@pytest.mark.parametrize("name", ["temperature", "stream_options", "stream", "max_tokens"])
async def test_a_refused_parameter_is_dropped_or_renamed_and_remembered_for_that_model(bench, name):
    def picky(request):
        refuses = name in request and request["model"] == "scripted"
        return error(400, f"Unsupported parameter: '{name}'") if refuses else "Hello."

    server = bench.server(picky, models=["scripted", "other"])
    for env in ({}, {}, {"CUSTOM_MODEL": "other"}):
        lane = await bench.lane(server, env=env)
        assert (await lane.ask(max_completion_tokens=100))["content"] == "Hello."
    assert [name in request for request in server.requests] == [True, False, False, True]
    assert [r.get("max_tokens") or r["max_completion_tokens"] for r in server.requests] == [100] * 4


async def test_a_reply_limit_above_the_models_is_lowered(bench):
    too_large = error(400, "max_tokens is too large: 32000. This model supports at most 16384 completion tokens.")
    lane = await bench.lane(in_turn(too_large, "Hello."))
    await lane.ask(max_tokens=32_000)
    assert lane.server.requests[1]["max_tokens"] == 16_384


async def test_an_agent_cannot_choose_its_own_sampling_or_model(bench):
    lane = await bench.lane(lambda request: "Hello.", temperature=0.7)
    await lane.ask(temperature=0, top_p=0.5, n=8, model="dearer")
    sent = lane.server.requests[0]
    assert (sent["temperature"], sent["model"], sent.keys() & {"top_p", "n"}) == (0.7, "scripted", set())


async def test_lanes_that_fill_a_shared_context_retry_alone(bench):
    def shared(request):
        if server.calls <= 2:
            while server.calls < 2:
                time.sleep(0.005)
            return Raw([{"error": {"message": "Context size has been exceeded."}}])
        return Reply(f"{server.active} at once.", delay=0.02)

    server = bench.server(shared)
    lanes = [await bench.lane(server) for _ in range(2)]
    answers = await asyncio.gather(*(lane.ask() for lane in lanes))
    assert [answer["content"] for answer in answers] == ["1 at once."] * 2


@pytest.mark.parametrize(
    ("reply", "pages"),
    [
        (error(400, "Invalid content type. image_url is only supported by certain models."), {}),
        (error(500, "image input is not supported - hint: you may need to provide the mmproj"), {}),
        (error(400, "content must be a string"), {}),
        (Reply("I see nothing."), {"/api/ps": {"models": []}, "/api/show": {"capabilities": ["completion", "tools"]}}),
    ],
)
async def test_a_model_that_takes_no_images_is_unscored_with_the_reason(bench, reply, pages):
    lane = await bench.lane(bench.server(lambda request: reply, pages=pages))
    fault = await lane.fault([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}])
    assert fault.failure is Failure.REQUEST_REFUSED
    assert "scripted does not take images" in str(fault)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(f"Your key is {KEY}.", reasoning=f"It is {KEY}", piece=5, pause=0.02),
        Reply(f"Your key is {KEY[:-2]}", finish="length"),
        Reply(calls=[("execute", json.dumps({"command": KEY}).replace("s", "\\u0073"))]),
        call(KEY, path=KEY),
        error(401, f"Incorrect API key provided: {KEY}"),
        error(500, "x" * 275 + KEY),
    ],
)
async def test_a_key_that_the_server_echoes_goes_no_further(bench, reply):
    lane = await bench.lane(bench.server(lambda request: reply, key=KEY))
    try:
        outcome = json.dumps(await lane.ask())
    except LaneFailure as fault:
        outcome = str(fault)
    streamed = "".join(event.message for event in lane.of("llm_chunk"))
    assert "[key]" in outcome
    assert KEY[3:14] not in outcome + streamed + "".join(event.model_dump_json() for event in lane.events)


async def test_text_is_shown_while_it_streams_and_reasoning_apart(bench):
    lane = await bench.lane(lambda request: Reply("<think>Hm 😀</think>Hello there", piece=1, pause=0.005))
    await lane.ask()
    shown = {"reasoning": "", "text": ""}
    for event in lane.of("llm_chunk"):
        shown[event.data["channel"]] += event.message
    assert shown == {"reasoning": "Hm 😀", "text": "Hello there"}


async def test_a_character_split_between_chunks_is_made_whole(bench):
    halves = [{"choices": [{"delta": {"content": half}}]} for half in ("\ud83d", "\ude00")]
    lane = await bench.lane(lambda request: Raw([*halves, "data: [DONE]\n\n"]))
    assert (await lane.ask())["content"] == lane.of("llm_end")[0].message == "😀"


@pytest.mark.parametrize("by_closing", [False, True], ids=["cancelled", "client closed"])
async def test_stopping_a_call_disconnects_from_the_server_and_frees_its_slot(bench, by_closing):
    server = bench.server(in_turn(Reply(hang=True), "Hello."))
    first, second = [await bench.lane(server, env={"CUSTOM_CONCURRENCY": 1}) for _ in range(2)]
    asking = asyncio.create_task(first.client.complete({"messages": TASK}))
    await until(lambda: server.active)
    await first.client.aclose() if by_closing else asking.cancel()
    await until(lambda: server.abandoned and asking.cancelled())
    assert (await second.ask())["content"] == "Hello."
