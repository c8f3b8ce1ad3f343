"""Reading and editing text files. A model sees plain newlines; the file keeps its encoding, BOM and line endings."""

import re
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Self

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import clip, count
from arena_mcp.patches.diffs import text_diff
from arena_mcp.sandbox.trees import off_loop

MAX_DIFF_CHARS = 100_000


@dataclass(frozen=True)
class TextFile:
    stored: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def load(cls, data: bytes) -> Self:
        from bs4 import UnicodeDammit  # imported here to keep the manager's start fast

        # A BOM takes precedence. Any bytes survive a round trip through Latin-1.
        decoded = UnicodeDammit(data, user_encodings=["utf-8", "latin-1"])
        stored = decoded.unicode_markup or ""
        if "\0" in stored[:8000]:
            raise ArenaError(f"It is a binary file of {len(data):,} bytes. Use execute to work on it.")
        return cls(stored, decoded.original_encoding or "utf-8", bom=data[: len(data) - len(decoded.markup)])

    @property
    def text(self) -> str:
        return self.stored.replace("\r\n", "\n")

    def dump(self) -> bytes:
        return self.bom + self.stored.encode(self.encoding)

    def rewritten(self, content: str) -> Self:
        encoding = "utf-8" if self.encoding == "latin-1" and max(content, default="") > "\xff" else self.encoding
        return replace(self, stored=self._with_file_line_endings(content), encoding=encoding)

    def edited(self, old: str, new: str, replace_all: bool) -> Self:
        if not old:
            raise ArenaError("old_string is empty. Give the text to replace, or use write_file.")
        if old == new:
            raise ArenaError("old_string and new_string are the same, so nothing changed.")
        kept = self._split(old.replace("\r\n", "\n"))
        if not (found := len(kept) - 1):
            raise ArenaError("old_string is not in the file. Read the file and copy the text exactly.")
        if found > 1 and not replace_all:
            raise ArenaError(
                f"old_string occurs {found} times. Include more of the text around it, or give replace_all=true."
            )
        return replace(self, stored=self._with_file_line_endings(new).join(kept))

    def page(self, offset: int, limit: int, max_chars: int) -> str:
        lines = re.findall(r"[^\n]*\n|[^\n]+", self.text)
        if not lines:
            return "[The file is empty.]"
        if offset >= len(lines):
            raise ArenaError(f"It has only {count(len(lines), 'line')}. Give a smaller offset.")
        start = end = max(offset, 0)
        used = 0
        for line in lines[start : start + max(limit, 1)]:
            used += len(line)
            if used > max_chars and end > start:
                break
            end += 1
        shown = clip("".join(lines[start:end]), max_chars)
        if end < len(lines):
            return f"{shown}[Lines {start + 1}-{end} of {len(lines)}. Give offset={end} to read on.]"
        return shown

    async def diff(self, after: Self, path: str) -> str:
        """The diff that the log shows for a change."""
        return clip(await off_loop(text_diff, path, self.text, after.text), MAX_DIFF_CHARS)

    def _split(self, separator: str) -> list[str]:
        """Like `self.text.split`, but the parts keep their own line endings.

        The separator can be a whole file, which as a regular expression would be slow to compile and stay in its cache.
        """
        crlf_at = [match.start() - before for before, match in enumerate(re.finditer("\r\n", self.stored))]
        parts, start = [], 0
        for part in self.text.split(separator):
            end = start + len(part)
            parts.append(self.stored[start + bisect_left(crlf_at, start) : end + bisect_left(crlf_at, end)])
            start = end + len(separator)
        return parts

    def _with_file_line_endings(self, text: str) -> str:
        mostly_crlf = 2 * self.stored.count("\r\n") > self.stored.count("\n")
        return re.sub(r"\r?\n", "\r\n", text) if mostly_crlf else text
