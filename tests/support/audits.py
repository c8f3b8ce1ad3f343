"""What tests of audits share."""

import json
import subprocess

from tests.support.model_server import does_nothing, performs
from tests.support.races import BUGGY, FIXED, TESTS

PASSING = {"test_more.py": "from numbers_ import double\n\n\ndef test_two():\n    assert double(2) == 4\n"}
"""A generated test that both BUGGY and FIXED pass."""
BREAKING = {"numbers_.py": BUGGY}


def writes(files, otherwise=does_nothing):
    """A verifier that writes these files. Any other agent follows `otherwise`."""
    verifier = performs(*(("write_file", {"file_path": path, "content": text}) for path, text in files.items()))
    return lambda request: (verifier if "You verify" in json.dumps(request["messages"]) else otherwise)(request)


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    done = subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def commit(folder, files, message="Tidy up"):
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-m", message)


def branched(folder, *commits, base=(), default="main"):
    """A repository with the branch `feature` checked out. Each commit, and `base`, maps file names to their text."""
    folder.mkdir()
    git(folder, "init", "-b", default)
    commit(folder, {"numbers_.py": FIXED, "test_numbers.py": TESTS, **dict(base)}, "Start")
    git(folder, "checkout", "-b", "feature")
    for files in commits:
        commit(folder, files)
    return {"challenge": str(folder), "ref": "feature"}
