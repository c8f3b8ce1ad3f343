"""The manager, of which each home folder has one. Each operation is a method of the same name."""

import asyncio
import hashlib
import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from arena_mcp import __version__, sandbox
from arena_mcp.catalog import Catalog
from arena_mcp.catalog.instances.export import export_collection
from arena_mcp.domain import requests, results
from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.details import AgentChoices, ChallengeDetails, ModelPreview, RunRequest
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.evidence.applied import Applied, RacedFolder
from arena_mcp.domain.operations import OPERATIONS
from arena_mcp.gateway import Gateway
from arena_mcp.home import home_token
from arena_mcp.manager import applying, curation, deletion, doctor, forms, guests, pruning
from arena_mcp.manager.collection_lock import CollectionLock
from arena_mcp.manager.page_cache import PageCache, read_report
from arena_mcp.manager.resources import Unread, all_challenges, read_resource
from arena_mcp.reports import paging, status
from arena_mcp.reports.challenges import challenge_details, reference_diff
from arena_mcp.reports.digest import read_digest
from arena_mcp.reports.exports import export
from arena_mcp.reports.lane_patches import exported_patch, raced_folder
from arena_mcp.reports.leaderboard import leaderboard
from arena_mcp.reports.older_lanes import complete_older_lanes
from arena_mcp.run_links import run_url
from arena_mcp.runs.credentials import RunCredentials
from arena_mcp.runs.registry import load_run
from arena_mcp.runs.run import Services, StoredRun
from arena_mcp.runs.tournament.estimate import estimate
from arena_mcp.scheduler.lifecycle import Lifecycle
from arena_mcp.scheduler.queue import WorkQueue
from arena_mcp.scheduler.reconciler import Reconciler
from arena_mcp.scheduler.workers import WorkerRegistry
from arena_mcp.settings import Settings
from arena_mcp.store import Database, DatabaseUnavailable, RunRow, Store

STARTS: dict[str, requests.RunKind] = {
    "start_race": "race",
    "start_audit": "audit",
    "start_arcade": "arcade",
    "start_tournament": "tournament",
    "add_challenges": "import",
}


@dataclass(frozen=True)
class CallContext:
    """The client that an operation is performed for."""

    settings: Settings
    max_bytes: int | None
    """The most bytes that it can take in one answer."""


