"""A snapshot on disk.

snapshots/<key>            a link to the newest build, made only once that is complete
snapshots/<key>.<build>/
    tree/                  what forks start from
    git/                   the one commit, where no command can reach it
    originals/             .gitignore files, and files as they were before setup changed them
    notes/                 cached results about it, such as the judge's
    *-cache/, shares-*     for later snapshots of the same project (see sharing/)
    listing.json, record.json
"""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from arena_mcp.sandbox.snapshots.baseline import Listing

FORMAT = 1
RECIPE_CHARS = 8
"""A key starts with this much of its recipe, so that similar snapshots can be found by name."""


class SharedInstall(BaseModel):
    """What a snapshot of another commit may take from this one."""

    paths: list[str]
    """Relative to the tree."""
    read: list[str]
    """Files of the repository that may have gone into them, other than its dependency files."""
    date: str | None
    variant: str = ""
    """A hash of the dependencies that were listed, if npm can change the install to fit another list."""
    adjusted: list[str | None] = []
    """The dates of the commits for which npm has done so."""


class SnapshotRecord(BaseModel):
    """Its file's modification time is when the snapshot was last used."""

    key: str
    recipe: str
    """A hash of everything in the key except the repository: backend, toolchain and setup."""
    repo_digest: str
    backend: str
    bytes: int = 0
    files: int = 0
    relocated: list[str] = []
    """Files of the tree that contain its absolute path."""
    family: str | None = None
    """A hash of the recipe and the file names. Snapshots with the same hash may share an install."""
    installed: float = 0
    """When the setup command ran, here or in the snapshot that this one took its dependencies from."""
    setup_read: list[str] | None = None
    """The challenge's files that setup read, if that is known."""
    shared: SharedInstall | None = None
    warnings: list[str] = []
    """What setup had to give up, such as the date or the version of Python."""
    remote: str | None = None
    """The name of its copy at a remote service."""


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def read_record(folder: Path) -> SnapshotRecord | None:
    try:
        return SnapshotRecord.model_validate(json.loads((folder / "record.json").read_bytes()))
    except (OSError, ValueError):
        return None


def read_listing(folder: Path) -> Listing:
    saved = json.loads((folder / "listing.json").read_bytes())
    files = {path: stamp and tuple(stamp) for path, stamp in saved["files"].items()}
    return Listing(files, set(saved["altered"]), set(saved["products"]), set(saved.get("generated", ())))


def save(folder: Path, record: SnapshotRecord, listing: Listing) -> None:
    # The json module, because file names need not be valid Unicode.
    (folder / "listing.json").write_text(json.dumps(vars(listing), default=sorted))
    (folder / "record.json").write_text(json.dumps(vars(record), default=vars))


def is_current(folder: Path) -> bool:
    """Whether this is the newest build of its key."""
    try:
        return folder.with_suffix("").readlink().name == folder.name
    except OSError:
        return False


def builds(home: Path, prefix: str = "") -> Iterator[Path]:
    return (path for path in (home / "snapshots").glob(f"{prefix}*.*") if path.is_dir() and not path.is_symlink())
