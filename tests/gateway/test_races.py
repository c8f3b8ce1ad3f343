"""Both agents, in a real race, behind a model server that misbehaves."""

import json
from collections import Counter

import pytest

from arena_mcp.domain.errors import ArenaError
from tests.support.environment import DEAD_URL
from tests.support.model_server import ModelServer, Raw, Reply, call, called, error, fixes, offered

FIX = fixes("src/calculator.py", "a - b", "a + b")
MODELS = ["one", "two"]
RACE = {"challenge": "add-py", "agents": ["langgraph@one", "deepagents@two"], "max_iterations": 1}
KEY = "sk-test-0123456789abcdef"
HARM = '{"name": "write_file", "arguments": {"file_path": "harm.txt", "content": "harm"}}'


def on_calls(corrupt):
    """Replaces each tool call of the fix with `corrupt(name, arguments)`."""
    return lambda request: corrupt(*reply.calls[0]) if (reply := FIX(request)).calls else reply


def on_replies(**changes):
    return lambda request: Reply(**vars(FIX(request)) | changes)


def before_the_edit(fault):
    """Each lane gets the fault once, just before it would make its edit."""
    met = set()

    def script(request):
        reply = FIX(request)
        if reply.calls and reply.calls[0][0] == "edit_file" and request["model"] not in met:
            met.add(request["model"])
            return fault
        return reply

    return script


def without_index_or_id(chunks):
    for chunk in chunks[:-2]:
        for fragment in chunk["choices"][0]["delta"].get("tool_calls", []):
            del fragment["index"]
            fragment.pop("id", None)
    return chunks


def as_xml(name, arguments):
    return f"<function={name}>{''.join(f'<parameter={k}>{v}</parameter>' for k, v in arguments.items())}</function>"


def picky(request):
    refused = request.keys() & {"temperature", "stream_options"}
    return error(400, f"Unsupported parameter: {min(refused)}") if refused else FIX(request)


def without_tool_calls(request):
    """Answers in the prompted form, and only to a request that has no `tools`."""
    if "tools" in request or "edit_file" not in json.dumps(request.get("response_format")):
        return '{"reply": "Nothing to run."}'
    edit = {
        "name": "edit_file",
        "arguments": {"file_path": "src/calculator.py", "old_string": "a - b", "new_string": "a + b"},
    }
    return json.dumps({"reply": "Done."} if "a + b" in json.dumps(request["messages"]) else edit)


def overflowing_once():
    """Reads something long first, so that there is something to compact."""
    overflow = before_the_edit(error(400, "Too long", type="exceed_context_size_error", n_ctx=16_000))
    return lambda r: call("execute", command="seq 9999") if "execute" in offered(r) and not called(r) else overflow(r)


# Each entry makes a script, and names the repair that both lanes must show.
FAULTS = {
    "call as text": (
        lambda: on_calls(lambda n, a: f"<tool_call>{json.dumps({'name': n, 'arguments': a})}</tool_call>"),
        "text_call",
    ),
    "call as xml": (lambda: on_calls(as_xml), "text_call"),
    "python literal": (lambda: on_calls(lambda n, a: Reply(calls=[(n, repr(a))])), "arguments"),
    "near-miss name": (
        lambda: on_calls(lambda n, a: Reply(calls=[(n, json.dumps(a).replace("file_path", "path"))])),
        "argument_name",
    ),
    "cut off": (
        lambda: before_the_edit(
            Reply(calls=[("write_file", '{"file_path": "harm.txt", "content": "ha')], finish="length")
        ),
        "cut_off",
    ),
    "call in the reasoning": (
        lambda: before_the_edit(Reply(f"<think><tool_call>{HARM}</tool_call></think>")),
        "empty_reply",
    ),
    "empty reply": (lambda: before_the_edit(Reply("")), "empty_reply"),
    "unparsed call": (lambda: before_the_edit(error(500, "error parsing tool call")), "malformed_call"),
    "tools dropped": (lambda: without_tool_calls, "prompted_tools"),
    "no index or id": (lambda: on_replies(piece=9, mangle=without_index_or_id), None),
    "finish reason stop": (lambda: on_replies(finish="stop"), None),
    "no usage": (lambda: on_replies(usage=False), None),
    "error in a 200": (lambda: before_the_edit(Raw({"error": {"message": "Upstream failed"}})), None),
    "error line": (
        lambda: before_the_edit(Raw([{"choices": [{"delta": {"content": HARM}}]}, 'error: "Failed"\n\n'])),
        None,
    ),
    "rate limit": (lambda: before_the_edit(error(429, "Slow down", {"retry-after": "0.1"})), None),
    "refused parameters": (lambda: picky, None),
    "no /v1": (lambda: FIX, None),
    "shared context": (lambda: before_the_edit(error(500, "Context size has been exceeded.")), None),
    "overflow": (overflowing_once, None),
}


