"""No isolation: commands run as the user, in a copy of the snapshot. The limits and the clean-up still apply."""

import marshal
import os
import shlex
import signal
import socket
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.sandbox.base import INSIDE, ForkPaths, Job, Process, Sandbox, Toolchain
from arena_mcp.sandbox.host.programs import host_toolchain, own_python, search_path
from arena_mcp.sandbox.inside.supervisor import NOT_STARTED
from arena_mcp.sandbox.processes.commands import shell
from arena_mcp.sandbox.processes.launch import FORK_VARIABLE, kill_leftover_processes, launch
from arena_mcp.sandbox.trees import off_loop

Rights = dict[str, Any]
"""Arguments for inside/confine.py."""
PYTEST_CONFIG = "pytest.ini"
_PYTEST_LOOKS_FOR = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg", "setup.py"),
)


class Local(Sandbox):
    name = "local"
    isolated = False
    private_loopback = False
    fixed_paths = False

    async def probe(self) -> None:
        self.notes = [
            "Commands run unconfined, with your files and your network, because ARENA_SANDBOX is local.",
            "Lanes share this machine's loopback, so tests that use a fixed port can collide.",
        ]

    async def toolchain(self, challenge: Challenge) -> Toolchain:
        return await host_toolchain(self.settings, challenge, os.pathsep.join(search_path(self.settings)))

    @asynccontextmanager
    async def fork(self, paths: ForkPaths) -> AsyncIterator[None]:
        async with super().fork(paths):
            if paths.python_tools:
                _limit_pytest_config_search(paths.tree)
            try:
                yield
            finally:
                if sys.platform != "linux":  # Only on Linux can the supervisor adopt and kill daemons.
                    await off_loop(kill_leftover_processes, [paths.tree.parent])

    def start(self, paths: ForkPaths, job: Job) -> AbstractAsyncContextManager[Process]:
        return self._supervise(job, paths.tree.parent, lambda: None)

    @asynccontextmanager
    async def _supervise(self, job: Job, folder: Path, rights: Callable[[], Rights | None]) -> AsyncIterator[Process]:
        with ExitStack() as stack:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0))) if job.bridge else None
            port = listener.getsockname()[1] if listener else None
            command, env = job.with_gateway(port) if port else (job.command, job.env)
            spec = {
                "argv": shell(command, job.cwd, self.settings, processes=self._process_limit()),
                "env": {**env, FORK_VARIABLE: str(folder)},
                "rights": await off_loop(rights),
                "ports": list(filter(None, (port, job.listen_port))),
                "lifeline": _lifeline(),
                "listener": listener and listener.fileno(),
                "bridge": str(job.bridge),
            }
            spec_file = stack.enter_context(tempfile.TemporaryFile(dir=folder, buffering=0))
            size = spec_file.write(marshal.dumps(spec))
            argv = [own_python(), "-SEs", "-X", "utf8", str(INSIDE / "supervisor.py"), str(spec_file.fileno())]
            fds = [spec_file.fileno(), _lifeline(), *([listener.fileno()] if listener else [])]
            async with launch(argv, duplex=bool(job.bridge), pass_fds=fds, stop=signal.SIGTERM) as child:

                async def wait() -> int:
                    code = await child.wait()
                    if reason := os.pread(fds[0], 1000, size).removeprefix(NOT_STARTED).decode(errors="replace"):
                        raise LaneFailure(
                            Failure.SANDBOX, f"The {self.name} sandbox could not start a command: {reason}."
                        )
                    return code

                yield replace(child, wait=wait, gateway=f"http://127.0.0.1:{port}")

    def _process_limit(self) -> int | None:
        """The kernel counts all the user's threads, so add the number already running on the machine."""
        if sys.platform != "linux":
            return None
        threads = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
        return threads + 2 * self.settings.max_processes


def _limit_pytest_config_search(tree: Path) -> None:
    """If a repository has no configuration, pytest searches parent folders and could find the user's."""
    if any(os.path.isfile(f"{folder}/{name}") for folder in tree.parents for name in _PYTEST_LOOKS_FOR):
        limit = shlex.quote(f"--confcutdir={tree}/challenge")
        (tree / PYTEST_CONFIG).write_text(f"[pytest]\naddopts = {limit}\ncache_dir = tmp/.pytest_cache\n", "utf-8")


@cache
def _lifeline() -> int:
    """A pipe whose other end stays open for as long as the manager lives."""
    return os.pipe()[0]
