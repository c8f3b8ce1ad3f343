"""Carrying a change over to a file that has been edited since the change was made."""

from arena_mcp.patches.files import SYMLINK, Blob
from arena_mcp.patches.git import failure_reason, git_error, scratch_repository

_MOST_CONFLICTS = 127
"""`git merge-file` exits with the number of conflicts, up to this. Any other status is an error."""


class ConflictError(Exception):
    """The message completes a sentence that starts with the file's name."""


def merged(old: Blob | None, new: Blob | None, current: Blob | None) -> Blob | None:
    """`current` with the change from `old` to `new`. None is a file that does not exist. This blocks."""
    if current:
        old, new = (_with_line_endings_of(current, blob, like=old or new) for blob in (old, new))
    if current in (old, new):
        return new
    if not old:
        raise ConflictError("already exists, with other content")
    if not current:
        raise ConflictError("no longer exists")
    if not new:
        raise ConflictError("has been edited, and the patch deletes it")
    if SYMLINK in (old.mode, new.mode, current.mode):
        raise ConflictError("is a link, or was one, and has been changed")
    return Blob(current.mode if new.mode == old.mode else new.mode, _merged_data(old.data, new.data, current.data))


def _merged_data(old: bytes, new: bytes, current: bytes) -> bytes:
    if current in (old, new):
        return new
    if old == new:
        return current
    if any(b"\0" in data for data in (old, new, current)):
        raise ConflictError("is a binary file that has been changed")
    with scratch_repository() as repository:
        for name, data in {"current": current, "old": old, "new": new}.items():
            (repository.folder / name).write_bytes(data)
        done = repository.run("merge-file", "--stdout", "current", "old", "new", stdin=b"")
    if 0 < done.returncode <= _MOST_CONFLICTS:
        raise ConflictError("has been edited where the patch changes it")
    if done.returncode:
        raise git_error(failure_reason(done))
    return done.stdout


def _with_line_endings_of(current: Blob, blob: Blob | None, *, like: Blob | None) -> Blob | None:
    """An editor or git's `autocrlf` may have converted the whole file, which would make every line a conflict."""
    before, now = _line_ending(like), _line_ending(current)
    if blob and before and now and before != now and _line_ending(blob) == before:
        return Blob(blob.mode, blob.data.replace(before, now))
    return blob


def _line_ending(blob: Blob | None) -> bytes | None:
    """None unless this is text whose lines all end alike."""
    if not blob or b"\0" in blob.data or b"\n" not in blob.data:
        return None
    return {0: b"\n", blob.data.count(b"\n"): b"\r\n"}.get(blob.data.count(b"\r\n"))
