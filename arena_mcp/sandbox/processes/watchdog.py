"""Limits on a command as a whole. The kernel's own are per process, skip root, or are missing on macOS."""

import asyncio
import threading
import time
from collections import defaultdict
from contextlib import suppress

from arena_mcp.settings import Settings

_INTERVAL_SECONDS = 0.5


async def overuse(pid: int | None, settings: Settings) -> str:
    """Return, saying why, once the processes under `pid` pass a limit."""
    while True:
        await asyncio.sleep(_INTERVAL_SECONDS)
        if pid and (reason := await asyncio.to_thread(_check, pid, settings)):
            return reason


def _check(pid: int, settings: Settings) -> str | None:
    import psutil

    family, children = [pid], _census.children()
    for member in family:
        family += children.get(member, ())
        if len(family) > settings.max_processes + 3:  # The backend's own are not the command's.
            return f"it ran more than {settings.max_processes:,} processes (ARENA_MAX_PROCESSES)"

    def total(exact: bool) -> int:
        used = 0
        for member in family:
            with suppress(psutil.Error):
                process = psutil.Process(member)
                size = process.memory_info().rss
                with suppress(psutil.AccessDenied):  # As on macOS, for any process but our own.
                    size = getattr(process.memory_full_info(), "pss", size) if exact else size
                used += size
        return used

    # Resident sizes are cheap to read, but count shared pages once for every process.
    if total(exact=False) > (limit := settings.memory_mb << 20) and total(exact=True) > limit:
        return f"it used more than {settings.memory_mb:,} MB of memory (ARENA_MEMORY_MB)"
    return None


class _Census:
    """One pass over the machine's processes serves every command that is running."""

    def __init__(self) -> None:
        self._lock, self._taken = threading.Lock(), 0.0
        self._children: dict[int, list[int]] = {}

    def children(self) -> dict[int, list[int]]:
        import psutil

        with self._lock:
            if time.monotonic() - self._taken > _INTERVAL_SECONDS * 0.8:
                self._children = defaultdict(list)
                for pid in psutil.pids():
                    with suppress(psutil.Error):
                        self._children[psutil.Process(pid).ppid()].append(pid)
                self._taken = time.monotonic()
            return self._children


_census = _Census()
