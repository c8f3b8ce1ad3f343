"""Text files as a model sees them, with plain newlines, and as they are stored, which an edit must not disturb."""

import codecs
import difflib
import re
from dataclasses import dataclass, replace
from typing import Self

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import clip, count

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_LONGEST_DIFF = 100_000


@dataclass(frozen=True)
class TextFile:
    stored: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    @classmethod
    def load(cls, data: bytes) -> Self:
        bom = next((bom for bom in _BOMS if data.startswith(bom)), b"")
        encoding = _BOMS.get(bom, "utf-8")
        if encoding == "utf-8" and b"\0" in data[:8000]:
            raise ArenaError(f"It is a binary file of {len(data):,} bytes. Use execute to work on it.")
        try:
            return cls(data[len(bom) :].decode(encoding), encoding, bom)
        except UnicodeDecodeError:
            # Any bytes survive a round trip through Latin-1.
            return cls(data.decode("latin-1"), "latin-1")

    @property
    def text(self) -> str:
        return self.stored.replace("\r\n", "\n")

    def dump(self) -> bytes:
        return self.bom + self.stored.encode(self.encoding)

    def rewritten(self, content: str) -> Self:
        encoding = "utf-8" if self.encoding == "latin-1" and max(content, default="") > "\xff" else self.encoding
        return replace(self, stored=self._with_own_newlines(content), encoding=encoding)

    def edited(self, old: str, new: str, everywhere: bool) -> Self:
        if not old:
            raise ArenaError("old_string is empty. Give the text to replace, or use write_file.")
        if old == new:
            raise ArenaError("old_string and new_string are the same, so nothing changed.")
        pattern = re.compile(r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old))))
        replacement = self._with_own_newlines(new)
        stored, found = pattern.subn(lambda _: replacement, self.stored)
        if not found:
            raise ArenaError("old_string is not in the file. Read the file and copy the text exactly.")
        if found > 1 and not everywhere:
            raise ArenaError(
                f"old_string occurs {found} times. Include more of the text around it, or give replace_all=true."
            )
        return replace(self, stored=stored)

    def page(self, offset: int, limit: int, room: int) -> str:
        lines = re.findall(r"[^\n]*\n|[^\n]+", self.text)
        if not lines:
            return "[The file is empty.]"
        if offset >= len(lines):
            raise ArenaError(f"It has only {count(len(lines), 'line')}. Give a smaller offset.")
        start = end = max(offset, 0)
        used = 0
        for line in lines[start : start + max(limit, 1)]:
            used += len(line)
            if used > room and end > start:
                break
            end += 1
        shown = clip("".join(lines[start:end]), room)
        if end < len(lines):
            return f"{shown}[Lines {start + 1}-{end} of {len(lines)}. Give offset={end} to read on.]"
        return shown

    def diff(self, after: Self, path: str) -> str:
        lines = difflib.unified_diff(
            self.text.splitlines(), after.text.splitlines(), f"a/{path}", f"b/{path}", lineterm=""
        )
        return clip("\n".join(lines), _LONGEST_DIFF)

    def _with_own_newlines(self, text: str) -> str:
        mostly_crlf = 2 * self.stored.count("\r\n") > self.stored.count("\n")
        return re.sub(r"\r?\n", "\r\n", text) if mostly_crlf else text
