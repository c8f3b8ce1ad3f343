"""Keeps a frozen copy from being deleted between the moment a run finds or makes it and the moment it records that.

One process manages a home, so the holds are in its memory.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from arena_mcp.domain.challenge import Challenge

Held = dict[Path, Challenge]

_own: ContextVar[Held | None] = ContextVar("held", default=None)
_all: dict[int, Held] = {}
_lock = threading.Lock()


@contextmanager
def holding() -> Iterator[Held]:
    """Hold each copy that is found or made in this block, by its own tasks and threads too."""
    held: Held = {}
    token = _own.set(held)
    with _lock:
        _all[id(held)] = held
    try:
        yield held
    finally:
        with _lock:
            del _all[id(held)]
        _own.reset(token)


def hold(challenge: Challenge) -> None:
    """Call it before checking that the copy exists."""
    if (held := _own.get()) is not None:
        with _lock:
            held[challenge.folder] = challenge


def rename_unless_held(folder: Path, target: Path) -> bool:
    """The caller's own hold does not count."""
    with _lock:
        if any(folder in held for held in _all.values() if held is not _own.get()):
            return False
        folder.rename(target)
        return True
