"""Finds the change that a branch or ref makes relative to its base."""

from dataclasses import dataclass
from pathlib import Path

from arena_mcp.catalog.catalog import Catalog
from arena_mcp.catalog.git.command import Git
from arena_mcp.catalog.git.repository import Repository
from arena_mcp.catalog.source import Source, check_ref
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.events import Emit
from arena_mcp.domain.text import clip, one_line

USUAL_DEFAULTS = ("main", "master")
MAX_CANDIDATES = 20
"""With more branches than this, the one that a change forks from is not worked out."""


@dataclass(frozen=True)
class BranchChange:
    head: str | None
    """None when the change is the folder's current contents."""
    base: str
    base_name: str
    messages: str


async def find_change(catalog: Catalog, source: Source, base: str | None, emit: Emit) -> BranchChange:
    """Compare with the merge base, as a pull request does, so that later commits on the base are ignored."""
    async with catalog.cache.scratch() as scratch:
        repository = await Repository.open(source, scratch, catalog.settings, emit, history=True)
        git, head, folder = repository.git, repository.head, repository.original or repository.root
        branches = await Branches.read(git, folder)
        own = await branches.full_name(source.ref or "HEAD")
        name = check_ref(base) if base else await branches.base_of(own, head)
        if name is None:
            others = one_line(", ".join(branches.others(own)), 200)
            raise ArenaError(
                f"Cannot tell which branch {source.name} is based on. Give `base` as the branch that it will be merged "
                + (f"into, such as one of: {others}." if others else "into. Fetch that branch first if it is missing.")
            )
        tip = await branches.commit(name) or await branches.commit(f"origin/{name}")
        if tip is None:
            advice = f"Give `base` as a branch, tag or commit of {source.location}."
            raise unknown("ref", name, branches.others(own), advice)
        merge_base = await git.ask(folder, "merge-base", tip, head)
        if merge_base == head and not base and (own is None or _plain(own) == _plain(await branches.full_name(name))):
            # A commit of the default branch is a change of its own.
            merge_base, name = await branches.commit(f"{head}^"), f"the previous commit on {name}"
        if merge_base is None:
            raise ArenaError(
                f"{source.name} shares no earlier commit with {base or 'the default branch'}. Give another `base`, "
                "or fetch the whole history if this is a shallow clone."
            )
        if merge_base == head and source.ref:
            raise ArenaError(
                f"{name} already contains all of {source.ref}, so there is no change. Give an earlier `base`."
            )
        messages = await git.run(folder, "log", "--max-count=20", "--format=- %B", f"{merge_base}..{head}", "--")
        uncommitted = source.kind == "folder" and source.ref is None
        return BranchChange(
            None if uncommitted else head, merge_base, f"{name} ({merge_base[:8]})", clip(messages, 3000)
        )


@dataclass(frozen=True)
class Branches:
    """A repository's local and remote branches."""

    git: Git
    folder: Path
    tips: dict[str, str]
    """The commit of each, by full name, such as refs/remotes/origin/trunk. Local branches come first."""

    @classmethod
    async def read(cls, git: Git, folder: Path) -> "Branches":
        listed = await git.run(
            folder, "for-each-ref", "--format=%(refname) %(objectname)", "refs/heads", "refs/remotes"
        )
        return cls(git, folder, dict(line.split(" ") for line in listed.split("\n") if line and "/HEAD " not in line))

    async def commit(self, ref: str) -> str | None:
        return await self._ask("rev-parse", "--verify", "--quiet", f"{ref}^{{commit}}")

    async def full_name(self, ref: str) -> str | None:
        """None if the ref is not a branch."""
        for name in (ref, f"origin/{ref}"):
            if (full := await self._ask("rev-parse", "--verify", "--quiet", "--symbolic-full-name", name)) is not None:
                return full if full in self.tips else None
        return None

    def others(self, own: str | None) -> list[str]:
        return [_short(name) for name in self.tips if _plain(name) != _plain(own)]

    async def base_of(self, own: str | None, head: str) -> str | None:
        """The branch to compare with, or None if git does not know. `own` is the branch that `head` was given as."""
        upstream = own and await self._ask("for-each-ref", "--format=%(upstream)", own)
        bare = await self._ask("rev-parse", "--is-bare-repository") == "true"
        defaults = filter(None, [await self._ask("config", "init.defaultBranch"), *USUAL_DEFAULTS])
        known = [
            await self.full_name("HEAD" if bare else "refs/remotes/origin/HEAD"),
            upstream if _plain(upstream) != _plain(own) else None,  # It is often just the pushed copy of the branch.
            *(f"{place}/{name}" for name in defaults for place in ("refs/heads", "refs/remotes/origin")),
        ]
        found = next((name for name in known if name in self.tips), None) or await self._forked_from(own, head)
        return found and _short(found)

    async def _forked_from(self, own: str | None, head: str) -> str | None:
        # A clone that has one branch may lack the default one, but a repository with no remote cannot.
        if len(self.tips) == 1 and not await self._ask("remote"):
            return next(iter(self.tips))
        others = [name for name, tip in self.tips.items() if _plain(name) != _plain(own) and tip != head]
        if len(others) > MAX_CANDIDATES:
            return None
        forks = {name: fork for name in others if (fork := await self._ask("merge-base", name, head))}
        if not forks or head in forks.values():
            return None
        if len(set(forks.values())) == 1:
            return next((name for name, fork in forks.items() if self.tips[name] == fork), next(iter(forks)))
        # Of several, the branch that is checked out is the base if none shares more with the change.
        current = await self.full_name("HEAD")
        return current if current in forks and forks[current] == await self._ask("merge-base", head, *forks) else None

    async def _ask(self, *arguments: str) -> str | None:
        return await self.git.ask(self.folder, *arguments)


def _short(full_name: str) -> str:
    """refs/remotes/origin/trunk is origin/trunk."""
    return full_name.split("/", 2)[-1]


def _plain(full_name: str | None) -> str | None:
    """The name that a branch shares with its remote copies."""
    return full_name and full_name.split("/", 3 if full_name.startswith("refs/remotes/") else 2)[-1]
