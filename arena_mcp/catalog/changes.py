"""A branch or ref as a change: where it is, and where it left its base."""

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
    """None for a folder as it stands."""
    base: str
    base_name: str
    messages: str


async def find_change(catalog: Catalog, source: Source, base: str | None, emit: Emit) -> BranchChange:
    """The base is the last commit that both sides have, as in a pull request: later work on it is no part of this."""
    async with catalog.cache.scratch() as scratch:
        repository = await Repository.open(source, scratch, catalog.settings, emit, history=True)
        git, head, folder = repository.git, repository.head, repository.original or repository.root
        tip = None
        for name in (check_ref(base), f"origin/{base}") if base else DEFAULT_BRANCHES:
            if tip := await git.ask(folder, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}"):
                break
        if tip is None:
            raise ArenaError(f'{source.location} has no ref "{base}". Give `base` as a branch, tag or commit of it.')
        merge_base = await git.ask(folder, "merge-base", tip, head)
        if merge_base == head and not base:  # it is on the default branch already, so the commit itself is the change
            merge_base = await git.ask(folder, "rev-parse", "--verify", "--quiet", f"{head}^")
        if merge_base is None:
            raise ArenaError(
                f"{source.name} shares no earlier commit with {base or 'the default branch'}. Give another `base`, "
                "or fetch the whole history if this is a shallow clone."
            )
        if merge_base == head and source.ref:
            raise ArenaError(
                f"{base} already holds all of {source.ref}, so there is no change. Give an earlier `base`."
            )
        messages = await git.run(folder, "log", "--max-count=20", "--format=- %B", f"{merge_base}..{head}", "--")
        uncommitted = source.kind == "folder" and source.ref is None
        return BranchChange(
            None if uncommitted else head,
            merge_base,
            f"{base} ({merge_base[:8]})" if base else merge_base[:8],
            clip(messages, 3000),
        )
