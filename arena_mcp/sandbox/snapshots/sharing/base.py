"""Finding the finished snapshots that a new one can take dependencies from."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from pathlib import Path

from arena_mcp.domain.challenge import Challenge
from arena_mcp.sandbox import leases
from arena_mcp.sandbox.base import ForkPaths, Sandbox
from arena_mcp.sandbox.processes.commands import Completed
from arena_mcp.sandbox.snapshots import records
from arena_mcp.sandbox.snapshots.baseline import Listing
from arena_mcp.sandbox.snapshots.records import SnapshotRecord
from arena_mcp.sandbox.snapshots.reuse import Trace
from arena_mcp.sandbox.trees import off_loop

RunCommand = Callable[[str], Awaitable[Completed]]
_MAX_CANDIDATES = 32
_LOOK_AGAIN_SECONDS = 2
"""The install that a snapshot waits for may have finished, and passed the lock on to one that does not fit."""


class SharedDependencies(ABC):
    command: re.Pattern[str]
    """The setup commands that it applies to."""

    def __init__(
        self, project: str, sandbox: Sandbox, paths: ForkPaths, record: SnapshotRecord, listing: Listing
    ) -> None:
        self.sandbox, self.paths, self.record, self.listing = sandbox, paths, record, listing
        self.challenge, self.folder = paths.challenge, paths.tree.parent
        self.replaces_setup = False
        self.variant = ""
        """Set by `identity` if snapshots with the same identity may still need other dependencies."""
        self._key = records.digest(project, sandbox.name, paths.toolchain.identity, self.challenge.env, self.identity())

    @classmethod
    def applies_to(cls, challenge: Challenge) -> bool:
        return bool(cls.command.fullmatch(challenge.setup_command or ""))

    @property
    def env(self) -> dict[str, str]:
        """Variables for setup."""
        return {}

    async def take(self, locks: AsyncExitStack) -> bool:
        """A snapshot that must install keeps the lock, so that others wait to see whether they can start from it."""
        file = self.folder.with_name(f"{self._key}.lock")
        while not await off_loop(self._take, self.take_from):
            async with AsyncExitStack() as lock:
                try:
                    async with asyncio.timeout(_LOOK_AGAIN_SECONDS):
                        await lock.enter_async_context(leases.exclusive_lock(file))
                except TimeoutError:
                    continue
                if await off_loop(self._take, self.take_from):
                    break
                locks.push_async_exit(lock.pop_all())
            await off_loop(self._take, self.take_downloads_from)
            return False
        return True

    def offer(self) -> None:
        """Let later snapshots find this one."""
        (self.folder / f"shares-{self._key}").write_text(self.variant)

    @abstractmethod
    def identity(self) -> object:
        """What else two snapshots must have in common."""

    @abstractmethod
    def take_from(self, folder: Path, record: SnapshotRecord) -> bool:
        """Link that snapshot's dependencies into this one, if they fit."""

    def take_downloads_from(self, folder: Path, record: SnapshotRecord) -> bool:
        """Called if no snapshot's dependencies fit. Take what makes a clean install faster."""
        return False

    async def after_setup(self, run: RunCommand) -> None:  # noqa: B027
        """Called before the project is built. `run` has no network."""

    def note_install(self, trace: Trace) -> None:  # noqa: B027
        """Called after setup and the build."""

    def set_aside(self) -> None:  # noqa: B027
        """Move what only later snapshots need out of the finished tree."""

    def discard(self) -> bool:
        """Called if setup fails. Removes what was taken if that may be the cause, and returns whether it did."""
        return False

    def _take(self, take_from: Callable[[Path, SnapshotRecord], bool]) -> bool:
        for folder in self._candidates():
            if held := leases.lease(folder):
                try:
                    if (record := records.read_record(folder)) and take_from(folder, record):
                        return True
                finally:
                    held.release()
        return False

    def _candidates(self) -> Iterator[Path]:
        """Those of the same variant come first, then the newest."""
        found = []
        for marker in self.folder.parent.glob(f"*.*/shares-{self._key}"):
            try:
                found.append((marker.read_text() == self.variant, marker.stat().st_mtime_ns, marker.parent))
            except FileNotFoundError:
                continue
        return (folder for *_, folder in sorted(found, reverse=True)[:_MAX_CANDIDATES])
