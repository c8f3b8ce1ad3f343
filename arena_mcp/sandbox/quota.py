"""The limit on what a fork may write, so that one lane cannot fill the disk for its rivals."""

import asyncio
import os
import shutil
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.sandbox.trees import despite_cancellation
from arena_mcp.settings import Settings

T = TypeVar("T")

POLL_SECONDS = 0.05
SMALL_BYTES = 32 << 20
"""A fork that has written less is not why a disk is full."""
LOW_DISK_BYTES = 1 << 30
"""A disk with less free space is nearly full."""


class Quota:
    """Measuring a fork is slow, so it is done only when the disk has lost enough space for the limit to be in doubt."""

    def __init__(self, folder: Path, since_ns: int, settings: Settings, *, spare_disk: bool) -> None:
        self._folder, self._since_ns, self._limit_mb = folder, since_ns, settings.max_fork_mb
        self._spare_disk = spare_disk
        self._free = shutil.disk_usage(folder).free
        self._at_most = 0
        self._failure: LaneFailure | None = None

    def raise_if_exceeded(self) -> None:
        if self._failure:
            raise LaneFailure(self._failure.failure, str(self._failure))

    async def limit(self, work: Coroutine[Any, Any, T]) -> T:
        """Do the work, but cancel it and raise once the fork is too large."""
        working, watching = asyncio.create_task(work), asyncio.create_task(self.exceeded())
        try:
            await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            watching.cancel()
            await despite_cancellation(asyncio.gather(working, watching, return_exceptions=True))
        await self._check()
        self.raise_if_exceeded()
        return working.result()

    async def exceeded(self) -> str:
        """Wait until the fork is too large, and return the reason."""
        while not self._failure:
            await asyncio.sleep(POLL_SECONDS)
            await self._check()
        return str(self._failure)

    async def _check(self) -> None:
        before, self._free = self._free, shutil.disk_usage(self._folder).free
        self._at_most += max(0, before - self._free)
        if not self._failure and self._excess(self._at_most):
            self._at_most = await asyncio.to_thread(_written, self._folder, self._since_ns)
            self._failure = self._excess(self._at_most)

    def _excess(self, written: int) -> LaneFailure | None:
        if written > self._limit_mb << 20:
            message = f"It wrote more than {self._limit_mb:,} MB to its fork (ARENA_MAX_FORK_MB)."
            return LaneFailure(Failure.OVERSIZED_PATCH, message)
        if self._spare_disk and self._free < LOW_DISK_BYTES and written > max(self._free, SMALL_BYTES):
            # It is within its limit, so the machine is to blame.
            return LaneFailure(
                Failure.SANDBOX,
                f"It was stopped after writing {written >> 20:,} MB to its fork, because the disk had only "
                f"{self._free >> 20:,} MB left. Free some space, for example with `arena prune`.",
            )
        return None


def _written(root: Path, since_ns: int) -> int:
    """The bytes in files that have changed since then. Commands may be adding and deleting files meanwhile."""
    pending, total = [str(root)], 0
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat(follow_symlinks=False)
                    total += status.st_blocks * 512 if status.st_ctime_ns >= since_ns else 0
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
    return total
