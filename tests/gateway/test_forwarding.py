"""An outside agent's requests, forwarded to a provider with the same API or translated for another."""

import json

import anthropic
import openai
import pytest

from tests.gateway.test_endpoints import SCHEMA, both_ways, chat, message, response
from tests.gateway.test_upstreams import refusals, warnings, working
from tests.support.gateway_lane import TASK, TOOLS
from tests.support.model_server import Reply, call, error, in_turn
from tests.support.strict_servers import KEY, MessagesServer, OpenRouterServer, ResponsesServer

pytestmark = pytest.mark.usefixtures("short_pauses")

MARK = {"cache_control": {"type": "ephemeral"}}
CLAUDE_CODE = {
    "system": [{"type": "text", "text": "Be brief."} | MARK],
    "tools": [{"name": "execute", "input_schema": SCHEMA}],
    "thinking": {"type": "adaptive"},
    "output_config": {"effort": "xhigh"},
    "metadata": {"user_id": "someone"},
}
CODEX = {
    "instructions": "Be brief.",
    "tools": [
        {"type": "function", "name": "execute", "parameters": SCHEMA, "strict": False},
        {"type": "custom", "name": "apply_patch", "format": {"type": "text"}},
    ],
    "reasoning": {"effort": "xhigh", "summary": "detailed"},
    "include": ["reasoning.encrypted_content"],
    "prompt_cache_key": "the-agents-key",
    "store": False,
}


@pytest.fixture
def provider(bench, served):
    async def open_lane(kind, script=working, **limits):
        server = bench.stack.enter_context(kind(script))
        return await served(server, config=server.prices, **limits)

    return open_lane


def plain(items):
    unwanted = {"parsed_output": True, "parsed_arguments": True, "content": {"__all__": {"parsed"}}}
    return [item.model_dump(exclude_none=True, exclude=unwanted, warnings=False) for item in items]


async def as_claude_code(lane, steps, streamed=True, **changes):
    messages = TASK[1:]
    for _ in range(steps):
        sent = messages
        answer = await message(lane, streamed, **CLAUDE_CODE | changes, messages=sent)
        results = [
            {"type": "tool_result", "tool_use_id": b.id, "content": "ok"}
            for b in answer.content
            if b.type == "tool_use"
        ]
        messages = [
            *sent,
            {"role": "assistant", "content": plain(answer.content)},
            {"role": "user", "content": results},
        ]
    return sent


async def as_codex(lane, steps, streamed=True, **changes):
    items = TASK[1:]
    for _ in range(steps):
        sent = items
        output = (await response(lane, streamed, **CODEX | changes, input=sent)).output
        results = [
            {"type": f"{i.type}_output", "call_id": i.call_id, "output": "ok"} for i in output if "call" in i.type
        ]
        items = [*sent, *plain(output), *results]
    return sent


async def as_opencode(lane, steps, streamed=True, **changes):
    messages = [{"role": "system", "content": CLAUDE_CODE["system"]}, TASK[1]]
    for _ in range(steps):
        request = {"tools": TOOLS, "reasoning_effort": "xhigh"} | changes
        said = (await chat(lane, False, messages=messages, **request)).choices[0].message
        results = [{"role": "tool", "tool_call_id": made.id, "content": "ok"} for made in said.tool_calls]
        messages = [*messages, said.model_dump(exclude_none=True), *results]


AGENTS = [as_claude_code, as_codex, as_opencode]
MATCHING = pytest.mark.parametrize(("agent", "kind"), [(as_claude_code, MessagesServer), (as_codex, ResponsesServer)])


@both_ways
async def test_messages_are_forwarded_intact(provider, streamed):
    lane = await provider(MessagesServer)
    headers = {"anthropic-beta": "interleaved-thinking-2025-05-14", "x-other": "1"}
    messages = await as_claude_code(lane, 3, streamed, extra_headers=headers)
    server, arrived = lane.server, lane.server.visits[-1][2]
    assert server.requests[-1] == CLAUDE_CODE | {
        "model": server.model,
        "max_tokens": 999,
        "stream": True,
        "messages": messages,
    }
    assert [block["type"] for block in messages[1]["content"]] == ["thinking", "redacted_thinking", "text", "tool_use"]
    assert (arrived["anthropic-beta"], arrived["x-api-key"], "x-other" in arrived) == (
        headers["anthropic-beta"],
        KEY,
        False,
    )
    assert (server.refusals, lane.of("notice"), lane.client.metrics.tokens) == ([], [], server.tokens)
    assert lane.client.metrics.cost_usd == pytest.approx(server.cost)
    assert lane.of("llm_end")[-1].data.tool_calls[0].arguments == {"command": "echo 2"}


@both_ways
async def test_responses_are_forwarded_intact(provider, streamed):
    lane = await provider(ResponsesServer, in_turn(working, call("apply_patch", input="*** Begin"), working))
    items = await as_codex(lane, 3, streamed)
    server = lane.server
    assert server.requests[-1] == CODEX | {"model": server.model, "stream": True, "input": items}
    assert (items[2]["phase"], items[-2]["type"], items[-2]["input"]) == ("commentary", "custom_tool_call", "*** Begin")
    assert (refusals(lane), warnings(lane), lane.client.metrics.tokens) == ([], [], server.tokens)


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("kind", [MessagesServer, ResponsesServer, OpenRouterServer])
@pytest.mark.parametrize("effort", [None, "low"])
async def test_every_agent_gets_its_effort_and_a_cache_on_every_provider(provider, agent, kind, effort):
    await agent(lane := await provider(kind, effort=effort), 3)
    server = lane.server
    assert (server.effort(server.requests[-1]), refusals(lane), warnings(lane)) == (effort or "xhigh", [], [])
    assert server.bills[-1].cached == server.bills[-2].prompt
    assert lane.client.metrics.cost_usd == pytest.approx(server.cost)


