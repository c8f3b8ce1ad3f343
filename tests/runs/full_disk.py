"""Run by test_storage.py, in a mount namespace where the folder that it is given is a small disk."""

import asyncio
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from arena_mcp.domain.errors import ArenaError
from tests.support.arena import Arena
from tests.support.challenges import write_files
from tests.support.model_server import ModelServer, by_model, performs
from tests.support.races import forks, verdicts

FILES = {
    "challenge.toml": "title = 'Fix'\ninstructions = 'Fix it.'\nlanguage = 'other'\ntest_command = 'grep fixed state'",
    "repo/state": "broken\n",
    "repo/ballast": "x" * 3_000_000,
}
fix = performs(("execute", {"command": "echo fixed > state"}))


def fill(disk, leaving=0):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while shutil.disk_usage(disk).free > leaving:
            file.write(bytes(65536))
    return disk / "filler"


async def a_lane_cannot_fill_the_disk_for_its_rival(arena, challenge):
    hog = performs(("execute", {"command": "while :; do head -c 2000000 /dev/zero >> ../junk; sleep 0.01; done"}))
    with ModelServer(by_model(hog=hog, fix=fix), models=["hog", "fix"]) as server:
        arguments = {"challenge": challenge, "agents": ["deepagents@hog", "deepagents@fix"]}
        status = await arena.finish("start_race", arguments, env=server.environ)
    assert verdicts(status) == ["unscored", "solved"], status
    report = await arena.call("get_report", {"run_id": status["run_id"]})
    assert "because the disk had only" in report["lanes"][0]["reason"]


async def judging_waits_for_space(arena, challenge, disk):
    def fix_then_fill(request):
        if not (reply := fix(request)).calls:
            # The link keeps the space of the lane's fork in use, so the judge's fork does not fit.
            (disk / "ballast").hardlink_to(forks(arena.home)[0] / "tree/challenge/ballast")
            fill(disk, leaving=2_000_000)
        return reply

    with ModelServer(fix_then_fill) as server:
        arguments = {"challenge": challenge, "agents": ["deepagents"]}
        run_id = (await arena.call("start_race", arguments, env=server.environ))["run_id"]
        await arena.until(run_id, lambda event: "judging waits" in event["message"])
        (disk / "filler").unlink()
        assert verdicts(await arena.wait(run_id)) == ["solved"]


async def pruning_needs_no_manager(arena, disk):
    arena.stop()
    fill(disk)
    with pytest.raises(ArenaError, match="arena prune"):
        await arena.call("list_races")

    pruned = arena.cli("prune")

    assert pruned.returncode == 0 and "Snapshots" in pruned.stdout, pruned
    assert len((await arena.call("list_races"))["runs"]) == 2


async def main(disk):
    challenge = str(write_files(disk.parent / "challenge", FILES))
    arena = Arena(disk / "home", ARENA_SANDBOX="local", TMPDIR=disk)
    try:
        await a_lane_cannot_fill_the_disk_for_its_rival(arena, challenge)
        await judging_waits_for_space(arena, challenge, disk)
        await pruning_needs_no_manager(arena, disk)
    finally:
        arena.stop()


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