class Manager:
    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.database_url, settings.home)
        self.database.migrate()
        worker = _worker_id(settings) if self.database.shared else "local"
        self.store = Store(self.database)
        self.credentials = RunCredentials(settings, worker)
        self.token = settings.token or home_token(settings.home)
        self.dashboard: str | None = None
        """Where its own dashboard listens."""
        self._workers = WorkerRegistry(self.database, worker) if self.database.shared else None
        self._gateway = Gateway(self._workers)
        self._queue = WorkQueue(self.database, settings.home, worker)
        services = Services(self.store, self._gateway, self.credentials, worker, self._queue.start)
        self._lifecycle = Lifecycle(services, self._queue)
        self._collection_lock = CollectionLock()
        self._reports, self._resources = PageCache[paging.Pages[results.Report]](), PageCache[Unread]()

    @property
    def must_restart(self) -> bool:
        return self._queue.damaged

    async def open(self) -> None:
        settings = self.credentials.own
        await sandbox.sweep(settings.home)
        Catalog(settings).sweep()
        self._completing = asyncio.create_task(complete_older_lanes(self.store))
        await asyncio.wait([self._completing], timeout=5)  # A long history goes on in the background.
        if self._workers:
            await self._workers.heartbeat(settings.worker_timeout_seconds)
        await self._queue.launch(self._lifecycle.work, settings.lanes)
        reconciler = Reconciler(self._lifecycle, self._workers, self._delete_expired)
        self._reconciler = asyncio.create_task(reconciler.run())

    async def close(self, *, cancel_runs: bool) -> None:
        """Runs that are not cancelled go on under the next manager, or at once on another worker."""
        self._reconciler.cancel()
        self._completing.cancel()
        try:
            async with asyncio.timeout(25):
                if cancel_runs and not self._workers:
                    await asyncio.gather(*map(self._lifecycle.cancel, await self.store.active()))
        except (DatabaseUnavailable, TimeoutError):
            pass  # the work below still stops
        await self._queue.close()
        await self._gateway.aclose()
        if self._workers:
            await self._workers.leave()

    async def idle(self) -> bool:
        try:
            return not self._queue.working and not await self.store.active()
        except DatabaseUnavailable:
            return not self._queue.working

    async def perform(
        self, operation: str, arguments: Mapping[str, Any], settings: Settings, max_bytes: int | None
    ) -> dict[str, Any]:
        if operation not in OPERATIONS:
            raise unknown("operation", operation, OPERATIONS, "If Arena was upgraded, run `arena stop` and try again.")
        request, context = OPERATIONS[operation].request.parse(arguments), CallContext(settings, max_bytes)
        try:
            if operation in STARTS and isinstance(request, requests.Start):
                row = await self._collection_lock.shared(self._lifecycle.start(STARTS[operation], request, settings))
                result = await self._status(row, context)
            else:
                result = await getattr(self, operation)(request, context)
        except LaneFailure as failure:
            raise ArenaError(str(failure)) from None
        return result.model_dump(mode="json")

    async def estimate_tournament(self, request: requests.EstimateTournament, context: CallContext) -> results.Estimate:
        return await self.dry_run(requests.StartTournament.parse(request.model_dump(exclude_unset=True)), context)

    async def dry_run(self, request: requests.StartTournament, context: CallContext) -> results.Estimate:
        plan = await self._lifecycle.plan("tournament", request, context.settings)
        found = await estimate(plan, context.settings, self.store)
        return found.model_copy(update={"models": sorted({model.id for model in plan.models})})

    async def race_status(self, request: requests.RaceStatus, context: CallContext) -> results.Status:
        row = await status.await_end(self.store, await self._find(request), request.wait_seconds)
        return await self._status(row, context, request.cursor)

    async def get_events(self, request: requests.GetEvents, context: CallContext) -> results.Events:
        return await (read_digest if request.digest else status.read_events)(self.store, request, context.max_bytes)

    async def play_lane(self, request: requests.PlayLane, context: CallContext) -> results.LaneOutput:
        played = await guests.play_lane(self.store, self._lifecycle.services.worker, request)
        return (
            played.model_copy(update={"output": paging.shrink(played.output, context.max_bytes - 100)})
            if context.max_bytes
            else played
        )

    async def get_report(self, request: requests.GetReport, context: CallContext) -> results.Report:
        return await read_report(self.store, request, context.max_bytes, self._reports)

    async def apply_patch(self, request: requests.ApplyPatch, context: CallContext) -> Applied:
        run, worker = await self._load(request), self._lifecycle.services.worker
        applied = await applying.apply_patch(run, request.lane, context.settings, worker, write=True)
        if context.max_bytes:  # The summary still counts them all.
            applied.files = paging.take(applied.files, context.max_bytes - paging.size(applied.summary) - 1000)
        return applied

    async def preview_patch(self, request: requests.ApplyPatch, context: CallContext) -> Applied:
        run, worker = await self._load(request), self._lifecycle.services.worker
        return await applying.apply_patch(run, request.lane, context.settings, worker, write=False)

    async def export_patch(self, request: requests.ApplyPatch, context: CallContext) -> results.Document:
        patch = await exported_patch(await self._load(request), request.lane, context.settings)
        return results.Document(text=patch, mime_type="text/x-diff")

    async def get_raced_folder(self, request: requests.OneRun, context: CallContext) -> RacedFolder:
        folder = await raced_folder(await self._load(request), context.settings)
        return RacedFolder(folder=str(folder) if folder else None)

    async def list_races(self, request: requests.ListRaces, context: CallContext) -> results.Runs:
        groups = await asyncio.to_thread(_ids_by_collection, context.settings) if request.challenge else {}
        return await status.list_runs(self.store, request, context.max_bytes, groups)

    async def list_pasted_audits(self, _: requests.Request, context: CallContext) -> results.Runs:
        rows = await self.store.private(self._lifecycle.services.worker)
        return results.Runs(runs=[await status.summarise(self.store, row) for row in rows])

    async def cancel_race(self, request: requests.OneRun, context: CallContext) -> results.Status:
        await asyncio.shield(self._lifecycle.cancel(await self._find(request)))
        return await self._status(await self._find(request), context)

    async def delete_run(self, request: requests.OneRun, context: CallContext) -> results.Deleted:
        return await asyncio.shield(self._delete(await self._find(request), context.settings))

    async def delete_collection(self, request: requests.DeleteCollection, context: CallContext) -> results.Deleted:
        return await self._collection_lock.exclusive(
            curation.delete_collection(self.store, request.collection, context.settings)
        )

    async def get_challenge(self, request: requests.GetChallenge, context: CallContext) -> ChallengeDetails:
        whole = await challenge_details(self.store, await Catalog(context.settings).get(request.challenge))
        return status.page_of(whole, request.cursor, context.max_bytes, "get_challenge")

    async def get_reference(self, request: requests.OneChallenge, context: CallContext) -> results.Document:
        return await reference_diff(Catalog(context.settings), request.challenge)

    async def update_challenge(self, request: requests.UpdateChallenge, context: CallContext) -> ChallengeDetails:
        whole = await self._collection_lock.exclusive(curation.update_challenge(self.store, request, context.settings))
        return status.page_of(whole, 0, context.max_bytes, "get_challenge")

    async def delete_challenge(self, request: requests.OneChallenge, context: CallContext) -> results.Deleted:
        return await self._collection_lock.exclusive(
            curation.delete_challenge(self.store, request.challenge, context.settings)
        )

    async def prune(self, request: requests.Prune, context: CallContext) -> results.Deleted:
        return await pruning.prune(context.settings, everything=request.everything)

    async def list_challenges(self, request: requests.ListChallenges, context: CallContext) -> results.Challenges:
        whole = results.Challenges(challenges=all_challenges(context.settings, request.query))
        return status.slice_of(whole, "challenges", request.cursor, context.max_bytes, "list_challenges")

    async def get_leaderboard(self, request: requests.GetLeaderboard, context: CallContext) -> results.Leaderboard:
        collected = await asyncio.to_thread(Catalog(context.settings).collections.members)
        groups = await asyncio.to_thread(_ids_by_collection, context.settings) if request.challenge else {}
        whole = await leaderboard(self.store, request, groups, {each.id: each.instructions for each in collected})
        return status.page_of(whole, request.cursor, context.max_bytes, "get_leaderboard")

    async def check_setup(self, _: requests.Request, context: CallContext) -> results.Setup:
        setup = await doctor.check_setup(context.settings, self._gateway)
        return doctor.fit_to_page(setup, context.max_bytes) if context.max_bytes else setup

    async def get_choices(self, _: requests.Request, context: CallContext) -> AgentChoices:
        return await asyncio.to_thread(forms.agent_choices, context.settings)

    async def preview_model(self, request: requests.PreviewModel, context: CallContext) -> ModelPreview:
        return await forms.preview_model(request.model, context.settings, self._gateway)

    async def get_request(self, request: requests.OneRun, context: CallContext) -> RunRequest:
        return await forms.run_request(self.store, await self._find(request), context.settings)

    async def read_resource(self, request: requests.ReadResource, context: CallContext) -> results.Document:
        return await read_resource(self.store, request.uri, context.settings, context.max_bytes, self._resources)

    async def export(self, request: requests.ExportRuns, _: CallContext) -> results.Export:
        return await export(self.store, request)

    async def export_collection(
        self, request: requests.ExportCollection, context: CallContext
    ) -> results.CollectionFile:
        return await export_collection(request, context.settings)

    async def complete(self, request: requests.Complete, context: CallContext) -> results.Completion:
        def unrecorded(*_: Any, **__: Any) -> None:
            """A chat turn belongs to no run."""

        limits = requests.Limits.parse({})
        model = await self._gateway.resolve(context.settings, request.model, limits)
        await self._gateway.prepare(model, context.settings, unrecorded)
        async with self._gateway.open(model, context.settings, limits, unrecorded, Clock()) as client:
            reply = await client.complete(request.model_dump(include={"messages", "tools"}, exclude_defaults=True))
        return results.Completion(model=model.id, message=reply["choices"][0]["message"])

    async def info(self, _: requests.Request, context: CallContext) -> results.ManagerInfo:
        url = self.dashboard and f"{self.dashboard}/?token={quote(self.token, safe='')}"
        return results.ManagerInfo(
            version=__version__, pid=os.getpid(), home=str(context.settings.home), dashboard_url=url
        )

    async def _delete(self, row: RunRow, settings: Settings) -> results.Deleted:
        await self._lifecycle.cancel(row)
        try:
            return await deletion.delete_run(self.store, self._queue, row, settings)
        finally:
            self._reports.clear()
            self._resources.clear()

    async def _delete_expired(self) -> None:
        for row in await self.store.expired():
            await self._delete(row, self.credentials.own)
        if self._workers and not self._queue.working:
            await deletion.delete_orphans(self.store, self.credentials.own)

    async def _find(self, request: requests.OneRun) -> RunRow:
        return await status.find_run(self.store, request.run_id)

    async def _load(self, request: requests.OneRun) -> StoredRun[Any]:
        return await load_run(self.store, await self._find(request))

    async def _status(self, row: RunRow, context: CallContext, cursor: int = 0) -> results.Status:
        base, token = self.dashboard, self.token
        if context.settings.public_url:  # a proxy in front of the client's own `arena serve --http`
            base, token = context.settings.public_url, context.settings.token or home_token(context.settings.home)
        return await status.status(self.store, row, base and run_url(base, token, row.id), cursor, context.max_bytes)


def _ids_by_collection(settings: Settings) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for entry in Catalog(settings).entries():
        groups.setdefault(entry.collection or "bundled", []).append(entry.id)
    return groups


def _worker_id(settings: Settings) -> str:
    """The same after a restart, so that a worker takes its own lanes back without waiting to be declared dead."""
    return f"{socket.gethostname()}-{hashlib.sha256(bytes(settings.home)).hexdigest()[:8]}"
