"""Deleting the copies of code, and their snapshots, that no run or collection needs."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from arena_mcp import sandbox
from arena_mcp.catalog import Catalog, holds
from arena_mcp.sandbox.trees import despite_cancellation
from arena_mcp.settings import Settings
from arena_mcp.store import DatabaseUnavailable, Store, challenge_archives


class Erased(NamedTuple):
    copies: int
    snapshots: int
    kept: int
    """Copies that are still needed."""


async def erase_unused(store: Store, digests: Iterable[tuple[str, str]], settings: Settings) -> Erased:
    """`digests` holds each challenge's own digest and its repository's."""
    catalog = Catalog(settings)
    copies = snapshots = kept = 0
    for digest, repo_digest in digests:
        needed = await challenge_archives.still_used(store.database, repo_digest)
        gone = digest not in needed and await asyncio.to_thread(catalog.forget, digest)
        copies, kept = copies + gone, kept + (catalog.cache.root / digest).exists()
        if not needed:
            snapshots += len(await sandbox.forget(settings, repo_digest))
    return Erased(copies, snapshots, kept)


@asynccontextmanager
async def holding_copies(store: Store, run_id: str, settings: Settings) -> AsyncIterator[None]:
    """No deletion takes a copy that the block uses. However it ends, a copy that nothing has recorded is deleted."""
    held: holds.Held = {}
    try:
        with holds.holding() as held:
            yield
    finally:
        if held:
            await despite_cancellation(asyncio.ensure_future(_erase_unrecorded(store, run_id, held, settings)))


async def _erase_unrecorded(store: Store, run_id: str, held: holds.Held, settings: Settings) -> None:
    with suppress(DatabaseUnavailable):  # The run starts again, and finds the same copies.
        present = {(copy.digest, copy.repo_digest) for folder, copy in held.items() if folder.exists()}
        if unrecorded := present - set(await challenge_archives.used_by(store.database, run_id)):
            members = await asyncio.to_thread(Catalog(settings).collections.members)
            await erase_unused(store, unrecorded - {(each.digest, each.repo_digest) for each in members}, settings)
