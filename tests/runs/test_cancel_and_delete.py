import sqlite3
from contextlib import closing

import pytest

from arena_mcp.domain.errors import ArenaError
from tests.support.arena import eventually
from tests.support.model_server import ModelServer, Reply, by_model, call
from tests.support.races import (
    BUGGY,
    files_holding,
    fix_double,
    forks,
    long_sleep,
    repository,
    running,
    verdicts,
)


@pytest.mark.slow
async def test_cancelling_stops_commands_and_model_calls_and_leaves_no_fork(own_arena, tmp_path):
    sleep = long_sleep()
    script = by_model(busy=lambda _: call("execute", command=f"{sleep} & {sleep}"), slow=lambda _: Reply(hang=True))
    with ModelServer(script, models=["busy", "slow"]) as server:
        arguments = {"challenge": repository(tmp_path / "r"), "agents": ["deepagents@busy", "langgraph@slow"]}
        run_id = (await own_arena.call("start_race", arguments, env=server.environ))["run_id"]
        await eventually(lambda: len(running(sleep)) == 2 and server.active == 1)
        assert len(forks(own_arena.home)) == 2

        status = await own_arena.call("cancel_race", {"run_id": run_id})

        assert (status["state"], verdicts(status)) == ("cancelled", ["unscored", "unscored"])
        assert [lane["model_calls"] for lane in status["lanes"]] == [1, 1], "The call that was cut off counts."
        assert running(sleep) == forks(own_arena.home) == []
        await eventually(lambda: server.abandoned == 1)
    assert (await own_arena.call("cancel_race", {"run_id": run_id})) == status
    assert (await own_arena.events(run_id))[-1]["data"] == {"state": "cancelled"}
    with closing(sqlite3.connect(own_arena.home / "arena.db")) as database:
        assert not database.execute("SELECT name FROM notes WHERE name LIKE 'call:%'").fetchall()


@pytest.mark.slow
async def test_cancelling_during_set_up_stops_it(arena, tmp_path):
    sleep = long_sleep()
    arguments = {"challenge": repository(tmp_path / "r"), "agents": ["noop"], "setup_command": sleep}
    run_id = (await arena.call("start_race", arguments))["run_id"]
    await eventually(lambda: running(sleep))

    assert (await arena.call("cancel_race", {"run_id": run_id}))["state"] == "cancelled"
    assert running(sleep) == []


@pytest.mark.slow
async def test_nothing_of_a_deleted_run_stays_in_the_home(arena, tmp_path):
    marker = "a-trade-secret-in-the-source"
    arguments = {"challenge": repository(tmp_path / "r", f"# {marker}\n{BUGGY}"), "label": "a-label-to-forget"}
    with ModelServer(fix_double) as server:
        first, second = [(await arena.finish("start_race", arguments, env=server.environ))["run_id"] for _ in range(2)]

    shared = await arena.call("delete_run", {"run_id": first})
    assert "other runs" in shared["remains"][0]
    assert verdicts(await arena.wait(second)) == ["solved", "solved"]
    assert files_holding(arena.home, marker)

    await arena.call("delete_run", {"run_id": second})
    for trace in (marker, "a-label-to-forget", first, second):
        assert files_holding(arena.home, trace) == []
    with pytest.raises(ArenaError, match="No run"):
        await arena.call("race_status", {"run_id": second})


@pytest.mark.slow
async def test_deleting_a_run_under_way_stops_it_first(arena, tmp_path):
    sleep = long_sleep()
    with ModelServer(lambda _: call("execute", command=sleep)) as server:
        arguments = {"challenge": repository(tmp_path / "r"), "agents": ["deepagents"]}
        run_id = (await arena.call("start_race", arguments, env=server.environ))["run_id"]
        await eventually(lambda: running(sleep))
        await arena.call("delete_run", {"run_id": run_id})

    assert running(sleep) == files_holding(arena.home, run_id) == []


def test_a_workflow_that_ends_after_its_run_was_deleted_leaves_no_id_in_the_log(caplog):
    from arena_mcp.scheduler.queue import DBOS, dbos_errors

    DBOS.logger.addHandler(caplog.handler)
    try:
        for error in (
            dbos_errors.DBOSNonExistentWorkflowError("target", "race-deleted/1"),
            ValueError("a real problem"),
        ):
            DBOS.logger.error("Exception encountered in asynchronous workflow:", exc_info=error)
    finally:
        DBOS.logger.removeHandler(caplog.handler)

    assert "a real problem" in caplog.text and "race-deleted" not in caplog.text
