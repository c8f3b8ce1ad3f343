"""What a backend has to provide: a fork of a snapshot, and a confined process in it."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.sandbox import trees
from arena_mcp.settings import Settings

WORKSPACE = "/workspace"
KIT = "/arena/kit"
BRIDGE_PORT = 47_113
"""Where a sandbox with a loopback of its own offers the gateway."""
INSIDE = Path(__file__).with_name("inside")
"""Scripts that run in or around a sandbox, on the standard library alone."""

_REFUSED = r"(?:EACCES|EPERM|[Pp]ermission [Dd]enied|PermissionError|[Oo]peration not permitted)"
_SOCKET = r"\b(?:listen|bind|connect|dial tcp|socket|create_server|TcpListener|TcpStream|SemLock)\b"
_LOOPBACK_REFUSED = re.compile(rf"{_SOCKET}(?:.{{0,200}}\n){{0,4}}.{{0,200}}{_REFUSED}")
_PORT_TAKEN = re.compile(r"EADDRINUSE|[Aa]ddress already in use")


@dataclass(frozen=True)
class Toolchain:
    """The programs that a challenge's commands find."""

    identity: str
    """Changes when they do, so that a snapshot is set up again."""
    env: Mapping[str, str]
    """PATH, and whatever else locates them."""
    python: str = "python3"


@dataclass
class ForkPaths:
    """The folders that commands run in: a snapshot while it is set up, or a fork of it.

    A tree holds `challenge`, `home`, `scratch`, `tmp` and `deps`, which only set-up can change.
    """

    challenge: Challenge
    toolchain: Toolchain
    tree: Path
    snapshot: Path
    """The tree that this one is a fork of, or itself."""
    kit: Path | None
    """pytest and pip, for a Python challenge."""
    files: int = 0
    """How many files a copy would take."""
    door: Path | None = None
    """Where the manager finds the tree, if that is not `tree`."""
    remote: str | None = None
    """The snapshot's name at a remote service."""
    written: list[str] = field(default_factory=list)
    """Paths in the tree that the manager has changed, in order."""

    @property
    def is_fork(self) -> bool:
        return self.tree != self.snapshot


@dataclass(frozen=True)
class Job:
    command: str
    cwd: str
    env: Mapping[str, str]
    network: bool = False
    readable: Sequence[Path] = ()
    """Files and folders of the host, beyond the toolchains."""
    bridge: Path | None = None
    """A unix socket to offer on loopback. Such a job has a stdin and a stderr of its own."""

    def __post_init__(self) -> None:
        # Backends separate their options with NUL, so one in a challenge's variable could add options of its own.
        for name, value in self.env.items():
            if not name or "=" in name or "\0" in name + value:
                raise LaneFailure(
                    Failure.SANDBOX, f"{name!r} cannot be an environment variable. Correct its name or value."
                )

    def with_gateway(self, port: int) -> tuple[str, dict[str, str]]:
        url = f"http://127.0.0.1:{port}"
        return self.command.replace("{gateway}", url), {k: v.replace("{gateway}", url) for k, v in self.env.items()}


@dataclass
class Process:
    stdin: asyncio.StreamWriter | None
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader | None
    wait: Callable[[], Awaitable[int]]
    """For its exit code. By then everything that it started has been killed."""
    pid: int | None = None
    gateway: str | None = None
    stop: Callable[[], None] = lambda: None
    """Ends it early. Only a process with a `pid` needs that."""


class Sandbox(ABC):
    name: str
    isolated = True
    private_loopback = True
    fixed_paths = True
    """Every tree appears at /workspace. Otherwise commands see the host's paths."""
    on_host = True
    """Commands use this machine's disk and network."""
    owner: int | None = None
    """The user that must own a tree's files, if not the manager's."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.notes: list[str] = []

    @abstractmethod
    async def probe(self) -> None:
        """Raise an ArenaError that names the fix unless this backend works here."""

    @abstractmethod
    async def toolchain(self, challenge: Challenge) -> Toolchain: ...

    @abstractmethod
    def start(self, site: ForkPaths, job: Job) -> AbstractAsyncContextManager[Process]:
        """Leaving the context kills the process and all that it started."""

    @asynccontextmanager
    async def building(self, site: ForkPaths) -> AsyncIterator[None]:
        """Surrounds the commands that set a snapshot up."""
        yield

    @asynccontextmanager
    async def fork(self, site: ForkPaths) -> AsyncIterator[None]:
        """Fill `site.tree`. Its parent is the fork's own folder, which is removed afterwards."""
        await trees.off_loop(trees.fork_tree, site.snapshot, site.tree, self.owner)
        yield

    def got_in_the_way(self, output: str) -> bool:
        """Whether this output shows a failure that a loopback, or a /tmp, of its own would have spared the lane."""
        if self.private_loopback:
            return False
        return bool((_LOOPBACK_REFUSED if self.isolated else _PORT_TAKEN).search(output))

    def inside(self, site: ForkPaths) -> str:
        """The tree, as commands see it."""
        return WORKSPACE if self.fixed_paths else str(site.tree)

    def python_tools_inside(self, site: ForkPaths) -> str:
        return KIT if self.fixed_paths else str(site.kit)
