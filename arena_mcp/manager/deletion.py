"""Deleting runs, with the copies of code that only they needed."""

import asyncio

from arena_mcp.catalog import Catalog
from arena_mcp.domain.results import Deleted
from arena_mcp.domain.text import count
from arena_mcp.runs import notes
from arena_mcp.runs.copies import erase_unused
from arena_mcp.scheduler.queue import WorkQueue
from arena_mcp.settings import Settings
from arena_mcp.store import RunRow, Store, challenge_archives

ORPHAN_SECONDS = 60
"""A copy is made a moment before its run says that it uses it."""


async def delete_run(store: Store, queue: WorkQueue, row: RunRow, settings: Settings) -> Deleted:
    used = await challenge_archives.used_by(store.database, row.id)
    models = notes.MODELS.parse(await store.note(row.id, notes.MODELS.key) or {})
    await queue.forget(row.id)
    await store.delete(row.id)
    erased, remains = await delete_copies(store, used, settings)
    if cause := await store.database.scrub(compact=not await store.active()):
        remains.append(f"Fragments in {store.database}, until the next deletion. They were not overwritten: {cause}.")
    if row.kind == "import":
        remains.append("The challenges that it added: delete_collection deletes those.")
    if providers := sorted({model.provider for model in models.values()} - {"embedded"}):
        remains.append(f"Whatever {', '.join(providers)} kept of the requests that it received.")
    if store.database.shared:
        remains.append("Other workers' copies, until each is next idle, and the database's own backups.")
    erased.insert(0, f"Its {count(row.last_seq, 'event')}, with its patches, report and settings.")
    return Deleted(summary=f"Deleted {row.id}.", erased=erased, remains=remains)


async def delete_orphans(store: Store, settings: Settings) -> None:
    """The copies here of challenges whose runs were deleted from another machine."""
    copies = await asyncio.to_thread(Catalog(settings).cache.older_than, ORPHAN_SECONDS)
    collected = {challenge.digest for challenge in await asyncio.to_thread(Catalog(settings).collections.members)}
    orphans = [
        (digest, repo)
        for digest, repo in copies
        if digest not in collected and digest not in await challenge_archives.still_used(store.database, repo)
    ]
    await delete_copies(store, orphans, settings)


async def delete_copies(store: Store, used: list[tuple[str, str]], settings: Settings) -> tuple[list[str], list[str]]:
    copies, snapshots, kept = await erase_unused(store, used, settings)
    erased = [f"The copy of {count(copies, 'challenge')}."] * bool(copies)
    erased += [f"{count(snapshots, 'snapshot')}."] * bool(snapshots)
    return erased, [f"The code of {count(kept, 'challenge')} that other runs or a collection use."] * bool(kept)
