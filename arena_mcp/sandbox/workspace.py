"""One fork, as an agent or the judge uses it."""

import asyncio
import errno
import os
import posixpath
import secrets
import shlex
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.errors import cause_of
from arena_mcp.patches.apply import patched
from arena_mcp.patches.files import Blob, Folder
from arena_mcp.patches.git import PatchGitError
from arena_mcp.patches.parser import PatchError
from arena_mcp.sandbox.base import ForkPaths, Job, Process, Sandbox
from arena_mcp.sandbox.processes.commands import Completed, ProgressCheck, execute
from arena_mcp.sandbox.processes.watchdog import overuse
from arena_mcp.sandbox.quota import Quota
from arena_mcp.sandbox.snapshots.baseline import Baseline, parents
from arena_mcp.sandbox.trees import off_loop, walk

T = TypeVar("T")
_MAX_ARGUMENT_BYTES = 100_000
"""Linux refuses a single argument above 128 KiB."""
_MACHINE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EROFS)
"""Errors caused by the machine, whatever the path or content."""


@dataclass(frozen=True)
class Spawned:
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    gateway: str
    """The URL that replaced `{gateway}`."""
    _process: Process
    _watching: asyncio.Task[str]

    @property
    def stopped(self) -> str | None:
        """The reason, if the process was stopped for exceeding a limit."""
        return self._watching.result() if self._watching.done() and not self._watching.cancelled() else None

    async def wait(self) -> int:
        return await self._process.wait()


