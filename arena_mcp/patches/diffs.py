"""Writing git's patch format. No git runs, so no configuration or attribute of anyone's can change the result."""

import base64
import difflib
import hashlib
import os
import string
import zlib
from collections.abc import Iterator

from arena_mcp.patches.files import SYMLINK, Blob

NO_NEWLINE = "\\ No newline at end of file\n"
LENGTHS = string.ascii_uppercase + string.ascii_lowercase
"""The letter that starts a line of a binary patch tells how many bytes it holds."""
ESCAPES = {7: "a", 8: "b", 9: "t", 10: "n", 11: "v", 12: "f", 13: "r", 34: '"', 92: "\\"}
_CONTEXT = 3
_MAX_MATCHED_LINES = 20_000
"""Matching is quadratic at worst. A longer stretch is replaced whole."""


def file_diff(path: str, old: Blob | None, new: Blob | None) -> str:
    if old == new:
        return ""
    if old and new and (old.mode == SYMLINK) != (new.mode == SYMLINK):
        return file_diff(path, old, None) + file_diff(path, None, new)
    a, b = _quote(f"a/{path}"), _quote(f"b/{path}")
    head = f"diff --git {a} {b}\n"
    if not old and new:
        head += f"new file mode {new.mode:o}\n"
    elif old and not new:
        head += f"deleted file mode {old.mode:o}\n"
    elif old and new and old.mode != new.mode:
        head += f"old mode {old.mode:o}\nnew mode {new.mode:o}\n"
    if old and new and old.data == new.data:
        return head

    before, after = (blob.data if blob else b"" for blob in (old, new))
    mode = f" {old.mode:o}" if old and new and old.mode == new.mode else ""
    if not (_is_text(before) and _is_text(after)):
        return f"{head}index {blob_id(old)}..{blob_id(new)}{mode}\nGIT binary patch\n{_literal(after)}"
    head += f"index {blob_id(old)[:7]}..{blob_id(new)[:7]}{mode}\n"
    if before == after:
        return head
    tab = "\t" if " " in path else ""
    head += f"--- {a + tab if old else '/dev/null'}\n+++ {b + tab if new else '/dev/null'}\n"
    return head + "".join(_hunks(lines(before.decode()), lines(after.decode())))


def blob_id(blob: Blob | None) -> str:
    if blob is None:
        return "0" * 40
    return hashlib.sha1(b"blob %d\0%b" % (len(blob.data), blob.data), usedforsecurity=False).hexdigest()


def lines(text: str) -> list[str]:
    """With their endings. Only a line feed ends one, unlike in `str.splitlines`."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def _is_text(data: bytes) -> bool:
    """A patch is a string, so bytes that are not UTF-8 travel as binary."""
    try:
        return "\0" not in data.decode()
    except UnicodeDecodeError:
        return False


def _quote(path: str) -> str:
    spelled = "".join(
        f"\\{ESCAPES[byte]}" if byte in ESCAPES else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
        for byte in os.fsencode(path)
    )
    return path if spelled == path else f'"{spelled}"'


def _literal(data: bytes) -> str:
    packed = zlib.compress(data)
    pieces = (packed[start : start + 52] for start in range(0, len(packed), 52))
    rows = "".join(f"{LENGTHS[len(piece) - 1]}{base64.b85encode(piece, pad=True).decode()}\n" for piece in pieces)
    return f"literal {len(data)}\n{rows}\n"


class _Matcher(difflib.SequenceMatcher[str]):
    """Matches only what lies between the common start and end, which is little for the usual edit."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[difflib.Match]:
        old, new = self._old, self._new
        shorter = min(len(old), len(new))
        start = next((n for n in range(shorter) if old[n] != new[n]), shorter)
        end = next((n for n in range(shorter - start) if old[-1 - n] != new[-1 - n]), shorter - start)
        a, b = old[start : len(old) - end], new[start : len(new) - end]
        middle = difflib.SequenceMatcher(None, a, b).get_matching_blocks() if len(a) <= _MAX_MATCHED_LINES else []
        blocks = [(0, 0, start), *((i + start, j + start, n) for i, j, n in middle)]
        blocks.append((len(old) - end, len(new) - end, end))
        return [*(difflib.Match(*block) for block in blocks if block[2]), difflib.Match(len(old), len(new), 0)]


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes(_CONTEXT):
        yield f"@@ -{_span(group[0][1], group[-1][2])} +{_span(group[0][3], group[-1][4])} @@\n"
        for kind, old_start, old_end, new_start, new_end in group:
            yield from _marked(" " if kind == "equal" else "-", old[old_start:old_end])
            if kind != "equal":
                yield from _marked("+", new[new_start:new_end])


def _span(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, rows: list[str]) -> Iterator[str]:
    return (mark + row if row.endswith("\n") else f"{mark}{row}\n{NO_NEWLINE}" for row in rows)
