"""Repeating the steps after an entrant's work when the disk was full, so that the work is not lost to it."""

import asyncio
import errno
import os
import shutil
from collections.abc import Awaitable, Callable
from itertools import count
from pathlib import Path
from typing import TypeVar

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.sandbox.quota import POLL_SECONDS

T = TypeVar("T")

FULL_BYTES = 1 << 20
MAX_SPOILED_RESULTS = 3
"""A patch's own tests may be what fills the disk each time."""
MAX_PAUSE_SECONDS = 15
NO_SPACE = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))


async def despite_full_disk(
    step: Callable[[], Awaitable[T]], home: Path, emit: Emit, is_sound: Callable[[T], bool] = lambda _: True
) -> T:
    """Repeat a step that failed for lack of space, or whose result a full disk may have spoiled."""
    spoiled = 0
    for attempt in count():
        filled = asyncio.create_task(_until_full(home))
        try:
            result = await step()
            if is_sound(result) or not (filled.done() or _is_full(home)) or spoiled == MAX_SPOILED_RESULTS:
                break
            spoiled += 1
        except (OSError, LaneFailure) as error:
            if not _lacked_space(error):
                raise
        finally:
            filled.cancel()
        if not attempt:
            emit(EventType.NOTICE, "The disk is full, so judging waits for free space (`arena prune` helps).")
        await asyncio.sleep(min(0.5 * 2 ** min(attempt, 10), MAX_PAUSE_SECONDS))
        while _is_full(home):
            await asyncio.sleep(0.5)
    return result


def _lacked_space(error: OSError | LaneFailure) -> bool:
    """By its text, because git and the sandbox's programs give no error number."""
    from_machine = isinstance(error, OSError) or error.failure is Failure.SANDBOX
    return from_machine and any(text in str(error) for text in NO_SPACE)


def _is_full(home: Path) -> bool:
    return shutil.disk_usage(home).free < FULL_BYTES


async def _until_full(home: Path) -> None:
    while not _is_full(home):
        await asyncio.sleep(POLL_SECONDS)