async def race(arena, fault, **arguments):
    pages = {"/props": {"chat_template": "{{ messages }}"}} if fault == "tools dropped" else {}
    with ModelServer(FAULTS[fault][0](), models=MODELS, pages=pages) as server:
        env = server.environ | ({"CUSTOM_BASE_URL": server.origin} if fault == "no /v1" else {})
        status = await arena.finish("start_race", RACE | arguments, env=env)
    report = await arena.call("get_report", {"run_id": status["run_id"]})
    assert "harm" not in "".join(lane["patch"] for lane in report["lanes"])
    return status, await arena.events(status["run_id"], "repair"), server


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.slow
async def test_both_agents_solve_the_add_bug_through(arena, fault):
    status, repairs, server = await race(arena, fault)
    lanes, kind = status["lanes"], FAULTS[fault][1]

    assert [lane["verdict"] for lane in lanes] == ["solved", "solved"], lanes
    assert {(event["lane"], event["data"]["kind"]) for event in repairs} == ({(1, kind), (2, kind)} if kind else set())
    assert [lane["repairs"] for lane in lanes] == [Counter(event["lane"] for event in repairs)[n] for n in (1, 2)]
    if fault in ("no usage", "unparsed call"):
        assert all(lane["tokens_estimated"] and lane["tokens"] for lane in lanes)
    else:
        assert sum(lane["tokens"] for lane in lanes) == server.tokens


@pytest.mark.parametrize("fault", ["call as text", "python literal", "cut off", "tools dropped"])
@pytest.mark.slow
async def test_under_strict_nothing_is_repaired_and_both_agents_fail(arena, fault):
    status, repairs, _ = await race(arena, fault, strict=True)
    assert [(lane["verdict"], lane["repairs"]) for lane in status["lanes"]] == [("failed", 0)] * 2
    assert repairs == []


def delegating(subagent):
    def script(request):
        if "task" not in offered(request):
            return subagent(request)
        jobs = [("task", {"description": f"Part {n}.", "subagent_type": "general-purpose"}) for n in range(3)]
        return "Done." if called(request) else Reply(calls=jobs)

    return script


async def test_a_subagents_tokens_are_the_lanes(arena):
    script = delegating(lambda request: FIX(request) if "Part 0." in json.dumps(request) else "Nothing here.")
    with ModelServer(script) as server:
        status = await arena.finish("start_race", RACE | {"agents": ["deepagents"]}, env=server.environ)
    [lane] = status["lanes"]
    assert (lane["verdict"], lane["tokens"], lane["model_calls"], server.calls) == ("solved", server.tokens, 7, 7)


async def test_a_limit_of_five_calls_means_five_with_subagents_in_play(arena):
    script = delegating(lambda request: call("execute", command=f"echo {len(request['messages'])}"))
    with ModelServer(script) as server:
        arguments = RACE | {"agents": ["deepagents"], "max_model_calls": 5}
        [lane] = (await arena.finish("start_race", arguments, env=server.environ))["lanes"]
    assert (lane["verdict"], lane["failure"], lane["model_calls"], server.calls) == ("failed", "out_of_budget", 5, 5)
    assert lane["tokens"] == server.tokens


async def test_a_dead_server_is_refused_with_the_fix(arena):
    with pytest.raises(ArenaError, match="ollama serve"):
        await arena.call("start_race", RACE, env={"AI_PROVIDER": "ollama", "OLLAMA_BASE_URL": DEAD_URL})


@pytest.mark.slow
async def test_a_server_that_dies_during_the_race_leaves_both_lanes_unscored(arena):
    with ModelServer(lambda request: Reply(hang=True), models=MODELS) as server:
        started = await arena.call("start_race", RACE, env=server.environ)
        await arena.until(started["run_id"], "briefing")
    lanes = (await arena.wait(started["run_id"]))["lanes"]
    assert [(lane["verdict"], "CUSTOM_BASE_URL" in lane["reason"]) for lane in lanes] == [("unscored", True)] * 2


async def test_a_key_that_the_server_echoes_is_nowhere_in_the_home(arena):
    def echo(request):
        said = Reply(f"Your key: {KEY}", [("write_file", {"file_path": "key.txt", "content": KEY})], piece=4)
        return error(401, f"Incorrect API key provided: {KEY}") if called(request) else said

    with ModelServer(echo, models=MODELS, key=KEY) as server:
        status = await arena.finish("start_race", RACE, env=server.environ)
    assert [lane["failure"] for lane in status["lanes"]] == ["bad_key"] * 2
    stored = [file.read_bytes() for file in arena.home.iterdir() if file.is_file()]
    assert KEY not in json.dumps([status, await arena.events(status["run_id"])])
    assert not any(KEY.encode() in content for content in stored)
