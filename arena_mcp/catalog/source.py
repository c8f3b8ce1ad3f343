"""Where a challenge comes from, before it is read or cloned."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from arena_mcp.catalog.manifest import MANIFEST, check_tests_path, check_workdir, find_manifest, read_manifest
from arena_mcp.catalog.pasted import as_saved
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import one_line
from arena_mcp.settings import Settings


class Source(BaseModel, frozen=True):
    kind: Literal["bundled", "collected", "folder", "url", "file"]
    name: str
    location: str
    """An id, an absolute path, or a URL without credentials."""
    ticket: str | None = None
    """The id of the URL's credentials, which are kept only in the manager's memory."""
    ref: str | None = None
    workdir: str | None = None
    test_command: str | None = None
    setup_command: str | None = None
    build_command: str | None = None
    instructions: str | None = None
    any_task: bool = False
    """The code need not have a failing test, or any test."""
    tests: str | None = None
    tests_path: str | None = None

    def for_race(self, tests: str | None, tests_path: str | None) -> Self:
        """A race that has instructions or acceptance tests of its own takes any task."""
        tests = as_saved(tests) if tests and tests.strip() else None
        tests_path = check_tests_path(tests_path) if tests_path and tests_path.strip() else None
        if tests_path and not tests:
            raise ArenaError("`tests_path` is only where the acceptance tests go. Give their text as `tests`.")
        any_task = bool(self.instructions or tests)
        return self.model_copy(update={"any_task": any_task, "tests": tests, "tests_path": tests_path})

    @property
    def origin(self) -> Path | None:
        return Path(self.location) if self.kind == "folder" else None

    @property
    def overrides(self) -> dict[str, Any]:
        """The user's arguments, which override the manifest and the detected commands."""
        names = {"workdir", "test_command", "setup_command", "build_command", "instructions"}
        return self.model_dump(include=names, exclude_none=True)


def check_ref(ref: str) -> str:
    if ref.startswith(("-", "+")) or ":" in ref or not ref.isprintable():
        raise ArenaError(f'"{one_line(ref)}" is not a git ref. Give a branch, a tag or a commit.')
    return ref


def check_folder(path: Path, ref: str | None, workdir: str | None, settings: Settings) -> Path:
    """Resolve an existing path to a folder, and report obvious problems before a run starts."""
    folder = path.parent if path.name.lower() == MANIFEST and path.is_file() else path
    if not folder.is_dir():
        raise ArenaError(
            f"{path} is a file. Give the folder of the repository or of the challenge. "
            "A file of instances becomes a collection with add_challenges (`arena add`)."
        )
    if folder == folder.parent or folder == Path(settings.environ.get("HOME") or "/").resolve():
        raise ArenaError(f"{folder} is your home or root folder, not a single project. Give the project's own folder.")
    manifest = find_manifest(folder)
    if ref is None and manifest:
        read_manifest(manifest)
    elif ref is None and workdir and not (folder / check_workdir(workdir)).is_dir():
        raise ArenaError(f'{folder} has no folder "{workdir}". Give `workdir` relative to it.')
    return folder
