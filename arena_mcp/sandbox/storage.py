"""Keeping the home tidy: the cap on snapshots, erasing them on request, and clearing up after a crash."""

import gc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from arena_mcp.sandbox import leases, records
from arena_mcp.sandbox.records import Record
from arena_mcp.sandbox.trees import measure, off_loop, remove_tree
from arena_mcp.settings import Settings


async def sweep(home: Path) -> None:
    """Remove the forks and half-built snapshots that a killed manager left. Those of a live one stay."""
    await off_loop(_sweep, home)


async def evict(settings: Settings) -> int:
    """Erase replaced snapshots, then the least recently used while over the cap. Returns the bytes freed."""

    def work() -> int:
        stored = _stored(settings.home)
        excess = sum(record.bytes for _, record in stored) - (settings.max_snapshots_mb << 20)
        freed = 0
        for folder, record in sorted(stored, key=lambda item: records.is_current(item[0])):
            if (freed < excess or not records.is_current(folder)) and _erase(folder, record, settings):
                freed += record.bytes
        return freed

    return await off_loop(work)


async def prune(settings: Settings, *, everything: bool = False) -> int:
    """Free space, and return how many bytes. With `everything`, only the snapshots in use stay."""
    freed = await off_loop(_sweep, settings.home) + await evict(settings)
    if everything:
        freed += sum(record.bytes for record in await off_loop(_erase_all, settings, lambda _: True))
    return freed


async def forget(settings: Settings, repo_digest: str) -> list[str]:
    """Erase a repository's snapshots unless they are in use, and return the keys of those erased."""
    erased = await off_loop(_erase_all, settings, lambda record: record.repo_digest == repo_digest)
    return [record.key for record in erased]


def _stored(home: Path) -> list[tuple[Path, Record]]:
    """Least recently used first."""
    found = []
    for folder in records.builds(home):
        with suppress(FileNotFoundError):
            if record := records.read_record(folder):
                found.append(((folder / "record.json").stat().st_mtime_ns, folder, record))
    return [(folder, record) for _, folder, record in sorted(found, key=lambda item: item[0])]


def _erase_all(settings: Settings, chosen: Callable[[Record], bool]) -> list[Record]:
    gc.collect()  # A finished run may linger in a reference cycle, and its snapshot with it.
    stored = _stored(settings.home)
    return [record for folder, record in stored if chosen(record) and _erase(folder, record, settings)]


def _erase(folder: Path, record: Record, settings: Settings) -> bool:
    held = leases.lease(folder, exclusive=True)
    if not held:
        return False
    try:
        if records.is_current(folder):
            folder.with_suffix("").unlink(missing_ok=True)
        (folder / "record.json").unlink(missing_ok=True)
        remove_tree(folder)
    finally:
        held.release()
    return True


def _sweep(home: Path) -> int:
    freed = 0
    unfinished = (folder for folder in records.builds(home) if not (folder / "record.json").exists())
    for folder in (*(home / "forks").glob("*"), *unfinished):
        if held := leases.lease(folder, exclusive=True):
            with suppress(OSError):
                freed += measure(folder)
            remove_tree(folder)
            held.release()
    return freed
