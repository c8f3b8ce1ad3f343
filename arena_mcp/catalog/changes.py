"""Finds the change that a branch or ref makes relative to its base."""

from dataclasses import dataclass

from arena_mcp.catalog.catalog import Catalog
from arena_mcp.catalog.git.repository import Repository
from arena_mcp.catalog.source import Source, check_ref
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Emit
from arena_mcp.domain.text import clip

DEFAULT_BRANCHES = ("origin/HEAD", "main", "origin/main", "master", "origin/master", "HEAD")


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
        tip = None
        for name in (check_ref(base), f"origin/{base}") if base else DEFAULT_BRANCHES:
            if tip := await git.ask(folder, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}"):
                break
        if tip is None:
            raise ArenaError(f'{source.location} has no ref "{base}". Give `base` as a branch, tag or commit.')
        merge_base = await git.ask(folder, "merge-base", tip, head)
        if merge_base == head and not base:  # already on the default branch, so the change is this one commit
            merge_base = await git.ask(folder, "rev-parse", "--verify", "--quiet", f"{head}^")
        if merge_base is None:
            raise ArenaError(
                f"{source.name} shares no earlier commit with {base or 'the default branch'}. Give another `base`, "
                "or fetch the whole history if this is a shallow clone."
            )
        if merge_base == head and source.ref:
            raise ArenaError(
                f"{base} already contains all of {source.ref}, so there is no change. Give an earlier `base`."
            )
        messages = await git.run(folder, "log", "--max-count=20", "--format=- %B", f"{merge_base}..{head}", "--")
        uncommitted = source.kind == "folder" and source.ref is None
        return BranchChange(
            None if uncommitted else head,
            merge_base,
            f"{base} ({merge_base[:8]})" if base else merge_base[:8],
            clip(messages, 3000),
        )
