"""Deleting snapshots and forks: over the size limit, on request, and after a crash."""

import gc
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from arena_mcp.sandbox import leases
from arena_mcp.sandbox.base import ENGINE_FILE, REMOTE_RECORDS
from arena_mcp.sandbox.processes.launch import kill_leftover_processes
from arena_mcp.sandbox.quota import LOW_DISK_BYTES
from arena_mcp.sandbox.snapshots import records
from arena_mcp.sandbox.snapshots.records import SnapshotRecord
from arena_mcp.sandbox.trees import measure, off_loop, remove_tree
from arena_mcp.settings import Settings


async def sweep(home: Path) -> None:
    """Remove the forks and half-built snapshots that a killed manager left. A running manager's are kept."""
    await off_loop(_sweep, home)


async def evict(settings: Settings, at_least: int = 0) -> int:
    """Delete replaced snapshots, then the least recently used until under the limit. Returns the bytes freed."""

    def work() -> int:
        stored = _stored(settings.home)
        excess = max(at_least, sum(record.bytes for _, record in stored) - (settings.max_snapshots_mb << 20))
        freed = 0
        for folder, record in sorted(stored, key=lambda item: records.is_current(item[0])):
            if (freed < excess or not records.is_current(folder)) and _delete(folder):
                freed += record.bytes
        return freed

    freed = await off_loop(work)
    await _clean_up_remote(settings)
    return freed


async def prune(settings: Settings, *, everything: bool = False) -> int:
    """Free disk space and return the bytes freed. With `everything`, only the snapshots in use are kept."""
    freed = await off_loop(_sweep, settings.home)
    await off_loop(gc.collect)
    # On a nearly full disk, snapshots that are within their limit are deleted too.
    freed += await evict(settings, LOW_DISK_BYTES - shutil.disk_usage(settings.home).free)
    if everything:
        freed += sum(record.bytes for record in await off_loop(_delete_all, settings, lambda _: True))
        await _clean_up_remote(settings)
    return freed


async def forget(settings: Settings, repo_digest: str) -> list[str]:
    """Delete a repository's snapshots unless they are in use, and return the keys of those deleted."""
    deleted = await off_loop(_delete_all, settings, lambda record: record.repo_digest == repo_digest)
    await _clean_up_remote(settings)
    return [record.key for record in deleted]


async def _clean_up_remote(settings: Settings) -> None:
    if settings.langsmith_api_key and any((settings.home / REMOTE_RECORDS).glob("*")):
        from arena_mcp.sandbox.backends.langsmith import delete_unused

        await delete_unused(settings)


def _stored(home: Path) -> list[tuple[Path, SnapshotRecord]]:
    """Least recently used first."""
    found = []
    for folder in records.builds(home):
        with suppress(FileNotFoundError):
            if record := records.read_record(folder):
                found.append(((folder / "record.json").stat().st_mtime_ns, folder, record))
    return [(folder, record) for _, folder, record in sorted(found, key=lambda item: item[0])]


def _delete_all(settings: Settings, chosen: Callable[[SnapshotRecord], bool]) -> list[SnapshotRecord]:
    def attempt() -> list[tuple[SnapshotRecord, bool]]:
        return [(record, _delete(folder)) for folder, record in _stored(settings.home) if chosen(record)]

    outcomes = attempt()
    if not all(deleted for _, deleted in outcomes):
        gc.collect()  # A finished run in a reference cycle keeps its snapshot in use. Collecting pauses every thread.
        outcomes += attempt()
    return [record for record, deleted in outcomes if deleted]


def _delete(folder: Path) -> bool:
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
    unfinished = (folder for folder in records.builds(home) if not (folder / "record.json").exists())
    tried = (leases.lease(folder, exclusive=True) for folder in (*(home / "forks").glob("*"), *unfinished))
    leftovers, freed = [held for held in tried if held], 0
    if leftovers:
        kill_leftover_processes(held.path for held in leftovers)
    for held in leftovers:
        if (held.path / ENGINE_FILE).exists():
            from arena_mcp.sandbox.backends.engine import remove_containers

            remove_containers(held.path)
        with suppress(OSError):
            freed += measure(held.path)
        remove_tree(held.path)
        held.release()
    for lock in (home / "snapshots").glob("*.lock"):
        if idle := leases.lease(lock, exclusive=True):
            lock.unlink()
            idle.release()
    return freed
