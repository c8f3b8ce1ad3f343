"""Freeing disk space. It needs no database, so it also works where a full disk keeps the manager from starting."""

import asyncio

from arena_mcp import agents, sandbox
from arena_mcp.catalog import Catalog
from arena_mcp.domain.results import Deleted
from arena_mcp.settings import Settings


async def prune(settings: Settings, *, everything: bool) -> Deleted:
    await asyncio.to_thread(Catalog(settings).sweep)
    freed = await sandbox.prune(settings, everything=everything)
    uninstalled = await agents.prune(settings.home, everything=everything)
    erased = ["Snapshots and forks that no run is using."] * bool(freed)
    erased += ["Installations of outside agents that no run is using."] * bool(uninstalled)
    return Deleted(
        summary=f"Freed {(freed + uninstalled) / 1e6:,.1f} MB.",
        erased=erased,
        remains=["Runs and their logs (`arena delete`), collections, and the embedded model."],
    )
