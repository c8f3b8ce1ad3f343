"""The lane's workspace as a Deep Agents backend, for the harness's other tools and its offloaded history.

Every method is async. The default ones run in threads, which would keep running after the lane is cancelled.
"""

import asyncio
import re
import shlex

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from deepagents.backends.utils import compile_grep_include_glob, create_file_data, slice_read_response

from arena_mcp.agents.editing import TextFile
from arena_mcp.agents.task import CURRENT_TASK
from arena_mcp.agents.toolbox import TOOL_ERRORS

_MATCH = re.compile(r"^(?:\./)?(.+?):(\d+):(.{0,300})", re.MULTILINE)
_MAX_PATHS = 500


class ArenaBackend(SandboxBackendProtocol):
    @property
    def id(self) -> str:
        return "arena"

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        done = await CURRENT_TASK.get().tools.run(command)
        return ExecuteResponse(done.output, done.exit_code, done.truncated)

    async def als(self, path: str) -> LsResult:
        try:
            prefix, names = await _list_folder(path)
        except TOOL_ERRORS as error:
            return LsResult(error=f"{path.lstrip('/')}: {error}")
        entries = sorted({"".join(name.partition("/")[:2]) for name in names})
        return LsResult(entries=[FileInfo(path=prefix + entry, is_dir=entry.endswith("/")) for entry in entries])

    async def aglob(self, pattern: str, path: str | None = None) -> GlobResult:
        try:
            prefix, names = await _list_folder(path or "/")
            matches = compile_grep_include_glob(_resolve(pattern) if pattern.startswith("/") else pattern)
        except TOOL_ERRORS as error:
            return GlobResult(error=f"{(path or pattern).lstrip('/')}: {error}")
        found = await asyncio.to_thread(lambda: sorted(filter(matches, names)))
        infos = [FileInfo(path=prefix + name, is_dir=False) for name in found[:_MAX_PATHS]]
        return GlobResult(matches=infos, truncated=len(found) > _MAX_PATHS)

    async def agrep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> GrepResult:
        task = CURRENT_TASK.get()
        try:
            target = _resolve(path or "/")
            wanted = compile_grep_include_glob(glob or "**")
            if "\0" in pattern + target or len(pattern.encode()) > 10_000:
                raise ValueError("the pattern must be a short text")
        except TOOL_ERRORS as error:
            return GrepResult(error=f"Error: {error}")
        skipped = "--exclude-dir=.git --exclude-dir=node_modules --exclude-dir=.venv"
        command = f"grep -rnHIF {skipped} -e {shlex.quote(pattern)} -- {shlex.quote(target)}"
        with task.tools.clock.busy():
            done = await task.workspace.run(command, timeout=task.limits.command_timeout_seconds)
        found = [
            GrepMatch(path=task.tools.relative(file), line=int(line), text=text)
            for file, line, text in _MATCH.findall(done.output)
            if wanted(file.removeprefix(f"{target}/"))
        ]
        if not found and done.exit_code not in (0, 1):
            return GrepResult(error=f"Error: {task.tools.report(done)}")
        found.sort(key=lambda match: (match["path"], match["line"]))
        return GrepResult(matches=found[:max_count], truncated=done.truncated or len(found[:max_count]) < len(found))

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        try:
            return slice_read_response(create_file_data((await _load(file_path)).text), offset, limit)
        except TOOL_ERRORS as error:
            return ReadResult(error=f"{file_path}: {error}")

    async def awrite(self, file_path: str, content: str) -> WriteResult:
        [written] = await self.aupload_files([(file_path, content.encode(errors="replace"))])
        return WriteResult(error=written.error, path=file_path)

    async def aedit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> EditResult:
        try:
            edited = (await _load(file_path)).edited(old_string, new_string, replace_all)
            await CURRENT_TASK.get().workspace.write(_resolve(file_path), edited.dump())
        except TOOL_ERRORS as error:
            return EditResult(error=f"{file_path}: {error}")
        return EditResult(path=file_path)

    def delete(self, file_path: str) -> DeleteResult:
        """The harness offers its `delete` tool only to backends that define this."""
        raise NotImplementedError

    async def adelete(self, file_path: str) -> DeleteResult:
        workspace = CURRENT_TASK.get().workspace
        try:
            path = _resolve(file_path)
            if path == "." or not await workspace.exists(path):
                return DeleteResult(error=f"Error: {path} is not a file or folder inside the repository.")
            await workspace.remove(path)
        except TOOL_ERRORS as error:
            return DeleteResult(error=f"Error: {file_path.lstrip('/')}: {error}")
        return DeleteResult(path=file_path)

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        responses = []
        for path, content in files:
            try:
                await CURRENT_TASK.get().workspace.write(_resolve(path), content)
                responses.append(FileUploadResponse(path))
            except TOOL_ERRORS as error:
                responses.append(FileUploadResponse(path, error=str(error)))
        return responses

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        responses = []
        for path in paths:
            try:
                responses.append(FileDownloadResponse(path, await CURRENT_TASK.get().workspace.read(_resolve(path))))
            except TOOL_ERRORS as error:
                reason = "file_not_found" if isinstance(error, FileNotFoundError) else str(error)
                responses.append(FileDownloadResponse(path, error=reason))
        return responses


def _resolve(path: str) -> str:
    return CURRENT_TASK.get().tools.resolve(path)


async def _load(path: str) -> TextFile:
    return TextFile.load(await CURRENT_TASK.get().workspace.read(_resolve(path)))


async def _list_folder(path: str) -> tuple[str, list[str]]:
    """A folder's prefix, and the files below it without that prefix."""
    folder = _resolve(path)
    prefix = "" if folder == "." else f"{folder}/"
    names = [
        file.removeprefix(prefix) for file in await CURRENT_TASK.get().workspace.files() if file.startswith(prefix)
    ]
    if prefix and not names:
        raise ValueError("there is no such folder, or it holds only files that git ignores")
    return prefix, names
