"""Finding a container engine, Docker or podman, and calling its API."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import docker
from docker.errors import APIError, DockerException

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import one_line
from arena_mcp.sandbox.base import ENGINE_FILE
from arena_mcp.sandbox.host.programs import user_home
from arena_mcp.settings import Settings

T = TypeVar("T")

DESKTOP_ON_LINUX = ".docker/desktop/docker.sock"
SOCKETS = (
    *("/var/run/docker.sock", "{home}/.docker/run/docker.sock", "{home}/.colima/default/docker.sock"),
    f"{{home}}/{DESKTOP_ON_LINUX}",
    *("{runtime}/docker.sock", "{runtime}/podman/podman.sock", "/run/podman/podman.sock"),
)
LABEL = "arena-mcp.folder"
_api_versions: dict[str, str] = {}
"""By socket. Asked for its version, podman queries the package manager, which takes longer than running a container."""


def find_socket(settings: Settings) -> str:
    if host := settings.docker_host:
        if not host.startswith("unix://"):
            raise ArenaError("Containers share folders with Arena, so DOCKER_HOST must be a unix:// socket.")
        return host.removeprefix("unix://")
    runtime = settings.environ.get("XDG_RUNTIME_DIR", f"/run/user/{os.getuid()}")
    sockets = [socket.format(home=user_home(settings), runtime=runtime) for socket in SOCKETS]
    present = list(filter(os.path.exists, sockets)) or sockets
    return next((socket for socket in present if os.access(socket, os.W_OK)), present[0])


def describe(api: Any) -> tuple[str, dict[str, Any], list[str] | None]:
    """The API's version, the engine's facts, and podman's cgroup controllers.

    Docker ignores a limit that it cannot enforce, but podman then refuses to start the container.
    """
    podman = api.get(f"{api.base_url}/v4.0.0/libpod/info", timeout=api.timeout)
    return api.api_version, api.info(), podman.json()["host"].get("cgroupControllers") if podman.ok else None


def why_unusable(socket: str, error: OSError) -> str:
    if os.path.exists(socket) and not os.access(socket, os.W_OK):
        return f"You have no access to {socket}. Run `sudo usermod -aG docker $USER` and log in again."
    if isinstance(error.__cause__, APIError) or isinstance(getattr(error.__cause__, "__cause__", None), APIError):
        return f"The container engine at {socket} answers with an error: {one_line(str(error), 300)}"
    return (
        f"No container engine answers at {socket}. Start Docker or `podman system service`, "
        "and set DOCKER_HOST to its socket."
    )


def call(socket: str, request: Callable[[Any], T], timeout: float = 120) -> T:
    try:
        with docker.APIClient(f"unix://{socket}", version=_api_versions.get(socket, "auto"), timeout=timeout) as api:
            _api_versions[socket] = api.api_version
            return request(api)
    except DockerException as error:
        raise OSError(getattr(error, "explanation", None) or str(error)) from error


def remove(socket: str, name: str) -> None:
    with suppress(OSError):  # Killed first, because podman's forced removal waits ten seconds.
        call(socket, lambda api: api.kill(name))
    with suppress(OSError):
        call(socket, lambda api: api.remove_container(name, v=True, force=True))


def remove_containers(folder: Path) -> None:
    """Remove the containers that a killed manager left for this fork or half-built snapshot."""
    with suppress(OSError):
        socket = (folder / ENGINE_FILE).read_text()
        for container in call(socket, lambda api: api.containers(all=True, filters={"label": f"{LABEL}={folder}"}), 10):
            remove(socket, container["Id"])
