"""A patch as a list of files, each with its content before and after."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from arena_mcp.domain.challenge import Challenge
from arena_mcp.patches.apply import patched
from arena_mcp.patches.diffs import file_diffs, text_diffs
from arena_mcp.patches.files import REGULAR, SYMLINK, Blob, Folder
from arena_mcp.patches.parser import PatchError, parse
from arena_mcp.sandbox.trees import walk


@dataclass(frozen=True)
class Edit:
    path: str
    old: Blob | None
    new: Blob | None
    _batch: "_Batch | None" = field(default=None, compare=False, repr=False)

    @cached_property
    def before(self) -> str:
        return _text(self.old)

    @cached_property
    def after(self) -> str:
        return _text(self.new)

    @cached_property
    def added(self) -> dict[int, str]:
        """The added lines, by line number. A changed line ending does not count. This blocks."""
        return self._batch.added[self.path] if self._batch else _added_lines([self])[0]

    @property
    def line(self) -> int:
        """The number of the first line that differs."""
        pairs = zip(self.before.split("\n"), self.after.split("\n"), strict=False)
        return next((n for n, (old, new) in enumerate(pairs, 1) if old != new), min(self.added, default=1))

    def becoming(self, text: str) -> "Edit":
        kept = self.new or self.old
        mode = kept.mode if kept and kept.mode != SYMLINK else REGULAR
        return Edit(self.path, self.old, Blob(mode, text.encode(errors="surrogateescape")))


class _Batch:
    """The edits of one patch. Their added lines are found together, so git does not run once per file."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self._edits = [edit for edit in edits if edit.old != edit.new]

    def edits(self) -> list[Edit]:
        return [Edit(edit.path, edit.old, edit.new, self) for edit in self._edits]

    @cached_property
    def added(self) -> dict[str, dict[int, str]]:
        return {edit.path: added for edit, added in zip(self._edits, _added_lines(self._edits), strict=True)}


def of_patch(patch: str, challenge: Challenge) -> list[Edit]:
    repo = Folder(challenge.repo.resolve())
    try:
        edits = [Edit(path, repo.get(path), new) for path, new in patched(patch, repo.get).items()]
    except (OSError, UnicodeError) as error:
        raise PatchError(f"The patch does not apply: {error}. Leave that file out of it.") from None
    return _Batch(edits).edits()


def of_reference(challenge: Challenge) -> list[Edit]:
    if challenge.reference is None and not challenge.reference_removes:
        return []
    repo, fix = Folder(challenge.repo.resolve()), Folder((challenge.folder / "reference").resolve())
    paths = [*challenge.reference_removes, *files_under(challenge, "reference")]
    edits = (Edit(path, repo.get(path), fix.get(path) if challenge.reference else None) for path in paths)
    return _Batch(edits).edits()


def files_under(challenge: Challenge, tree: str) -> list[str]:
    folder = challenge.folder / tree
    return [path for path, _ in walk(folder, skip=(".git", "__pycache__"))] if folder.is_dir() else []


def read_files(challenge: Challenge, wanted: Callable[[str], object]) -> dict[str, str]:
    """The text of the wanted files, with the hidden tests laid over the repository."""
    files = {
        path: challenge.folder / tree / path for tree in ("repo", "hidden") for path in files_under(challenge, tree)
    }
    return {path: file.read_text("utf-8", "replace") for path, file in files.items() if wanted(path) and file.is_file()}


def as_patch(edits: list[Edit]) -> str:
    return "".join(file_diffs([(edit.path, edit.old, edit.new) for edit in edits]))


def _added_lines(edits: Sequence[Edit]) -> list[dict[int, str]]:
    return [_added_by(diff) for diff in text_diffs([(edit.before, edit.after) for edit in edits])]


def _added_by(diff: str) -> dict[int, str]:
    added, shift = {}, 0
    for hunk in (hunk for change in parse(diff) for hunk in change.hunks):
        number = hunk.start + shift
        for mark, line in hunk.rows:
            number += mark != "-"
            shift += (mark == "+") - (mark == "-")
            if mark == "+":
                added[number] = line.rstrip("\n")
    return added


def _text(blob: Blob | None) -> str:
    return blob.data.decode(errors="surrogateescape") if blob else ""
