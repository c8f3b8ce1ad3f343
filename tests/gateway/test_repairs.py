import json

import pytest

from arena_mcp.domain.blame import Failure
from tests.support.gateway_lane import TASK, calls_of
from tests.support.model_server import Raw, Reply, call, error, in_turn

READ = ("read_file", {"file_path": "a.py"})
AS_JSON = '{"name": "read_file", "arguments": {"file_path": "a.py"}}'
CUT = '{"command": "rm -rf build/ca'


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def lane(request, bench):
    async def open_lane(*replies, **options):
        return await bench.lane(bench.server(in_turn(*replies), streams=request.param), **options)

    return open_lane


def message(**fields):
    """A reply that the scripted server could not write itself, in whichever form is asked for."""

    def mangle(sent):
        if isinstance(sent, dict):
            return sent | {"choices": [{"message": fields, "finish_reason": "stop"}]}
        return [{"choices": [{"delta": fields, "finish_reason": "stop"}]}, *sent[-2:]]

    return Reply(mangle=mangle)


REPAIRED = {
    "tagged": (Reply(f"<tool_call>\n{AS_JSON}\n</tool_call>", piece=3), "text_call"),
    "tag left open": (Reply(f"<tool_call>{AS_JSON}"), "text_call"),
    "tagged literal": (Reply("<tool_call>" + AS_JSON.replace('"', "'") + "</tool_call>"), "text_call"),
    "bare": (Reply(AS_JSON), "text_call"),
    "fenced": (Reply(f"```json\n{AS_JSON}\n```"), "text_call"),
    "mistral": (Reply(f"[TOOL_CALLS] [{AS_JSON}]"), "text_call"),
    "llama": (Reply("<|python_tag|>" + AS_JSON.replace("arguments", "parameters")), "text_call"),
    "wire shape": (Reply(f'{{"tool_calls": [{{"type": "function", "function": {AS_JSON}}}]}}'), "text_call"),
    "xml": (Reply("<function=read_file>\n<parameter=file_path>\na.py\n</parameter>\n</function>"), "text_call"),
    "glm": (
        Reply("<tool_call>read_file\n<arg_key>file_path</arg_key>\n<arg_value>a.py</arg_value>\n</tool_call>"),
        "text_call",
    ),
    "invoke": (Reply('<invoke name="read_file"><parameter name="file_path">a.py</parameter></invoke>'), "text_call"),
    "xml around json": (Reply('<function=read_file>{"file_path": "a.py"}</function>'), "text_call"),
    "object": (message(tool_calls=[{"id": "a", "function": {"name": READ[0], "arguments": READ[1]}}]), "arguments"),
    "encoded twice": (Reply(calls=[("read_file", json.dumps(json.dumps(READ[1])))]), "arguments"),
    "literal": (Reply(calls=[("read_file", "{'file_path': 'a.py',}")]), "arguments"),
    "synonym": (call("read_file", path="a.py"), "argument_name"),
    "camel case": (call("read_file", filePath="a.py"), "argument_name"),
    "prefixed tool": (call("functions.read_file", file_path="a.py"), "tool_name"),
}


@pytest.mark.parametrize(("reply", "kind"), REPAIRED.values(), ids=REPAIRED)
async def test_a_malformed_call_is_repaired_and_counted_unless_strict(lane, reply, kind):
    helped, strict = await lane(reply), await lane(reply, strict=True)

    answer = await helped.ask()
    assert answer["content"] is None
    assert [c["function"] for c in answer["tool_calls"]] == [{"name": READ[0], "arguments": '{"file_path": "a.py"}'}]
    assert helped.repairs == [kind]

    if kind == "arguments":
        assert (await strict.fault()).failure is Failure.UNUSABLE_OUTPUT
    else:
        assert calls_of(await strict.ask()) != [READ]
    assert strict.repairs == []


async def test_absent_arguments_become_an_empty_object(lane):
    absent = await lane(message(tool_calls=[{"id": "a", "function": {"name": "read_file"}}]))
    assert calls_of(await absent.ask()) == [("read_file", {})]
    assert absent.repairs == ["arguments"]


