"""Editing and deleting collections and their challenges, without disturbing the runs that use them."""

import asyncio
from collections.abc import Set

from arena_mcp.catalog import Catalog
from arena_mcp.catalog.collections import slug
from arena_mcp.catalog.curation import edit_challenge
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.details import ChallengeDetails
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.requests import UpdateChallenge
from arena_mcp.domain.results import Deleted
from arena_mcp.domain.text import count
from arena_mcp.manager.deletion import delete_copies
from arena_mcp.reports.challenges import challenge_details
from arena_mcp.runs import notes
from arena_mcp.runs.registry import load_run
from arena_mcp.runs.tournament.planning import Lineup, unmined
from arena_mcp.settings import Settings
from arena_mcp.store import RunRow, Store, challenge_archives

WAIT_SECONDS = 20
POLL_SECONDS = 0.1


async def update_challenge(store: Store, request: UpdateChallenge, settings: Settings) -> ChallengeDetails:
    catalog = Catalog(settings)
    member = await _member_that_runs_have_copied(store, catalog, request.challenge)
    old = await catalog.get(member.id)
    wanted = request.instructions or old.instructions
    new = await edit_challenge(catalog, old, request.title or old.title, wanted)
    if old.digest not in await challenge_archives.still_used(store.database, old.repo_digest):
        await asyncio.to_thread(catalog.forget, old.digest)
    details = await challenge_details(store, new)
    note = " Added an interface note with what the hidden tests need." * (new.instructions != wanted)
    return details.model_copy(update={"summary": f"Saved {new.id}.{note} {details.summary}"})


async def delete_challenge(store: Store, id: str, settings: Settings) -> Deleted:
    catalog = Catalog(settings)
    member = await _member_that_runs_have_copied(store, catalog, id)
    catalog.collections.remove_member(member)
    erased, remains = await delete_copies(store, [(member.digest, member.repo_digest)], settings)
    return Deleted(
        summary=f"Deleted the challenge {member.id} from the collection {member.collection}.",
        erased=[f"The challenge {member.id}.", *erased],
        remains=[*remains, "The runs that used it: delete_run (`arena delete RUN`) deletes those."],
    )


async def delete_collection(store: Store, name: str, settings: Settings) -> Deleted:
    catalog = Catalog(settings)
    for run in await store.active():
        if slug(name) in await _collections_being_filled(store, run):
            raise ArenaError(
                f"The run {run.id} is still adding to {slug(name)}. Wait for it, or cancel it with cancel_race "
                "(`arena cancel`). Nothing was changed."
            )
    members = await asyncio.to_thread(catalog.collections.members)
    await _wait_until_copied(store, {member.id for member in members if member.collection == slug(name)})
    challenges = await asyncio.to_thread(catalog.delete_collection, name)
    erased, remains = await delete_copies(store, [(c.digest, c.repo_digest) for c in challenges], settings)
    return Deleted(
        summary=f"Deleted the collection {name}, with {count(len(challenges), 'challenge')}.",
        erased=[f"The {count(len(challenges), 'challenge')} of {name}.", *erased],
        remains=[*remains, "The runs that used them: delete_run (`arena delete RUN`) deletes those."],
    )


async def _member_that_runs_have_copied(store: Store, catalog: Catalog, id: str) -> Challenge:
    await _wait_until_copied(store, {(await asyncio.to_thread(catalog.member, id)).id})
    return await asyncio.to_thread(catalog.member, id)


async def _wait_until_copied(store: Store, ids: Set[str]) -> None:
    """A run copies its challenges soon after it starts. Until then it depends on the collection."""
    deadline = awake_time() + WAIT_SECONDS
    while waiting := await _run_without_copy(store, ids):
        if awake_time() > deadline:
            run_id, id = waiting
            raise ArenaError(
                f"The run {run_id} needs {id} and has not copied it yet. Try again when that run is under way, "
                "or cancel it. Nothing was changed."
            )
        await asyncio.sleep(POLL_SECONDS)


async def _run_without_copy(store: Store, ids: Set[str]) -> tuple[str, str] | None:
    """A run that has still to copy one of the challenges, and that challenge."""
    for run in await store.active():
        lineup = await _lineup(store, run)  # First, because a tournament adds its lanes before it gives this up.
        needed = {run.challenge, *(lane.challenge for lane in await store.lanes(run.id) if not lane.verdict)}
        for id in sorted(ids & {*needed, *(lineup.challenges if lineup else ())}):
            if not any([await store.note(run.id, notes.challenge(name).key) for name in (id, "")]):
                return run.id, id
    return None


async def _collections_being_filled(store: Store, run: RunRow) -> list[str]:
    if run.kind == "import":
        return [await store.note(run.id, notes.COLLECTION.key)]
    lineup = await _lineup(store, run)
    return [repository.collection for repository in lineup.repositories] if lineup else []


async def _lineup(store: Store, run: RunRow) -> Lineup | None:
    """What a tournament that is still mining is going to play."""
    return await unmined(await load_run(store, run)) if run.kind == "tournament" else None
