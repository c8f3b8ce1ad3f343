import asyncio
import json
import subprocess
import sys

import mcp
import pytest
from jsonschema import Draft202012Validator

from arena_mcp.domain.operations import TOOLS
from arena_mcp.server import build_server, tools
from tests.server.support import HeldFix, ask, connect
from tests.support.model_server import ModelServer, performs


def keys(schema):
    if isinstance(schema, dict):
        return {*schema, *(key for value in schema.values() for key in keys(value))}
    return set()


def wire_size(answer):
    return len(answer.model_dump_json(by_alias=True, exclude_unset=True).encode())


@pytest.mark.parametrize("mode", ["legacy", "2026-07-28"])
async def test_every_tool_has_flat_schemas_annotations_and_described_arguments(mode):
    async with mcp.Client(build_server(caller=None), mode=mode) as client:
        listed = await client.list_tools()

    assert [tool.name for tool in listed.tools] == list(TOOLS)
    assert wire_size(listed) < 52_000
    for tool in listed.tools:
        arguments = tool.input_schema["properties"]
        assert arguments.keys() == TOOLS[tool.name].request.model_fields.keys()
        assert all(isinstance(field["type"], str) and field["description"] for field in arguments.values())
        assert tool.output_schema["properties"].keys() == TOOLS[tool.name].result.model_fields.keys()
        for schema in (tool.input_schema, tool.output_schema):
            Draft202012Validator.check_schema(schema)
            assert not keys(schema) & {"anyOf", "oneOf", "allOf", "$ref", "$defs"}
        assert tool.annotations.read_only_hint is tool.name.startswith(
            ("list_", "get_", "check_", "race_", "estimate_")
        )
        assert bool(tool.annotations.destructive_hint) is tool.name.startswith(
            ("delete_", "cancel_", "update_", "apply_")
        )


async def test_the_tools_take_little_of_a_chats_context():
    listed = await tools.list_tools(None, None)
    texts = [it.name + it.description + json.dumps(it.input_schema, separators=(",", ":")) for it in listed.tools]
    assert len("".join(texts)) < 22_000


@pytest.mark.slow
def test_the_fronts_import_nothing_of_the_manager():
    program = "import sys, arena_mcp.server, arena_mcp.cli.commands.starts; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()

    assert not {"arena_mcp.runs", "arena_mcp.web", "sqlalchemy", "dbos", "langgraph", "numpy"} & set(modules)


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("start_race", {"agent": "oracle"}, 'Unknown argument "agent". Did you mean "agents"?'),
        ("start_race", {"max_model_calls": "many"}, 'Bad argument "max_model_calls"'),
        ("race_status", {}, 'The argument "run_id" is required.'),
        ("race_status", {"run_id": "nope"}, 'No run "nope".'),
        ("start_rice", {}, 'Did you mean "start_race"?'),
        ("info", {}, 'No tool "info".'),
    ],
)
async def test_a_bad_call_is_refused_by_name(tool, arguments, message, arena):
    async with connect(arena) as client:
        answer = await client.call_tool(tool, arguments)

    assert answer.is_error
    assert message in answer.content[0].text


@pytest.mark.slow
async def test_lists_and_numbers_may_come_as_strings_and_each_answer_fits_its_schema(arena):
    async with connect(arena) as client:  # The client checks every answer against the tool's output schema.
        started = await ask(client, "start_race", challenge="add-py", agents='["oracle", "noop"]', max_tokens="900")
        run = {"run_id": started["run_id"]}
        await arena.wait(**run)
        answer = await client.call_tool("race_status", run | {"wait_seconds": "1"})
        for tool in ("get_events", "get_report", "cancel_race", "delete_run"):
            await ask(client, tool, **run)
        for tool in ("list_challenges", "list_races", "get_leaderboard", "check_setup"):
            assert wire_size(await client.call_tool(tool)) < 20_000

    assert [lane["verdict"] for lane in answer.structured_content["lanes"]] == ["solved", "failed"]
    assert json.loads(answer.content[0].text) == answer.structured_content


@pytest.mark.parametrize("line", ["x = 1\n", '"\\"\\\n', "é漢🙂\n"], ids=["plain", "quotes", "wide"])
@pytest.mark.slow
async def test_a_huge_patch_comes_in_pages_under_20_kb_that_join_up(line, arena):
    write = ("write_file", {"file_path": "notes.txt", "content": line * 4000})
    with ModelServer(performs(write)) as model:
        race = {"challenge": "add-py", "agents": ["deepagents"]}
        run = {"run_id": (await arena.finish("start_race", race, env=model.environ))["run_id"]}

    patch, cursor = "", 0
    async with connect(arena) as client:
        assert wire_size(await client.call_tool("get_events", run | {"types": ["file_write", "patch"]})) < 20_000
        while cursor is not None:
            answer = await client.call_tool("get_report", run | {"cursor": cursor})
            assert wire_size(answer) < 20_000
            assert "notes.txt" in answer.content[0].text or cursor
            patch += "".join(lane["patch"] for lane in answer.structured_content["lanes"])
            cursor = answer.structured_content["next_cursor"]

    assert patch.count(f"+{line}") == 4000


async def test_a_wait_tells_its_progress_to_a_client_that_asks(arena):
    fix, told = HeldFix(), []

    async def listen(progress, total, message):
        told.append((progress, message))
        if "deepagents:" in message:
            fix.go.set()

    with ModelServer(fix) as model:
        async with connect(arena, env=model.environ) as client:
            status = await ask(client, "start_race", challenge="add-py", agents=["deepagents"])
            await arena.until(status["run_id"], "briefing")
            await client.call_tool("race_status", {"run_id": status["run_id"], "wait_seconds": 45}, None, listen)
        await arena.wait(status["run_id"])

    assert told[0][1].startswith("1 deepagents: ")
    assert [progress for progress, _ in told] == sorted({progress for progress, _ in told})


async def test_a_manager_that_is_too_slow_still_gets_the_client_an_answer(monkeypatch):
    class Slow:
        async def call(self, operation, arguments, page_bytes):
            if arguments.get("wait_seconds") != 0:
                await asyncio.Event().wait()
            return {"events": [], "next_cursor": 4, "done": False}

    monkeypatch.setattr(tools, "TIMEOUT_SECONDS", 0)
    async with mcp.Client(build_server(Slow())) as client:
        waited = await ask(client, "get_events", run_id="r", wait_seconds=45)
        started = await client.call_tool("start_race")

    assert waited["next_cursor"] == 4
    assert started.is_error
    assert "list_races shows whether a run has started" in started.content[0].text