async def test_a_tagged_value_keeps_its_indentation_and_its_type(lane):
    code = '    if a:\n        return {"name": "execute", "arguments": {"command": "</think>"}}\n'
    text = (
        f"Now:\n<tool_call>\n<function=write_file>\n<parameter=file_path>\n12\n</parameter>\n<parameter=content>\n{code}\n"
        "</parameter>\n</function>\n</tool_call>\n<tool_call>\n<function=read_file><parameter=file_path>a</parameter>"
        "<parameter=limit>5</parameter></function></tool_call>"
    )
    answer = await (await lane(Reply(text, piece=7))).ask()
    assert answer["content"] == "Now:"
    assert calls_of(answer) == [
        ("write_file", {"file_path": "12", "content": code}),
        ("read_file", {"file_path": "a", "limit": 5}),
    ]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "deploy", "arguments": {}}',
        '<tool_call>{"name": "deploy", "arguments": {}}</tool_call>',
        '```json\n{"name": "execute", "version": "1.0.0"}\n```',
        f'{{"example": {AS_JSON}}}',
        f"A call looks like `{AS_JSON}`, and `<think>` starts a thought.",
        '{"example": {"name": "execute", "arguments": ...}}',
        "It's {'open and \"never closed",
    ],
)
async def test_other_json_stays_prose(lane, text):
    prose = await lane(text)
    assert await prose.ask() == {"role": "assistant", "content": text}
    assert prose.repairs == []


async def test_a_name_with_two_possible_matches_is_left_alone(lane):
    unclear = await lane(call("read_file", path="a.py", file="b.py"), call("execute", description="tidy up"))
    assert calls_of(await unclear.ask()) == [("read_file", {"path": "a.py", "file": "b.py"})]
    assert calls_of(await unclear.ask()) == [("execute", {"description": "tidy up"})]


TOLD = {
    "cut by the limit": (Reply(calls=[("execute", CUT)], finish="length"), "cut_off"),
    "cut and closed by the server": (Reply(calls=[("execute", CUT + '"}')], finish="length"), "cut_off"),
    "cut in text": (Reply(f'<tool_call>{{"name": "execute", "arguments": {CUT}', finish="length"), "cut_off"),
    "cut in bare text": (Reply(f'{{"tool": "execute", "args": {CUT}', finish="length"), "cut_off"),
    "cut in the wire shape": (
        Reply(
            f'{{"tool_calls": [{{"id": "a", "type": "function", "function": {{"name": "execute", "arguments": {CUT}',
            finish="length",
        ),
        "cut_off",
    ),
    "left open in a fence": (
        Reply(f'```json\n{{"type": "function", "name": "execute", "input": {CUT}"\n```'),
        "malformed_call",
    ),
    "cut in xml": (Reply("<function=execute><parameter=command>rm -rf build/ca", finish="length"), "cut_off"),
    "a value left open": (
        Reply("<function=write_file><parameter=file_path>a<parameter=content>b</parameter></function>"),
        "malformed_call",
    ),
    "cut but called finished": (Reply(calls=[("execute", CUT)]), "malformed_call"),
    "unparsed by the server": (error(500, "error parsing tool call: raw='rm -rf'"), "malformed_call"),
    "empty": (Reply(""), "empty_reply"),
    "blank": (Reply(" \n"), "empty_reply"),
    "only reasoning": (Reply(reasoning="Hm."), "empty_reply"),
    "a call in the reasoning": (Reply(f"<think><tool_call>{AS_JSON}</tool_call></think>"), "empty_reply"),
    "reasoning never closed": (Reply(f"<think>Perhaps {AS_JSON}", finish="length"), "empty_reply"),
}


@pytest.mark.parametrize(("reply", "kind"), TOLD.values(), ids=TOLD)
async def test_an_unusable_reply_is_never_run_or_echoed_and_the_model_is_told(lane, reply, kind):
    helped, strict = await lane(reply, Reply(calls=[READ])), await lane(reply, Reply(calls=[READ]), strict=True)

    assert calls_of(await helped.ask()) == [READ]
    retry = helped.server.requests[1]["messages"]
    assert retry[-1]["role"] == "user"
    assert "Your last" in retry[-1]["content"]
    assert "rm -rf" not in json.dumps(retry)
    assert helped.repairs == [kind]
    assert (helped.client.metrics.model_calls, helped.client.metrics.tool_calls) == (2, 1)

    if isinstance(reply, Reply) and kind != "empty_reply" and not reply.calls:
        assert calls_of(await strict.ask()) == []
    else:
        assert (await strict.fault()).failure is Failure.UNUSABLE_OUTPUT
    assert (strict.repairs, strict.server.calls) == ([], 1)


@pytest.mark.parametrize("reply", [TOLD[name][0] for name in ("empty", "cut by the limit", "unparsed by the server")])
async def test_corrections_are_limited_and_then_it_is_the_models_fault(lane, reply):
    hopeless = await lane(reply)
    fault = await hopeless.fault()
    assert (fault.failure, fault.blame.counts, hopeless.server.calls) == (Failure.UNUSABLE_OUTPUT, True, 3)


async def test_an_empty_reply_is_accepted_where_the_caller_expects_one(lane):
    quiet = await lane(Reply(reasoning="Hm.", finish="length"))
    for request, options in (({}, {"accept_empty": True}), ({"max_tokens": 1}, {})):
        completion = await quiet.client.complete({"messages": TASK} | request, **options)
        assert completion["choices"][0]["message"] == {"role": "assistant", "content": "", "reasoning_content": "Hm."}
    assert (quiet.server.calls, quiet.repairs) == (2, [])


