"""Working out what a patch makes of each file. Nothing is written until all of it applies."""

from collections.abc import Callable, Iterator

from arena_mcp.domain.text import one_line
from arena_mcp.patches.diffs import blob_id, lines
from arena_mcp.patches.files import MAX_READ_BYTES, REGULAR, Blob
from arena_mcp.patches.parser import REMAKE, FileChange, Hunk, PatchError, parse

Lookup = Callable[[str], Blob | None]
_BASE = "Check that it was made against this version of the code."


def patched(patch: str, lookup: Lookup) -> dict[str, Blob | None]:
    """Each path that the patch touches, with its new content, or None if it goes."""
    results: dict[str, Blob | None] = {}

    def current(path: str) -> Blob | None:
        return results[path] if path in results else lookup(path)

    for change in parse(patch):
        source, target = _paths(change, current)
        # git states a rename or copy against the file as it was before the whole patch.
        old = ((lookup(source) if change.moves else None) or current(source)) if source else None
        if source and not old:
            raise PatchError(f"The patch does not apply: there is no file {source}. {_BASE}")
        if target and not source and current(target):
            raise PatchError(f"The patch does not apply: it adds {target}, which already exists. {_BASE}")
        data = _content(change, old, source or target or "")
        if not target and data and change.hunks:
            raise PatchError(f"The patch does not apply: {source} holds more than the patch deletes. {_BASE}")
        if source and source != target and not change.copies and not (change.moves and results.get(source)):
            results[source] = None
        if target:
            results[target] = Blob(change.mode or (old.mode if old else REGULAR), data)
    return results


def already_applied(patch: str, lookup: Lookup) -> str | None:
    """A file that holds its part of the patch as it is. Lines that are only added would apply a second time."""
    first: dict[str, FileChange] = {}
    for change in parse(patch):
        first.setdefault(_paths(change, lookup)[0] or "", change)
    for path, change in first.items():
        blob = lookup(path) if path and change.new and change.hunks else None
        if not blob or (change.old_id and blob_id(blob).startswith(change.old_id)):
            continue
        if _holds(_bare(lines(blob.data.decode(errors="surrogateescape"))), change.hunks):
            return path
    return None


def _holds(rows: list[str], hunks: list[Hunk]) -> bool:
    shift = 0
    for hunk in hunks:
        before, after = (_bare([line for mark, line in hunk.rows if mark != other]) for other in "+-")
        there = rows[hunk.start + shift :]
        # Where both fit, one begins with the other, and the longer is the better evidence.
        if there[: len(after)] != after or (there[: len(before)] == before and len(before) >= len(after)):
            return False
        shift += len(after) - len(before)
    return True


def _paths(change: FileChange, current: Lookup) -> tuple[str | None, str | None]:
    if change.moves and change.old and change.new:
        return _checked(change.old[2:]), _checked(change.new[2:])
    readings = list(_readings(change))
    if not readings:
        raise PatchError(f"The patch has a change that names no file. {REMAKE}")
    if change.old is None:
        return None, _checked(readings[0])
    path = next((path for path in readings if _is_safe(path) and current(path)), None) or _checked(readings[0])
    return path, path if change.new else None


def _readings(change: FileChange) -> Iterator[str]:
    """The paths that a change may mean, likeliest first: `diff -u` takes any two names, in any two folders."""
    names = [name.removeprefix("./") for name in (change.new, change.old) if name]
    tails = [name.partition("/")[2] or name for name in names]
    if len(names) == 2:
        prefixed = names[0] != names[1] and tails[0] == tails[1]
    else:
        prefixed = any(name.startswith(("a/", "b/", "i/", "w/", "c/", "new/", "old/")) for name in names)
    yield from [*tails, *names] if prefixed else [*names, *tails]
    if not change.git:
        for name in names:
            steps = name.replace("\\", "/").split("/")
            yield from ("/".join(steps[skipped:]) for skipped in range(len(steps)))


def _is_safe(path: str) -> bool:
    return "\0" not in path and not {"", ".", "..", ".git"} & set(path.lower().split("/"))


def _checked(path: str) -> str:
    if not _is_safe(path):
        raise PatchError(f"The patch names {path}, which is not a file of the repository. Make it from its root.")
    return path


