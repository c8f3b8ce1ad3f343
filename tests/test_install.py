import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.tools import run

ROOT = Path(__file__).parent.parent
pytestmark = [pytest.mark.slow, pytest.mark.needs("git"), pytest.mark.timeout(900)]


@pytest.fixture
def clone(tmp_path):
    """The project as it stands, committed to a repository of its own."""
    folder = tmp_path / "a clone"
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "All", cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_elsewhere_it_races_a_bundled_challenge(clone, own_arena, tmp_path, source):
    uv, environment = find_uv_bin(), tmp_path / "environment"
    requirement = f"arena-mcp @ git+{clone.as_uri()}"
    if source == "wheel":
        run(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path / "dist", clone)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run(uv, "venv", "--python", sys.executable, environment)
    run(uv, "pip", "install", "--python", environment, "-c", "constraints.txt", requirement, cwd=ROOT)
    shutil.rmtree(clone)
    own_arena.command = [environment / "bin/arena"]

    done = own_arena.cli("race", "add-py", "--agent", "oracle", "--agent", "noop", "--json")

    assert [lane["verdict"] for lane in json.loads(done.stdout)["lanes"]] == ["solved", "failed"], done.stderr
    assert own_arena.cli("export", "--html", "--output", tmp_path / "run.html").returncode == 0
    assert own_arena.manager.cmdline()[0].startswith(str(environment))


def test_a_fresh_clone_sets_itself_up_and_keeps_stdout_for_the_result(clone, own_arena):
    own_arena.command = [clone / "scripts/arena"]

    done = own_arena.cli("race", "add-py", "--agent", "noop", "--json", timeout=800)

    assert (done.returncode, json.loads(done.stdout)["lanes"][0]["verdict"]) == (1, "failed"), done.stderr
    assert subprocess.run([clone / "scripts/setup"], capture_output=True).stderr == b""
    assert run("git", "status", "--porcelain", cwd=clone) == ""