@pytest.mark.parametrize("drop", [True, False])
async def test_a_call_cut_by_a_dropped_connection_is_not_run_and_costs_the_lane_nothing(bench, short_pauses, drop):
    cut = Reply(calls=[("execute", CUT)], usage=False, mangle=lambda chunks: Raw(chunks[:3], drop=drop))
    dropped = await bench.lane(in_turn(cut, Reply(calls=[READ])))
    assert calls_of(await dropped.ask()) == [READ]
    assert dropped.repairs == ["cut_off"]
    assert (dropped.client.metrics.model_calls, dropped.client.metrics.tokens) == (1, dropped.server.tokens)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(f"<think>Maybe {AS_JSON}</think>\nNo.", piece=2),
        Reply(f"Maybe {AS_JSON}</think>No."),
        Reply("No.", reasoning=f"Maybe {AS_JSON}"),
        message(content="No.", reasoning=f"Maybe {AS_JSON}"),
    ],
)
async def test_reasoning_is_split_off_and_shown_and_nothing_in_it_runs(lane, reply):
    thinker = await lane(reply)
    assert await thinker.ask() == {"role": "assistant", "content": "No.", "reasoning_content": f"Maybe {AS_JSON}"}
    assert thinker.of("llm_end")[0].data["reasoning"] == f"Maybe {AS_JSON}"


async def test_reasoning_is_echoed_only_to_a_server_that_demands_it(lane):
    def demanding(request):
        if any("tool_calls" in m and "reasoning_content" not in m for m in request["messages"]):
            return error(400, "The reasoning_content in the thinking mode must be passed back to the API.")
        return Reply(calls=[READ], reasoning="I should look.")

    thinker = await lane(demanding)
    first = await thinker.ask()
    await thinker.ask([*TASK, first, {"role": "tool", "tool_call_id": first["tool_calls"][0]["id"], "content": "x"}])
    echoed = [request["messages"][2].get("reasoning_content") for request in thinker.server.requests[1:]]
    assert echoed == [None, "I should look."]


@pytest.mark.parametrize("finish", ["stop", ""])
async def test_calls_are_acted_on_whatever_the_finish_reason(lane, finish):
    odd = await lane(Reply(calls=[READ], finish=finish))
    completion = await odd.client.complete({"messages": TASK, "tools": [{"function": {"name": "read_file"}}]})
    assert completion["choices"][0]["finish_reason"] == "tool_calls"
    assert calls_of(completion["choices"][0]["message"]) == [READ]


async def test_missing_and_reused_ids_are_replaced(lane):
    function = {"name": "read_file", "arguments": '{"file_path": "a.py"}'}
    careless = await lane(message(tool_calls=[{"function": function}, {"id": "call_0", "function": function}]))
    ids = [made["id"] for _ in range(2) for made in (await careless.ask())["tool_calls"]]
    assert len(set(ids)) == 4
    assert all(ids)


NO_TOOLS = {
    "template": {"pages": {"/props": {"chat_template": "{% for m in messages %}{{ m.content }}{% endfor %}"}}},
    "capabilities": {"pages": {"/props": {"chat_template_caps": {"supports_tools": False}}}},
    "ollama": {"pages": {"/api/ps": {"models": []}, "/api/show": {"capabilities": ["completion"]}}},
}


@pytest.mark.parametrize("options", NO_TOOLS.values(), ids=NO_TOOLS)
async def test_a_model_without_tool_calls_gets_prompted_tools_unless_strict(bench, options):
    server = bench.server(lambda request: AS_JSON if "response_format" in request else "I have no tools.", **options)
    helped, strict = await bench.lane(server), await bench.lane(server, strict=True)

    assert [calls_of(await helped.ask()) for _ in range(2)] == [[READ], [READ]]
    assert "tools" not in server.requests[0]
    assert helped.repairs == ["prompted_tools"]

    assert calls_of(await strict.ask()) == []
    assert strict.repairs == []


async def test_a_server_that_refuses_tools_gets_prompted_tools_unless_strict(lane):
    def script(request):
        return error(400, "gemma:2b does not support tools") if "tools" in request else AS_JSON

    assert calls_of(await (await lane(script)).ask()) == [READ]
    assert (await (await lane(script, strict=True)).fault()).failure is Failure.REQUEST_REFUSED


async def test_a_prompted_action_that_is_cut_off_is_not_run(lane):
    cut = Reply(f'{{"name": "execute", "arguments": {CUT}', finish="length")
    prompted = await lane(cut, AS_JSON, env={"CUSTOM_TOOLS": "prompted"})
    assert calls_of(await prompted.ask()) == [READ]
    assert prompted.repairs == ["prompted_tools", "cut_off"]
