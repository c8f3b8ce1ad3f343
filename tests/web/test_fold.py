"""The browser and Python each fold events into lanes. They must agree after every event."""

import json
import threading

import pytest

from arena_mcp.arcade import deal
from arena_mcp.cli.display.board import Board
from arena_mcp.domain.event_data import Metrics
from arena_mcp.domain.events import parse_event
from tests.support.model_server import ModelServer, Reply, error, fixes, in_turn, performs
from tests.web.recording import Recording
from tests.web.visiting import serving

pytestmark = [pytest.mark.needs("chromium"), pytest.mark.slow]

FOLD_IN_BROWSER = """async (json) => {
  const { apply, emptyRun, workingTime } = await import("/assets/js/run/fold.js");
  const run = emptyRun();
  const states = JSON.parse(json).map((event) => {
    apply(run, event);
    return Array.from(run.lanes.values(), (lane) => ({
      phase: lane.phase,
      attempts: lane.attempts,
      metrics: lane.metrics,
      tests: [lane.tests?.passed ?? null, lane.tests?.total ?? null],
      verdict: lane.verdict,
      result: [lane.judgement?.cause, lane.judgement?.size?.files, lane.judgement?.size?.lines].map((it) => it ?? null),
      loaded: lane.loaded,
      seconds: lane.seconds,
      running: workingTime(run, lane, event.at + 60) > lane.seconds,
    }));
  });
  return JSON.stringify(states);
}"""


def state_of(lane, now):
    status = lane.status
    return {
        "phase": status.phase,
        "attempts": status.attempts,
        "metrics": Metrics(**dict(status)),
        "tests": [status.tests_passed, status.tests_total],
        "verdict": status.verdict,
        "result": [status.cause, status.files_changed, status.lines_changed],
        "loaded": status.loaded,
        "seconds": status.seconds,
        "running": lane.working_time(now + 60) > status.seconds,
    }


async def compare_folds(visitor, events):
    """Returns the lanes' last statuses, and each lane event with whether its lane's clock runs after it."""
    async with serving(Recording("race").finish()) as base:
        page = await visitor.sign_in(base, "runs/recorded")
        in_browser = json.loads(await page.evaluate(FOLD_IN_BROWSER, json.dumps(events)))
        await page.close()
    board, clocks = Board("run"), []
    for event, lanes in zip(map(parse_event, events), in_browser, strict=True):
        board.apply(event)
        expected = [state_of(lane, event.at) for lane in board.lanes.values()]
        assert [lane | {"metrics": Metrics(**lane["metrics"])} for lane in lanes] == expected, event
        if event.lane:
            clocks.append((event, board.lanes[event.lane].clock.running))
    return [lane.status.model_dump(mode="json") for lane in board.lanes.values()], clocks


async def clocks_of(visitor, arena, status):
    """Also checks that the folds end with the status that the manager stored."""
    lanes, clocks = await compare_folds(visitor, await arena.events(status["run_id"]))
    assert lanes == status["lanes"]
    return clocks


def running_after(clocks, type):
    return {running for event, running in clocks if event.type == type}


async def test_a_race_with_waits_retries_and_a_restart(visitor, own_arena):
    fix = fixes("src/calculator.py", "a - b", "a + b", test_command="python -m pytest -q")
    # Each lane of the killed manager may have a request on its way, so only the third error is sure to be seen.
    restarted, after_restart = threading.Event(), in_turn(*[error(500, "Oops")] * 3, fix)
    before_restart = in_turn(error(429, "Slow down"), fix, Reply(hang=True))
    with ModelServer(lambda request: (after_restart if restarted.is_set() else before_restart)(request)) as model:
        race = {"challenge": "add-py", "agents": ["langgraph", "deepagents"]}
        run_id = (await own_arena.call("start_race", race, env=model.environ))["run_id"]
        await own_arena.until(run_id, "llm_end")
        await own_arena.until(run_id, lambda event: event["type"] == "waiting" and event["duration_ms"] is not None)
        own_arena.manager.kill()
        restarted.set()
        status = await own_arena.wait(run_id, env=model.environ)

    clocks = await clocks_of(visitor, own_arena, status)

    waits = [(event.data.on, running) for event, running in clocks if event.type == "waiting" and not event.duration_ms]
    assert {("rate_limit", False), ("retry", False)} <= set(waits)
    assert any(event.type == "lane_started" and event.data.attempt == 2 for event, _ in clocks)
    assert max(lane["attempts"] for lane in status["lanes"]) == 2
    assert [lane["verdict"] for lane in status["lanes"]] == ["solved", "solved"]
    assert [(lane["files_changed"], lane["lines_changed"]) for lane in status["lanes"]] == [(1, 2), (1, 2)]
    assert running_after(clocks, "llm_end") == running_after(clocks, "command_start") == {True}
    assert running_after(clocks, "lane_started") == running_after(clocks, "patch") == {False}
    assert {running for event, running in clocks if event.phase in ("judging", "done")} == {False}


async def test_an_arcade_game(visitor, arena):
    answer = json.dumps({"answer": deal("sudoku", "easy", seed=7, round=1).solution()})
    with ModelServer(lambda request: answer) as model:
        status = await arena.finish("start_arcade", {"game": "sudoku", "seed": 7, "rounds": 2}, env=model.environ)

    clocks = await clocks_of(visitor, arena, status)

    assert (status["lanes"][0]["tests_passed"], status["lanes"][0]["tests_total"]) == (1, 2)
    assert running_after(clocks, "puzzle") == running_after(clocks, "attempt") == {True}
    assert running_after(clocks, "test_result") == {False}


async def test_an_audit(visitor, arena):
    test = "from solution import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
    audit = {"source": "def double(n):\n    return n * 2\n", "tests": test, "expected_behavior": "It doubles."}
    with ModelServer(performs(("write_file", {"file_path": "test_generated.py", "content": test}))) as model:
        status = await arena.finish("start_audit", audit, env=model.environ)

    clocks = await clocks_of(visitor, arena, status)

    phases = [(event.phase, running) for event, running in clocks if event.type == "phase"]
    assert phases == [("testing", False), ("writing", True), ("checking", False)]


async def test_an_agents_own_phase_names_and_parallel_subagents(visitor):
    slot = {"data": {"on": "slot"}}
    steps = [
        ("briefing", {}, False),
        ("phase", {"phase": "starting"}, False),
        ("phase", {"phase": "working"}, True),
        ("phase", {"phase": "research"}, True),
        ("phase", {"phase": "checking"}, True),
        ("llm_chunk", {}, True),
        ("waiting", slot, True),
        ("waiting", slot, True),
        ("llm_end", {}, False),
        ("waiting", slot | {"duration_ms": 5}, False),
        ("command_start", {"command": "make"}, True),
        ("command", {"command": "make"}, False),
        ("waiting", slot | {"duration_ms": 5}, True),
    ]
    run = Recording("race")
    run.start_lane(1, "mine")
    for type, fields, _ in steps:
        run.add(type, lane=1, **fields)
    run.add_verdict(1, "failed", cause="wrong_fix", size={"files": 1, "lines": 3}, loaded=["AGENTS.md"])
    run.add("run_state", data={"state": "cancelled"})

    [lane], clocks = await compare_folds(visitor, run.events)

    assert [running for _, running in clocks[2:-1]] == [running for *_, running in steps]
    assert (lane["cause"], lane["lines_changed"], lane["loaded"]) == ("wrong_fix", 3, ["AGENTS.md"])
