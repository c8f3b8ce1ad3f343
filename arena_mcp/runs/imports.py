"""An import: challenges are made from the user's code, and each one that passes validation joins a collection."""

import asyncio
import secrets
from contextlib import aclosing
from functools import partial
from typing import Any

from arena_mcp.catalog import Catalog, Source
from arena_mcp.catalog.mining import MODES, Importer
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import ProgressData
from arena_mcp.domain.events import EventType
from arena_mcp.domain.evidence.imports import Decision
from arena_mcp.domain.requests import AddChallenges
from arena_mcp.domain.text import clip, count, one_line
from arena_mcp.gateway import Gateway
from arena_mcp.runs import notes
from arena_mcp.runs.kind import Kind, Plan
from arena_mcp.runs.run import Run, StoredRun
from arena_mcp.sandbox import choose_sandbox
from arena_mcp.settings import Settings
from arena_mcp.store import challenge_archives

DEFAULT_COUNTS = {"as_is": 1000, "history": 10, "mutate": 10}
MAX_REASON = 1200


class Import(Kind[AddChallenges]):
    request = AddChallenges

    async def plan(self, request: AddChallenges, settings: Settings, gateway: Gateway) -> Plan:
        source = await asyncio.to_thread(_source, request, settings)
        collection = await asyncio.to_thread(Catalog(settings).name_collection, request.collection, source)
        seed = secrets.randbelow(10**9) if request.seed is None else request.seed
        sandbox = await choose_sandbox(settings)
        return Plan(source.name, isolation=sandbox.name, notes={notes.COLLECTION: collection, notes.SEED: seed})

    async def coordinate(self, run: Run[AddChallenges]) -> None:
        run.require_origin()
        run.set_state("running", f"Looking for challenges in {run.row.challenge}.")
        request, catalog = run.request, Catalog(run.settings)
        async with catalog.cache.scratch() as scratch:
            importer = Importer(
                catalog=catalog,
                source=await asyncio.to_thread(_source, request, run.settings),
                collection=await run.note(notes.COLLECTION),
                count=request.count or DEFAULT_COUNTS[request.mode],
                seed=await run.note(notes.SEED),
                timeout=request.command_timeout_seconds,
                scratch=scratch,
                emit=run.emit,
                decisions={decision.name: decision for decision in await run.evidence(Decision)},
                used_by_runs=partial(challenge_archives.still_used, run.store.database),
            )
            await _collect(run, importer)

    async def summary(self, run: StoredRun[AddChallenges]) -> str:
        decisions, collection = await run.evidence(Decision), await run.note(notes.COLLECTION)
        rejected = [decision for decision in decisions if decision.reason]
        source, kept = run.row.challenge, count(len(decisions) - len(rejected), "challenge")
        if run.row.state != "finished":
            return (
                f"Adding challenges from {source} to {collection}: {kept} kept and {len(rejected):,} rejected so far."
            )
        if not decisions:
            return f"Found no challenge in {source}: no commit changes both code and tests. Try the mode mutate."
        if len(rejected) == len(decisions):
            last = f"{rejected[-1].name}: {one_line(rejected[-1].reason or '', 300)}"
            return (
                f"Found no challenge in {source}; the report says why for {count(len(rejected), 'candidate')}. {last}"
            )
        besides = f", and rejected {count(len(rejected), 'candidate')}" if rejected else ""
        return f"Added {kept} from {source} to the collection {collection}{besides}."

    async def report(self, run: StoredRun[AddChallenges]) -> dict[str, Any]:
        decisions = await run.evidence(Decision)
        return {
            "collection": await run.note(notes.COLLECTION),
            "mode": run.request.mode,
            "seed": await run.note(notes.SEED) if run.request.mode == "mutate" else None,
            "challenges": [decision.id for decision in decisions if decision.id],
            "origins": [decision.model_dump(include={"id", "name"}) for decision in decisions if decision.id],
            "rejected": [decision.model_dump(include={"name", "reason"}) for decision in decisions if decision.reason],
        }


async def _collect(run: Run[AddChallenges], importer: Importer) -> None:
    total = None if run.request.mode == "as_is" and not run.request.count else importer.count

    def show(message: str) -> None:
        progress = ProgressData(what="Challenges kept", done=len(importer.kept), total=total, unit="challenges")
        run.emit(EventType.PROGRESS, message, data=progress)

    async with aclosing(MODES[run.request.mode](importer)) as candidates:
        while len(importer.kept) < importer.count and (candidate := await anext(candidates, None)):
            if candidate.name in importer.decisions:
                continue
            show(f"Trying {candidate.name}")
            decision = await importer.decide(candidate)
            reason = decision.reason and clip(decision.reason, MAX_REASON)
            message = f"Rejected {decision.name}: {one_line(reason, 200)}" if reason else f"Kept {decision.id}."
            run.emit(EventType.EVIDENCE, message, data=decision.model_copy(update={"reason": reason}))
    show(f"Kept {count(len(importer.kept), 'challenge')}.")


def _source(request: AddChallenges, settings: Settings) -> Source:
    given = request.model_dump(include={"ref", "workdir", "test_command", "setup_command", "build_command"})
    source = Catalog(settings).check(request.source.strip() or ".", **given)
    if source.kind not in ("folder", "url"):
        raise ArenaError(f'"{source.name}" is the id of a challenge. For a folder of that name, give ./{source.name}.')
    return source
