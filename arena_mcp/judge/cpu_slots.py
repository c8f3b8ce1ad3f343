"""Limits test runs to one per core, or one at a time on request, so that load does not change a verdict."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from arena_mcp.sandbox.processes.cores import CORES, once_per_loop

_slots = once_per_loop(lambda: (asyncio.Lock(), asyncio.Semaphore(CORES)))


@asynccontextmanager
async def cpu_slot(*, alone: bool = False) -> AsyncIterator[None]:
    queue, cores = _slots()
    async with AsyncExitStack() as held:
        async with queue:
            for _ in range(CORES if alone else 1):
                await held.enter_async_context(cores)
        yield
