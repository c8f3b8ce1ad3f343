"""Limits on a command as a whole. The kernel's own are per process, skip root, or are missing on macOS."""

import asyncio
import threading
import time
from collections import defaultdict
from contextlib import suppress

from arena_mcp.settings import Settings

_INTERVAL_SECONDS = 0.5


async def overuse(pid: int | None, settings: Settings) -> str:
    """Wait until the processes under `pid` exceed a limit, and return the reason."""
    while True:
        await asyncio.sleep(_INTERVAL_SECONDS)
        if pid and (reason := await asyncio.to_thread(_check, pid, settings)):
            return reason


def _check(pid: int, settings: Settings) -> str | None:
    import psutil

    processes, children = [pid], _process_table.children()
    for member in processes:
        processes += children.get(member, ())
        if len(processes) > settings.max_processes + 3:  # Allow for the backend's own processes.
            return f"it ran more than {settings.max_processes:,} processes (ARENA_MAX_PROCESSES)"

    def total(exact: bool) -> int:
        used = 0
        for member in processes:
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


class _ProcessTable:
    """One pass over this process's descendants serves every command that is running."""

    def __init__(self) -> None:
        self._lock, self._read_at = threading.Lock(), 0.0
        self._children: dict[int, list[int]] = {}

    def children(self) -> dict[int, list[int]]:
        import psutil

        with self._lock:
            if time.monotonic() - self._read_at > _INTERVAL_SECONDS * 0.8:
                self._children = defaultdict(list)
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        self._children[process.ppid()].append(process.pid)
                self._read_at = time.monotonic()
            return self._children


_process_table = _ProcessTable()
