"""Who is using a folder, as file locks, which the kernel releases however their holder ends."""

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
    """None if the path is gone, or if someone holds it in a way that rules this out."""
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
        if held := lease(folder):  # Otherwise a sweep took it for a leftover.
            return held


@asynccontextmanager
async def turn(lock: Path, *, keep: bool = False) -> AsyncIterator[None]:
    """One holder at a time, across tasks and processes."""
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
