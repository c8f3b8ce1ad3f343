"""What tests of whole races share."""

import json
import secrets
from contextlib import suppress

import psutil

from tests.support.model_server import fixes

BUGGY = "def double(n):\n    return n + 2\n"
FIXED = "def double(n):\n    return n * 2\n"
TESTS = "from numbers_ import double\n\n\ndef test_double():\n    assert double(5) == 10\n"
fix_double = fixes("numbers_.py", "n + 2", "n * 2")


def repository(folder, source=BUGGY, tests=TESTS):
    """A plain folder with one bug."""
    folder.mkdir(parents=True)
    (folder / "numbers_.py").write_text(source)
    if tests:
        (folder / "test_numbers.py").write_text(tests)
    return str(folder)


def challenge_folder(folder, source=BUGGY, **manifest):
    """The same with a reference, so that `oracle` can solve it."""
    repository(folder / "repo", source)
    repository(folder / "reference", FIXED, tests=None)
    manifest = {"title": "Double", "instructions": "Fix it.", "language": "python"} | manifest
    manifest.setdefault("test_command", "python -m pytest -q")
    (folder / "challenge.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in manifest.items()))
    return str(folder)


def long_sleep():
    """A command that can be told from every other process on the machine."""
    return f"sleep 500.{secrets.randbelow(10**12):012}"


def running(command):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cmdline() == command.split() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def forks(home):
    return [path for path in (home / "forks").glob("*") if path.is_dir()]


def files_holding(home, text):
    found = []
    for path in home.rglob("*"):
        with suppress(OSError):
            if text in path.name or (path.is_file() and text.encode() in path.read_bytes()):
                found.append(path)
    return found


def verdicts(status):
    return [lane["verdict"] for lane in status["lanes"]]