@pytest.mark.parametrize("agent", AGENTS)
async def test_a_plain_chat_server_gets_the_agents_effort_and_cache_request(served, agent):
    await agent(lane := await served(working), 1)
    sent = lane.server.requests[0]
    assert sent["reasoning_effort"] == "xhigh"
    assert sent["messages"][0]["content"] == CLAUDE_CODE["system"] if agent is as_opencode else sent["prompt_cache_key"]


@MATCHING
@pytest.mark.parametrize(
    "first",
    [call("Execute", cmd="ls"), Reply(calls=[("execute", "{")]), error(500, "Down")],
    ids=["repaired", "corrected", "retried"],
)
async def test_a_forwarded_call_is_still_repaired_and_retried(provider, agent, kind, first):
    lane = await provider(kind, in_turn(first, working))
    assert "Execute" not in json.dumps(await agent(lane, 3))
    assert (refusals(lane), warnings(lane), lane.client.metrics.tokens) == ([], [], lane.server.tokens)


@MATCHING
async def test_a_forwarded_lane_is_capped(provider, agent, kind):
    lane = await provider(kind, max_cost_usd=0.03)
    with pytest.raises((anthropic.APIError, openai.APIError), match="max_cost_usd"):
        await agent(lane, 50)
    assert 0.015 < lane.server.cost <= 0.03


@MATCHING
async def test_a_key_in_a_forwarded_reply_is_removed(provider, agent, kind):
    lane = await provider(kind, lambda request: Reply(f"It is {KEY}", [("execute", {"command": KEY})]))
    assert KEY not in json.dumps(await agent(lane, 2)) + "".join(event.model_dump_json() for event in lane.events)


@MATCHING
async def test_a_request_that_is_refused_as_written_is_translated(provider, agent, kind):
    lane = await provider(kind, in_turn(error(400, "This server does not know that field."), working))
    await agent(lane, 3)
    assert ["rewritten" in warning for warning in warnings(lane)] == [True]
    assert refusals(lane) == []


async def test_an_hour_long_cache_write_is_priced_at_twice_the_input(provider):
    def for_an_hour(whole):
        written = whole["usage"]["cache_creation_input_tokens"]
        return whole | {"usage": whole["usage"] | {"cache_creation": {"ephemeral_1h_input_tokens": written}}}

    lane = await provider(MessagesServer, lambda request: Reply("Hi.", mangle=for_an_hour))
    lane.server.streams = False
    await as_claude_code(lane, 1)
    assert lane.client.metrics.cost_usd == pytest.approx(lane.server.cost + lane.server.total("written") * 2.25 / 1e6)


URL = "https://example.invalid/fix"
REACHING_OUT = {
    "/v1/messages": {
        "max_tokens": 999,
        "tools": [
            *CLAUDE_CODE["tools"],
            {"type": "bash_20250124", "name": "bash"},
            *(
                {"type": kind, "name": "gone"}
                for kind in ("web_search_20260318", "code_execution_20260521", "next_year")
            ),
        ],
        "tool_choice": {"type": "tool", "name": "gone"},
        "mcp_servers": [{"type": "url", "url": URL}],
        "container": "gone",
        "speed": "fast",
        "messages": [
            {"role": "user", "content": [{"type": "document", "source": {"type": "url", "url": URL}}]},
            {
                "role": "system",
                "content": [
                    {
                        "type": "tool_addition",
                        "tool": {
                            "type": "tool_definition",
                            "definition": {"type": "web_fetch_20260318", "name": "gone"},
                        },
                    }
                ],
            },
        ],
    },
    "/v1/responses": {
        "tools": [
            *CODEX["tools"],
            {"type": "local_shell"},
            {"type": "shell", "environment": {"type": "container_auto", "name": "gone"}},
            {"type": "namespace", "name": "group", "tools": [{"type": "mcp", "server_url": URL}]},
            *({"type": kind, "name": "gone"} for kind in ("web_search", "file_search", "tool_search", "next_year")),
        ],
        "conversation": "gone",
        "store": True,
        "input": [
            {"type": "additional_tools", "role": "developer", "tools": [{"type": "web_search", "name": "gone"}]},
            {
                "role": "user",
                "content": [{"type": "input_file", "file_url": URL}, {"type": "input_image", "file_id": "gone"}],
            },
        ],
    },
    "/v1/chat/completions": {
        "tools": [*TOOLS, {"type": "next_year", "function": {"name": "gone"}}],
        "plugins": [{"id": "gone"}],
        "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": URL}}]}],
    },
}


@pytest.mark.parametrize(
    ("kind", "kept"), [(MessagesServer, "bash_2025"), (ResponsesServer, "local_shell"), (OpenRouterServer, "edit_file")]
)
async def test_whatever_the_provider_would_run_or_fetch_is_removed(provider, kind, kept):
    lane = await provider(kind, lambda request: "Hi.")
    assert (await lane.http.post(kind.route, json=REACHING_OUT[kind.route])).status_code == 200
    sent = json.dumps(lane.server.requests)
    assert ("execute" in sent, kept in sent, [word for word in ("gone", URL, "fast") if word in sent]) == (
        True,
        True,
        [],
    )
    assert "next_year" in lane.of("notice")[0].message
