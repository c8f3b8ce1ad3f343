import json
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400), pytest.mark.needs("node")]


async def test_an_agent_solves_the_first_race_on_the_real_model(own_arena, tmp_path):
    # The limit on calls ends the test if the model gets stuck. The long timeouts allow for a busy machine.
    limits = ["--max-model-calls", 8, "--timeout-seconds", 1800, "--request-timeout-seconds", 1800]
    raced = own_arena.cli("race", "--json", *limits, timeout=2300)
    status = json.loads(raced.stdout)
    lanes = status["lanes"]

    assert status["state"] == "finished" and [lane["agent"] for lane in lanes] == ["langgraph", "deepagents"]
    for lane in lanes:
        assert lane["model"] == "embedded:HuggingFaceTB/SmolLM2-1.7B-Instruct"
        assert lane["verdict"] in ("solved", "failed", "suspect"), lane["reason"]
        assert lane["tokens"] > 0 and not lane["tokens_estimated"] and lane["cached_tokens"] > 0
        assert lane["tool_calls"] > 0 and lane["model_calls"] <= 8
    solved = [lane for lane in lanes if lane["verdict"] == "solved"]
    assert solved, f"Neither agent solved add-js: {[lane['reason'] for lane in lanes]}"
    assert raced.returncode == 0
    assert status["winner"] == min(solved, key=lambda lane: lane["seconds"])["lane"]

    briefings = {event["message"] for event in await own_arena.events(status["run_id"], "briefing")}
    assert len(briefings) == 1 and "a + b" not in briefings.pop()
    assert await own_arena.events(status["run_id"], "progress")

    report = await own_arena.call("get_report", {"run_id": status["run_id"]})
    for lane in (lane for lane in report["lanes"] if lane["verdict"] == "solved"):
        copy = shutil.copytree(Path(__file__).parents[2] / "challenges/add-js/repo", tmp_path / f"lane-{lane['lane']}")
        subprocess.run(["git", "apply"], input=lane["patch"], text=True, cwd=copy, check=True)
        subprocess.run(["node", "--test"], cwd=copy, check=True, capture_output=True)
