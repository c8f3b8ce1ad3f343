"""Spreads out a burst of agents' commands, which would otherwise all slow each other down on their lanes' clocks."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import lru_cache

from arena_mcp.domain.clock import Clock
from arena_mcp.domain.events import Emit
from arena_mcp.domain.waiting import waiting_for

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
HEAD_START_SECONDS = 1.0
"""A command that runs for longer may only be waiting, so it no longer holds up the next."""


@asynccontextmanager
async def staggered_start(clock: Clock, emit: Emit) -> AsyncIterator[None]:
    """Wait, off the clock, while every core has a command that has only just started."""
    loop = asyncio.get_running_loop()
    cores = _free_cores(loop)
    with waiting_for("a free core", "slot", clock, emit):
        await cores.acquire()
    with ExitStack() as held:
        held.callback(cores.release)
        held.callback(loop.call_later(HEAD_START_SECONDS, held.close).cancel)
        yield


@lru_cache(maxsize=1)
def _free_cores(_: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(CORES)
