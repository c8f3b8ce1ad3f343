"""Property tests for the parsers of the Responses and Messages APIs."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.gateway.errors import ProviderError
from arena_mcp.gateway.upstreams import chat, messages, responses
from tests.gateway.test_stream_parser import pieces, texts
from tests.support.model_server import Reply
from tests.support.strict_servers import Bill, MessagesServer, OpenRouterServer, ResponsesServer

PARSERS = {MessagesServer: messages.Parser, ResponsesServer: responses.Parser, OpenRouterServer: chat.Parser}
BILL = Bill(prompt=100, cached=60, written=30, completion=20, reasoning=5)


@pytest.fixture(scope="module", params=PARSERS)
def server(request):
    with request.param() as started:
        yield started


def encoded(server, reply, *, stream):
    sent = server.render({"model": "m", "stream": stream}, [], reply, BILL)
    if not stream:
        return json.dumps(sent, ensure_ascii=False, indent=1).encode()
    return "".join(item if isinstance(item, str) else f"data: {json.dumps(item)}\n\n" for item in sent).encode()


def parsed(server, parts):
    parser = PARSERS[type(server)]()
    for part in parts:
        parser.feed(part)
    parser.end()
    return parser.reply


@given(text=texts, thought=texts, commands=st.lists(texts, max_size=3), stream=st.booleans(), data=st.data())
def test_however_the_bytes_are_split_the_reply_is_the_one_sent(server, text, thought, commands, stream, data):
    calls = [("execute", json.dumps({"command": command}, ensure_ascii=False)) for command in commands]
    body = encoded(server, Reply(text, calls, f"{thought}."), stream=stream)
    body = body.replace(b"\n", data.draw(st.sampled_from([b"\n", b"\r\n"])))
    reply = parsed(server, pieces(data, body))
    assert reply == parsed(server, [body])
    assert (reply.text, reply.reasoning, [(c.name, c.arguments) for c in reply.calls]) == (text, f"{thought}.", calls)
    usage = reply.usage
    assert Bill(usage.prompt, usage.cached, usage.cache_write, usage.completion, usage.reasoning) == BILL
    assert len(reply.items[0].get("signature") or reply.items[0]["encrypted_content"]) == 64


@given(command=texts, data=st.data())
def test_a_stream_that_stops_early_never_gives_part_of_a_call(server, command, data):
    arguments = json.dumps({"command": command})
    body = encoded(server, Reply("Hi.", [("execute", arguments)], "Hm."), stream=True)
    with suppress(ProviderError):
        reply = parsed(server, [body[: data.draw(st.integers(0, len(body)))]])
        assert [call.arguments for call in reply.calls] == [arguments]


KEYS = ["message", "content_block", "delta", "item", "response", "output", "content", "usage", "text", "index", "name"]
KEYS += ["summary", "arguments", "input", "partial_json", "stop_reason", "status", "citation", "iterations"]
EVENTS = ["message_start", "content_block_start", "content_block_delta", "message_delta", "response.output_item.done"]
EVENTS += ["response.completed", "response.output_text.delta", "message", "tool_use", "function_call", "reasoning"]
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.fixed_dictionaries({"type": st.sampled_from(EVENTS)}, optional=dict.fromkeys(KEYS, inner))
    ),
    max_leaves=12,
)


@given(st.lists(anything, max_size=4))
def test_nonsense_is_a_provider_error_and_never_a_crash(server, events):
    with suppress(ProviderError):
        reply = parsed(
            server, [f"data: {json.dumps(event)}\n\n".encode() for event in [*events, {"type": "message_stop"}]]
        )
        assert isinstance(reply.text + reply.reasoning + reply.finish, str)
