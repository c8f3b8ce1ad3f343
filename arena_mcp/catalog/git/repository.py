"""A private clone in which any commit can be checked out, so that the user's repository is only ever read."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from arena_mcp.catalog.git.command import Git, GitError
from arena_mcp.catalog.git.urls import find_login
from arena_mcp.catalog.source import Source
from arena_mcp.catalog.trees import too_large
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.event_data import WARNING, ProgressData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.settings import Settings

_RECEIVING = re.compile(r"Receiving objects: +(\d+)% \(\d+/\d+\)(?:, ([\d.]+) ([MG])iB)?")
_NEEDS_HISTORY = re.compile(r"^[0-9a-f]{4,64}$|[~^]|^HEAD$|^refs/|^origin/", re.I)
_READS_TAGS = "git[^[:alnum:]]{1,16}(describe|tag)|describe[^[:alnum:]]{1,8}--(tags|abbrev|always|dirty)"
_NOT_SHALLOW = re.compile("Remote branch|shallow")


@dataclass(frozen=True)
class Repository:
    git: Git
    root: Path
    head: str
    """The commit that the source's `ref` names."""
    prefix: str
    """The source's folder within the repository: empty, or ending in a slash."""
    original: Path | None
    """The work tree of a local repository."""
    emit: Emit

    @classmethod
    async def open(cls, source: Source, scratch: Path, settings: Settings, emit: Emit, *, history: bool) -> Self:
        git, root = Git(settings), scratch / "clone"
        if source.kind == "url":
            await _clone(git, source, root, settings, emit, history=history)
            return cls(git, root, await _resolve_remote(git, root, source), "", None, emit)

        folder = Path(source.location)
        prefix = await git.ask(folder, "rev-parse", "--show-prefix")
        if prefix is None:
            raise ArenaError(
                f"{folder} is not a git repository that git can read, so it has no refs and no history. "
                "Use the folder's current files instead, or give a git repository."
            )
        original = folder.parents[prefix.count("/") - 1] if prefix else folder
        head = await _resolve(git, folder, source, source.ref or "HEAD")
        await git.run(scratch, "clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", original, root)
        return cls(git, root, head, prefix, original, emit)

    async def check_out(self, commit: str) -> Path:
        """Check out a commit and return the source's folder. The next call overwrites it."""
        try:
            await self.git.run(self.root, "checkout", "--quiet", "--force", "--detach", commit, "--")
            await self.git.run(self.root, "clean", "--quiet", "-ffdx")
        except GitError as error:
            raise ArenaError(
                f"Cannot check out {commit[:8]}: {error}. Fetch it in full, or give another ref."
            ) from None
        if (self.root / ".gitmodules").is_file():
            await self._check_out_submodules()
        folder = self.root / self.prefix
        if not folder.is_dir() or not folder.resolve().is_relative_to(self.root.resolve()):
            raise ArenaError(f"Commit {commit[:8]} has no folder {self.prefix}. Give another ref.")
        return folder

    async def reads_tags(self) -> bool:
        """Whether any code in the checkout asks git for a tag."""
        code = [":!*.md", ":!*.rst", ":!.github"]
        return await self.git.ask(self.root, "grep", "-qIE", _READS_TAGS, "--", *code) is not None

    async def fetch_tags(self) -> None:
        """Fetch tags into a shallow clone, because some projects take their version from them."""
        if (self.root / ".git/shallow").exists():
            await self.git.ask(self.root, "fetch", "--progress", "--unshallow", "--tags", "origin")

    async def _check_out_submodules(self) -> None:
        """A submodule that cannot be fetched is only a warning, since it is often just a documentation theme."""
        paths = await self.git.ask(self.root, "config", "-z", "-f", ".gitmodules", "--get-regexp", r"\.path$") or ""
        for key, _, path in (entry.partition("\n") for entry in paths.split("\0")[:-1]):
            options: list[str] = []
            if self.original and _is_checked_out(self.original, path):
                options = ["-c", f"{key.removesuffix('path')}url={self.original / path}"]
            if options or (await self.git.ask(self.root, "remote", "get-url", "origin") or "").startswith("file://"):
                options += ["-c", "protocol.file.allow=always"]
            update = ["submodule", "update", "--init", "--recursive", "--force", "--checkout", "--progress"]
            try:
                await self.git.run(self.root, *options, *update, "--", path)
            except GitError as error:
                self.emit(EventType.NOTICE, f"Left out the submodule {path}: {error}.", data=WARNING)


def _is_checked_out(original: Path, path: str) -> bool:
    return (original / path).resolve().is_relative_to(original) and (original / path / ".git").exists()


async def _clone(git: Git, source: Source, root: Path, settings: Settings, emit: Emit, *, history: bool) -> None:
    url, shown = source.location, -1
    if login := find_login(source.ticket):
        git.log_in(url, login)

    def watch(progress: str) -> None:
        nonlocal shown
        for percent, size, unit in _RECEIVING.findall(progress)[-1:]:
            if float(size or 0) * (1024 if unit == "G" else 1) > settings.max_repository_mb:
                raise too_large(url, settings.max_repository_mb)
            if int(percent) // 10 > shown:
                shown = int(percent) // 10
                progress_data = ProgressData(what="Cloning", done=int(percent), total=100, unit="%")
                emit(EventType.PROGRESS, f"Cloning {source.name}", data=progress_data)

    async def clone(*options: str) -> None:
        arguments = ["clone", "--progress", "--no-checkout", "--template=", "--origin=origin", *options]
        await git.run(root.parent, *arguments, "--", url, root, watch=watch)

    emit(EventType.NOTICE, f"Cloning {url}.")
    shallow = not history and not _NEEDS_HISTORY.search(source.ref or "")
    try:
        try:
            await clone(*(["--depth=1", *([f"--branch={source.ref}"] if source.ref else [])] if shallow else []))
        except GitError as error:
            if not (shallow and _NOT_SHALLOW.search(str(error))):
                raise
            await clone()
    except GitError as error:
        advice = "Check the URL, and that `git clone` works on it without asking for a password."
        if source.ticket and not login:
            advice = "Credentials in a URL are never stored. Start the run again, or use a git credential helper."
        raise ArenaError(f"Cannot clone {url}: {error}. {advice}") from None


async def _resolve_remote(git: Git, root: Path, source: Source) -> str:
    ref = source.ref or "HEAD"
    if commit := await _commit(git, root, ref) or await _commit(git, root, f"origin/{ref}"):
        return commit
    # A clone fetches only branches and tags, not a ref such as pull/7/head.
    fetched = source.ref and await git.ask(root, "fetch", "--progress", "--", "origin", ref) is not None
    return await _resolve(git, root, source, "FETCH_HEAD" if fetched else ref)


async def _resolve(git: Git, folder: Path, source: Source, ref: str) -> str:
    if commit := await _commit(git, folder, ref) or await _commit(git, folder, f"origin/{ref}"):
        return commit
    if source.ref is None:
        raise ArenaError(f"{source.location} has no commit on its default branch. Give `ref`, or commit something.")
    refs = await git.ask(folder, "for-each-ref", "--format=%(refname:short)") or ""
    names = [name.removeprefix("origin/") for name in refs.splitlines()]
    raise unknown("ref", source.ref, names, f"Give a branch, tag or commit of {source.location}.")


async def _commit(git: Git, folder: Path, ref: str) -> str | None:
    return await git.ask(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
