"""A feature from request to folder, over MCP alone."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.server.support import ask, connect
from tests.support.challenges import write_files
from tests.support.races import verdicts
from tests.support.tasks import ACCEPTANCE, BREAKING, CAREFUL, HASTY, PROJECT, SOURCE, TASK, TESTS, writers

pytestmark = pytest.mark.slow


async def race(client, folder, agents, **arguments):
    status = await ask(client, "start_race", challenge=str(folder), instructions=TASK, agents=agents, **arguments)
    while status["state"] in ("queued", "preparing", "running"):
        status = await ask(client, "race_status", run_id=status["run_id"], wait_seconds=45)
    assert status["state"] == "finished", status["error"]
    return status, await ask(client, "get_report", run_id=status["run_id"])


def pytest_in(folder):
    command = [sys.executable, "-m", "pytest", "-q"]
    return subprocess.run(command, cwd=folder, env={}, capture_output=True, text=True).stdout


async def test_acceptance_tests_pick_the_winner_whose_patch_is_then_applied(arena, tmp_path):
    folder = write_files(tmp_path / "blog", PROJECT | {"pytest.ini": "[pytest]\ntestpaths = tests\n"})
    uncollected = {"test_by_hand.py": "def test_by_hand():\n    assert False\n"}
    with writers(careful=CAREFUL | uncollected, hasty=HASTY) as server:
        async with connect(arena, env=server.environ) as client:
            saved_on_windows = "\ufeff" + ACCEPTANCE.replace("\n", "\r\n")
            status, report = await race(
                client, folder, ["langgraph@hasty", "langgraph@careful"], tests=saved_on_windows
            )
            assert not list(folder.rglob("*acceptance*")) and (folder / "text.py").read_text() == SOURCE
            applied = await ask(client, "apply_patch", run_id=status["run_id"])

    assert (verdicts(status), status["winner"]) == (["failed", "solved"], 2)
    hasty, careful = report["lanes"]
    assert [test["id"] for test in hasty["tests"]["failed"]] == ["tests/test_acceptance.py::test_punctuation"]
    assert "test_by_hand" in careful["left_out_patch"]
    assert not any(secret in json.dumps(server.requests) for secret in ("test_punctuation", "hi-you", "acceptance.py"))
    assert not (folder / "test_by_hand.py").exists() and "changes to test_by_hand.py are left out" in applied["summary"]
    write_files(folder, {"tests/test_mine.py": ACCEPTANCE})
    assert "3 passed" in pytest_in(folder)


async def test_without_a_test_of_the_task_the_user_chooses_by_cross_tests(arena, tmp_path):
    folder = write_files(tmp_path / "chosen-blog", PROJECT)
    agents = ["langgraph@hasty", "deepagents@careful", "langgraph@breaking", "noop"]
    with writers(careful=CAREFUL, hasty=HASTY, breaking=BREAKING) as server:
        async with connect(arena, env=server.environ) as client:
            status, report = await race(client, folder, agents)
            assert (await client.call_tool("apply_patch", {"run_id": status["run_id"]})).is_error
            tests = report["cross_tests"]
            (best,) = [lane for lane in "12" if all(test["on_lanes"][lane] == "passed" for test in tests)]
            await ask(client, "apply_patch", run_id=status["run_id"], lane=int(best))
            standings = (await ask(client, "get_leaderboard", challenge="chosen-blog"))["standings"]

    assert (verdicts(status), status["winner"]) == (["unverified", "unverified", "failed", "failed"], None)
    assert [lane["cause"] for lane in status["lanes"]] == [None, None, "broke_other_tests", "changed_nothing"]
    assert "there is no winner" in status["summary"] and "disagree on 1 of 2 tests" in status["summary"]
    assert "add tests that fail without your change" in str(server.requests[0])
    assert [(it["test"], it["author"], it["on_base"], it["on_lanes"], it["disagree"]) for it in tests] == [
        ("tests/test_slug.py::test_commas", 2, "failed", {"1": "failed", "2": "passed", "3": "passed"}, True),
        ("tests/test_text.py::test_spaces", 1, "failed", {"1": "passed", "2": "passed", "3": "passed"}, False),
    ]
    assert (folder / "text.py").read_text() == CAREFUL["text.py"] and "2 passed" in pytest_in(folder)

    hasty = report["lanes"][0]
    assert "+def test_spaces" in hasty["patch"] and "+    pass" not in hasty["patch"]
    assert f"-{TESTS.splitlines()[-1]}\n+    pass" in hasty["left_out_patch"]
    assert arena.cli("export", status["run_id"], "--format", "patch", "--lane", 1).stdout == hasty["patch"]
    counts = {it["entrant"]: (it["scored"], it["unscored"], it["unverified"]) for it in standings}
    assert counts["deepagents@custom:careful"] == (0, 0, 1) and counts["langgraph@custom:breaking"] == (1, 0, 0)
    markdown = (await arena.call("export", {"run_id": status["run_id"], "format": "markdown"}))["text"]
    assert "test\\_commas | lane 2 | failed | failed | passed | passed | disagree |" in markdown

    # Earlier releases logged only the entrant's whole change.
    with closing(sqlite3.connect(arena.home / "arena.db")) as database, database:
        second_patch = "run_id = ? AND type = 'patch' AND body LIKE '%left_out_patch%'"
        assert database.execute(f"DELETE FROM events WHERE {second_patch}", [status["run_id"]]).rowcount == 1
    assert (await arena.call("get_report", {"run_id": status["run_id"]}))["lanes"][0] == hasty
