"""A challenge that has been set up once, and the forks of it that lanes and the judge work in."""

import errno
import hashlib
import json
import os
import time
import weakref
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from arena_mcp.domain.blame import Failure, Fault
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Emit
from arena_mcp.sandbox import leases, records, storage
from arena_mcp.sandbox.base import Sandbox, Site, Toolchain
from arena_mcp.sandbox.baseline import Baseline
from arena_mcp.sandbox.building import Build
from arena_mcp.sandbox.environment import environment
from arena_mcp.sandbox.kit import kit_version, python_kit
from arena_mcp.sandbox.programs import needs_python
from arena_mcp.sandbox.records import Record
from arena_mcp.sandbox.relocation import relocate_fork
from arena_mcp.sandbox.trees import off_loop, remove_tree
from arena_mcp.sandbox.workspace import Workspace
from arena_mcp.settings import Settings


@dataclass
class _Opened:
    """Shared by every Snapshot of one build, so that many lanes cost one lock and one listing."""

    lease: leases.Lease
    record: Record
    baseline: Baseline


_opened: weakref.WeakValueDictionary[Path, _Opened] = weakref.WeakValueDictionary()


class Snapshot:
    """It is in use, and so safe from eviction, for as long as anything refers to this object."""

    def __init__(self, sandbox: Sandbox, site: Site, toolchain: Toolchain, opened: _Opened, reused: bool) -> None:
        self.sandbox, self.reused = sandbox, reused
        self.key, self.folder = opened.record.key, opened.lease.path
        self._site, self._toolchain, self._opened = site, toolchain, opened

    @asynccontextmanager
    async def fork(self) -> AsyncIterator[Workspace]:
        async with AsyncExitStack() as stack:
            try:
                held = leases.new_folder(self.sandbox.settings.home / "forks")
                stack.callback(held.release)
                stack.push_async_callback(off_loop, remove_tree, held.path)
                site = replace(self._site, tree=held.path / "tree", written=set())
                await stack.enter_async_context(self.sandbox.fork(site))
                if not self.sandbox.fixed_paths:
                    await off_loop(relocate_fork, site.snapshot, site.tree, self._opened.record.relocated)
                # The file system's clock, which lags the system's.
                os.utime(held.path)
                since_ns = held.path.stat().st_ctime_ns
            except OSError as error:
                raise Fault(Failure.SANDBOX, _disk_trouble("fork", error)) from error
            env = environment(self.sandbox, site, self._toolchain)
            yield Workspace(self.sandbox, site, self._opened.baseline, env, since_ns)


async def snapshot(
    sandbox: Sandbox, challenge: Challenge, settings: Settings, emit: Emit, *, fresh: bool = False
) -> Snapshot:
    """Set the challenge up, unless the same content has been set up in the same way before."""
    asked = time.time()
    toolchain = await sandbox.toolchain(challenge)
    try:
        kit = await off_loop(_kit, challenge, toolchain, settings)
        record = _describe(sandbox, challenge, toolchain, kit)
        link = settings.home / "snapshots" / record.key
        reused = True
        opened = None if fresh else await off_loop(_open, link)
        if not opened:
            async with leases.turn(link.with_suffix(".lock")):
                opened = await off_loop(_open, link, asked if fresh else 0)
                if not opened:
                    opened, reused = (
                        await _build(sandbox, challenge, toolchain, kit, record, link, settings, emit, fresh),
                        False,
                    )
        if not reused:
            await storage.evict(settings)
    except OSError as error:
        raise ArenaError(_disk_trouble("snapshot", error)) from error
    except Fault as fault:
        raise ArenaError(str(fault)) from fault
    tree = opened.lease.path / "tree"
    return Snapshot(sandbox, Site(challenge, tree, tree, kit, opened.record.files), toolchain, opened, reused)


def _kit(challenge: Challenge, toolchain: Toolchain, settings: Settings) -> Path | None:
    if not needs_python(challenge):
        return None
    return python_kit(settings.home, toolchain.python, with_pip=bool(challenge.setup_command))


def _describe(sandbox: Sandbox, challenge: Challenge, toolchain: Toolchain, kit: Path | None) -> Record:
    def digest(*parts: object) -> str:
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]

    setup = challenge.setup_command, challenge.workdir, challenge.env
    place = None if sandbox.fixed_paths else str(sandbox.settings.home)
    recipe = digest(records.FORMAT, sandbox.name, place, toolchain.identity, kit and kit_version(), setup)
    key = digest(recipe, challenge.repo_digest)
    return Record(key=key, recipe=recipe, repo_digest=challenge.repo_digest, backend=sandbox.name)


def _open(link: Path, built_after: float = 0) -> _Opened | None:
    if not link.exists() or link.lstat().st_mtime < built_after:
        return None
    folder = link.parent / os.readlink(link)
    opened = _opened.get(folder)
    if not opened:
        held = leases.lease(folder)
        record = held and records.read_record(folder)
        if not (held and record):
            return None
        opened = _opened[folder] = _Opened(held, record, Baseline(folder, records.read_listing(folder)))
    os.utime(folder / "record.json")
    return opened


async def _build(
    sandbox: Sandbox,
    challenge: Challenge,
    toolchain: Toolchain,
    kit: Path | None,
    record: Record,
    link: Path,
    settings: Settings,
    emit: Emit,
    fresh: bool,
) -> _Opened:
    # In its final place, because set-up writes that path into what it installs.
    held = leases.new_folder(link.parent, f"{record.key}.")
    tree = held.path / "tree"
    try:
        await Build(sandbox, Site(challenge, tree, tree, kit), toolchain, record, emit).run()
        (held.path / "link").symlink_to(held.path.name)
        (held.path / "link").replace(link)
        opened = await off_loop(_open, link)
        assert opened
        return opened
    except BaseException:
        await off_loop(remove_tree, held.path)
        raise
    finally:
        held.release()


def _disk_trouble(what: str, error: OSError) -> str:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return f"Cannot make a {what}: {error}. " + (
        "Free some space, as with `arena prune`." if full else "Run `arena doctor`."
    )
