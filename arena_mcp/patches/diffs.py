"""Making diffs with git.

The contents are imported into a scratch repository and never checked out, so a `.gitattributes` file or a symlink
among them is only data. Every function here blocks.
"""

import os
import re
from collections.abc import Iterator, Sequence

from arena_mcp.domain.text import decode
from arena_mcp.patches.files import REGULAR, Blob
from arena_mcp.patches.git import ScratchRepository, scratch_repository

FileVersions = tuple[str, Blob | None, Blob | None]
"""A path, the old file and the new file. None means that the file does not exist."""

_DIFF = ("diff-tree", "--stdin", "--always", "-r", "--patch", "--no-renames", "--no-ext-diff", "--no-textconv")
_AS_TEXT = (*_DIFF, "--text")
_AS_BINARY = ("-c", "diff.default.binary=true", *_DIFF, "--binary")
_COMMIT_ID = re.compile(r"^[0-9a-f]{40}\n", re.MULTILINE)
_REVERSE_DATA = re.compile(r"(?<=\n\n)(?:literal|delta) \d+\n[^ ]*?\n\n")
"""git adds the data to undo a binary change. With it, deleting a large file would exceed the limit on a patch."""
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_MAX_PREVIEW_CHARS = 50_000


def file_diffs(files: Sequence[FileVersions]) -> list[str]:
    """The patch for each file, in git's format. It is empty for a file that has not changed."""
    changed = {number: file for number, file in enumerate(files) if file[1] != file[2]}
    if not changed:
        return [""] * len(files)
    with scratch_repository() as repository:
        stream = b"".join(part for file in changed.values() for part in _import_commands(*file))
        ids = repository.output("fast-import", "--quiet", "--depth=0", stdin=stream).split()
        commits = dict(zip(changed, ids, strict=True))
        binary = {number: commits.pop(number) for number, (_, *blobs) in changed.items() if any(map(_is_binary, blobs))}
        diffs = _diff_commits(repository, commits, _AS_TEXT)
        for number, diff in _diff_commits(repository, binary, _AS_BINARY).items():
            diffs[number] = _REVERSE_DATA.sub("", diff)
    for number, preview in _previews({number: changed[number] for number in binary}).items():
        diffs[number] += preview
    return [diffs.get(number, "") for number in range(len(files))]


def text_diff(path: str, before: str, after: str) -> str:
    """A unified diff of one file, for display. It has no final newline, and is empty if no line has changed."""
    texts = [text + "\n" if text and not text.endswith("\n") else text for text in (before, after)]
    [diff] = text_diffs([(texts[0], texts[1])])
    hunks = diff.partition("\n+++ b/file\n")[2].removesuffix("\n")
    return hunks and f"--- a/{path}\n+++ b/{path}\n{hunks}"


def text_diffs(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """A readable diff for each pair of old and new text. It ignores line endings and is never binary."""

    def readable(text: str) -> Blob:
        return Blob(REGULAR, text.replace("\r\n", "\n").replace("\0", " ").encode(errors="replace"))

    return file_diffs([("file", readable(before), readable(after)) for before, after in pairs])


def _previews(files: dict[int, FileVersions]) -> dict[int, str]:
    """Text that is not UTF-8 travels as binary data. Its hunks follow as comments, which `git apply` skips."""
    contents = {number: [blob.data if blob else b"" for blob in blobs] for number, (_, *blobs) in files.items()}
    texts = {n: (decode(old), decode(new)) for n, (old, new) in contents.items() if not _NOT_TEXT.search(old + new)}
    hunks = (diff[diff.find("\n@@") + 1 :] for diff in text_diffs(list(texts.values())))
    return {
        number: "".join(f"#{line}\n" for line in text.split("\n")[:-1])
        for number, text in zip(texts, hunks, strict=True)
        if text.startswith("@@") and len(text) <= _MAX_PREVIEW_CHARS
    }


def _import_commands(path: str, old: Blob | None, new: Blob | None) -> Iterator[bytes]:
    """Input for `git fast-import`: commit the old file alone, then the new file, and print the second commit's id."""
    quoted = b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
    for blob in (old, new):
        yield b"commit refs/heads/main\nmark :1\ncommitter Arena <arena@localhost> 0 +0000\ndata 0\ndeleteall\n"
        if blob:
            yield b'M %o inline "%b"\ndata %d\n' % (blob.mode, quoted, len(blob.data))
            yield blob.data
        yield b"\n"
    yield b"get-mark :1\n"


def _diff_commits(repository: ScratchRepository, commits: dict[int, bytes], command: Sequence[str]) -> dict[int, str]:
    if not commits:
        return {}
    output = repository.output(*command, stdin=b"".join(commit + b"\n" for commit in commits.values()))
    return dict(zip(commits, _COMMIT_ID.split(output.decode(errors="replace"))[1:], strict=True))


def _is_binary(blob: Blob | None) -> bool:
    """A patch is stored as a string, so a file that is not UTF-8 counts as binary."""
    try:
        return blob is not None and "\0" in blob.data.decode()
    except UnicodeDecodeError:
        return True
