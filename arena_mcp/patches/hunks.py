"""Finding where hunks belong in a file, ignoring what editors change: line endings, trailing spaces and a BOM.

`git apply` cannot do this part. Its `--ignore-whitespace` also ignores indentation and adds LF lines to a CRLF file.
It also forgets one hunk's offset when it places the next, so a hunk with little context can land on the wrong line.
"""

from contextlib import suppress

from arena_mcp.domain.text import one_line
from arena_mcp.patches.parser import CHECK_BASE, Hunk, PatchError, lines


def fit_hunks(hunks: list[Hunk], data: bytes, path: str) -> list[Hunk]:
    """Rewrite the hunks to match `data` byte for byte, or raise an error that names the line that differs."""
    file = lines(data.decode(errors="surrogateescape"))
    try:
        return _fit(hunks, file, path)
    except PatchError:
        # If the file uses the Windows code page, the patch was converted from that when it was read.
        with suppress(PatchError, UnicodeError):
            return _fit([_in_windows_code_page(hunk) for hunk in hunks], file, path)
        raise


def contains_result(data: bytes, hunks: list[Hunk]) -> bool:
    """Whether the file looks as it would after the hunks were applied."""
    file, shift = _stripped(lines(data.decode(errors="surrogateescape"))), 0
    for hunk in hunks:
        before, after = _stripped(hunk.old_lines), _stripped(hunk.new_lines)
        rest = file[hunk.start + shift :]
        # If both versions match, one is a prefix of the other, and the longer one is the better evidence.
        if rest[: len(after)] != after or (rest[: len(before)] == before and len(before) >= len(after)):
            return False
        shift += len(after) - len(before)
    return True


def _fit(hunks: list[Hunk], file: list[str], path: str) -> list[Hunk]:
    fitted, stripped, end, offset = list[Hunk](), _stripped(file), 0, 0
    for number, hunk in enumerate(hunks, 1):
        old = hunk.old_lines
        exact = _locate(file, old, hunk.start + offset, end)
        start = exact if exact is not None else _locate(stripped, _stripped(old), hunk.start + offset, end)
        if start is None:
            raise PatchError(f"The patch does not apply to {path}: hunk {number} {_mismatch(file, hunk)}. {CHECK_BASE}")
        if hunk.has_changes:
            placed = Hunk(start, hunk.rows) if exact is not None else _with_lines_of(file, hunk, start)
            fitted.append(_with_final_newlines(placed, file))
        end, offset = start + len(old), start - hunk.start
    return fitted


def _with_lines_of(file: list[str], hunk: Hunk, start: int) -> Hunk:
    """The hunk with the file's own version of each old line, and the file's line ending on each added line."""
    ending = "\r\n" if file[max(min(start, len(file) - 1) - 1, 0)].endswith("\r\n") else "\n"
    originals, rows = iter(file[start : start + len(hunk.old_lines)]), []
    for mark, line in hunk.rows:
        if mark != "+":
            line = next(originals)
        elif line.endswith("\n"):
            line = line.rstrip("\r\n") + ending
        rows.append((mark, line))
    return Hunk(start, rows)


def _with_final_newlines(hunk: Hunk, file: list[str]) -> Hunk:
    """Add a newline to any line that lacks one and will not be last. git would join it to the next line."""
    if file and hunk.start == len(file) and not file[-1].endswith("\n"):
        hunk = Hunk(hunk.start - 1, [(" ", file[-1]), *hunk.rows])
    following = len(hunk.new_lines) + max(len(file) - hunk.start - len(hunk.old_lines), 0)
    rows = []
    for mark, line in hunk.rows:
        following -= mark != "-"
        if mark == "-" or line.endswith("\n") or not following:
            rows.append((mark, line))
        else:
            rows += [("-", line)] * (mark == " ") + [("+", line + "\n")]
    return Hunk(hunk.start, rows)


def _in_windows_code_page(hunk: Hunk) -> Hunk:
    rows = [(mark, line.encode("cp1252").decode(errors="surrogateescape")) for mark, line in hunk.rows]
    return Hunk(hunk.start, rows)


def _stripped(rows: list[str]) -> list[str]:
    return [row.removeprefix("\ufeff").rstrip() for row in rows]


def _locate(file: list[str], wanted: list[str], near: int, earliest: int) -> int | None:
    if earliest <= near <= len(file) and file[near : near + len(wanted)] == wanted:
        return near
    starts = range(earliest, len(file) - len(wanted) + 1) if wanted else ()
    found = (at for at in starts if file[at] == wanted[0] and file[at : at + len(wanted)] == wanted)
    return min(found, key=lambda at: abs(at - near), default=None)


def _mismatch(file: list[str], hunk: Hunk) -> str:
    for at, line in enumerate(_stripped(hunk.old_lines), hunk.start):
        if at >= len(file):
            return f'expects "{one_line(line)}" at line {at + 1}, but the file ends at line {len(file)}'
        if line != file[at].rstrip():
            return f'expects "{one_line(line)}" at line {at + 1}, but the file has "{one_line(file[at])}"'
    return f"does not fit at line {hunk.start + 1}"
