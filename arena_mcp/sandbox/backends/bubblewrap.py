"""Linux namespaces, through bubblewrap: each command gets its own processes, network and view of the files."""

import os
import sys
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from arena_mcp.domain.blame import Failure, Fault
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.sandbox import view
from arena_mcp.sandbox.backends import overlay
from arena_mcp.sandbox.base import INSIDE, KIT, WORKSPACE, Job, Process, Sandbox, Site, Toolchain
from arena_mcp.sandbox.commands import shell
from arena_mcp.sandbox.processes import ask, launch
from arena_mcp.sandbox.programs import host_toolchain, own_python, which
from arena_mcp.sandbox.trees import off_loop

MAX_COPIED_FILES = 300
"""Up to here a copy is about as quick as a mount, and it has none of an overlay's quirks."""
BRIDGE_PORT = 47_113
_CONFINE = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    *("--die-with-parent", "--cap-drop", "ALL", "--uid", "1000", "--gid", "1000", "--hostname", "arena"),
    *("--proc", "/proc", "--dev", "/dev"),
)
_ETC = {
    "passwd": f"arena:x:1000:1000:Arena:{WORKSPACE}/home:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "arena:x:1000:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost arena\n::1 localhost\n",
}


class Bubblewrap(Sandbox):
    name = "bubblewrap"

    async def probe(self) -> None:
        program = which("bwrap", self.settings) if sys.platform == "linux" else None
        if not program:
            raise ArenaError("bubblewrap is not installed. On Linux, install it, as with `apt install bubblewrap`.")
        self._program = program
        self._view = await off_loop(view.host_view, self.settings)
        self._host = await off_loop(lambda: list(self._show(self._view.readable)))
        self._holders: dict[Path, overlay.Holder] = {}
        self._overlays = overlay.Overlays([program, *_CONFINE, *self._host, "true"])
        works, reason = await ask([program, *_CONFINE, "--unshare-net", *self._host, "/bin/sh", "-c", ":"])
        if not works:
            raise ArenaError(f"bubblewrap cannot start here ({reason}). Allow unprivileged user namespaces for it.")

    async def toolchain(self, challenge: Challenge) -> Toolchain:
        return await host_toolchain(self.settings, challenge, self._view.path)

    @asynccontextmanager
    async def fork(self, site: Site) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            holder = site.files > MAX_COPIED_FILES and await stack.enter_async_context(self._overlays.mount(site))
            if holder:
                site.door, self._holders[site.tree] = holder.door, holder
                stack.callback(self._holders.pop, site.tree)
            else:
                await stack.enter_async_context(super().fork(site))
            yield

    @asynccontextmanager
    async def start(self, site: Site, job: Job) -> AsyncIterator[Process]:
        command, env = job.with_gateway(BRIDGE_PORT) if job.bridge else (job.command, job.env)
        inner = shell(command, job.cwd, self.settings, processes=self.settings.max_processes)
        if job.bridge:
            inner = [own_python(), "-IS", "/arena/bridge.py", str(BRIDGE_PORT), "/arena/gateway", *inner]
        holder = self._holders.get(site.tree)
        with (
            tempfile.TemporaryFile(dir=site.tree.parent) as options,
            tempfile.TemporaryFile(dir=site.tree.parent) as status,
        ):
            # In a file, because any user can read a command line. bwrap itself starts with no environment,
            # because --clearenv would leave it readable in /proc/1/environ.
            variables = (part for name, value in env.items() for part in ("--setenv", name, value))
            options.write(b"".join(os.fsencode(part) + b"\0" for part in (*self._options(site, job), *variables)))
            options.seek(0)
            fds = options.fileno(), status.fileno()
            argv = [self._program, "--args", str(fds[0]), "--json-status-fd", str(fds[1]), *inner]
            async with launch(
                [*(holder.enter if holder else ()), *argv], duplex=bool(job.bridge), pass_fds=fds
            ) as child:

                async def wait() -> int:
                    code = await child.wait()
                    # bwrap reports an exit code only for a command that it managed to start.
                    if code < 128 and b"exit-code" not in os.pread(fds[1], 4096, 0):
                        raise Fault(Failure.SANDBOX, "bubblewrap could not start a command. Run `arena doctor`.")
                    return code

                yield Process(
                    child.stdin, child.stdout, child.stderr, wait, child.pid, f"http://127.0.0.1:{BRIDGE_PORT}"
                )

    def _options(self, site: Site, job: Job) -> Iterator[str]:
        yield from _CONFINE
        yield from () if job.network else ["--unshare-net"]
        for target in ("/tmp", "/dev/shm"):
            yield from ("--bind", f"{site.tree}/tmp", target)
        yield from self._host
        for name in ("challenge", "home", "scratch"):
            yield from ("--bind", f"{site.tree}/{name}", f"{WORKSPACE}/{name}")
        yield from ("--ro-bind" if site.is_fork else "--bind", f"{site.snapshot}/deps", f"{WORKSPACE}/deps")
        yield from ("--ro-bind", str(site.kit), KIT) if site.kit else ()
        for name, file in self._etc().items():
            if not (job.network and name == "hosts"):
                yield from ("--ro-bind", str(file), f"/etc/{name}")
        extra = [*job.readable, *(view.NETWORK if job.network else ())]
        yield from self._show(path for path in view.outermost(extra) if not self._view.shows(path) and path.exists())
        for path in self._view.also_hidden(site.challenge, job.readable):
            yield from _hide(path)
        if job.bridge:
            yield from ("--ro-bind", str(INSIDE / "bridge.py"), "/arena/bridge.py")
            yield from ("--bind", str(job.bridge), "/arena/gateway")
        # Both are in memory, where no limit would count what a command writes.
        yield from ("--remount-ro", "/dev", "--remount-ro", "/")

    def _show(self, paths: Iterable[Path]) -> Iterator[str]:
        for path in paths:
            if path.is_symlink() and self._view.shows(path.resolve()):
                yield from ("--symlink", str(path.resolve()), str(path))
            else:
                yield from ("--ro-bind-try", str(path), str(path))
                for private in view.hidden_in(path, self._view.private):
                    yield from _hide(private)

    def _etc(self) -> dict[str, Path]:
        files = {name: self.settings.home / "kits/etc" / name for name in _ETC}
        for name, file in files.items():
            if not file.exists():
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(_ETC[name])
        return files


def _hide(path: Path) -> tuple[str, ...]:
    return ("--tmpfs", str(path), "--remount-ro", str(path)) if path.is_dir() else ("--ro-bind", os.devnull, str(path))
