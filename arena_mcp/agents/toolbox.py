"""The four shared tools. Each logs what it did, and returns a model's mistake as an error message for the model."""

import asyncio
import posixpath
import re
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from arena_mcp.agents.compact import ROOT, compact
from arena_mcp.agents.editing import TextFile
from arena_mcp.agents.schemas import SCHEMAS, TOOLS, Json, check, parse_arguments
from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import CommandData, FileReadData, FileWriteData, ToolData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.text import clip, one_line
from arena_mcp.sandbox.processes.cores import staggered_start

if TYPE_CHECKING:
    from arena_mcp.sandbox import Completed, Workspace

T = TypeVar("T")

SCRATCH = "../scratch"
"""The lane's scratch folder, as commands and file tools reach it from the repository's root in any sandbox."""

_MAX_RESULT_CHARS = 24_000
_SMALL_FILE_BYTES = 20_000
_SYSTEM_PATH = re.compile(r"/(?:tmp|var|dev|etc|usr|opt|proc|home|root|private|Users|workspace)(?=/)|~(?=/)|\$\w+(?=/)")
"""The start of a path that a command would find outside the repository."""
TOOL_ERRORS = (ArenaError, OSError, ValueError)
"""Errors that a bad tool call causes. They are reported to the model and do not end the lane."""


@dataclass(frozen=True)
class ExtraTool:
    """A tool of an MCP server."""

    schema: Json
    call: Callable[[Json], Awaitable[str]]

    @property
    def name(self) -> str:
        return str(self.schema["function"]["name"])


