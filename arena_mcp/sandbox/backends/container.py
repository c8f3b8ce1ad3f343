"""A container for each command, through the Docker API, which podman serves too."""

import asyncio
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import docker
from docker.errors import DockerException, NotFound

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.sandbox.backends.images import USUAL_PATH, image_for
from arena_mcp.sandbox.base import (
    BRIDGE_PORT,
    ENGINE_FILE,
    INSIDE,
    PYTHON_TOOLS,
    WORKSPACE,
    ForkPaths,
    Job,
    Process,
    Sandbox,
    Toolchain,
)
from arena_mcp.sandbox.host import view
from arena_mcp.sandbox.host.programs import user_home
from arena_mcp.sandbox.processes.commands import AS_INIT, shell
from arena_mcp.sandbox.processes.launch import LINE_LIMIT, Feed
from arena_mcp.sandbox.trees import off_loop

T = TypeVar("T")

SOCKETS = (
    *("/var/run/docker.sock", "{home}/.docker/run/docker.sock", "{home}/.colima/default/docker.sock"),
    *("{runtime}/docker.sock", "{runtime}/podman/podman.sock", "/run/podman/podman.sock"),
)
NOBODY = 65534
_API, _LABEL = "1.41", "arena-mcp.folder"
# The manager holds stdin open, so the command ends with it. When process 1 exits, all others are killed.
_RUN = 'exec 3<&0; (cat <&3; kill -KILL -1) >/dev/null 2>&1 & ("$@" </dev/null 2>&1 3<&-); exit $?'


