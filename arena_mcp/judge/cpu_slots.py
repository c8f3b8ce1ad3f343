"""Limits test runs to one per core, or one at a time on request, so that load does not change a verdict."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from arena_mcp.sandbox.processes.cores import CORES

_loops: dict[asyncio.AbstractEventLoop, tuple[asyncio.Lock, asyncio.Semaphore]] = {}


@asynccontextmanager
async def cpu_slot(*, alone: bool = False) -> AsyncIterator[None]:
    for loop in [loop for loop in _loops if loop.is_closed()]:
        del _loops[loop]
    queue, cores = _loops.setdefault(asyncio.get_running_loop(), (asyncio.Lock(), asyncio.Semaphore(CORES)))
    async with AsyncExitStack() as held:
        async with queue:
            for _ in range(CORES if alone else 1):
                await held.enter_async_context(cores)
        yield
