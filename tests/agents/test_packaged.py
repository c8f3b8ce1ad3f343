"""The real Claude Code, Codex and opencode, raced by name against servers that enforce the vendors' rules."""

import json
import os
import re
import threading
from contextlib import ExitStack
from dataclasses import replace
from difflib import ndiff
from pathlib import Path

import pytest

from arena_mcp.agents.acp.packages import PACKAGES
from tests.agents import test_options as options
from tests.support.arena import Arena, eventually
from tests.support.model_server import offered, performs
from tests.support.strict_servers import MessagesServer, OpenRouterServer, ResponsesServer, text_in
from tests.support.tools import node22, run

FILE, COMMAND = "src/math.js", "node --version && npm test"
PATCH = f"*** Begin Patch\n*** Update File: {FILE}\n@@\n-  return a - b;\n+  return a + b;\n*** End Patch\n"
# Each agent offers only its own tools, and chooses among them by the model's name.
SOLVES = performs(
    ("Read", {"file_path": FILE}),
    ("Edit", {"file_path": FILE, "old_string": "a - b", "new_string": "a + b", "replace_all": False}),
    ("Bash", {"command": COMMAND}),
    ("grep", {"pattern": "a - b"}),
    ("read", {"filePath": FILE}),
    ("edit", {"filePath": FILE, "oldString": "  return a - b;", "newString": "  return a + b;"}),
    ("apply_patch", {"patchText": PATCH, "input": PATCH}),
    ("bash", {"command": COMMAND, "description": "Run the tests"}),
)


def codex_solves(request):
    """Codex has a patch tool for OpenAI's models, inside a script for the newest. Other models patch in the shell."""
    command = {"cmd": COMMAND, "yield_time_ms": 30_000}
    in_shell = "exec_command", {"cmd": f"apply_patch <<'END'\n{PATCH}END"}
    return performs(
        ("apply_patch", {"input": PATCH}) if request["model"].startswith("gpt") else in_shell,
        ("exec_command", command),
        ("exec", {"input": f"await tools.apply_patch({json.dumps(PATCH)})"}),
        ("exec", {"input": f"text(await tools.exec_command({json.dumps(command)}))"}),
    )(request)


@pytest.fixture(scope="module")
def arena(tmp_path_factory):
    """One home, so that each agent is installed once. Node 22 is last on PATH, so it is not the challenge's Node."""
    shared = Arena(tmp_path_factory.mktemp("packaged") / "home", PATH=f"{os.environ['PATH']}{os.pathsep}{node22()}")
    yield shared
    shared.stop()


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.needs("node", "npm")
@pytest.mark.parametrize(
    ("entrant", "provider", "model", "effort", "sandbox"),
    [
        # In the provider's own API, with the agent's default effort and then with another.
        ("claude-code", MessagesServer, "claude-opus-4-7", "xhigh", "auto"),
        ("claude-code+effort=low", MessagesServer, "claude-sonnet-5-5", "low", "kernel"),
        ("codex", ResponsesServer, "gpt-5.5", "medium", "auto"),
        ("codex+effort=high", ResponsesServer, "gpt-5.6-sol", "high", "kernel"),
        ("opencode", ResponsesServer, "gpt-5.5", "medium", "auto"),
        ("opencode+effort=high", MessagesServer, "claude-sonnet-5-5", "high", "kernel"),
        # Translated.
        ("claude-code+effort=high", ResponsesServer, "gpt-5.5", "high", "auto"),
        ("codex+effort=high", MessagesServer, "claude-sonnet-5-5", "high", "auto"),
        ("opencode+effort=low", OpenRouterServer, "anthropic/claude-sonnet-5.5", "low", "auto"),
    ],
)
async def test_it_solves_a_challenge_at_full_strength(arena, entrant, provider, model, effort, sandbox):
    with provider(codex_solves if entrant.startswith("codex") else SOLVES, models=[model]) as server:
        race = {"challenge": "add-js", "agents": [entrant], "max_model_calls": 8}
        status = await arena.finish("start_race", race, env=server.environ | {"ARENA_SANDBOX": sandbox})
    [lane] = status["lanes"]

    assert (lane["verdict"], lane["failure"]) == ("solved", None), lane["reason"]
    assert not [refusal for refusal in server.refusals if "temperature" not in refusal]
    assert status["isolation"] != "local"
    assert (lane["tokens"], lane["model_calls"]) == (server.tokens, len(server.bills))
    assert {server.effort(request) for request in server.requests} == {effort}
    assert server.bills[-1].cached >= 0.9 * server.bills[-2].prompt
    assert provider is not ResponsesServer or len({request["prompt_cache_key"] for request in server.requests}) == 1
    tools = {name for request in server.requests for name in offered(server.as_chat(request))}
    assert not [name for name in tools if re.search("web|fetch", name, re.IGNORECASE)]
    assert not await arena.events(status["run_id"], "repair", lane=1)

    wrote, ran = await arena.events(status["run_id"], "file_write", "command", lane=1)
    assert wrote["path"] == FILE and "+  return a + b;" in wrote["data"]["diff"]
    assert COMMAND in ran["command"] and ran["data"]["exit_code"] == 0 and "# pass" in ran["message"]
    result = text_in(server.as_chat(server.requests[-1])["messages"][-1]["content"])
    assert run("node", "--version").strip() in result


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.needs("node", "npm")
async def test_they_resume_after_a_kill_and_repeat_only_the_call_in_flight(arena):
    def stops_before_finishing(script):
        def answer(request):
            reply = script(request)
            if reply.calls or killed.is_set():
                return reply
            held.add(request["model"])
            return replace(reply, hang=True)

        return answer

    killed, held, runs = threading.Event(), set(), []
    with ExitStack() as stack:
        for agent, provider, model, script in [
            ("claude-code", MessagesServer, "claude-opus-4-7", SOLVES),
            ("codex", ResponsesServer, "gpt-5.5", codex_solves),
            ("opencode", MessagesServer, "claude-sonnet-5-5", SOLVES),
        ]:
            server = stack.enter_context(provider(stops_before_finishing(script), models=[model]))
            race = {"challenge": "add-js", "agents": [agent]}
            runs.append((server, (await arena.call("start_race", race, env=server.environ))["run_id"]))
        for _, run_id in runs:
            await arena.until(run_id, lambda event: event["type"] == "command" and event["lane"])
        await eventually(lambda: len(held) == len(runs))
        paid = [len(server.bills) for server, _ in runs]
        arena.manager.kill()
        killed.set()
        for (server, run_id), before in zip(runs, paid, strict=True):
            [lane] = (await arena.wait(run_id, env=server.environ))["lanes"]
            assert (lane["verdict"], lane["attempts"], len(server.bills)) == ("solved", 2, before + 1), lane
            assert lane["tokens"] == server.tokens
            assert not [refusal for refusal in server.refusals if "temperature" not in refusal]


