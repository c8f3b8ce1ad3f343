"""Runs commands and synchronizes files inside a remote sandbox.

    remote.py run COMMAND…   run it until it ends or stdin closes, and kill all that it started
    remote.py sync           unpack /arena/incoming into the tree, and write the tree's changes to /arena/outgoing

Both files are gzipped JSON lines of [path, mode, mtime in ns, base64 data]. Mode 0 removes a path.
"""

from __future__ import annotations

import base64
import gzip
import json
import os
import shutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path

INCOMING, OUTGOING, STATE = (f"/arena/{name}" for name in ("incoming", "outgoing", "state"))
MIRRORED = ("challenge", "scratch")
BULKY = {"node_modules": [""], "__pycache__": [""], ".venv": [""], "target": ["Cargo.toml", "pom.xml"]}
"""Folders that are not downloaded if next to one of these files ("" always matches), unless Arena wrote to them."""
MAX_FILE_BYTES = 50_000_001
"""Enough to show that a file is too large for a patch."""


def unpack_incoming(sent: set[str]) -> set[str]:
    paths = set()
    with gzip.open(INCOMING, "rt") as entries:
        for name, mode, mtime, data in map(json.loads, entries):
            path = Path(name)
            clear(path, parents=bool(mode))
            if stat.S_ISDIR(mode):
                path.mkdir()
            elif stat.S_ISLNK(mode):
                path.symlink_to(os.fsdecode(base64.b64decode(data)))
            elif mode:
                path.write_bytes(base64.b64decode(data))
                path.chmod(mode & 0o777)
                os.utime(path, ns=(mtime, mtime))
            paths.add(name)
            sent.update(str(folder) for folder in path.parents if folder.name in BULKY)
    os.unlink(INCOMING)
    return paths


def clear(path: Path, parents: bool) -> None:
    for folder in reversed(path.parents if parents else []):
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir()
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def scan(sent: set[str]) -> Iterator[tuple[str, list[int]]]:
    pending = [*MIRRORED]
    while pending:
        try:
            entries = list(os.scandir(pending.pop()))
        except OSError:  # The folder is unreadable, or its path is too long.
            continue
        for entry in entries:
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            if entry.name == ".git":
                continue
            if stat.S_ISDIR(status.st_mode):
                if entry.path in sent or not is_bulky(Path(entry.path)):
                    pending.append(entry.path)
            elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
                yield (
                    entry.path,
                    [status.st_mode, status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino],
                )


def is_bulky(folder: Path) -> bool:
    return any(os.path.exists(folder.parent / sign) for sign in BULKY.get(folder.name, ()))


def content(path: str) -> bytes:
    if os.path.islink(path):
        return os.fsencode(os.readlink(path))
    with open(path, "rb") as file:
        return file.read(MAX_FILE_BYTES)


def sync() -> None:
    os.chdir("/workspace")
    for name in MIRRORED:
        os.makedirs(name, exist_ok=True)
    before, folders = json.loads(Path(STATE).read_text() if os.path.exists(STATE) else "[{}, []]")
    sent = set(folders)
    received = unpack_incoming(sent) if os.path.exists(INCOMING) else set()
    now = dict(scan(sent))
    with gzip.open(OUTGOING, "wt", compresslevel=1) as entries:
        for path in before.keys() - now.keys() - received:
            print(json.dumps([path, 0, 0, ""]), file=entries)
        for path, signature in now.items():
            if (
                signature != before.get(path)
                and path not in received
                and os.access(path, os.R_OK, follow_symlinks=False)
            ):
                print(json.dumps([path, *signature[:2], base64.b64encode(content(path)).decode()]), file=entries)
    Path(STATE).write_text(json.dumps([now, sorted(sent)]))


def run(argv: list[str]) -> int:
    from supervisor import supervise  # type: ignore[import-not-found]

    def exec_command() -> None:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(1, 2)
        os.execv(argv[0], argv)

    return int(supervise(exec_command, lifeline=0))


if __name__ == "__main__":
    if sys.argv[1] == "run":
        sys.exit(run(sys.argv[2:]))
    sync()