class Container(Sandbox):
    name = "container"

    async def probe(self) -> None:
        self._socket = self._find_socket()
        try:
            self._info = await asyncio.to_thread(_call, self._socket, lambda api: api.info(), 10)
        except OSError:
            raise ArenaError(
                f"No container engine answers at {self._socket}. Start Docker or `podman system service`, "
                "and set DOCKER_HOST to its socket."
            ) from None
        # A rootless engine's root is the user. Otherwise commands run as the user, unless that is root.
        rootless = any("rootless" in option for option in self._info.get("SecurityOptions") or ())
        self.owner = NOBODY if os.getuid() == 0 and not rootless else None
        self._user = "0:0" if rootless else f"{self.owner or os.getuid()}:{self.owner or os.getgid()}"
        self._private = (await off_loop(view.host_view, self.settings)).private
        self.notes = ["Commands use the programs of the challenge's image, not this machine's."]

    def _find_socket(self) -> str:
        if host := self.settings.docker_host:
            if not host.startswith("unix://"):
                raise ArenaError("Containers share folders with Arena, so DOCKER_HOST must be a unix:// socket.")
            return host.removeprefix("unix://")
        runtime = self.settings.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
        sockets = [socket.format(home=user_home(self.settings), runtime=runtime) for socket in SOCKETS]
        return next((socket for socket in sockets if os.access(socket, os.W_OK)), sockets[0])

    async def toolchain(self, challenge: Challenge) -> Toolchain:
        name = image_for(challenge, self.settings)

        def inspect(api: Any) -> Any:
            with suppress(NotFound):
                return api.inspect_image(name)
            api.pull(name)
            return api.inspect_image(name)

        try:
            image = await asyncio.to_thread(_call, self._socket, inspect, self.settings.setup_timeout_seconds)
        except OSError as error:
            raise ArenaError(
                f"Cannot get the image {name}: {error}. Pull it yourself, or name another in the challenge's "
                "`image` or in ARENA_CONTAINER_IMAGE."
            ) from None
        env = dict(pair.partition("=")[::2] for pair in image["Config"].get("Env") or ())
        return Toolchain(image["Id"], {"PATH": env.get("PATH", USUAL_PATH)})

    @asynccontextmanager
    async def start(self, paths: ForkPaths, job: Job) -> AsyncIterator[Process]:
        name = f"arena-{secrets.token_hex(8)}"
        try:
            await off_loop(self._create, name, paths, job)
            reader, writer = await self._attach(name)
            with closing(writer):
                await off_loop(_call, self._socket, lambda api: api.start(name))
                stdout, stderr = Feed(), Feed()
                splitting = asyncio.ensure_future(_split(reader, stdout, stderr if job.bridge else None))

                async def wait() -> int:
                    await asyncio.shield(splitting)
                    return int((await asyncio.to_thread(_call, self._socket, lambda api: api.wait(name)))["StatusCode"])

                try:
                    yield Process(writer, stdout.reader, stderr.reader, wait, gateway=f"http://127.0.0.1:{BRIDGE_PORT}")
                finally:
                    splitting.cancel()
        finally:
            await off_loop(_remove, self._socket, name)

    def _create(self, name: str, paths: ForkPaths, job: Job) -> None:
        command, env = job.with_gateway(BRIDGE_PORT) if job.bridge else (job.command, job.env)
        argv = shell(command, job.cwd, self.settings)
        if job.bridge:
            argv = ["python3", "-IS", "/arena/bridge.py", str(BRIDGE_PORT), "/arena/gateway", *argv]
            if self.owner:
                os.chown(job.bridge, self.owner, self.owner)
        memory = self.settings.memory_mb << 20
        hidden = [path for extra in job.readable for path in view.hidden_in(extra, self._private) if path.is_dir()]
        config = {
            "Image": paths.toolchain.identity,
            "Entrypoint": AS_INIT if job.bridge else ("/bin/sh", "-c", _RUN, "sh"),
            "Cmd": argv,
            "Env": [f"{key}={value}" for key, value in env.items()],
            "User": self._user,
            "WorkingDir": "/",
            "Labels": {_LABEL: str(paths.tree.parent)},
            **dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True),
            "HostConfig": {
                "Binds": self._binds(paths, job),
                "Tmpfs": {str(path): "ro" for path in hidden},
                "NetworkMode": "host" if job.network else "none",
                "ReadonlyRootfs": True,
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges", "label=disable"],
                "Memory": memory,
                "MemorySwap": memory,
                "PidsLimit": self.settings.max_processes,
                "CpuPeriod": 100_000,
                "CpuQuota": max(int(self.settings.container_cpus * 100_000), 1000),
                "LogConfig": {"Type": "none"},
            },
        }
        (paths.tree.parent / ENGINE_FILE).write_text(self._socket)
        _call(self._socket, lambda api: api.create_container_from_config(config, name))

    def _binds(self, paths: ForkPaths, job: Job) -> list[str]:
        writable = {f"{WORKSPACE}/{name}": paths.tree / name for name in ("challenge", "home", "scratch")}
        writable["/tmp"] = paths.tree / "tmp"
        readable = {str(path): path for path in view.outermost(job.readable) if path.exists()}
        (readable if paths.is_fork else writable)[f"{WORKSPACE}/deps"] = paths.snapshot / "deps"
        if paths.python_tools:
            readable[PYTHON_TOOLS] = paths.python_tools
        if job.bridge:
            readable["/arena/bridge.py"], writable["/arena/gateway"] = INSIDE / "bridge.py", job.bridge
        return [
            f"{source}:{target}:{'rw' if target in writable else 'ro'}"
            for target, source in (readable | writable).items()
        ]

    async def _attach(self, name: str) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        """Uses the socket directly, because the library's attach blocks a thread for as long as the command runs."""
        reader, writer = await asyncio.open_unix_connection(self._socket, limit=LINE_LIMIT)
        try:
            writer.write(
                f"POST /v{_API}/containers/{name}/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"
                "Host: engine\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n".encode()
            )
            with suppress(asyncio.IncompleteReadError):
                if (await reader.readuntil(b"\r\n\r\n")).split()[1] in (b"101", b"200"):
                    return reader, writer
            raise LaneFailure(
                Failure.SANDBOX, "The container engine would not attach to a container. Run `arena doctor`."
            )
        except BaseException:
            writer.close()
            raise


async def _split(frames: asyncio.StreamReader, stdout: Feed, stderr: Feed | None) -> None:
    """The engine sends both streams over one connection. Each frame starts with a stream number and a length."""
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while header := await frames.readexactly(8):
            data = await frames.readexactly(int.from_bytes(header[4:]))
            if target := stdout if header[0] == 1 else stderr:
                await target.put(data)
    for target in filter(None, (stdout, stderr)):
        target.reader.feed_eof()


def _call(socket: str, request: Callable[[Any], T], timeout: float = 120) -> T:
    try:
        with docker.APIClient(f"unix://{socket}", version=_API, timeout=timeout) as api:
            return request(api)
    except DockerException as error:
        raise OSError(getattr(error, "explanation", None) or str(error)) from error


def _remove(socket: str, name: str) -> None:
    with suppress(OSError):  # Killed first, because podman's forced removal waits ten seconds.
        _call(socket, lambda api: api.kill(name))
    with suppress(OSError):
        _call(socket, lambda api: api.remove_container(name, v=True, force=True))


def remove_containers(folder: Path) -> None:
    """Remove the containers that a killed manager left for this fork or half-built snapshot."""
    with suppress(OSError):
        socket = (folder / ENGINE_FILE).read_text()
        for container in _call(
            socket, lambda api: api.containers(all=True, filters={"label": f"{_LABEL}={folder}"}), 10
        ):
            _remove(socket, container["Id"])
