"""Finding the changes in a patch as people save it: git's format or `diff -u`, in a mail or not, with LF or CRLF."""

import os
import re
from dataclasses import dataclass, field

from arena_mcp.domain.errors import ArenaError
from arena_mcp.patches.files import git_mode

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@")
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_HEADER = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|rename from|rename to|copy from|copy to|index"
    r"|similarity index|dissimilarity index) (.+)"
)
_UNESCAPED = {b"a": b"\a", b"b": b"\b", b"t": b"\t", b"n": b"\n", b"v": b"\v", b"f": b"\f", b"r": b"\r"}
REMAKE = "Make it again with `git diff --binary`."
CHECK_BASE = "Check that it was made against this version of the code."


class PatchError(ArenaError):
    """A patch that cannot be read or does not apply. The message says where."""


@dataclass
class Hunk:
    start: int
    """Where its old lines begin, counted from 0."""
    rows: list[tuple[str, str]] = field(default_factory=list)
    """A mark (space, minus or plus) and a line."""

    @property
    def old_lines(self) -> list[str]:
        return [line for mark, line in self.rows if mark != "+"]

    @property
    def new_lines(self) -> list[str]:
        return [line for mark, line in self.rows if mark != "-"]

    @property
    def has_changes(self) -> bool:
        return any(mark != " " for mark, _ in self.rows)


@dataclass
class FileChange:
    old: str | None
    new: str | None
    """As written, with any `a/` or `b/`. None for a file that is added or deleted."""
    git: bool = False
    mode: int | None = None
    moves: bool = False
    copies: bool = False
    old_id: str = ""
    new_id: str = ""
    hunks: list[Hunk] = field(default_factory=list)
    binary: str = ""
    """The encoded data of a binary patch, which git decodes."""
    lines_in_binary: int = 0
    """For text that is not UTF-8, the lines added and removed, from the readable diff that follows the data."""

    @property
    def edits_content(self) -> bool:
        return bool(self.binary or self.hunks)


