"""Working out the result of a patch for each file. This module writes nothing to the repository."""

from collections.abc import Callable, Iterator

from arena_mcp.patches.contents import ContentChange, new_contents
from arena_mcp.patches.files import REGULAR, Blob, blob_id, fits_in_a_checkout
from arena_mcp.patches.hunks import contains_result
from arena_mcp.patches.parser import CHECK_BASE, REMAKE, FileChange, PatchError, parse

Lookup = Callable[[str], Blob | None]


def patched(patch: str, lookup: Lookup) -> dict[str, Blob | None]:
    """Each path that the patch touches, with its new content, or None if it is deleted. This blocks."""
    tree = _PatchedTree(lookup)
    for change in parse(patch):
        tree.add(change)
    tree.apply_pending()
    return tree.results


def already_applied(patch: str, lookup: Lookup) -> str | None:
    """A file that already contains its part of the patch. A patch that only adds lines would otherwise apply twice."""
    first: dict[str, FileChange] = {}
    for change in parse(patch):
        first.setdefault(_paths(change, lookup)[0] or "", change)
    for path, change in first.items():
        blob = lookup(path) if path and change.new and change.hunks else None
        if not blob or (change.old_id and blob_id(blob.data).startswith(change.old_id)):
            continue
        if contains_result(blob.data, change.hunks):
            return path
    return None


class _PatchedTree:
    """Tracks names and modes, and collects the changes to content so that one git process can apply them all."""

    def __init__(self, lookup: Lookup) -> None:
        self.results: dict[str, Blob | None] = {}
        self._lookup = lookup
        self._pending: dict[str, ContentChange] = {}

    def add(self, change: FileChange) -> None:
        source, target = _paths(change, self._current)
        if source in self._pending or target in self._pending:  # A series of commits can change a file twice.
            self.apply_pending()
        # git describes a rename or copy relative to the file as it was before the whole patch.
        old = ((self._lookup(source) if change.moves else None) or self._current(source)) if source else None
        if source and not old:
            raise PatchError(f"The patch does not apply: there is no file {source}. {CHECK_BASE}")
        if target and not source and self._current(target):
            raise PatchError(f"The patch does not apply: it adds {target}, which already exists. {CHECK_BASE}")
        if change.binary and old and not blob_id(old.data).startswith(change.old_id):
            raise PatchError(f"The patch does not apply: it was made for another version of {source}. {CHECK_BASE}")
        if source and source != target and not change.copies and not (change.moves and self.results.get(source)):
            self.results[source] = None
        data = old.data if old else b""
        if target:
            self.results[target] = Blob(change.mode or (old.mode if old else REGULAR), data)
        self._pending[target or source or ""] = ContentChange(source or target or "", data, change)

    def apply_pending(self) -> None:
        pending, self._pending = self._pending, {}
        for (path, file), data in zip(pending.items(), new_contents(list(pending.values())), strict=True):
            if blob := self.results[path]:
                self.results[path] = Blob(blob.mode, data)
            elif data and file.change.hunks:
                raise PatchError(f"The patch does not apply: {path} holds more than the patch deletes. {CHECK_BASE}")

    def _current(self, path: str) -> Blob | None:
        return self.results[path] if path in self.results else self._lookup(path)


def _paths(change: FileChange, current: Lookup) -> tuple[str | None, str | None]:
    if change.moves and change.old and change.new:
        return _checked(change.old[2:]), _checked(change.new[2:])
    candidates = list(_possible_paths(change))
    if not candidates:
        raise PatchError(f"The patch has a change that names no file. {REMAKE}")
    if change.old is None:
        return None, _checked(candidates[0])
    path = next((path for path in candidates if _is_safe(path) and current(path)), None) or _checked(candidates[0])
    return path, path if change.new else None


def _possible_paths(change: FileChange) -> Iterator[str]:
    """The paths that a change may refer to, most likely first. `diff -u` accepts any two names in any folders."""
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
    if not fits_in_a_checkout(path):
        raise PatchError(f"The patch names a path that is too long: {path[:80]}… Leave that file out of it.")
    if not _is_safe(path):
        raise PatchError(
            f"The patch names {path}, which is not a file of the repository. Make the patch from the repository's root."
        )
    return path