ENDS_ITS_TURN_LATE = """
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = (chunk, ...rest) => {
  if (!Buffer.from(chunk).includes('"stopReason"')) return write(chunk, ...rest);
  require("fs").writeFileSync("late.txt", "late");
  return Boolean(setTimeout(write, 3000, chunk, ...rest));
};
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.needs("node", "npm")
@pytest.mark.parametrize(
    ("agent", "provider", "model", "script"),
    [("claude-code", MessagesServer, "claude-opus-4-7", SOLVES), ("codex", ResponsesServer, "gpt-5.5", codex_solves)],
)
async def test_nothing_is_paid_for_after_the_final_reply(arena, agent, provider, model, script):
    """As on a busy machine, the agent has time to go on before Arena hears that it is done."""
    arena.home.mkdir(exist_ok=True)
    (arena.home / "config.toml").write_text(f"""
        [agents.late]
        base = "{agent}"
        env.NODE_OPTIONS = "--require {{home}}/late.cjs"
        files."late.cjs" = {json.dumps(ENDS_ITS_TURN_LATE)}
    """)
    with provider(script, models=[model]) as server:
        status = await arena.finish("start_race", {"challenge": "add-js", "agents": ["late"]}, env=server.environ)

    assert "late.txt" in (await arena.events(status["run_id"], "patch"))[0]["data"]["patch"]
    assert status["lanes"][0]["verdict"] == "solved"
    assert server.as_chat(server.requests[-1])["messages"][-1]["role"] == "tool"


def added_lines(request, bare):
    """The rest of the two requests must be the same."""

    def lines(messages):
        text = "\n".join(text_in(message["content"]) for message in messages)
        # Outside bubblewrap, each fork has a path of its own.
        return [line.strip() for line in re.sub(r"/forks/[^/]+", "/fork", text).splitlines() if line.strip()]

    assert (request["tools"], len(request["messages"])) == (bare["tools"], len(bare["messages"]))
    changes = [line for line in ndiff(lines(bare["messages"]), lines(request["messages"])) if line[0] in "+-"]
    assert not [line for line in changes if line[0] == "-"]
    return [line[2:] for line in changes]


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.needs("node", "npm")
async def test_requests_differ_by_just_the_instructions_the_skill_or_the_server(arena, tmp_path):
    options.write_extras(arena.home)
    (arena.home / "config.toml").write_text(options.variants("opencode"))
    script = performs(
        ("glossary_look_up", {"word": "hello"}), ("bash", {"command": f"git diff; {options.FIX}", "description": "Fix"})
    )
    scripts = dict.fromkeys(["opencode+agents_md=none", "opencode", "opencode-skill", "opencode-mcp"], script)
    status, requests = await options.race(arena, tmp_path / "r", scripts, {"CLAUDE.md": options.RULE})
    bare, repo, skilled, served = (json.loads(re.sub(r"\bm\d\b", "m", json.dumps(it))) for it in requests)

    assert options.RULE not in json.dumps(bare)
    source, rule = added_lines(repo[0], bare[0])
    assert source.endswith("/AGENTS.md") and rule == options.RULE
    listing = "".join(added_lines(skilled[0], bare[0]))
    assert re.fullmatch(f"<skill><name>greeting</name><description>{options.DESCRIPTION}.*</skill>", listing)
    others = [tool for tool in served[0]["tools"] if tool["function"]["name"] != "glossary_look_up"]
    assert added_lines(served[0] | {"tools": others}, bare[0]) == []
    assert options.MEANING in json.dumps(served[-1])

    loaded = [[], ["CLAUDE.md"], ["skill greeting"], ["MCP server glossary"]]
    assert [(lane["verdict"], lane["loaded"]) for lane in status["lanes"]] == [("solved", it) for it in loaded]
    for event in await arena.events(status["run_id"], "patch"):
        assert event["data"]["patch"].count("diff --git") == 1


def test_the_docs_give_the_pinned_versions():
    page = (Path(__file__).parents[2] / "docs/outside-agents.md").read_text()
    for package in PACKAGES.values():
        [row] = [line for line in page.splitlines() if line.startswith(f"| `{package.name}` |")]
        assert dict(re.findall(r"`(\S+)@(\S+)`", row)) == package.versions
        assert row.endswith(f"| Node {package.oldest_node} | {package.megabytes} MB |")
