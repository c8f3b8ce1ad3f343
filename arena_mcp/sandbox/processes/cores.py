"""Spreads out a burst of agents' commands, which would otherwise all slow each other down on their lanes' clocks."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import TypeVar

from arena_mcp.domain.clock import Clock
from arena_mcp.domain.events import Emit
from arena_mcp.domain.waiting import waiting_for

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
HEAD_START_SECONDS = 1.0
"""A command that runs for longer may only be waiting, so it no longer holds up the next."""

T = TypeVar("T")


def once_per_loop(make: Callable[[], T]) -> Callable[[], T]:
    """For locks and semaphores, which belong to the event loop that first waits on them."""
    made: dict[asyncio.AbstractEventLoop, T] = {}

    def get() -> T:
        for closed in [loop for loop in made if loop.is_closed()]:
            del made[closed]
        return made.setdefault(asyncio.get_running_loop(), make())

    return get


_free_cores = once_per_loop(lambda: asyncio.Semaphore(CORES))


@asynccontextmanager
async def staggered_start(clock: Clock, emit: Emit) -> AsyncIterator[None]:
    """Wait, off the clock, while every core has a command that has only just started."""
    loop = asyncio.get_running_loop()
    cores = _free_cores()
    with waiting_for("a free core", "slot", clock, emit):
        await cores.acquire()
    with ExitStack() as held:
        held.callback(cores.release)
        held.callback(loop.call_later(HEAD_START_SECONDS, held.close).cancel)
        yield
