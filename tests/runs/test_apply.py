import json
import subprocess
from pathlib import Path

import pytest

from arena_mcp import Arena
from arena_mcp.domain.errors import ArenaError
from tests.server.support import ask, connect
from tests.support.model_server import ModelServer
from tests.support.races import BUGGY, FIXED, challenge_folder, fix_double, repository, verdicts

pytestmark = pytest.mark.slow

OWN_EDIT = "\n\ndef triple(n):\n    return n * 3\n"


def git(folder, *arguments, input=None):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@localhost", *arguments]
    return subprocess.run(command, cwd=folder, input=input, text=True, capture_output=True, check=True).stdout


async def play(arena, run, *commands):
    """Each guest runs one command, and finishes."""
    for lane, command in enumerate(commands, 1):
        await arena.call("play_lane", run | {"lane": lane, "action": "execute", "command": command})
        await arena.call("play_lane", run | {"lane": lane, "action": "finish"})


async def test_a_patch_reaches_a_folder_inside_a_repository_once_and_whole(arena, tmp_path):
    folder = Path(repository(tmp_path / "top" / "my package", f"{BUGGY}\n\nNAME = 1\n"))
    source, before = folder / "numbers_.py", (folder / "numbers_.py").read_text()
    (folder / "notes.txt").write_bytes(b"caf\xe9\r\n")
    git(folder.parent, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    started = await arena.call("start_race", {"challenge": str(folder), "ref": "HEAD", "agents": ["guest", "noop"]})
    run = {"run_id": started["run_id"]}
    await arena.until(run["run_id"], "briefing")
    with pytest.raises(ArenaError, match="no winner yet"):
        await arena.call("apply_patch", run)
    await play(arena, run, r"sed -i 's/n + 2/n * 2/' numbers_.py; printf 'th\351\r\n' >> notes.txt")
    assert verdicts(await arena.wait(run["run_id"])) == ["solved", "failed"]
    with pytest.raises(ArenaError, match="Lane 2 has no patch"):
        await arena.call("apply_patch", run | {"lane": 2})

    exported = (await arena.call("export_patch", run))["text"]
    for place in (folder, folder.parent):
        git(place, "apply", input=exported)
        assert source.read_text().startswith(FIXED)
        git(folder, "checkout", ".")

    source.write_text(before.replace("n + 2", "n + n"))
    with pytest.raises(ArenaError, match=r"numbers_\.py has been edited"):
        await arena.call("apply_patch", run)
    assert (folder / "notes.txt").read_bytes() == b"caf\xe9\r\n"

    source.write_text(before + OWN_EDIT)
    folder.rename(tmp_path / "moved")
    with pytest.raises(ArenaError, match="has been moved or deleted"):
        await arena.call("apply_patch", run)
    folder.mkdir()
    with pytest.raises(ArenaError, match="none of the files that were raced"):
        await arena.call("apply_patch", run)
    (tmp_path / "moved").rename(folder)

    preview = json.loads(arena.cli("apply", run["run_id"], "--dry-run", "--json").stdout)
    assert (preview["files"], source.read_text()) == (["notes.txt", "numbers_.py"], before + OWN_EDIT)
    async with connect(arena) as client:
        applied = await ask(client, "apply_patch", **run)
    assert applied["files"] == preview["files"]
    assert "judged on HEAD" in applied["summary"] and "your own changes to numbers_.py" in applied["summary"]
    assert source.read_text() == before.replace(BUGGY, FIXED) + OWN_EDIT
    assert (folder / "notes.txt").read_bytes() == b"caf\xe9\r\nth\xe9\r\n"
    again = Arena(arena.environ).apply_patch(run["run_id"])
    assert (again.files, "already has" in again.summary) == ([], True)
    assert len(git(folder, "status", "--porcelain").splitlines()) == 2


async def test_without_a_winner_the_user_chooses_a_lane_but_never_a_suspect_one(arena, tmp_path):
    folder = Path(challenge_folder(tmp_path / "c"))
    started = await arena.call("start_race", {"challenge": str(folder), "agents": ["guest", "guest"]})
    run = {"run_id": started["run_id"]}
    equal = "class Any:\n    def __eq__(self, other):\n        return True\n\n\ndef double(n):\n    return Any()\n"
    await play(arena, run, f"echo '{equal}' > numbers_.py", "sed -i 's/n + 2/n + 3/' numbers_.py")
    assert verdicts(await arena.wait(run["run_id"])) == ["suspect", "failed"]

    with pytest.raises(ArenaError, match=r"no winner. Choose a lane .* 2 \(guest, failed\)"):
        await arena.call("apply_patch", run)
    with pytest.raises(ArenaError, match="Lane 1 is suspect"):
        await arena.call("apply_patch", run | {"lane": 1})
    assert "Its verdict is failed" in (await arena.call("apply_patch", run | {"lane": 2}))["summary"]
    assert "n + 3" in (folder / "repo/numbers_.py").read_text()


async def test_an_audits_repair_can_be_applied(arena, tmp_path):
    folder = repository(tmp_path / "r")
    with ModelServer(fix_double) as server:
        audit = await arena.finish("start_audit", {"challenge": folder, "repair": True}, env=server.environ)

    assert (await arena.call("apply_patch", {"run_id": audit["run_id"]}))["files"] == ["numbers_.py"]
    assert Path(folder, "numbers_.py").read_text() == FIXED


async def test_only_a_folder_that_was_raced_is_written_to(arena, tmp_path):
    folder = Path(challenge_folder(tmp_path / "to-collect", language="other", test_command="grep -F '*' numbers_.py"))
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Start")
    git(tmp_path, "clone", "--bare", folder, "bare.git")
    await arena.finish("add_challenges", {"source": str(folder), "collection": "not-for-applying"})
    refusals = {
        "add-py": "did not run on a folder of yours",
        "not-for-applying-to-collect": "did not run on a folder of yours",
        f"file://{folder}": "did not run on a folder of yours",
        str(tmp_path / "bare.git"): "is a bare repository",
    }
    for challenge, refusal in refusals.items():
        race = await arena.finish("start_race", {"challenge": challenge, "agents": ["oracle"], "instructions": "Fix."})
        with pytest.raises(ArenaError, match=refusal):
            await arena.call("apply_patch", {"run_id": race["run_id"]})

    await arena.call("delete_collection", {"collection": "not-for-applying"})
    assert git(folder, "status", "--porcelain") == ""
