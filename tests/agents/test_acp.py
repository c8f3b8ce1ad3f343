import json
import shutil
import venv
from pathlib import Path

import pytest

from arena_mcp.domain.blame import Failure
from tests.support.challenges import write_files
from tests.support.model_server import error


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


@pytest.mark.slow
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
