"""The gateway's HTTP APIs, tested with the vendors' own clients."""

import asyncio
import json
import signal
import tempfile
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest

from arena_mcp.gateway.endpoints import server as serving
from tests.support.gateway_lane import TASK, TOOLS, until
from tests.support.model_server import Reply, call, error, in_turn

USAGE = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 40}}
REPLY = Reply("Looking.", [("execute", {"command": "ls é"})], reasoning="Hm.", usage=USAGE)
SCHEMA = TOOLS[0]["function"]["parameters"]
PICTURE = "data:image/png;base64,AAAA"
both_ways = pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])


async def chat(lane, streamed, **request):
    request = {"model": "any", "messages": TASK} | request
    if not streamed:
        return await lane.openai.chat.completions.create(**request)
    async with lane.openai.chat.completions.stream(**request) as stream:
        return await stream.get_final_completion()


async def message(lane, streamed, **request):
    request = {"model": "any", "max_tokens": 999, "messages": TASK[1:]} | request
    if not streamed:
        return await lane.claude.messages.create(**request)
    async with lane.claude.messages.stream(**request) as stream:
        return await stream.get_final_message()


async def response(lane, streamed, **request):
    request = {"model": "any", "input": "Fix it."} | request
    if not streamed:
        return await lane.openai.responses.create(**request)
    async with lane.openai.responses.stream(**request) as stream:
        return await stream.get_final_response()


def history(request):
    return [
        (m["role"], m["content"], *(json.loads(c["function"]["arguments"]) for c in m.get("tool_calls", [])))
        for m in request["messages"]
    ]


@both_ways
async def test_chat_completions_go_to_the_lanes_model_and_are_metered(served, streamed):
    lane = await served(lambda request: REPLY)
    completion = await chat(lane, streamed, temperature=1.5)
    answer = completion.choices[0].message
    assert (answer.content, answer.tool_calls[0].function.arguments) == ("Looking.", '{"command": "ls é"}')
    assert completion.usage.total_tokens == lane.client.metrics.tokens == 107
    assert (lane.server.requests[0]["model"], lane.server.requests[0]["temperature"]) == ("scripted", 0.1)
    assert [model.id async for model in lane.openai.models.list()] == ["scripted"]


@both_ways
async def test_an_anthropic_conversation_round_trips(served, streamed):
    lane = await served(in_turn(REPLY, "Done."))
    request = {
        "system": [
            {"type": "text", "text": "x-anthropic-billing-header: cch=1"},
            {"type": "text", "text": "Be brief."},
        ],
        "tools": [{"name": "execute", "input_schema": SCHEMA}, {"type": "web_search_20250305", "name": "web_search"}],
        "thinking": {"type": "adaptive"},
    }
    first = await message(lane, streamed, **request)
    thought, said, used = first.content
    assert (thought.thinking, said.text, used.input, first.stop_reason) == (
        "Hm.",
        "Looking.",
        {"command": "ls é"},
        "tool_use",
    )
    assert (first.usage.input_tokens, first.usage.cache_read_input_tokens, first.usage.output_tokens) == (60, 40, 7)

    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    result = {"type": "tool_result", "tool_use_id": used.id, "content": [{"type": "text", "text": "a.py"}, picture]}
    conversation = [TASK[1], {"role": "assistant", "content": first.content}, {"role": "user", "content": [result]}]
    assert (await message(lane, streamed, **request, messages=conversation)).stop_reason == "end_turn"
    assert history(lane.server.requests[1]) == [
        ("system", "Be brief."),
        ("user", "Fix it."),
        ("assistant", "Looking.", {"command": "ls é"}),
        ("tool", "a.py"),
        ("user", [{"type": "image_url", "image_url": {"url": PICTURE}}]),
    ]
    assert [tool["function"]["name"] for tool in lane.server.requests[1]["tools"]] == ["execute"]
    assert (await lane.claude.messages.count_tokens(model="any", messages=conversation)).input_tokens > 0
    assert (lane.client.metrics.tokens, lane.client.metrics.model_calls) == (lane.server.tokens, 2)


