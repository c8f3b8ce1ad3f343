import json
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Call, Reply, Usage
from arena_mcp.gateway.repairs.text_calls import split_reasoning
from arena_mcp.gateway.repairs.tool_calls import ToolCallRepairer
from arena_mcp.gateway.upstreams.chat import Parser

TOOLS = {"execute": {"properties": {"command": {"type": "string"}}, "required": ["command"]}, "finish": {}}
SYNTAX = [
    "{",
    "}",
    "{}",
    "[",
    "]",
    '"',
    "'",
    "\\",
    "\n",
    "\u2028",
    "é😀",
    " ",
    "data: ",
    "[DONE]",
    "<think>",
    "</think>",
    "```",
]
SYNTAX += [
    "<tool_call>",
    "<function=execute>",
    "<parameter=command>",
    "</parameter>",
    "</function>",
    '{"name": "execute"',
]
texts = st.lists(st.sampled_from(SYNTAX) | st.text(max_size=3), max_size=8).map("".join)
STYLES = {
    "standard": lambda n, first: {"index": n} | ({"id": f"c{n}"} if first else {}),
    "no index": lambda n, first: {"id": f"c{n}"} if first else {},
    "always index 0": lambda n, first: {"index": 0} | ({"id": f"c{n}"} if first else {}),
    "no id": lambda n, first: {"index": n},
    "neither": lambda n, first: {},
    "id on every fragment": lambda n, first: {"index": 0, "id": f"c{n}"},
    "one id for all": lambda n, first: {"index": n, "id": "same"},
}


def pieces(data, whole):
    cuts = sorted(data.draw(st.sets(st.integers(0, len(whole)), max_size=8)) | {0, len(whole)})
    return [whole[start:end] for start, end in pairwise(cuts)]


def parsed(parts):
    parser = Parser()
    for part in parts:
        parser.feed(part)
    parser.end()
    return parser.reply


def sse(*chunks, newline="\n"):
    lines = [f"data: {json.dumps(chunk, ensure_ascii=False)}" for chunk in chunks]
    return "".join(line + newline * 2 for line in [": comment", *lines, "data: [DONE]"]).encode()


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def outcome(reply):
    reasoning, reply.text = split_reasoning(reply.text, TOOLS)
    try:
        reply = ToolCallRepairer(TOOLS, strict=False).repair(reply)
    except ProviderError as error:
        return error.cause
    return reply.text, reply.reasoning + reasoning, [(call.name, call.arguments) for call in reply.calls], reply.usage


@pytest.mark.parametrize("style", STYLES.values(), ids=STYLES)
@given(text=texts, reasoning=texts, commands=st.lists(texts, max_size=3), data=st.data())
def test_however_a_reply_is_split_the_result_is_the_same(style, text, reasoning, commands, data):
    functions = [{"name": "execute", "arguments": json.dumps({"command": c}, ensure_ascii=False)} for c in commands]
    usage = {"prompt_tokens": 9, "completion_tokens": 4}
    message = {"content": text, "reasoning_content": reasoning, "tool_calls": [{"function": f} for f in functions]}
    whole = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}, indent=1).encode()

    chunks = [delta(reasoning_content=piece) for piece in pieces(data, reasoning)]
    chunks += [delta(content=piece) for piece in pieces(data, text)]
    for n, function in enumerate(functions):
        for at, piece in enumerate([""] * data.draw(st.booleans()) + pieces(data, function["arguments"])):
            fragment = {"arguments": piece} | ({} if at else {"name": "execute"})
            chunks.append(delta(tool_calls=[style(n, not at) | {"function": fragment}]))
    chunks.append({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})
    stream = sse(*chunks, newline=data.draw(st.sampled_from(["\n", "\r\n"])))

    expected = outcome(Reply(text, reasoning, [Call(**f) for f in functions], "stop", Usage(9, 4)))
    assert outcome(parsed(pieces(data, stream))) == expected
    assert outcome(parsed(pieces(data, whole))) == expected


@given(command=texts, finish=st.sampled_from(["length", "stop", ""]), data=st.data())
def test_no_part_of_a_call_is_ever_taken_for_the_call(command, finish, data):
    arguments = json.dumps({"command": command})
    native = Reply(calls=[Call("execute", arguments[: data.draw(st.integers(1, len(arguments) - 1))])], finish=finish)
    assert outcome(native) in (Cause.CUT_OFF, Cause.MALFORMED_CALL)

    for text in (
        f'<tool_call>{{"name": "execute", "arguments": {arguments}}}',
        "<function=execute><parameter=command>ls</parameter></function>",
    ):
        found = outcome(Reply(text[: data.draw(st.integers(1, len(text) - 1))], finish=finish))
        assert isinstance(found, Cause) or found[2] == []


KEYS = ["choices", "delta", "message", "content", "tool_calls", "function", "name", "arguments", "index", "id", "usage"]
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
    max_leaves=8,
)


@given(anything, anything, anything)
def test_nonsense_from_a_server_is_a_provider_error_and_never_a_crash(chunk, fragment, arguments):
    call = {"function": {"name": "execute", "arguments": arguments}}
    with suppress(ProviderError):
        found = outcome(parsed([sse(delta(tool_calls=[fragment, call]), {"choices": [fragment], "usage": chunk})]))
        assert isinstance(found, Cause) or all(isinstance(json.loads(text), dict) for _, text in found[2])


def test_interleaved_calls_are_kept_apart_by_index():
    opened = [{"index": n, "id": f"c{n}", "function": {"name": "execute", "arguments": '{"command": '}} for n in (0, 1)]
    closed = [{"index": n, "function": {"arguments": f'"{n}"}}'}} for n in (0, 1)]
    reply = parsed([sse(*(delta(tool_calls=[fragment]) for fragment in opened + closed))])
    assert [(call.id, call.arguments) for call in reply.calls] == [
        ("c0", '{"command": "0"}'),
        ("c1", '{"command": "1"}'),
    ]


def test_unnumbered_calls_without_arguments_are_not_merged():
    functions = [{"name": "finish", "arguments": "{}"}, {"name": "finish", "arguments": "{}"}, {"name": "execute"}]
    reply = parsed([sse(*(delta(tool_calls=[{"function": function}]) for function in functions))])
    assert [call.name for call in reply.calls] == ["finish", "finish", "execute"]


@pytest.mark.parametrize("begun", [["{}"], ['{"command": "l', '{"command": "pwd"}']], ids=["opener", "interleaved"])
def test_a_stream_that_ends_abruptly_with_any_call_unfinished_was_dropped(begun):
    calls = [{"index": n, "function": {"name": "execute", "arguments": text}} for n, text in enumerate(begun)]
    parser = Parser()
    parser.feed(f"data: {json.dumps(delta(tool_calls=calls))}\n\n".encode())
    with pytest.raises(ProviderError) as raised:
        parser.end()
    assert raised.value.cause is Cause.DROPPED


def test_an_endless_reply_is_cut():
    parser = Parser()
    while not parser.done:
        parser.feed(f"data: {json.dumps(delta(content='la ' * 10_000))}\n\n".encode())
    assert parser.reply.finish == "length"
