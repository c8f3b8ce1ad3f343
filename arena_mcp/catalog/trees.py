"""Trees of files: which to take, what they hash to, and how they are copied."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import decode

Tree = dict[str, Path]
"""Maps each file's path in the repository to its location on disk."""

IGNORED_NAMES = frozenset({".git", "__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".DS_Store"})
"""Files and folders that tools create, which are never part of a challenge."""


def walk(root: Path, limit_mb: int | None = None) -> Tree:
    """Every file in a folder, without applying git's ignore rules."""
    return gather(root, _names(str(root), ""), limit_mb)


def _names(folder: str, prefix: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        kept = [entry for entry in entries if entry.name not in IGNORED_NAMES]
    for entry in kept:
        if entry.is_dir(follow_symlinks=False):
            yield from _names(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name


def gather(root: Path, names: Iterable[str], limit_mb: int | None = None) -> Tree:
    """Keep regular files and links that stay inside the root. Sockets, pipes and other links are left out."""
    root, tree, size = root.resolve(), {}, 0

    @cache
    def is_real(parent: str) -> bool:
        # Git still lists what it tracks in a folder that has since become a link.
        return not parent or (is_real(os.path.dirname(parent)) and not (root / parent).is_symlink())

    for name in names:
        path = root / name
        try:
            status = path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        wanted = _points_inward(root, name) if stat.S_ISLNK(status.st_mode) else stat.S_ISREG(status.st_mode)
        if wanted and is_real(os.path.dirname(name)):
            tree[name] = path
            size += status.st_size
        if limit_mb and size > limit_mb * 2**20:
            raise too_large("The repository", limit_mb)
    return tree


def _points_inward(root: Path, name: str) -> bool:
    """Check the link both as written and as resolved, so that it stays inside when the tree is copied."""
    written = os.path.normpath(os.path.join(os.path.dirname(name), os.readlink(root / name)))
    stays = not os.path.isabs(written) and written.split(os.sep)[0] != ".."
    return stays and Path(os.path.realpath(root / name)).is_relative_to(root)


def too_large(what: str, limit_mb: int) -> ArenaError:
    return ArenaError(
        f"{what} is larger than {limit_mb:,} MB. Git-ignore data and build output, give a smaller folder, "
        "or raise ARENA_MAX_REPOSITORY_MB."
    )


def digest(tree: Tree) -> str:
    """A hash of what git would track: names, contents, links and the executable bit."""
    total = hashlib.sha256()
    for name, path in sorted(tree.items()):
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            kind, content = b"l", hashlib.sha256(os.fsencode(os.readlink(path)))
        else:
            with path.open("rb") as file:
                kind, content = b"x" if mode & stat.S_IXUSR else b"f", hashlib.file_digest(file, "sha256")
        total.update(os.fsencode(name) + b"\0" + kind + content.digest())
    return total.hexdigest()


def copy_file(source: Path, target: Path) -> None:
    mode = source.lstat().st_mode
    shutil.copyfile(source, target, follow_symlinks=False)
    if not stat.S_ISLNK(mode):
        target.chmod(0o755 if mode & stat.S_IXUSR else 0o644)


def below(tree: Tree, folder: str) -> Tree:
    """The tree as seen from one of its folders."""
    if folder == ".":
        return tree
    return {name[len(folder) + 1 :]: path for name, path in tree.items() if name.startswith(f"{folder}/")}


def text_of(tree: Tree, name: str) -> str:
    """A file's text, or an empty string if it cannot be read."""
    try:
        return decode(tree[name].read_bytes())
    except (KeyError, OSError):
        return ""
