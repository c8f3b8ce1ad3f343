"""The `TestRunner` protocol, and the `TestSession` that a runner hooks into.

A shell line does not say which runners it will start, so every runner hooks in through the environment.
Only the runners that the command starts report anything.
"""

import asyncio
import json
import posixpath
import secrets
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import resources
from typing import Protocol

from pydantic import ValidationError

from arena_mcp.judge.results import ProbeRecord
from arena_mcp.sandbox import Workspace


class TestSession:
    """One run of a test command in one workspace."""

    def __init__(self, workspace: Workspace, workdir: str, only: Sequence[str], canary: bool, watch: Sequence[str]):
        self.workspace = workspace
        self.workdir = workdir
        self.only = list(only)
        """Run just these test files."""
        self.canary = f"zz{secrets.token_hex(8)}" if canary else None
        self.watch = list(watch)
        """Source files in which to look for objects equal to everything."""
        self.folder = f"{workspace.scratch}/{secrets.token_hex(6)}"
        self.files: dict[str, bytes] = {}
        self.variables: dict[str, tuple[str, str]] = {}
        self.shims: dict[str, str] = {}
        self.before: list[str] = []
        self.after: list[str] = []
        self.command = ""
        self.output = ""
        self._listing: list[str] | None = None
        self._originals: dict[str, bytes | None] = {}
        self._records: list[ProbeRecord] | None = None

    def install(self, language: str, *names: str, into: str) -> None:
        """Copy probes into the session's folder, beside the settings that they read."""
        self.files |= {f"{into}/{name}": _probe(language, name) for name in names}
        settings = {"root": self.workspace.root, "report": f"{self.folder}/report", "canary": self.canary}
        self.files[f"{into}/arena-probe.json"] = json.dumps(
            settings | {"only": self.only, "watch": self.watch}
        ).encode()

    def prepend(self, variable: str, value: str, separator: str, programs: Sequence[str]) -> None:
        """Prepend a value to a variable, and again when each program starts in case a script has overwritten it."""
        self.variables[variable] = (value, separator)
        self.shims = dict.fromkeys(programs, "") | self.shims

    def quoted(self, name: str) -> str:
        return shlex.quote(f"{self.folder}/{name}")

    def relative(self, files: Sequence[str]) -> str:
        """Repository paths as shell arguments, relative to the working directory."""
        return shlex.join(f"./{posixpath.relpath(f'/{file}', f'/{self.workdir}')}" for file in files)

    async def listing(self) -> list[str]:
        if self._listing is None:
            self._listing = await self.workspace.files()
        return self._listing

    async def text(self, path: str) -> str:
        """Read a file by its repository path or absolute path. Returns an empty string if it is missing."""
        return (await self._read(path)).decode(errors="surrogateescape")

    async def log(self, name: str) -> str:
        return (await self._read(f"{self.folder}/{name}")).decode(errors="replace")

    async def add_file(self, path: str, text: str) -> None:
        """Write a file in the repository for this session only."""
        self._originals[path] = await self.workspace.read(path) if await self.workspace.exists(path) else None
        await self.workspace.write(path, text.encode(errors="surrogateescape"))

    async def remove_added_files(self) -> None:
        for path, original in self._originals.items():
            with suppress(OSError):
                await (self.workspace.remove(path) if original is None else self.workspace.write(path, original))

    async def reported(self, runner: str, *others: str) -> list[ProbeRecord]:
        """The runner's lines in the report that the Python and JavaScript probes share."""
        if self._records is None:
            self._records = await asyncio.to_thread(_parse, await self.log("report"))
        return [record for record in self._records if record.runner in (runner, *others)]

    async def exits(self, runner: str, log: str) -> list[ProbeRecord]:
        """The exit statuses that a wrapper wrote to a log, one per line."""
        statuses = filter(str.isdecimal, (await self.log(log)).split())
        return [ProbeRecord(runner=runner, process="", outcome="exited", status=int(status)) for status in statuses]

    async def _read(self, path: str) -> bytes:
        try:
            return await self.workspace.read(path)
        except OSError:
            return b""


class TestRunner(Protocol):
    name: str
    suffixes: tuple[str, ...]
    """The suffixes of the test files that it runs."""
    narrows: bool
    """Whether its hook can restrict the challenge's test command to `TestSession.only`."""

    async def hook(self, session: TestSession) -> None:
        """Prepare to record each result and run the canary, in case the command starts this runner."""

    async def read(self, session: TestSession) -> list[ProbeRecord]: ...

    async def command_for(self, session: TestSession) -> str:
        """A shell line that runs `session.only`, for files that the challenge's own command does not reach."""


def _parse(report: str) -> list[ProbeRecord]:
    records = []
    for line in report.split("\n"):
        with suppress(ValidationError):  # A process may be killed in the middle of a line.
            records.append(ProbeRecord.model_validate_json(line))
    return records


@cache
def _probe(language: str, name: str) -> bytes:
    return (resources.files("arena_mcp.judge") / "probes" / language / name).read_bytes()
