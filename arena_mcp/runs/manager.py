"""The manager: one a home, behind every front. Each operation is a method of the same name."""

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
from arena_mcp.catalog.shelves import slug
from arena_mcp.domain import requests, results
from arena_mcp.domain.blame import Fault
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.links import run_url
from arena_mcp.domain.operations import OPERATIONS
from arena_mcp.gateway import Gateway
from arena_mcp.home import home_token
from arena_mcp.runs import doctor, erasing, reading
from arena_mcp.runs.context import Services
from arena_mcp.runs.engine import Engine
from arena_mcp.runs.janitor import Janitor
from arena_mcp.runs.keyring import Keyring
from arena_mcp.runs.lifecycle import Lifecycle
from arena_mcp.settings import Settings
from arena_mcp.store import Database, DatabaseTrouble, RunRow, Store
from arena_mcp.store.crew import Crew

STARTS: dict[str, requests.RunKind] = {
    "start_race": "race",
    "start_audit": "audit",
    "start_arcade": "arcade",
    "start_tournament": "tournament",
    "add_challenges": "import",
}


@dataclass(frozen=True)
class Asker:
    settings: Settings
    room: int | None
    """The most bytes that it can take in one answer."""


class Manager:
    def __init__(self, settings: Settings) -> None:
        self.database = Database(settings.database_url, settings.home)
        self.database.migrate()
        worker = _worker_id(settings) if self.database.shared else "local"
        self.store = Store(self.database)
        self.keyring = Keyring(settings, worker)
        self.token = settings.token or home_token(settings.home)
        self.dashboard: str | None = None
        """Where its own dashboard listens."""
        self._crew = Crew(self.database, worker) if self.database.shared else None
        self._gateway = Gateway(self._crew)
        self._engine = Engine(self.database, settings.home, worker)
        self._services = Services(self.store, self._gateway, self._engine, self.keyring)
        self._lifecycle = Lifecycle(self._services)

    async def open(self) -> None:
        settings = self.keyring.own
        await sandbox.sweep(settings.home)
        Catalog(settings).sweep()
        if self._crew:
            await self._crew.beat(settings.worker_timeout_seconds)
        await self._engine.launch(self._lifecycle.work, settings.lanes)
        self._janitor = asyncio.create_task(Janitor(self._services, self._lifecycle, self._crew).run())

    async def close(self, *, cancel_runs: bool) -> None:
        """Runs that are not cancelled go on under the next manager, or at once on another worker."""
        self._janitor.cancel()
        try:
            async with asyncio.timeout(25):
                if cancel_runs and not self._crew:
                    await asyncio.gather(*map(self._lifecycle.cancel, await self.store.active()))
        except (DatabaseTrouble, TimeoutError):
            pass  # the work below still stops
        await self._engine.close()
        await self._gateway.aclose()
        if self._crew:
            await self._crew.leave()

    async def idle(self) -> bool:
        try:
            return not self._engine.working and not await self.store.active()
        except DatabaseTrouble:
            return not self._engine.working

    async def perform(
        self, operation: str, arguments: Mapping[str, Any], settings: Settings, room: int | None
    ) -> dict[str, Any]:
        if operation not in OPERATIONS:
            raise unknown("operation", operation, OPERATIONS, "If Arena was upgraded, run `arena stop` and try again.")
        request, asker = OPERATIONS[operation].request.parse(arguments), Asker(settings, room)
        try:
            if isinstance(request, requests.Start):
                row = await asyncio.shield(self._lifecycle.begin(STARTS[operation], request, settings))
                result = await self._status(row, asker)
            else:
                result = await getattr(self, operation)(request, asker)
        except Fault as fault:
            raise ArenaError(str(fault)) from None
        return result.model_dump(mode="json")

    async def race_status(self, request: requests.RaceStatus, asker: Asker) -> results.Status:
        row = await reading.await_end(self.store, await self._find(request), request.wait_seconds)
        return await self._status(row, asker, request.cursor)

    async def get_events(self, request: requests.GetEvents, asker: Asker) -> results.Events:
        return await reading.read_events(self.store, request, asker.room)

    async def get_report(self, request: requests.GetReport, asker: Asker) -> results.Report:
        return await reading.read_report(self.store, request, asker.room)

    async def list_races(self, request: requests.ListRaces, asker: Asker) -> results.Runs:
        return await reading.list_runs(self.store, request, asker.room)

    async def cancel_race(self, request: requests.OneRun, asker: Asker) -> results.Status:
        await asyncio.shield(self._lifecycle.cancel(await self._find(request)))
        return await self._status(await self._find(request), asker)

    async def delete_run(self, request: requests.OneRun, asker: Asker) -> results.Deleted:
        row = await self._find(request)
        await self._lifecycle.cancel(row)
        return await asyncio.shield(erasing.erase_run(self._services, row, asker.settings))

    async def delete_collection(self, request: requests.DeleteCollection, asker: Asker) -> results.Deleted:
        return await asyncio.shield(erasing.erase_collection(self.store, request.collection, asker.settings))

    async def prune(self, request: requests.Prune, asker: Asker) -> results.Deleted:
        return await erasing.prune(asker.settings, everything=request.everything)

    async def list_challenges(self, request: requests.ListChallenges, asker: Asker) -> results.Challenges:
        from arena_mcp.runs.resources import all_challenges

        whole = results.Challenges(challenges=all_challenges(asker.settings, request.query))
        return reading.slice_of(whole, "challenges", request.cursor, asker.room, "list_challenges")

    async def get_leaderboard(self, request: requests.GetLeaderboard, asker: Asker) -> results.Leaderboard:
        from arena_mcp.runs.leaderboard import leaderboard

        entries = Catalog(asker.settings).entries() if request.challenge else []
        members = [entry.id for entry in entries if entry.collection == slug(request.challenge or "")]
        whole = await leaderboard(self.store, request, members)
        return reading.page_of(whole, request.cursor, asker.room, "get_leaderboard")

    async def check_setup(self, _: requests.Request, asker: Asker) -> results.Setup:
        setup = await doctor.check_setup(asker.settings, self._gateway)
        return doctor.fitted(setup, asker.room) if asker.room else setup

    async def read_resource(self, request: requests.ReadResource, asker: Asker) -> results.Document:
        from arena_mcp.runs.resources import read_resource

        return await read_resource(self.store, request.uri, asker.settings, asker.room)

    async def export(self, request: requests.ExportRuns, _: Asker) -> results.Document:
        from arena_mcp.runs.exports import export

        return await export(self.store, request)

    async def complete(self, request: requests.Complete, asker: Asker) -> results.Completion:
        def unrecorded(*_: Any, **__: Any) -> None:
            """A chat turn belongs to no run."""

        limits = requests.Limits.parse({})
        model = await self._gateway.resolve(asker.settings, request.model, limits)
        await self._gateway.prepare(model, asker.settings, unrecorded)
        async with self._gateway.open(model, asker.settings, limits, unrecorded, Clock()) as line:
            reply = await line.complete(request.model_dump(include={"messages", "tools"}, exclude_defaults=True))
        return results.Completion(model=model.id, message=reply["choices"][0]["message"])

    async def info(self, _: requests.Request, asker: Asker) -> results.ManagerInfo:
        url = self.dashboard and f"{self.dashboard}/?token={quote(self.token, safe='')}"
        return results.ManagerInfo(
            version=__version__, pid=os.getpid(), home=str(asker.settings.home), dashboard_url=url
        )

    async def _find(self, request: requests.OneRun) -> RunRow:
        return await reading.find_run(self.store, request.run_id)

    async def _status(self, row: RunRow, asker: Asker, cursor: int = 0) -> results.Status:
        base, token = self.dashboard, self.token
        if asker.settings.public_url:  # a proxy in front of the client's own `arena serve --http`
            base, token = asker.settings.public_url, asker.settings.token or home_token(asker.settings.home)
        return await reading.status(self.store, row, base and run_url(base, token, row.id), cursor, asker.room)


def _worker_id(settings: Settings) -> str:
    """The same after a restart, so that a worker takes its own lanes back without waiting to be declared dead."""
    return f"{socket.gethostname()}-{hashlib.sha256(bytes(settings.home)).hexdigest()[:8]}"
