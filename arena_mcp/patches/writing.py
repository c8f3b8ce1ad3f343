"""Changing files in a user's own folder: all of them or none, and nothing outside it. Every function here blocks."""

import os
import stat
import tempfile
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import listed, printable
from arena_mcp.patches.diffs import FileVersions
from arena_mcp.patches.files import EXECUTABLE, SYMLINK, Blob, Folder
from arena_mcp.patches.merging import ConflictError, merged

Changes = Mapping[str, Blob | None]
"""The new content of each path. None deletes it."""


def plan_changes(root: Path, files: Sequence[FileVersions]) -> Changes:
    """What must be written to carry these changes over to the folder as it is now. It refuses any conflict."""
    changes, conflicts = {}, []
    deleted = {path for path, _, new in files if not new}
    for path, old, new in files:
        try:
            _check_path(root, path, new, deleted)
            current = None if not old and _is_renamed_by_case(root, path, deleted) else Folder(root).get(path)
            if (result := merged(old, new, current)) != current:
                changes[path] = result
        except ConflictError as conflict:
            conflicts.append(f"{printable(path)} {conflict}")
        except OSError as error:
            conflicts.append(f"{printable(path)} cannot be read ({error.strerror})")
    if conflicts:
        raise ArenaError(
            f"Nothing was changed in {root}: {listed(conflicts, 10)}. "
            "Undo or stash what is in the way and apply again, or race again on the folder as it is now."
        )
    return changes


def write_changes(root: Path, changes: Changes) -> None:
    """New files are written aside first, so that only renames touch the user's files, and those can be undone."""
    path = "."
    try:
        with tempfile.TemporaryDirectory(prefix=".arena-apply-", dir=root) as aside, ExitStack() as undo:
            staged = {path: Path(aside, str(number)) for number, path in enumerate(changes)}
            for path, blob in changes.items():
                if blob:
                    _stage(staged[path], blob, root / path)
            for path, blob in sorted(changes.items(), key=lambda change: change[1] is not None):  # deletions first
                _replace(root, path, staged[path] if blob else None, staged[path].with_suffix(".old"), undo)
            undo.pop_all()
    except OSError as error:
        raise ArenaError(
            f"Nothing was changed in {root}: cannot write {printable(path)} ({error.strerror}). "
            "Check its permissions and the free space, and apply again."
        ) from None
    for path in (path for path, blob in changes.items() if not blob):
        Folder(root).remove_empty_parents(path)


def _check_path(root: Path, path: str, new: Blob | None, deleted: set[str]) -> None:
    if _enters_git(path):
        raise ConflictError("is inside .git, which Arena never writes to")
    for parent in reversed(PurePosixPath(path).parents[:-1]):
        if str(parent) in deleted:
            break
        if (root / parent).is_symlink():
            raise ConflictError(f"is reached through the link {printable(str(parent))}")
        if new and (root / parent).exists() and not (root / parent).is_dir():
            raise ConflictError(f"needs a folder where the file {printable(str(parent))} is")
    if new and new.mode == SYMLINK:
        target = Path(os.path.realpath((root / path).parent / os.fsdecode(new.data)))
        if not target.is_relative_to(root) or _enters_git(str(target.relative_to(root))):
            raise ConflictError("would be a link to outside the folder or into .git")
    if new and (status := Folder(root).status(path)) and stat.S_ISDIR(status.st_mode):
        inside = {f"{path}/{name}" for name, _ in Folder(root / path).walk(lambda _: True)}
        if inside - deleted:
            raise ConflictError("is a folder with files in it")


def _is_renamed_by_case(root: Path, path: str, deleted: set[str]) -> bool:
    """Where letter case is ignored, as on macOS, the new name finds the file that is about to be deleted."""
    here = Folder(root).status(path)
    old_names = (Folder(root).status(name) for name in deleted if here and name.casefold() == path.casefold())
    return any(here and old and os.path.samestat(here, old) for old in old_names)


def _enters_git(path: str) -> bool:
    """File systems may ignore letter case, invisible characters and final dots, or have short names."""
    visible = "".join(character for character in path if unicodedata.category(character) != "Cf")
    return any(name.rstrip(". ") in (".git", "git~1") for name in visible.casefold().split("/"))


def _stage(staged: Path, blob: Blob, replaces: Path) -> None:
    """A file keeps its permissions, such as being private. git's modes tell only whether it is executable."""
    Folder(staged.parent).put(staged.name, blob)
    if blob.mode == SYMLINK or replaces.is_symlink() or not replaces.is_file():
        return
    mode = stat.S_IMODE(replaces.stat().st_mode)
    if bool(mode & stat.S_IXUSR) != (blob.mode == EXECUTABLE):
        mode = mode | (mode & 0o444) >> 2 if blob.mode == EXECUTABLE else mode & ~0o111
    staged.chmod(mode)


def _replace(root: Path, path: str, staged: Path | None, backup: Path, undo: ExitStack) -> None:
    for parent in (root / parent for parent in reversed(PurePosixPath(path).parents[:-1])):
        if parent.is_symlink() or not parent.is_dir():  # Creating it fails if a link or a file has taken its name.
            parent.mkdir()
            undo.callback(parent.rmdir)
    if os.path.lexists(root / path):
        _move(root / path, backup, undo)
    if staged:
        _move(staged, root / path, undo)


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    source.rename(target)
    undo.callback(target.rename, source)
