"""Computing the new content of files with `git apply`.

git sees only regular files named 0, 1, 2 and so on in a scratch folder. No path, symlink or attribute from the
repository or the patch reaches it.
"""

import errno
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace

from arena_mcp.patches.files import MAX_READ_BYTES, blob_id
from arena_mcp.patches.git import failure_reason, git_error, scratch_repository
from arena_mcp.patches.hunks import fit_hunks
from arena_mcp.patches.parser import REMAKE, FileChange, PatchError

_APPLY = ("apply", "--unidiff-zero", "--whitespace=nowarn")
_MEMORY_LIMIT = {"GIT_ALLOC_LIMIT": str(2 * MAX_READ_BYTES)}
"""A few bytes of binary patch can describe a file of any size."""
_DISK_ERRORS = [os.strerror(number) for number in (errno.ENOSPC, errno.EDQUOT, errno.EIO)]


@dataclass(frozen=True)
class ContentChange:
    path: str
    old: bytes
    change: FileChange


class _RejectedError(Exception):
    """`git apply` did not accept the patch."""


def new_contents(files: list[ContentChange]) -> list[bytes]:
    """The content of each file after its change. This takes one git process."""
    files = [_fitted(file) for file in files]
    try:
        return _git_apply(files)
    except (_RejectedError, UnicodeError):
        return [_apply_alone(file) for file in files]  # To find the file that is at fault.


def _fitted(file: ContentChange) -> ContentChange:
    hunks = file.change.hunks and fit_hunks(file.change.hunks, file.old, file.path)
    return replace(file, change=replace(file.change, hunks=hunks))


def _apply_alone(file: ContentChange) -> bytes:
    try:
        return _git_apply([file])[0]
    except (_RejectedError, UnicodeError) as error:
        raise PatchError(f"The patch's data for {file.path} is damaged or too large ({error}). {REMAKE}") from None


def _git_apply(files: list[ContentChange]) -> list[bytes]:
    edited = {str(number): file for number, file in enumerate(files) if file.change.edits_content}
    if not edited:
        return [file.old for file in files]
    patch = "".join(line for name, file in edited.items() for line in _patch_lines(name, file))
    with scratch_repository() as repository:
        for name, file in edited.items():
            (repository.folder / name).write_bytes(file.old)
        done = repository.run(*_APPLY, stdin=patch.encode(errors="surrogateescape"), env=_MEMORY_LIMIT)
        # At damaged binary data, git reports an error and skips the rest of the patch, but may still exit with 0.
        if done.returncode or b"error: " in done.stderr:
            reason = failure_reason(done)
            if done.returncode < 0 or any(line.endswith(tuple(_DISK_ERRORS)) for line in reason.splitlines()):
                raise git_error(reason)
            raise _RejectedError(reason.splitlines()[0])
        if any((repository.folder / name).stat().st_size > MAX_READ_BYTES for name in edited):
            raise _RejectedError(f"the result is larger than {MAX_READ_BYTES:,} bytes")
        results = {name: (repository.folder / name).read_bytes() for name in edited}
    return [results.get(str(number), file.old) for number, file in enumerate(files)]


def _patch_lines(name: str, file: ContentChange) -> Iterator[str]:
    yield f"diff --git a/{name} b/{name}\n"
    if file.change.binary:
        yield f"index {blob_id(file.old)}..{file.change.new_id}\nGIT binary patch\n{file.change.binary}\n"
        return
    yield f"--- a/{name}\n+++ b/{name}\n"
    shift = 0
    for hunk in file.change.hunks:
        old, new = len(hunk.old_lines), len(hunk.new_lines)
        yield f"@@ -{hunk.start + 1},{old} +{hunk.start + shift + 1},{new} @@\n"
        for mark, line in hunk.rows:
            yield mark + line if line.endswith("\n") else f"{mark}{line}\n\\ No newline at end of file\n"
        shift += new - old
