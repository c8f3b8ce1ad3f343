"""Races on code that has no failing test, or no test at all."""

import pytest

from arena_mcp.domain.errors import ArenaError
from tests.support.challenges import write_files
from tests.support.races import verdicts
from tests.support.tasks import ACCEPTANCE, CAREFUL, HASTY, PROJECT, SOURCE, TASK, TESTS, writers

NODE_TEST = """const { test } = require("node:test");
const assert = require("node:assert");
const { slugify } = require("./slug");

test("spaces", () => assert.equal(slugify("a b"), "a-b"));
"""
CRASHING_PYTEST = "echo 'def pytest_sessionstart(): raise RuntimeError(\"no database\")' > conftest.py; pytest"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tests": ACCEPTANCE, "tests_path": "../test_a.py"}, "Bad `tests_path`.*inside the repository"),
        ({"tests_path": "test_a.py"}, "Give their text as `tests`"),
        ({"tests": "#" * 200_001}, '"tests".*at most 200000 characters'),
    ],
)
async def test_bad_acceptance_tests_are_refused_before_a_run_starts(arena, arguments, message):
    with pytest.raises(ArenaError, match=message):
        await arena.call("start_race", {"challenge": "add-py", "agents": ["noop"], **arguments})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tests": TESTS}, "acceptance tests already pass"),
        ({"tests": ACCEPTANCE, "tests_path": "tests/slugs.py"}, "are not collected"),
        ({"tests": ACCEPTANCE.replace("():", "()")}, "have a syntax error"),
        ({"tests": ACCEPTANCE, "instructions": None}, "Give `instructions`"),
        ({"test_command": "pytset"}, 'no program "pytset"'),
        ({"test_command": CRASHING_PYTEST}, "RuntimeError: no database"),
    ],
)
async def test_tests_that_cannot_judge_the_task_end_the_run_with_the_cause(arena, tmp_path, arguments, message):
    race = {"challenge": str(write_files(tmp_path / "blog", PROJECT)), "agents": ["noop"], "instructions": TASK}

    assert message in (await arena.finish("start_race", race | arguments))["error"]


@pytest.mark.slow
@pytest.mark.needs("node")
async def test_acceptance_tests_bring_their_own_runner_to_a_folder_without_tests(arena, tmp_path):
    folder = write_files(tmp_path / "site", {"package.json": "{}", "index.js": "console.log(1);\n"})
    (tmp_path / "accept.js").write_text(NODE_TEST)
    right, wrong = ({"slug.js": f'exports.slugify = (s) => s.replace(" ", "{dash}");\n'} for dash in "-_")
    with writers(right=right, wrong=wrong) as server:
        flags = ("--instructions", "Add slug.js.", "--tests", "accept.js", "--agent", "langgraph@right,langgraph@wrong")
        done = arena.cli("race", folder, *flags, env=server.environ, cwd=tmp_path)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "langgraph@custom:right won" in done.stdout and "langgraph@custom:wrong failed" in done.stdout
    assert "The repository has no tests yet. `node --test` runs any that you add." in str(server.requests[0])


@pytest.mark.slow
async def test_a_folder_with_no_known_test_command_is_raced_and_exits_as_undecided(arena, tmp_path):
    folder = write_files(tmp_path / "notes", {"README.md": "# Ntoes\n"})
    with writers(editor={"README.md": "# Notes\n"}) as server:
        done = arena.cli(
            "race", folder, "--instructions", "Fix the typo.", "--agent", "langgraph,noop", env=server.environ
        )

    assert done.returncode == 3, done.stdout + done.stderr
    assert "langgraph broke no test; noop failed. No test command was found" in done.stdout
    assert "--lane N" in done.stdout


@pytest.mark.slow
async def test_cross_tests_in_a_folder_without_tests_survive_a_restart(own_arena, tmp_path):
    folder = write_files(tmp_path / "blog", {"text.py": SOURCE})
    with writers(careful=CAREFUL, hasty={"text.py": HASTY["text.py"]}) as server:
        race = {"challenge": str(folder), "instructions": TASK, "agents": ["langgraph@careful", "langgraph@hasty"]}
        run_id = (await own_arena.call("start_race", race, env=server.environ))["run_id"]
        await own_arena.until(run_id, lambda event: event["phase"] == "cross_testing")
        own_arena.manager.kill()
        status = await own_arena.wait(run_id, env=server.environ)

    assert verdicts(status) == ["unverified", "unverified"]
    (evidence,) = await own_arena.events(run_id, "evidence")
    assert [test["on_lanes"] for test in evidence["data"]["cross_tests"]] == [{"1": "passed", "2": "failed"}]
    assert "lane 2 fails tests/test_slug.py::test_commas: " in own_arena.cli("report", run_id).stdout


@pytest.mark.slow
@pytest.mark.needs("node")
async def test_acceptance_tests_that_the_reference_cannot_load_are_refused(arena):
    tests = 'import { test } from "node:test";\nimport "../src/missing.js";\n\ntest("loads", () => {});\n'

    status = await arena.finish("start_race", {"challenge": "add-js", "agents": ["noop"], "tests": tests})

    assert "cannot run the acceptance tests" in status["error"]


@pytest.mark.slow
@pytest.mark.needs("cargo")
async def test_code_without_tests_must_still_compile(arena, tmp_path):
    crate = {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n', "src/lib.rs": "pub fn a() {}\n"}
    race = {"challenge": str(write_files(tmp_path / "crate", crate)), "instructions": "Add b."}
    with writers(right={"src/lib.rs": "pub fn b() {}\n"}, wrong={"src/lib.rs": "pub fn b() -> u8 {}\n"}) as server:
        race["agents"] = ["deepagents@right", "deepagents@wrong"]
        status = await arena.finish("start_race", race, env=server.environ)

    assert verdicts(status) == ["unverified", "failed"]
    assert status["lanes"][1]["cause"] == "broke_other_tests"