class Workspace:
    """Paths are relative to the repository's root, or absolute under `root`, `scratch` or `home`."""

    def __init__(
        self,
        sandbox: Sandbox,
        paths: ForkPaths,
        baseline: Baseline,
        env: Mapping[str, str],
        since_ns: int,
        *,
        spare_disk: bool = False,
    ) -> None:
        self.sandbox = sandbox
        self.root = f"{sandbox.inside(paths)}/challenge"
        self.scratch = f"{sandbox.inside(paths)}/scratch"
        """Private, writable and outside the repository, so never in the patch."""
        self.home = f"{sandbox.inside(paths)}/home"
        """The commands' home folder, with what setup left there."""
        self._paths, self._baseline, self._env, self._since_ns = paths, baseline, dict(env), since_ns
        self._repo = Folder((paths.mounted_tree or paths.tree) / "challenge", self.root, sandbox.owner)
        self._scratch = Folder((paths.mounted_tree or paths.tree) / "scratch", self.scratch, sandbox.owner)
        self._home = Folder((paths.mounted_tree or paths.tree) / "home", self.home, sandbox.owner)
        self._provided: set[str] = set()
        self._quota = Quota(paths.tree.parent, since_ns, sandbox.settings, spare_disk=spare_disk)

    @property
    def env(self) -> Mapping[str, str]:
        """What commands start with, the challenge's own variables included."""
        return self._env

    async def run(
        self,
        command: str,
        *,
        timeout: float,
        env: Mapping[str, str] = {},
        cwd: str = ".",
        progress: ProgressCheck | None = None,
    ) -> Completed:
        """Run a shell command. Its background processes are killed when it ends."""
        self._quota.raise_if_exceeded()
        job = await self._job(command, env, cwd)
        return await self._quota.limit(execute(self.sandbox, self._paths, job, timeout, progress))

    @asynccontextmanager
    async def spawn(
        self,
        command: str | Sequence[str],
        *,
        env: Mapping[str, str] = {},
        bridge: Path,
        paths: Iterable[str | Path] = (),
        listen_port: int | None = None,
    ) -> AsyncIterator[Spawned]:
        """Start a long-lived process that can read `paths` and can connect only to the unix socket `bridge`."""
        line = command if isinstance(command, str) else f"exec {shlex.join(command)}"
        readable = [Path(path) for path in paths]
        job = Job(line, self.root, self._env | dict(env), readable=readable, bridge=bridge, listen_port=listen_port)
        async with AsyncExitStack() as stack:
            try:
                process = await stack.enter_async_context(self.sandbox.start(self._paths, job))
            except OSError as error:
                message = f"The {self.sandbox.name} sandbox could not start the process: {cause_of(error)}."
                raise LaneFailure(Failure.SANDBOX, message) from error
            assert process.stdin and process.stderr and process.gateway
            watching = asyncio.create_task(self._overuse(process))
            watching.add_done_callback(lambda _: process.stop())
            stack.callback(watching.cancel)
            yield Spawned(process.stdin, process.stdout, process.stderr, process.gateway, process, watching)

    async def read(self, path: str) -> bytes:
        return await self._access(lambda: Folder.read(*self._locate(path)))

    async def write(self, path: str, data: bytes) -> None:
        folder = self._folder(path)
        self._wrote(folder, await self._access(lambda: folder.write(path, data)))

    async def remove(self, path: str) -> None:
        """Delete a file, a link, or a folder and its contents."""
        folder = self._folder(path)
        self._wrote(folder, await self._access(lambda: folder.remove(path)))

    async def exists(self, path: str) -> bool:
        return await self._access(lambda: Folder.status(*self._locate(path), follow=True) is not None)

    async def files(self) -> list[str]:
        """The repository's files, sorted, without caches or what setup made."""
        return await self._access_or_fail(lambda: self._baseline.files(self._repo))

    async def stamps(self) -> Mapping[str, object]:
        """For each of `files`, a value that changes whenever the file is written."""
        return await self._access_or_fail(lambda: self._baseline.stamps(self._repo))

    def is_built(self, path: str) -> bool:
        return self._baseline.is_built(path)

    async def lay(self, folder: Path, removes: Iterable[str] = ()) -> None:
        """Copy `folder` over the repository, replacing any conflicting file, folder or link."""

        def copy() -> None:
            self._store(dict.fromkeys(removes))
            source = Folder(folder.resolve())
            for path, _ in walk(folder, skip=(".git", "__pycache__")):
                if blob := source.get(path):
                    self._store({path: blob})

        await self._access_or_fail(copy)

    async def blob(self, path: str) -> Blob | None:
        """The file or link at exactly this path in the repository."""
        return await self._access(lambda: self._repo.get(path))

    async def provide(self, files: Mapping[str, Blob | None]) -> None:
        """Put files in place for an agent, or hide them with None. These paths never enter the patch."""

        def put() -> None:
            self._store({path: blob for path, blob in files.items() if self._folder(path) is self._repo})
            for path, blob in files.items():
                if blob and (folder := self._folder(path)) is not self._repo:
                    inside = path.removeprefix(f"{posixpath.dirname(self.root)}/{folder.path.name}/")
                    folder.put(inside, blob)
                    self._wrote(folder, inside)

        self._provided |= files.keys()
        await self._access_or_fail(put)

    async def diff(self) -> str:
        """A git patch from the challenge to this fork. Empty if nothing has changed."""
        self._quota.raise_if_exceeded()
        written = [path.removeprefix("challenge/") for path in self._paths.written if path.startswith("challenge/")]
        return await self._access_or_fail(
            lambda: self._baseline.diff(self._repo, self._since_ns, written, self._provided)
        )

    async def apply(self, patch: str) -> list[str]:
        """Apply all of a patch or none of it, and return the paths that it touched."""

        def apply() -> list[str]:
            try:
                return store(patched(patch, lambda path: self._baseline.patch_base(self._repo, path)))
            except (OSError, ValueError) as error:
                if getattr(error, "errno", None) in _MACHINE_ERRORS:
                    raise
                raise PatchError(f"The patch does not apply: {cause_of(error)}. Leave that file out of it.") from None

        def store(results: Mapping[str, Blob | None]) -> list[str]:
            for path in filter(results.get, results):
                for parent in parents(path):
                    if results[parent] if parent in results else self._repo.get(parent):
                        raise PatchError(
                            f"The patch does not apply: {path} lies under {parent}, which is not a folder."
                        )
            self._store(results)
            return sorted(results)

        return await self._access_or_fail(apply)

    async def _overuse(self, process: Process) -> str:
        try:
            return await self._quota.limit(overuse(process.pid, self.sandbox.settings))
        except LaneFailure as failure:
            return str(failure)

    async def _job(self, command: str, env: Mapping[str, str], cwd: str) -> Job:
        line = command.replace("\0", "").encode(errors="replace")
        if len(line) > _MAX_ARGUMENT_BYTES:
            script = f"{self.scratch}/command-{secrets.token_hex(4)}.sh"
            await self.write(script, line)
            line = os.fsencode(f". {shlex.quote(script)}")
        folder = posixpath.normpath(posixpath.join(self.root, cwd))
        return Job(line.decode(), folder, self._env | dict(env))

    def _folder(self, path: str) -> Folder:
        others = {self.scratch: self._scratch, self.home: self._home}
        return next((folder for top, folder in others.items() if f"{path}/".startswith(f"{top}/")), self._repo)

    def _locate(self, path: str) -> tuple[Folder, str]:
        """Where to read a path. A shared package is in the snapshot."""
        relative = posixpath.normpath(path.removeprefix(f"{self.root}/"))
        is_shared = any(relative.startswith(f"{folder}/") for folder in self._paths.shared)
        if is_shared and not self._repo.status(path, follow=True):
            return Folder(self._paths.snapshot / "challenge"), relative
        return self._folder(path), path

    def _wrote(self, folder: Folder, path: str) -> None:
        self._paths.written.append(f"{folder.path.name}/{path}")

    def _store(self, blobs: Mapping[str, Blob | None]) -> None:
        # Deletions first: a file may take the place of a folder.
        for path, blob in sorted(blobs.items(), key=lambda item: item[1] is not None):
            if blob:
                self._repo.put(path, blob)
            else:
                with suppress(FileNotFoundError, NotADirectoryError):
                    self._repo.remove(path, links=False)
                self._repo.remove_empty_parents(path)
            self._wrote(self._repo, path)

    async def _access(self, work: Callable[[], T]) -> T:
        """Work on the fork's files. Any OSError that this raises is about the requested path."""

        def checked() -> T:
            try:
                return work()
            except OSError as error:
                if error.errno in _MACHINE_ERRORS:
                    raise _unreachable(error) from error
                raise
            finally:
                # Without its mount, a fork looks as if every file had been deleted.
                if self._paths.mounted_tree and not os.path.isdir(self._repo.path):
                    raise _unreachable("the process that kept them mounted has ended")

        return await off_loop(checked)

    async def _access_or_fail(self, work: Callable[[], T]) -> T:
        try:
            return await self._access(work)
        except OSError as error:
            raise _unreachable(error) from error
        except PatchGitError as error:
            raise LaneFailure(Failure.SANDBOX, str(error)) from error


def _unreachable(cause: OSError | str) -> LaneFailure:
    told = cause if isinstance(cause, str) else cause_of(cause)
    return LaneFailure(Failure.SANDBOX, f"The fork's files cannot be reached: {told}.")
