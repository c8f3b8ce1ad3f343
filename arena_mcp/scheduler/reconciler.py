"""Periodic checks that keep every run moving, whatever crashed."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from arena_mcp.scheduler.lifecycle import Lifecycle
from arena_mcp.scheduler.queue import COORDINATOR
from arena_mcp.scheduler.workers import WorkerRegistry
from arena_mcp.store import DatabaseUnavailable

START_GRACE_SECONDS = 3
"""A run is stored a moment before its coordinator starts."""


class Reconciler:
    def __init__(
        self, lifecycle: Lifecycle, workers: WorkerRegistry | None, delete_expired: Callable[[], Awaitable[None]]
    ) -> None:
        self._services = lifecycle.services
        self._queue = lifecycle.queue
        self._delete_expired = delete_expired
        self._lifecycle = lifecycle
        self._workers = workers
        self._timeout = lifecycle.services.credentials.own.worker_timeout_seconds

    async def run(self) -> None:
        async with asyncio.TaskGroup() as checks:
            checks.create_task(_every(0.5, self._stop_superseded))
            checks.create_task(_every(3, self._restart_stalled))
            checks.create_task(_every(60, self._delete_expired))
            if self._workers:
                checks.create_task(_every(min(2, self._timeout / 4), self._recover_dead_workers))
                checks.create_task(self._services.store.follow_other_workers())

    async def _stop_superseded(self) -> None:
        """The run was ended elsewhere, or the lane moved while this worker was paused."""
        if held := set(self._lifecycle.attempts):
            stale = await self._services.store.superseded(held) & self._lifecycle.attempts
            await asyncio.gather(*(self._queue.stop(attempt.run_id, attempt.lane) for attempt in stale))

    async def _restart_stalled(self) -> None:
        """DBOS restarts what a crash interrupted. This restarts what never began, or gave up without a result."""
        store, queue, credentials = self._services.store, self._queue, self._services.credentials
        held = credentials.run_ids
        active = await store.active()
        for run_id in held - {row.id for row in active}:
            credentials.release(run_id)
        for row in active:
            if time.time() - row.created_at < START_GRACE_SECONDS:
                continue
            over = {COORDINATOR: True} | await queue.workflows(row.id)
            stalled = sorted(lane for lane in {COORDINATOR, *await store.unjudged(row.id)} if over.get(lane))
            stalled = [lane for lane in stalled if (row.id, lane) not in self._lifecycle.given_back]
            if stalled and (now := await store.run(row.id)) and not now.ended:
                await queue.restart(row.id, stalled)

    async def _recover_dead_workers(self) -> None:
        assert self._workers
        if dead := await self._workers.heartbeat(self._timeout):
            await self._queue.recover(dead)
            await self._workers.remove(dead, self._timeout)


async def _every(seconds: float, check: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await check()
        except DatabaseUnavailable:
            pass  # clients are told when they ask, and the next round tries again
        except Exception:
            logging.getLogger(__name__).exception("A periodic check failed")
        await asyncio.sleep(seconds)
