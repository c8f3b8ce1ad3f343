"""Forks that copy nothing: an overlay on the snapshot, mounted once in a namespace that a small process keeps alive.

bubblewrap can mount an overlay itself, but afresh for each command, and two mounts must not share their changes.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from arena_mcp.sandbox.base import ForkPaths
from arena_mcp.sandbox.processes.launch import launch, run_on_host
from arena_mcp.sandbox.trees import off_loop

_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


@dataclass(frozen=True)
class MountMethod:
    unshare: tuple[str, ...]
    options: str
    enter: tuple[str, ...]


# `volatile` avoids a sync of the whole disk at every unmount. `redirect_dir` lets a folder of the snapshot be
# renamed, and the kernel allows it only for root.
AS_ROOT = MountMethod((), "redirect_dir=on,volatile", ())
AS_USER = MountMethod(("--user", "--map-root-user"), "userxattr,volatile", ("--user", "--preserve-credentials"))


@dataclass(frozen=True)
class Mount:
    path: Path
    enter: tuple[str, ...]
    """A prefix that runs a command line in the namespace where the overlay is mounted."""


class Overlays:
    def __init__(self, test_command: list[str]) -> None:
        """A mount method is trusted once the command `test_command` has succeeded with it."""
        self._test_command = test_command
        self._methods = [AS_ROOT, AS_USER] if os.geteuid() == 0 else [AS_USER]
        self._verified = False

    @asynccontextmanager
    async def mount(self, paths: ForkPaths) -> AsyncIterator[Mount | None]:
        """Yields None if the kernel or the file system does not support overlays."""
        for number, method in enumerate(list(self._methods)):
            async with AsyncExitStack() as stack:
                mount = await _mount(paths, method, number, stack)
                if mount and (
                    self._verified or (await run_on_host([*mount.enter, *self._test_command], {"PATH": _PATH}))[0]
                ):
                    self._methods, self._verified = [method], True
                    yield mount
                    return
        if not self._verified:
            self._methods = []
        yield None


async def _mount(paths: ForkPaths, method: MountMethod, number: int, stack: AsyncExitStack) -> Mount | None:
    unshare, nsenter = (shutil.which(program, path=_PATH) for program in ("unshare", "nsenter"))
    if not (unshare and nsenter):
        return None
    layers = paths.tree.parent / f"layers{number}"

    def prepare() -> None:
        for folder in (layers / "upper", layers / "work", paths.tree):
            folder.mkdir(parents=True, exist_ok=True)
        (layers / "lower").symlink_to(paths.snapshot)

    await off_loop(prepare)
    # Relative paths, because mount options cannot hold a comma. `cat` ends with the manager, which holds its stdin.
    command = f"mount -n -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work,{method.options} ../tree"
    argv = [unshare, *method.unshare, "--mount", "/bin/sh", "-c", f"{command} && echo && exec cat"]
    process = await stack.enter_async_context(launch(argv, env={"PATH": _PATH}, cwd=layers, duplex=True))
    try:
        mounted = await asyncio.wait_for(process.stdout.readline(), 30)
    except TimeoutError:
        return None
    path = Path(f"/proc/{process.pid}/root{paths.tree}")
    enter = (nsenter, "--target", str(process.pid), *method.enter, "--mount", "--")
    return Mount(path, enter) if mounted and os.path.isdir(path / "challenge") else None
