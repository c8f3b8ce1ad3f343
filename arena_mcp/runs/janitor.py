"""Chores that keep every run moving, whatever crashed."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from arena_mcp.runs.context import Services
from arena_mcp.runs.engine import CONDUCTOR
from arena_mcp.runs.erasing import erase_orphans, erase_run
from arena_mcp.runs.lifecycle import Lifecycle
from arena_mcp.store import DatabaseTrouble
from arena_mcp.store.crew import Crew

NEWBORN_SECONDS = 3
"""A run is stored a moment before its conductor starts."""


class Janitor:
    def __init__(self, services: Services, lifecycle: Lifecycle, crew: Crew | None) -> None:
        self._services = services
        self._lifecycle = lifecycle
        self._crew = crew
        self._timeout = services.keyring.own.worker_timeout_seconds

    async def run(self) -> None:
        async with asyncio.TaskGroup() as chores:
            chores.create_task(_every(0.5, self._halt_superseded))
            chores.create_task(_every(3, self._restart_stalled))
            chores.create_task(_every(60, self._erase_expired))
            if self._crew:
                chores.create_task(_every(min(2, self._timeout / 4), self._relieve_the_dead))
                chores.create_task(self._services.store.follow_other_workers())

    async def _halt_superseded(self) -> None:
        """The run was ended elsewhere, or the lane moved while this worker was paused."""
        if held := set(self._lifecycle.attempts):
            stale = await self._services.store.superseded(held) & self._lifecycle.attempts
            await asyncio.gather(*(self._services.engine.halt(attempt.run_id, attempt.lane) for attempt in stale))

    async def _restart_stalled(self) -> None:
        """DBOS restarts what a crash interrupted. This restarts what never began, or gave up without a result."""
        store, engine, keyring = self._services.store, self._services.engine, self._services.keyring
        held = keyring.run_ids
        active = await store.active()
        for run_id in held - {row.id for row in active}:
            keyring.release(run_id)
        for row in active:
            if time.time() - row.created_at < NEWBORN_SECONDS:
                continue
            over = {CONDUCTOR: True} | await engine.workflows(row.id)
            stalled = sorted(lane for lane in {CONDUCTOR, *await store.unjudged(row.id)} if over.get(lane))
            stalled = [lane for lane in stalled if (row.id, lane) not in self._lifecycle.given_back]
            if stalled and (now := await store.run(row.id)) and not now.ended:
                await engine.restart(row.id, stalled)

    async def _erase_expired(self) -> None:
        for row in await self._services.store.expired():
            await self._lifecycle.cancel(row)
            await erase_run(self._services, row, self._services.keyring.own)
        if self._crew and not self._services.engine.working:
            await erase_orphans(self._services.store, self._services.keyring.own)

    async def _relieve_the_dead(self) -> None:
        assert self._crew
        if dead := await self._crew.beat(self._timeout):
            await self._services.engine.recover(dead)
            await self._crew.bury(dead, self._timeout)


async def _every(seconds: float, chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await chore()
        except DatabaseTrouble:
            pass  # clients are told when they ask, and the next round tries again
        except Exception:
            logging.getLogger(__name__).exception("A chore failed")
        await asyncio.sleep(seconds)
