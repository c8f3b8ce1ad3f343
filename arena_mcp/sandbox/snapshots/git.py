"""A snapshot's one-commit history and its ignore rules. Commands cannot reach the git folder that is used here."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from arena_mcp.domain.errors import ArenaError
from arena_mcp.patches.git import failure_reason, run_git

_DATES = {"GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
# A copied file has a new inode and ctime, which would otherwise make a fork's first `git status` read them all.
_CONFIG = """\
[core]
\trepositoryformatversion = 0
\tfilemode = true
\tprotectNTFS = false
\tlogAllRefUpdates = false
\tcheckStat = minimal
\ttrustctime = false
[user]
\tname = Arena
\temail = arena@localhost
[gc]
\tauto = 0
[maintenance]
\tauto = false
"""
_ATTRIBUTES = "* -text -ident -filter -working-tree-encoding\n"


def commit_all(git_folder: Path, work_tree: Path) -> None:
    """Make `git_folder` a history of one commit, which holds the files byte for byte."""
    for folder in ("objects", "refs/heads", "info"):
        (git_folder / folder).mkdir(parents=True)
    (git_folder / "HEAD").write_text("ref: refs/heads/main\n")
    (git_folder / "config").write_text(_CONFIG)
    (git_folder / "info/attributes").write_text(_ATTRIBUTES)
    # Above the threshold, blobs stream into one pack instead of a file each.
    _git(git_folder, work_tree, "-c", "core.bigFileThreshold=1", "-c", "pack.compression=1", "add", "--all", "--force")
    _git(git_folder, work_tree, "commit", "--quiet", "--allow-empty", "--message", "The challenge")


def tag(git_folder: Path, work_tree: Path, name: str) -> None:
    """The tag is annotated, because a plain `git describe` sees no other kind."""
    _git(git_folder, work_tree, "tag", "--annotate", "--message", name, "--", name, ok=(0, 128))


def exclude(git_folder: Path, paths: Collection[str]) -> None:
    patterns = "".join("/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) + "\n" for path in sorted(paths))
    (git_folder / "info/exclude").write_bytes(os.fsencode(f"__pycache__\n.pytest_cache\n{patterns}"))


def ignored(git_folder: Path, rules: Path, paths: Collection[str]) -> set[str]:
    """Those of `paths` that the .gitignore files under `rules` match."""
    listing = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
    found = _git(git_folder, rules, "check-ignore", "--no-index", "-z", "--stdin", stdin=listing, ok=(0, 1, 128))
    return {os.fsdecode(path[2:]) for path in found.split(b"\0") if path}


def _git(git_folder: Path, work_tree: Path, *arguments: str, stdin: bytes = b"", ok: Collection[int] = (0,)) -> bytes:
    done = run_git(git_folder, work_tree, *arguments, stdin=stdin, env=_DATES)
    if done.returncode not in ok:
        raise ArenaError(f"git could not read the challenge's files: {failure_reason(done)}. Fix that and try again.")
    return done.stdout
