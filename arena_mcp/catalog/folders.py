"""Lists the files in a user's folder that `git add -A` would add, whether or not it is a repository."""

import asyncio
from pathlib import Path

from arena_mcp.catalog.git.command import Git, GitError
from arena_mcp.catalog.trees import IGNORED_NAMES, Tree, gather
from arena_mcp.domain.errors import ArenaError
from arena_mcp.settings import Settings

NEVER_UNLESS_TRACKED = (
    *sorted(IGNORED_NAMES),
    ".env",
    ".env.local",
    ".env.*.local",
    "node_modules/",
    ".venv/",
    ".tox/",
)
"""Left out even if the folder has no .gitignore."""
GENERATED_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
"""A folder that holds one of these is a virtual environment or a build cache, whatever its name."""


async def list_folder(folder: Path, scratch: Path, settings: Settings) -> Tree:
    try:
        names = await _list(Git(settings), folder, scratch)
    except GitError as error:
        raise ArenaError(f"Cannot list the files of {folder}: {error}. Check that `git status` works there.") from None
    if settings.home.is_relative_to(folder):
        # The home holds the token, and other challenges' hidden tests.
        home = f"{settings.home.relative_to(folder)}/"
        names = [name for name in names if not name.startswith(home)]
    return await asyncio.to_thread(gather, folder, names, settings.max_repository_mb)


async def _list(git: Git, folder: Path, scratch: Path) -> list[str]:
    ls_files: list[str | Path] = ["ls-files", "-z"]
    if not await _is_managed(git, folder):
        await git.run(scratch, "init", "--quiet", "--bare", "--template=", "empty.git")
        ls_files = ["--git-dir", scratch / "empty.git", "--work-tree", folder, *ls_files]
    excludes = [f"--exclude={pattern}" for pattern in NEVER_UNLESS_TRACKED]
    staged = _split(await git.run(folder, *ls_files, "--stage"))
    others = _split(await git.run(folder, *ls_files, "--others", "--exclude-standard", *excludes))

    generated = tuple(name[: name.rindex("/") + 1] for name in others if name.endswith(_MARKER_PATHS))
    others = [name for name in others if not name.startswith(generated)]
    names = [entry.partition("\t")[2] for entry in staged] + others
    submodules = [entry.partition("\t")[2] for entry in staged if entry.startswith("160000")]
    for nested in submodules + [name.rstrip("/") for name in others if name.endswith("/")]:
        if nested != "./" and (folder / nested / ".git").exists() and not (folder / nested).is_symlink():
            names += [f"{nested}/{name}" for name in await _list(git, folder / nested, scratch)]
    return names


_MARKER_PATHS = tuple(f"/{marker}" for marker in GENERATED_MARKERS)


async def _is_managed(git: Git, folder: Path) -> bool:
    """Whether the folder is part of a repository. An ignored folder, such as a download in `tmp/`, is not."""
    prefix = await git.ask(folder, "rev-parse", "--is-inside-work-tree", "--show-prefix")
    if prefix is None or not prefix.startswith("true"):
        return False
    return prefix == "true\n" or await git.ask(folder, "check-ignore", "--quiet", ".") is None


def _split(listing: str) -> list[str]:
    return listing.split("\0")[:-1]
