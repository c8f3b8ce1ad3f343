"""A challenge that has been set up once, and the forks of it that lanes and the judge work in."""

import errno
import os
import weakref
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import InternalError, cause_of
from arena_mcp.domain.event_data import WARNING
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.sandbox import leases, storage
from arena_mcp.sandbox.base import ForkPaths, Sandbox, Toolchain
from arena_mcp.sandbox.host.programs import needs_python
from arena_mcp.sandbox.host.python_tools import is_part_of_pytest, python_tools
from arena_mcp.sandbox.processes.environment import environment
from arena_mcp.sandbox.snapshots import package_managers, python, records
from arena_mcp.sandbox.snapshots.baseline import Baseline
from arena_mcp.sandbox.snapshots.building import Build
from arena_mcp.sandbox.snapshots.records import SnapshotRecord
from arena_mcp.sandbox.snapshots.relocation import relocate_fork
from arena_mcp.sandbox.trees import off_loop, remove_tree
from arena_mcp.sandbox.workspace import Workspace
from arena_mcp.settings import Settings


@dataclass
class _Opened:
    """Shared by every Snapshot of one build, so that many lanes cost one lock and one listing."""

    lease: leases.Lease
    record: SnapshotRecord
    baseline: Baseline


_opened: weakref.WeakValueDictionary[Path, _Opened] = weakref.WeakValueDictionary()


class Snapshot:
    """A challenge after setup. It is never evicted while anything refers to this object."""

    def __init__(self, sandbox: Sandbox, paths: ForkPaths, opened: _Opened, reused: bool) -> None:
        self.sandbox, self.reused = sandbox, reused
        self.key, self.folder = opened.record.key, opened.lease.path
        self.warnings = opened.record.warnings
        self._paths, self._opened = paths, opened

    def is_built(self, path: str) -> bool:
        """Whether setup or the build command makes this file."""
        return self._opened.baseline.is_built(path)

    @asynccontextmanager
    async def fork(self, *, spare_disk: bool = False) -> AsyncIterator[Workspace]:
        """With `spare_disk`, the fork is stopped before it fills the disk, even if it is within its size limit."""
        async with AsyncExitStack() as stack:
            try:
                held = leases.new_folder(self.sandbox.settings.home / "forks")
                stack.callback(held.release)
                stack.push_async_callback(off_loop, remove_tree, held.path)
                paths = replace(self._paths, tree=held.path / "tree", written=[])
                await stack.enter_async_context(self.sandbox.fork(paths))
                if not self.sandbox.fixed_paths:
                    await off_loop(relocate_fork, paths.snapshot, paths.tree, self._opened.record.relocated)
                # The file system's clock, which lags the system's.
                os.utime(held.path)
                since_ns = held.path.stat().st_ctime_ns
            except OSError as error:
                raise LaneFailure(Failure.SANDBOX, _disk_error_message("fork", error)) from error
            env = environment(self.sandbox, paths)
            yield Workspace(self.sandbox, paths, self._opened.baseline, env, since_ns, spare_disk=spare_disk)


async def snapshot(
    sandbox: Sandbox, challenge: Challenge, settings: Settings, emit: Emit, *, fresh: bool = False
) -> Snapshot:
    """Set the challenge up, unless the same content has been set up in the same way before."""
    try:
        toolchain = await sandbox.toolchain(challenge)
        tools = await off_loop(_python_tools, challenge, toolchain, settings) if needs_python(challenge) else None
        record = _describe(sandbox, challenge, toolchain, tools)
        link, reused = settings.home / "snapshots" / record.key, True
        opened = None if fresh else await off_loop(_open, link)
        if not opened:
            async with leases.exclusive_lock(link.with_suffix(".lock")):
                opened = None if fresh else await off_loop(_open, link)
                if not opened:
                    async with _new_build(link) as tree:
                        paths = ForkPaths(challenge, toolchain, tree, tree, tools)
                        await Build(sandbox, paths, record, settings).run(emit, fresh=fresh)
                        opened, reused = await off_loop(_publish, tree.parent, link), False
            await storage.evict(settings)
    except OSError as error:
        raise InternalError(_disk_error_message("snapshot", error)) from error
    except LaneFailure as failure:
        raise InternalError(str(failure)) from failure
    for warning in opened.record.warnings:
        emit(EventType.NOTICE, warning, data=WARNING)
    tree = opened.lease.path / "tree"
    paths = ForkPaths(challenge, toolchain, tree, tree, tools, files=opened.record.files, remote=opened.record.remote)
    return Snapshot(sandbox, paths, opened, reused)


def _python_tools(challenge: Challenge, toolchain: Toolchain, settings: Settings) -> Path:
    has_own = python.INSTALLER in (challenge.setup_command or "") and is_part_of_pytest(
        challenge.repo / challenge.workdir
    )
    installs = bool(challenge.setup_command or challenge.python)
    return python_tools(settings.home, toolchain.python, with_pip=installs, with_pytest=not has_own)


def _describe(sandbox: Sandbox, challenge: Challenge, toolchain: Toolchain, tools: Path | None) -> SnapshotRecord:
    setup = challenge.setup_command, challenge.workdir, challenge.env
    place = None if sandbox.fixed_paths else str(sandbox.settings.home)
    extras = {"build": challenge.build_command, "tag": challenge.tag, "managers": package_managers.used_by(challenge)}
    python_managers = python.managers(challenge) if tools else None
    extras |= {"python": challenge.python, "date": challenge.date, "tools": python_managers}
    # Extras that are not set stay out of the key, so that existing snapshots without them are still found.
    parts = [sandbox.name, place, toolchain.identity, tools and tools.name, setup]
    recipe = records.digest(records.FORMAT, *parts, *(extra for extra in extras.items() if extra[1]))
    key = recipe[: records.RECIPE_CHARS] + records.digest(recipe, challenge.repo_digest)[:16]
    return SnapshotRecord(key=key, recipe=recipe, repo_digest=challenge.repo_digest, backend=sandbox.name)


@asynccontextmanager
async def _new_build(link: Path) -> AsyncIterator[Path]:
    """The tree to build in. That is its final place, because setup writes the path into what it installs."""
    held = leases.new_folder(link.parent, f"{link.name}.")
    try:
        yield held.path / "tree"
    finally:
        if not records.is_current(held.path):
            await off_loop(remove_tree, held.path)
        held.release()


def _publish(folder: Path, link: Path) -> _Opened:
    (folder / "link").symlink_to(folder.name)
    (folder / "link").replace(link)
    opened = _open(link)
    assert opened, "The builder's lease keeps it from being evicted."
    return opened


def _open(link: Path) -> _Opened | None:
    try:
        folder = link.parent / link.readlink()
        opened = _opened.get(folder)
        if not opened:
            held = leases.lease(folder)
            record = held and records.read_record(folder)
            if not (held and record):
                return None
            opened = _opened[folder] = _Opened(held, record, Baseline(folder, records.read_listing(folder)))
        os.utime(folder / "record.json")
    except (FileNotFoundError, ValueError):  # Never built, deleted or damaged: it is built again.
        return None
    return opened


def _disk_error_message(what: str, error: OSError) -> str:
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return f"Cannot make a {what}: {cause_of(error)}. " + (
        "Free some space, for example with `arena prune`." if full else "Run `arena doctor`."
    )
