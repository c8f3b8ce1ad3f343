"""The manager's side of inside/remote.py: a local copy of a remote tree, so that files and patches need no request."""

import base64
import errno
import gzip
import io
import json
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from arena_mcp.patches.files import Blob, Folder, git_mode
from arena_mcp.sandbox.inside.remote import MIRRORED
from arena_mcp.sandbox.trees import walk


def pack(root: Path, paths: Iterable[str], prefix: str = "") -> bytes:
    """Archive the current state of these paths under `root`. A folder includes its contents."""
    entries = (
        json.dumps([prefix + path, *rest]) for top in dict.fromkeys(paths) for path, *rest in _entries(root, top)
    )
    return gzip.compress("".join(f"{entry}\n" for entry in entries).encode(), compresslevel=1)


def _entries(root: Path, top: str) -> Iterator[tuple[str, int, int, str]]:
    folder = Folder(root)
    status = folder.status(top)
    below = [f"{top}/{path}" for path, _ in walk(root / top)] if status and stat.S_ISDIR(status.st_mode) else []
    for path in (top, *below):
        status, blob = folder.status(path), folder.get(path)
        data = base64.b64encode(blob.data).decode() if blob else ""
        yield (path, status.st_mode, status.st_mtime_ns, data) if status else (path, 0, 0, "")


def unpack(root: Path, packed: bytes) -> None:
    """A command could have forged the archive, so only paths in the mirrored folders are written."""
    with gzip.open(io.BytesIO(packed), "rt") as entries:
        for name, mode, _, data in map(json.loads, entries):
            top, _, path = name.partition("/")
            if top not in MIRRORED or {"", ".", ".."} & set(path.split("/")):
                continue
            try:
                if mode:
                    Folder(root / top).put(path, Blob(git_mode(mode), base64.b64decode(data)))
                else:
                    Folder(root / top).remove(path, links=False)
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG):
                    raise