@both_ways
async def test_a_responses_conversation_round_trips_with_free_text_and_grouped_tools(served, streamed):
    made = [("execute", {"command": "ls"}), ("apply_patch", {"input": "*** Begin"}), ("team__spawn", {})]
    lane = await served(in_turn(Reply("Looking.", made, reasoning="Hm.", usage=USAGE), "Done."))
    tools = [
        {"type": "function", "name": "execute", "parameters": SCHEMA},
        {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: patch"}},
        {"type": "namespace", "name": "team", "tools": [{"type": "function", "name": "spawn"}]},
        {"type": "web_search"},
    ]
    first = await response(lane, streamed, tools=tools, instructions="Be brief.")
    thought, _, ran, patched, spawned = first.output
    assert (thought.summary[0].text, first.output_text, first.usage.total_tokens) == ("Hm.", "Looking.", 107)
    assert (ran.arguments, patched.input, spawned.namespace, spawned.name) == (
        '{"command": "ls"}',
        "*** Begin",
        "team",
        "spawn",
    )

    results = [{"type": f"{c.type}_output", "call_id": c.call_id, "output": c.name} for c in (ran, patched, spawned)]
    said = [item.model_dump(exclude_none=True, warnings=False) for item in first.output]
    conversation = [{"role": "developer", "content": "No network."}, TASK[1], *said, *results]
    assert (
        await response(lane, streamed, tools=tools, instructions="Be brief.", input=conversation)
    ).output_text == "Done."
    assert history(lane.server.requests[1]) == [
        ("system", "Be brief.\n\nNo network."),
        ("user", "Fix it."),
        ("assistant", "Looking.", *(arguments for _, arguments in made)),
        *(("tool", name) for name in ("execute", "apply_patch", "spawn")),
    ]
    assert lane.client.metrics.tokens == lane.server.tokens


@pytest.mark.parametrize("ask", [chat, message, response])
@both_ways
async def test_a_spent_budget_is_an_error_that_clients_do_not_retry(served, ask, streamed):
    lane = await served(lambda request: "Hello.", max_model_calls=1)
    await ask(lane, streamed)
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError), match="budget of 1 model call"):
        await ask(lane, streamed)
    assert lane.client.ended.is_set()


@pytest.mark.parametrize("ask", [chat, message, response])
async def test_a_slow_reply_keeps_its_stream_alive(served, ask, monkeypatch):
    monkeypatch.setattr(serving, "KEEP_ALIVE_SECONDS", 0.01)
    lane = await served(lambda request: Reply("Hello.", delay=0.05))
    if ask is response:
        events = [event async for event in await lane.openai.responses.create(model="any", input="Hi", stream=True)]
        assert (events[0].type, events[-1].response.output_text) == ("keepalive", "Hello.")
    else:
        assert "Hello." in (await ask(lane, True)).model_dump_json(warnings=False)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/messages", "/v1/responses"])
async def test_a_fault_after_the_stream_began_ends_it_with_the_reason(served, path, monkeypatch):
    monkeypatch.setattr(serving, "KEEP_ALIVE_SECONDS", 0.001)
    lane = await served(in_turn(error(429, "Slow down.", {"retry-after": "0.05"}), error(401, "No.")))
    answer = await lane.http.post(path, json={"stream": True, "messages": TASK, "input": "Hi"})
    assert "CUSTOM_API_KEY" in answer.text


async def test_an_agent_that_disconnects_stops_its_model_call(served):
    lane = await served(lambda request: Reply(hang=True))
    asking = asyncio.create_task(chat(lane, False))
    await until(lambda: lane.server.active)
    asking.cancel()
    await until(lambda: lane.server.abandoned)
    assert lane.client.fault is None


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/messages", "/v1/responses"])
async def test_a_malformed_request_is_refused_and_the_lane_goes_on(served, path):
    lane = await served(lambda request: call("execute", command="ls"))
    for body in (b"{", b"[]", b"{}", b'{"messages": [1], "input": 3, "tools": 4}', b'{"previous_response_id": "r"}'):
        answer = await lane.http.post(path, content=body)
        assert (answer.status_code, answer.json()["error"]["type"]) == (400, "invalid_request_error")
    assert (await lane.http.get("/v1/embeddings")).status_code == 404
    assert (lane.client.fault, lane.server.calls) == (None, 0)


@pytest.fixture
def socket():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "s"


def connect(socket):
    transport = httpx2.AsyncHTTPTransport(uds=str(socket), verify=False)
    return httpx2.AsyncClient(transport=transport, base_url="http://gateway", timeout=60)


async def test_serving_leaves_the_signal_handlers_alone(bench, socket):
    lane = await bench.lane(lambda request: "Hello.")
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    async with serving.serve(lane.client, socket), connect(socket) as http:
        assert (await http.get("/v1/models")).status_code == 200
        assert {number: signal.getsignal(number) for number in handlers} == handlers


async def test_cancelling_a_lane_stops_its_server_and_the_call_in_progress(bench, socket, caplog):
    lane = await bench.lane(lambda request: Reply(hang=True))

    async def run_lane():
        async with serving.serve(lane.client, socket):
            await asyncio.Event().wait()

    running = asyncio.create_task(run_lane())
    await until(socket.exists)
    async with connect(socket) as http:
        asking = asyncio.create_task(http.post("/v1/chat/completions", json={"messages": TASK}))
        await until(lambda: lane.server.active)
        running.cancel()
        await asyncio.wait([running])
        answer = await asking
    await until(lambda: lane.server.abandoned)
    assert (answer.status_code, answer.json()["error"]["message"]) == (400, "The lane has ended.")
    assert running.cancelled() and not socket.exists()
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_the_serve_method_of_release_0_1_still_works(bench, socket):
    lane = await bench.lane(lambda request: "Hello.")
    async with lane.client.serve(socket=socket), connect(socket) as http:
        answer = await http.post("/v1/chat/completions", json={"messages": TASK})
    assert answer.json()["choices"][0]["message"]["content"] == "Hello."
