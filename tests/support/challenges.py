"""Challenges made from dicts of files, and forks of them."""

import hashlib
from contextlib import asynccontextmanager
from pathlib import Path

from arena_mcp.domain.challenge import Challenge
from arena_mcp.sandbox import choose_sandbox, snapshot

ADD = {
    "add.py": "def add(a, b):\n    return a - b\n",
    "test_add.py": "from add import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
}
FIXED_ADD = {"add.py": "def add(a, b):\n    return a + b\n"}


def write_files(folder, files):
    """A value is text, bytes, or a Path, which makes a symlink to it. Text that starts with `#!` is executable."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            file.symlink_to(content)
        else:
            data = content.encode() if isinstance(content, str) else content
            file.write_bytes(data)
            file.chmod(0o755 if data.startswith(b"#!") else 0o644)
    return folder


def make_challenge(parent, repo=ADD, *, hidden=None, reference=None, **fields):
    """A frozen challenge in a folder under `parent`. It is a pytest challenge unless `fields` say otherwise."""
    digest = _digest(repo, hidden, reference, fields)
    folder = parent / f"challenge-{digest[:12]}"
    if not folder.exists():
        for name, files in {"repo": repo, "hidden": hidden, "reference": reference}.items():
            if files is not None:
                write_files(folder / name, files)
    defaults = {
        "id": "example",
        "title": "An example",
        "instructions": "Make the tests pass.",
        "language": "python",
        "kind": "folder",
        "test_command": "python -m pytest -q",
    }
    return Challenge(**defaults | fields, digest=digest, repo_digest=_digest(repo), folder=folder)


def no_events(*_, **__):
    """An Emit that drops everything."""


async def make_snapshot(challenge, settings, emit=no_events, **options):
    return await snapshot(await choose_sandbox(settings), challenge, settings, emit, **options)


@asynccontextmanager
async def fork_of(challenge, settings):
    async with (await make_snapshot(challenge, settings)).fork() as workspace:
        yield workspace


def _digest(*parts):
    return hashlib.sha256(repr([part and sorted(part.items()) for part in parts]).encode()).hexdigest()
