import json
import os
import shutil
import venv
from pathlib import Path

import pytest

from arena_mcp.domain.blame import Failure
from tests.agents.runner import from_docs
from tests.support.challenges import write_files
from tests.support.model_server import ModelServer, error, fixes, offered, performs
from tests.support.tools import npm_tool


@pytest.fixture
def outside_agent(tmp_path):
    (tmp_path / "my agent").mkdir()
    script = Path(shutil.copy(Path(__file__).with_name("acp_agent.py"), tmp_path / "my agent"))
    return f"""
[agents.outside_agent]
command = {json.dumps(["sh", "-c", f"exec python3 '{script}'"])}
paths = {json.dumps([str(script.parent)])}
prompt = "Answer with a command."
env = {{MODEL = "{{model}}"}}
files = {{".config/agent.json" = '{{"url": "{{gateway}}/v1"}}'}}
"""


async def test_an_outside_agent_is_metered_and_its_actions_are_ordinary_events(runner, outside_agent):
    command = 'echo "echo hello" > src/greet.sh; sh check.sh; echo "key: $OPENAI_API_KEY"; exit 4'
    outcome = await runner.run(
        "outside_agent", lambda _: command, config=outside_agent, env={"OPENAI_API_KEY": "sk-of-the-test"}
    )

    assert outcome.ending is None and outcome.metrics.tokens == outcome.server.tokens
    assert outcome.patch.count("diff --git") == 1 and "+echo hello" in outcome.patch
    assert outcome.server.requests[0]["messages"][0]["content"].startswith("Answer with a command.\nMake the tests")
    read, started, ran, wrote, other = outcome.log.of("file_read", "command_start", "command", "file_write", "tool")
    assert (read.path, read.data["result"]) == ("src/greet.sh", "echo helo\n")
    assert (started.command, ran.command, ran.message) == (command, command, "key: \n")
    assert ran.data == {"exit_code": 4, "timed_out": False, "tests": True}
    assert wrote.path == "src/greet.sh" and wrote.data["diff"].endswith("+echo hello")
    assert other.data["name"] == "find"


async def test_an_outside_agent_sees_the_files_that_setup_left_in_its_home(runner, outside_agent):
    challenge = runner.challenge(setup_command="echo downloaded > ~/cache")
    outcome = await runner.run("outside_agent", lambda _: "cat ~/cache", challenge=challenge, config=outside_agent)
    assert outcome.log.of("command")[0].message == "downloaded\n"


async def test_an_outside_agent_that_crashes_at_work_is_blamed(runner, outside_agent):
    ending = (await runner.run("outside_agent", lambda _: "crash", config=outside_agent)).ending
    assert ending.failure is Failure.AGENT_CRASHED and "Out of ideas" in str(ending)


async def test_an_outside_agent_is_not_blamed_for_the_providers_error(runner, outside_agent):
    assert (
        await runner.run("outside_agent", lambda _: error(401, "No"), config=outside_agent)
    ).ending.failure is Failure.BAD_KEY


async def test_a_program_that_never_reaches_the_model_is_unscored_with_its_last_output(runner):
    config = """[agents.logged_out]\ncommand = "sh -c 'echo Please log in >&2'" """
    ending = (await runner.run("logged_out", config=config)).ending
    assert (
        ending.failure is Failure.AGENT_UNAVAILABLE
        and "Please log in" in str(ending)
        and "[agents.logged_out]" in str(ending)
    )


@pytest.mark.parametrize("command", ["link", "env/bin/python -m mine"])
async def test_an_outside_agent_starts_from_a_virtual_environment(runner, tmp_path, command):
    venv.create(tmp_path / "env", symlinks=True)
    write_files(next(tmp_path.glob("env/lib/*/site-packages")), {"mine.py": "raise SystemExit('It started')"})
    script = f"#!{tmp_path}/env/bin/python\nimport mine"
    write_files(tmp_path, {"env/bin/mine": script, "link": tmp_path / "env/bin/mine"})
    outcome = await runner.run("mine", config=f'[agents.mine]\ncommand = "{tmp_path}/{command}"')
    assert "Its last output: It started" in str(outcome.ending)


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.needs("node")
async def test_opencode_races_langgraph_and_its_tokens_match_the_servers_count(own_arena):
    programs = npm_tool("opencode-ai@1.19.5") / "node_modules/.bin"
    own_arena.home.mkdir(parents=True, exist_ok=True)
    (own_arena.home / "config.toml").write_text(from_docs("toml", "[agents.opencode]"))
    opencodes_fix = performs(
        ("read", {"filePath": "src/math.js"}),
        ("edit", {"filePath": "src/math.js", "oldString": "a - b", "newString": "a + b"}),
        ("bash", {"command": "npm test", "description": "Run the tests"}),
    )

    with ModelServer(opencodes_fix) as theirs, ModelServer(fixes("src/math.js", "a - b", "a + b")) as ours:
        env = theirs.environ | {"OPENAI_BASE_URL": ours.url, "OPENAI_API_KEY": "sk-of-the-test"}
        env["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
        race = {"challenge": "add-js", "agents": ["opencode", "langgraph@openai:scripted"]}
        status = await own_arena.finish("start_race", race, env=env)

    assert [lane["verdict"] for lane in status["lanes"]] == ["solved", "solved"], status
    assert [lane["tokens"] for lane in status["lanes"]] == [theirs.tokens, ours.tokens]
    assert any("bash" in offered(request) for request in theirs.requests) and status["isolation"] != "local"
    actions = await own_arena.events(status["run_id"], "file_read", "file_write", "command", lane=1)
    assert [(event["type"], event.get("path") or event["command"]) for event in actions] == [
        ("file_read", "src/math.js"),
        ("file_write", "src/math.js"),
        ("command", "npm test"),
    ]