def lines(text: str) -> list[str]:
    """Split text into lines with their endings. Unlike in `str.splitlines`, only a line feed ends a line."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])


def parse(patch: str) -> list[FileChange]:
    changes = _Parser(patch).changes()
    if not changes and patch.strip("\ufeff \t\r\n"):
        raise PatchError(f"The patch is not a unified diff: it has no `---` and `+++` lines naming a file. {REMAKE}")
    return changes


class _Parser:
    def __init__(self, patch: str) -> None:
        patch = patch.removeprefix("\ufeff")
        patch += "" if patch.endswith("\n") else "\n"
        if re.search(r"^(?:diff --git |@@ -).*\r$", patch, re.MULTILINE):
            patch = patch.replace("\r\n", "\n")
        self._lines, self._at = lines(patch), 0

    def changes(self) -> list[FileChange]:
        found = []
        while self._at < len(self._lines):
            if self._peek().startswith("diff --git "):
                found.append(self._git_change())
            elif self._at_names():
                found.append(self._text(FileChange(None, None)))
            elif self._peek().startswith("Binary files "):
                raise self._error("it names a binary file but leaves its content out")
            elif self._peek().startswith("@@ -"):
                raise self._error("this hunk belongs to no file, or the one before it is longer than its header says")
            else:
                self._at += 1
        return found

    def _peek(self, ahead: int = 0) -> str:
        return self._lines[self._at + ahead][:-1] if self._at + ahead < len(self._lines) else ""

    def _take(self) -> str:
        self._at += 1
        return self._peek(-1)

    def _error(self, reason: str) -> PatchError:
        return PatchError(f"The patch is damaged at its line {min(self._at + 1, len(self._lines))}: {reason}. {REMAKE}")

    def _at_names(self) -> bool:
        return self._peek().startswith("--- ") and self._peek(1).startswith("+++ ")

    def _git_change(self) -> FileChange:
        change = FileChange(*_both_names(self._take().removeprefix("diff --git ")), git=True)
        while header := _HEADER.fullmatch(self._peek()):
            name, value = header.groups()
            if name in ("new mode", "new file mode"):
                if not re.fullmatch(r"1[02]0[0-7]{3}", value.strip()):
                    raise self._error(f"mode {value} is not a file or a symlink, and a submodule cannot be patched")
                change.mode = git_mode(int(value, 8))
            if name == "new file mode":
                change.old = None
            elif name == "deleted file mode":
                change.new = None
            elif name.endswith(" from"):
                change.old, change.moves, change.copies = f"a/{_unquote(value)}", True, name == "copy from"
            elif name.endswith(" to"):
                change.new = f"b/{_unquote(value)}"
            elif name == "index":
                change.old_id, _, change.new_id = value.partition(" ")[0].partition("..")
            self._at += 1
        if self._peek() == "GIT binary patch":
            change.binary = self._binary()
            while self._peek().startswith("#"):
                change.lines_in_binary += self._take().startswith(("#+", "#-"))
        return self._text(change) if self._at_names() else change

    def _text(self, change: FileChange) -> FileChange:
        names = [_name(self._take()[4:]) for _ in range(2)]
        if not change.moves:
            change.old, change.new = names
        while header := _HUNK.match(self._peek()):
            self._at += 1
            change.hunks.append(self._hunk(*(int(number or 1) for number in header.groups())))
        if not change.hunks:
            raise self._error("a hunk that starts with `@@ -1,2 +1,2 @@` should follow the file's names")
        return change

    def _hunk(self, start: int, old: int, new: int) -> Hunk:
        hunk = Hunk(max(start - 1, 0) if old else start)
        while old or new or self._peek().startswith("\\"):
            if self._at >= len(self._lines) and old == new <= 3:
                break  # Editors and shells trim the blank lines of context at the end.
            line = self._peek()
            mark, text = (" ", line) if line in ("", "\r") else (line[0], line[1:])
            if mark == "\\" and hunk.rows:
                hunk.rows[-1] = hunk.rows[-1][0], hunk.rows[-1][1].removesuffix("\n")
            else:
                old, new = old - (mark != "+"), new - (mark != "-")
                if mark not in " +-" or min(old, new) < 0 or self._at >= len(self._lines):
                    raise self._error("the hunk does not have as many lines as its header says")
                hunk.rows.append((mark, f"{text}\n"))
            self._at += 1
        if re.match(r"\+(?!\+\+ )|-(?!-- |- ?$)", self._peek()):
            raise self._error("the hunk has more lines than its header says")
        return hunk

    def _binary(self) -> str:
        self._at += 1
        data = "".join(f"{row}\n" for row in iter(self._take, ""))
        if not re.fullmatch(r"(?:literal|delta) \d+\n(?:\S+\n)+", data):
            raise self._error("the binary data is incomplete")
        return data


def _both_names(text: str) -> tuple[str, str]:
    if quoted := re.fullmatch(f"({_QUOTED}) (.+)|(.+) ({_QUOTED})", text):
        return _unquote(quoted[1] or quoted[3]), _unquote(quoted[2] or quoted[4])
    # Names may contain spaces. They are equal unless this is a rename or copy, whose later lines repeat them.
    return text[: len(text) // 2], text[len(text) // 2 + 1 :]


def _name(text: str) -> str | None:
    name, _, time = text.partition("\t")
    # `diff -N` marks a missing file by dating it at the epoch.
    absent = name.strip() in ("/dev/null", "nul", "NUL") or re.match(r"1970-01-01|1969-12-31", time)
    return None if absent else _unquote(name)


def _unquote(name: str) -> str:
    if not re.fullmatch(_QUOTED, name):
        return name

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if match[1] else _UNESCAPED.get(match[2], match[2])

    return os.fsdecode(re.sub(rb"\\(?:([0-3][0-7]{2})|(.))", unescape, name[1:-1].encode(errors="replace")))
