"""The server as other people's programs see it."""

import json
import os
import subprocess

import pytest

from arena_mcp.domain.operations import TOOLS
from tests.server.support import FIX, HeldFix, serving
from tests.support.arena import TIMEOUT_SECONDS
from tests.support.model_server import ModelServer
from tests.support.tools import node22, npm_tool, python_tool

pytestmark = pytest.mark.slow

GENERIC_SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "prompts-list",
    "completion-complete",
    "resources-subscribe",
    "resources-unsubscribe",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]
OLD_CLIENT = """
import asyncio, json, os, sys
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

async def race(transport):
    async with transport as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        tools = [tool.name for tool in (await session.list_tools()).tools]
        status = (await session.call_tool("start_race", {"challenge": "add-py"})).structuredContent
        while status["state"] in ("queued", "preparing", "running"):
            waiting = {"run_id": status["run_id"], "wait_seconds": 45}
            status = (await session.call_tool("race_status", waiting)).structuredContent
        patch = await session.read_resource(f"arena://runs/{status['run_id']}/lanes/1/patch")
        return [tools, [lane["verdict"] for lane in status["lanes"]], "a + b" in patch.contents[0].text]

url, command, *args = sys.argv[1:]
stdio = stdio_client(StdioServerParameters(command=command, args=args, env=dict(os.environ)))
print(json.dumps([asyncio.run(race(stdio)), asyncio.run(race(streamable_http_client(url)))]))
"""


def run(command, env, folder):
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_on_node22(package, program, *arguments, folder):
    env = {"PATH": f"{node22()}{os.pathsep}{os.environ['PATH']}", "HOME": str(folder)}
    return run([npm_tool(f"@modelcontextprotocol/{package}") / "node_modules/.bin" / program, *arguments], env, folder)


@pytest.fixture(scope="module")
def model():
    with ModelServer(FIX) as server:
        yield server


@pytest.fixture(scope="module")
def served(arena, model):
    with serving(arena, **model.environ) as server:
        yield server


@pytest.mark.parametrize("scenario", GENERIC_SCENARIOS)
def test_the_official_conformance_suite_passes(scenario, served, tmp_path):
    arguments = ["server", "--url", served.url, "--scenario", scenario]

    said = run_on_node22("conformance@0.1.16", "conformance", *arguments, folder=tmp_path)

    assert "0 failed, 0 warnings" in said
    assert "Passed: 0/" not in said


def test_a_1_x_client_runs_a_race_over_stdio_and_http(arena, model, served, tmp_path):
    command = [python_tool("mcp==1.30.0") / "bin/python", "-c", OLD_CLIENT, served.url, *arena.command, "serve"]

    seen = json.loads(run(command, arena.environ | model.environ, tmp_path))

    assert seen == [[list(TOOLS), ["solved", "solved"], True]] * 2


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_inspector_starts_a_race_and_comes_back_for_its_events_and_log(
    transport, arena, model, served, tmp_path
):
    servers = {
        "stdio": {
            "command": arena.command[0],
            "args": [*arena.command[1:], "serve"],
            "env": arena.environ | model.environ,
        },
        "http": {"type": "http", "url": f"{served.base}/mcp", "headers": {"Authorization": f"Bearer {served.token}"}},
    }
    (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": servers}))

    def inspect(method, *options):
        arguments = ["--cli", "--config", "servers.json", "--server", transport, "--method", method, *options]
        return json.loads(run_on_node22("inspector@2.12.0", "mcp-inspector", *arguments, folder=tmp_path))

    def call(tool, *pairs):
        return inspect("tools/call", "--tool-name", tool, "--tool-arg", *pairs)["structuredContent"]

    model.script = fix = HeldFix()
    try:
        run_id = call("start_race", "challenge=add-py", 'agents=["deepagents"]')["run_id"]
        await arena.until(run_id, "briefing")
        state = call("race_status", f"run_id={run_id}")["state"]
    finally:
        fix.go.set()
    await arena.wait(run_id)
    page, seqs = {"done": False, "next_cursor": 0}, []
    while not page["done"]:
        page = call("get_events", f"run_id={run_id}", f"cursor={page['next_cursor']}", 'types=["all"]')
        seqs += [event["seq"] for event in page["events"]]

    assert state == "running"
    assert seqs == list(range(1, len(await arena.events(run_id)) + 1))
    assert "solved" in inspect("resources/read", "--uri", f"arena://runs/{run_id}/log")["contents"][0]["text"]
    assert len(inspect("tools/list", "--strict")["tools"]) == len(TOOLS)