def _content(change: FileChange, old: Blob | None, path: str) -> bytes:
    data = old.data if old else b""
    if change.binary:
        if old and not blob_id(old).startswith(change.old_id):
            raise PatchError(f"The patch does not apply: it was made for another {path}. {_BASE}")
        kind, payload = change.binary
        return payload if kind == "literal" else _delta(data, payload, path)
    if not change.hunks:
        return data
    try:
        return _edit(data.decode(errors="surrogateescape"), change.hunks, path).encode(errors="surrogateescape")
    except (PatchError, UnicodeError) as error:
        # A patch of a file in a Windows code page has been decoded on its way here.
        try:
            return _edit(data.decode("cp1252"), change.hunks, path).encode("cp1252")
        except (PatchError, UnicodeError):
            raise error if isinstance(error, PatchError) else PatchError(f"{path}: {error}. {REMAKE}") from None


def _edit(text: str, hunks: list[Hunk], path: str) -> str:
    old, new, done, drift = lines(text), list[str](), 0, 0
    for number, hunk in enumerate(hunks, 1):
        wanted = [line for mark, line in hunk.rows if mark != "+"]
        exact = _locate(old, wanted, hunk.start + drift, done)
        at = exact if exact is not None else _locate(_bare(old), _bare(wanted), hunk.start + drift, done)
        if at is None:
            raise PatchError(
                f"The patch does not apply to {path}: hunk {number} {_mismatch(old, wanted, hunk)}. {_BASE}"
            )
        new += old[done:at]
        ending = "\r\n" if old and old[min(at, len(old) - 1) - (at > 0)].endswith("\r\n") else "\n"
        done, drift = at, at - hunk.start
        for mark, line in hunk.rows:
            if mark == " ":
                new.append(old[done])
            elif mark == "+":
                new.append(line if exact is not None or not line.endswith("\n") else line.rstrip("\r\n") + ending)
            done += mark != "+"
    new += old[done:]
    return "".join(line if line.endswith("\n") else f"{line}\n" for line in new[:-1]) + "".join(new[-1:])


def _bare(rows: list[str]) -> list[str]:
    """Without what editors change unasked."""
    return [row.removeprefix("\ufeff").rstrip() for row in rows]


def _locate(rows: list[str], wanted: list[str], near: int, earliest: int) -> int | None:
    if near >= earliest and near <= len(rows) and rows[near : near + len(wanted)] == wanted:
        return near
    places = range(earliest, len(rows) - len(wanted) + 1) if wanted else ()
    found = (at for at in places if rows[at] == wanted[0] and rows[at : at + len(wanted)] == wanted)
    return min(found, key=lambda at: abs(at - near), default=None)


def _mismatch(old: list[str], wanted: list[str], hunk: Hunk) -> str:
    for at, line in enumerate(_bare(wanted), hunk.start):
        if at >= len(old):
            return f'expects "{one_line(line)}" at line {at + 1}, but the file ends at line {len(old)}'
        if line != old[at].rstrip():
            return f'expects "{one_line(line)}" at line {at + 1}, but the file has "{one_line(old[at])}"'
    return f"does not fit at line {hunk.start + 1}"


def _delta(base: bytes, delta: bytes, path: str) -> bytes:
    """git's delta encoding: two sizes, then orders to copy from the base or to insert."""
    stream, result = iter(delta), bytearray()
    try:
        for _ in range(2):
            while next(stream) & 0x80:
                pass
        for order in stream:
            if order & 0x80:
                fields = bytes([next(stream) if order >> bit & 1 else 0 for bit in range(7)])
                start, size = int.from_bytes(fields[:4], "little"), int.from_bytes(fields[4:], "little")
                result += base[start : start + (size or 0x10000)]
            else:
                result += bytes([next(stream) for _ in range(order)])
            if len(result) > MAX_READ_BYTES:
                raise PatchError(f"The patch makes {path} larger than {MAX_READ_BYTES:,} bytes. Leave that file out.")
    except StopIteration:
        raise PatchError(f"The patch's binary data for {path} is incomplete. {REMAKE}") from None
    return bytes(result)
