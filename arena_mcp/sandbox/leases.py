"""File locks that mark a folder as in use. The kernel releases them when a process ends, even in a crash."""

import asyncio
import fcntl
import os
import secrets
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path


class Lease:
    """Lasts until `release`, or until nothing refers to it."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self.release = weakref.finalize(self, os.close, descriptor)


def lease(path: Path, *, exclusive: bool = False, create: bool = False) -> Lease | None:
    """None if the path is gone, or if someone else has a conflicting lock on it."""
    try:
        descriptor = os.open(path, os.O_RDONLY | (os.O_CREAT if create else 0), 0o600)
    except FileNotFoundError:
        return None
    held = Lease(path, descriptor)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(descriptor), os.stat(path)):
            return held
    except (BlockingIOError, FileNotFoundError):
        pass
    held.release()
    return None


def new_folder(parent: Path, prefix: str = "") -> Lease:
    while True:
        folder = parent / f"{prefix}{secrets.token_hex(4)}"
        folder.mkdir(parents=True)
        if held := lease(folder):  # Otherwise a concurrent `sweep` is deleting it as a leftover.
            return held


@asynccontextmanager
async def exclusive_lock(lock: Path, *, keep: bool = False) -> AsyncIterator[None]:
    """Wait for the lock, which excludes other tasks and processes. Its file is deleted afterwards unless `keep`."""
    while True:
        lock.parent.mkdir(parents=True, exist_ok=True)
        if held := lease(lock, exclusive=True, create=True):
            break
        await asyncio.sleep(0.02)
    try:
        yield
    finally:
        if not keep:
            lock.unlink(missing_ok=True)
        held.release()
