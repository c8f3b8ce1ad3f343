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
from arena_mcp.sandbox.processes.launch import ask, launch
from arena_mcp.sandbox.trees import off_loop

_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


@dataclass(frozen=True)
class Way:
    unshare: tuple[str, ...]
    options: str
    enter: tuple[str, ...]


# `volatile` spares a sync of the whole disk at every unmount. `redirect_dir` lets a folder of the snapshot be
# renamed, and the kernel allows it to root alone.
AS_ROOT = Way((), "redirect_dir=on,volatile", ())
AS_USER = Way(("--user", "--map-root-user"), "userxattr,volatile", ("--user", "--preserve-credentials"))


@dataclass(frozen=True)
class Holder:
    door: Path
    enter: tuple[str, ...]
    """Put before a command line, it runs that where the overlay is mounted."""


class Overlays:
    def __init__(self, trial: list[str]) -> None:
        """A way of mounting is trusted once `trial` has run in it."""
        self._trial = trial
        self._ways = [AS_ROOT, AS_USER] if os.geteuid() == 0 else [AS_USER]
        self._proven = False

    @asynccontextmanager
    async def mount(self, site: ForkPaths) -> AsyncIterator[Holder | None]:
        """None where the kernel or the disk cannot do it."""
        for number, way in enumerate(list(self._ways)):
            async with AsyncExitStack() as stack:
                holder = await _hold(site, way, number, stack)
                if holder and (self._proven or (await ask([*holder.enter, *self._trial], {"PATH": _PATH}))[0]):
                    self._ways, self._proven = [way], True
                    yield holder
                    return
        if not self._proven:
            self._ways = []
        yield None


async def _hold(site: ForkPaths, way: Way, number: int, stack: AsyncExitStack) -> Holder | None:
    unshare, nsenter = (shutil.which(program, path=_PATH) for program in ("unshare", "nsenter"))
    if not (unshare and nsenter):
        return None
    layers = site.tree.parent / f"layers{number}"

    def prepare() -> None:
        for folder in (layers / "upper", layers / "work", site.tree):
            folder.mkdir(parents=True, exist_ok=True)
        (layers / "lower").symlink_to(site.snapshot)

    await off_loop(prepare)
    # Relative paths, because mount options cannot hold a comma. `cat` ends with the manager, which holds its stdin.
    mount = f"mount -n -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work,{way.options} ../tree"
    argv = [unshare, *way.unshare, "--mount", "/bin/sh", "-c", f"{mount} && echo && exec cat"]
    process = await stack.enter_async_context(launch(argv, env={"PATH": _PATH}, cwd=layers, duplex=True))
    try:
        mounted = await asyncio.wait_for(process.stdout.readline(), 30)
    except TimeoutError:
        return None
    door = Path(f"/proc/{process.pid}/root{site.tree}")
    enter = (nsenter, "--target", str(process.pid), *way.enter, "--mount", "--")
    return Holder(door, enter) if mounted and os.path.isdir(door / "challenge") else None