class Toolbox:
    def __init__(
        self, workspace: "Workspace", limits: Limits, emit: Emit, clock: Clock, test_command: str | None = None
    ) -> None:
        self.workspace = workspace
        self.clock = clock
        self.max_chars = _MAX_RESULT_CHARS
        """The maximum length of one tool result."""
        self.lane_failure: LaneFailure | None = None
        """Set if the sandbox failed during a call, even if the agent caught the exception."""
        self.extra: dict[str, ExtraTool] = {}
        self._limits = limits
        self._emit = emit
        self._test_command = test_command
        self._lock = asyncio.Lock()

    def fit(self, window: int | None) -> None:
        """Limit each result to about a fifth of the model's context window."""
        self.max_chars = min(_MAX_RESULT_CHARS, window * 3 // 4) if window else _MAX_RESULT_CHARS

    @staticmethod
    def schemas(*names: str) -> list[Json]:
        """The named tools, or all four, in OpenAI's format."""
        return [SCHEMAS[name] for name in names or SCHEMAS]

    def extra_schemas(self) -> list[Json]:
        return [tool.schema for tool in self.extra.values()]

    async def call(self, name: str, arguments: Json | str) -> str:
        """Run a tool call as the model wrote it. Concurrent calls run one at a time, in the order they were made."""
        async with self.exclusive():
            return await self.perform(name, arguments)

    @asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        """Hold this around any tool call that uses the workspace."""
        try:
            async with self._lock:
                yield
        except LaneFailure as failure:
            self.lane_failure = failure
            raise

    async def perform(self, name: str, arguments: Json | str) -> str:
        """Like `call`, for a caller that already holds `exclusive`."""
        try:
            if name in self.extra:
                return await self._call_extra(name, parse_arguments(arguments))
            if name not in TOOLS:
                raise ArenaError(f'No tool "{name}". Use one of {", ".join([*TOOLS, *self.extra])}.')
            checked = check(name, arguments)
        except ArenaError as error:
            return self.note(name, arguments, f"Error: {error}")
        result: str = await getattr(self, name)(**checked)
        return result

    async def _call_extra(self, name: str, arguments: Json) -> str:
        with self.clock.busy():
            result = await self.extra[name].call(arguments)
        return self.note(name, arguments, clip(result, self.max_chars))

    def note(self, name: str, arguments: object, result: str) -> str:
        """Log a call that has no event type of its own, and return its result."""
        error = one_line(result, 300) if result.startswith("Error:") else None
        data = ToolData(name=name, arguments=arguments, result=result, error=error)
        self._emit(EventType.TOOL, one_line(f"{name} {arguments}"), data=data)
        return result

    async def execute(self, command: str) -> str:
        return await self.save_and_report(command, await self.run(command))

    async def run(self, command: str) -> "Completed":
        """Like `execute`, for a caller that needs the exit code."""
        async with staggered_start(self.clock, self._emit) if self.workspace.sandbox.on_host else nullcontext():
            self._emit(EventType.COMMAND_START, command=command)
            with self.clock.busy():
                done = await self.workspace.run(command, timeout=self._limits.command_timeout_seconds)
        self._emit(
            EventType.COMMAND,
            done.output,
            command=command,
            duration_ms=round(done.seconds * 1000),
            data=CommandData(exit_code=done.exit_code, timed_out=done.timed_out, tests=self.runs_tests(command)),
        )
        return done

    def runs_tests(self, command: str) -> bool:
        return bool(self._test_command and self._test_command in command)

    async def save_and_report(self, command: str, done: "Completed") -> str:
        """Like `report`, but if anything is left out, the whole output goes in a file that the report names."""
        # Named after the command, so that a repeated command gives the same result and is seen as a repeat.
        path = f"{SCRATCH}/output-{zlib.crc32(command.encode(errors='replace')):08x}.txt"
        report = self.report(done, f"The whole output is in {path}")
        if path in report:
            try:
                await self.workspace.write(self.resolve(path), done.output.encode(errors="replace"))
            except TOOL_ERRORS:
                return self.report(done)
        return report

    def report(self, done: "Completed", advice: str = "Send the output to a file to read all of it") -> str:
        output = compact(done.output, self.max_chars // 2, self.workspace.root, advice)
        timeout = self._limits.command_timeout_seconds
        ending = f"Stopped after {timeout:g} s, the limit" if done.timed_out else f"Exit code {done.exit_code}"
        return f"{output}\n[{ending}]".lstrip("\n")

    async def read_file(self, file_path: str, offset: int = 0, limit: int = 2000) -> str:
        path, problem = file_path, None
        try:
            path = await self._locate(file_path)
            data = await self.workspace.read(path)
            result = await _in_thread_if_large(
                len(data), lambda: TextFile.load(data).page(offset, limit, self.max_chars)
            )
        except TOOL_ERRORS as error:
            problem = result = await self._explain("read", path, error)
        self._emit(
            EventType.FILE_READ, problem or f"Read {path}.", path=path, data=FileReadData(result=result, error=problem)
        )
        return result

    async def write_file(self, file_path: str, content: str) -> str:
        return await self._change("write", file_path, lambda file: file.rewritten(content))

    async def edit_file(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> str:
        return await self._change("edit", file_path, lambda file: file.edited(old_string, new_string, replace_all))

    def resolve(self, file_path: str) -> str:
        """Return the path relative to the repository's root, or an absolute path if it is in the scratch folder."""
        path = posixpath.normpath(file_path.strip() or ".")
        scratch = self.workspace.scratch
        for prefix, target in ((self.workspace.root, "."), (scratch, scratch), (SCRATCH, scratch), (ROOT, ".")):
            if path == prefix or path.startswith(f"{prefix}/"):
                return posixpath.normpath(target + path.removeprefix(prefix))
        if path.split("/")[0] == "..":
            raise ArenaError("It is outside the repository.")
        return path.lstrip("/") or "."

    def relative(self, path: str) -> str:
        """A resolved path as the model sees it."""
        scratch = self.workspace.scratch
        return SCRATCH + path.removeprefix(scratch) if path.startswith(scratch) else path

    async def _locate(self, file_path: str) -> str:
        """Like `resolve`, but refuse `/tmp/x` if the repository has no `tmp`: a command would see another file."""
        path, given = self.resolve(file_path), posixpath.normpath(file_path.strip())
        top = _SYSTEM_PATH.match(given) if path == given.lstrip("/") else None
        if top and not await self.workspace.exists(top[0].lstrip("/")):
            raise ArenaError(f"Use execute for files outside the repository.{await self._suggest(path)}")
        return path

    async def _change(self, verb: str, file_path: str, change: Callable[[TextFile], TextFile]) -> str:
        path, diff, problem = file_path, "", None
        try:
            path = await self._locate(file_path)
            before = await self._current(path, must_exist=verb == "edit")
            after = change(before)
            pending_diff = await before.diff(after, path)
            await self.workspace.write(path, after.dump())
            diff = pending_diff
            result = f"{'Edited' if verb == 'edit' else 'Wrote'} {self.relative(path)}."
        except TOOL_ERRORS as error:
            problem = result = await self._explain(verb, path, error)
        self._emit(EventType.FILE_WRITE, result, path=path, data=FileWriteData(diff=diff, error=problem))
        return result

    async def _current(self, path: str, must_exist: bool) -> TextFile:
        try:
            return TextFile.load(await self.workspace.read(path))
        except (FileNotFoundError, ArenaError):
            if must_exist:
                raise
            return TextFile()

    async def _explain(self, verb: str, path: str, error: Exception) -> str:
        reason = f"{error.strerror}." if isinstance(error, OSError) and error.strerror else str(error)
        if isinstance(error, FileNotFoundError):
            reason = f"There is no such file.{await self._suggest(path)}"
        elif isinstance(error, IsADirectoryError):
            prefix = "" if path == "." else f"{path}/"
            inside = (file.removeprefix(prefix) for file in await self.workspace.files() if file.startswith(prefix))
            entries = sorted({"".join(file.partition("/")[:2]) for file in inside})
            reason = f"It is a folder that holds: {one_line(', '.join(entries), 1500)}"
        return f"Error: cannot {verb} {self.relative(path)}. {reason}"

    async def _suggest(self, path: str) -> str:
        name = posixpath.basename(path).lower()
        similar = [file for file in await self.workspace.files() if posixpath.basename(file).lower() == name]
        return f" Did you mean {' or '.join(similar[:3])}?" if similar else ""


async def _in_thread_if_large(size: int, work: Callable[[], T]) -> T:
    """A small file is not worth a thread, but a large one would block the event loop for every lane."""
    return work() if size < _SMALL_FILE_BYTES else await asyncio.to_thread(work)
