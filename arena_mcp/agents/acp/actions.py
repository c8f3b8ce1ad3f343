"""Logs an outside agent's tool calls as ordinary events.

Its replies and token usage are not logged here. The gateway logs those, so they do not depend on the agent's reports.
"""

import asyncio
import json
import re
import shlex
from contextlib import suppress
from typing import Any

from arena_mcp.agents.editing import MAX_DIFF_CHARS, TextFile
from arena_mcp.agents.schemas import Json, as_object
from arena_mcp.agents.task import Task
from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import CommandData, FileReadData, FileWriteData
from arena_mcp.domain.events import EventType
from arena_mcp.domain.text import clip, one_line

_PATH_ARGUMENTS = ("file_path", "filePath", "path")
_MAX_OUTPUT_CHARS = 4_000_000
_PATCH_HEADER = re.compile(r"\A.*?^(?=@@)", re.DOTALL | re.MULTILINE)
_EXIT_CODES = ("exit_code", "exitCode", "exit")
_OUTPUTS = ("formatted_output", "aggregated_output", "output", "stdout", "error")


class Actions:
    def __init__(self, task: Task) -> None:
        self.first_message = ""
        """The start of the agent's first message. Some agents report there that they are not logged in."""
        self._task = task
        self._open: dict[str, Json] = {}
        self._logged: set[str] = set()
        self._lock = asyncio.Lock()

    async def update(self, update: Json) -> None:
        received = awake_time()
        async with self._lock:  # keeps the events in order while a diff is being made
            await self._apply(update, received)

    async def aclose(self) -> None:
        async with self._lock:
            for unfinished in list(self._open):
                await self._log(unfinished, awake_time())

    async def _apply(self, update: Json, received: float) -> None:
        """A tool call arrives as several updates, each with some of its fields. It is logged when it ends."""
        if update["sessionUpdate"] == "agent_message_chunk":
            self.first_message = (self.first_message + update["content"].get("text", ""))[:300]
        elif update["sessionUpdate"] == "plan":
            steps = "\n".join(f"[{entry.get('status')}] {entry.get('content')}" for entry in update["entries"])
            self._task.tools.note("plan", {}, steps)
        elif update["sessionUpdate"] in ("tool_call", "tool_call_update") and update["toolCallId"] not in self._logged:
            call = self._open.setdefault(update["toolCallId"], {"began": received, "diffs": []})
            call |= {field: value for field, value in update.items() if value}
            call["diffs"] = [part for part in call.get("content", ()) if part.get("type") == "diff"] or call["diffs"]
            _read_terminal_extensions(call, update.get("_meta") or {})
            if call.get("kind") == "execute" and not call.get("announced") and (command := _command(call)):
                call["announced"] = True
                self._task.emit(EventType.COMMAND_START, command=command)
            if call.get("status") in ("completed", "failed"):
                await self._log(update["toolCallId"], received)

    async def _log(self, call_id: str, ended: float) -> None:
        self._logged.add(call_id)
        call, tools, emit = self._open.pop(call_id), self._task.tools, self._task.emit
        kind, output, path = call.get("kind"), _output(call), _path(call)
        error = one_line(output, 300) or "The call failed." if call.get("status") != "completed" else None
        if kind == "execute":
            command = _command(call) or call.get("title", "")
            took = round((ended - call["began"]) * 1000)
            data = CommandData(exit_code=_exit_code(call), timed_out=False, tests=tools.runs_tests(command))
            emit(EventType.COMMAND, output, command=command, duration_ms=took, data=data)
        elif kind == "read" and path:
            path = self._relative(path)
            emit(
                EventType.FILE_READ, error or f"Read {path}.", path=path, data=FileReadData(result=output, error=error)
            )
        elif kind == "edit" and (call["diffs"] or path):
            for change in call["diffs"] or [{"path": path}]:
                path = self._relative(change["path"])
                diff = await TextFile(change.get("oldText") or "").diff(TextFile(change.get("newText") or ""), path)
                written = FileWriteData(diff="" if error else diff, error=error)
                emit(EventType.FILE_WRITE, error or f"Edited {path}.", path=path, data=written)
        elif kind == "edit" and (patches := _patches(call)):
            for path, hunks in patches.items():
                path = self._relative(path)
                diff = clip(f"--- a/{path}\n+++ b/{path}\n{hunks}", MAX_DIFF_CHARS)
                emit(EventType.FILE_WRITE, f"Edited {path}.", path=path, data=FileWriteData(diff=diff, error=None))
        else:
            tools.note(call.get("title") or kind or "tool", call.get("rawInput", {}), output)

    def _relative(self, path: str) -> str:
        with suppress(ArenaError):
            if path.startswith(self._task.workspace.root) or not path.startswith("/"):
                return self._task.tools.resolve(path)
        return path


def _read_terminal_extensions(call: Json, extensions: Json) -> None:
    """Codex sends a command's output and exit code only through these extensions."""
    for name in ("terminal_output", "terminal_output_delta"):
        if piece := extensions.get(name):
            call["terminal"] = clip(call.get("terminal", "") + piece.get("data", ""), _MAX_OUTPUT_CHARS)
    if ending := extensions.get("terminal_exit"):
        call["exit"] = ending


def _command(call: Json) -> str | None:
    given = as_object(call.get("rawInput")) or {}
    command = given.get("command") or given.get("cmd")
    if isinstance(command, list):
        return str(command[2]) if len(command) == 3 and command[1] in ("-c", "-lc") else shlex.join(command)
    return str(command) if command else None


def _path(call: Json) -> str | None:
    given = as_object(call.get("rawInput")) or {}
    places = [place.get("path") for place in call.get("locations", ())] + [given.get(key) for key in _PATH_ARGUMENTS]
    return next((place for place in places if isinstance(place, str)), None)


def _patches(call: Json) -> dict[str, str]:
    """The hunks for each file. opencode's patch tool reports its changes only in its raw output."""
    metadata = as_object((as_object(call.get("rawOutput")) or {}).get("metadata")) or {}
    files = (file for file in metadata.get("files") or () if isinstance(file, dict) and "filePath" in file)
    return {str(file["filePath"]): _PATCH_HEADER.sub("", str(file.get("patch", ""))).rstrip("\n") for file in files}


def _output(call: Json) -> str:
    raw: Any = call.get("rawOutput")
    if call.get("terminal") or isinstance(raw, str):
        return str(call.get("terminal") or raw)
    if isinstance(raw, dict) and (found := [raw[key] for key in _OUTPUTS if isinstance(raw.get(key), str)]):
        return str(found[0])
    texts = [part["content"].get("text", "") for part in call.get("content", ()) if part.get("type") == "content"]
    return "\n".join(texts) or (json.dumps(raw, ensure_ascii=False) if raw else "")


def _exit_code(call: Json) -> int | None:
    """ACP has no field for the exit code. Look for it in the raw output, or else infer it from the status."""
    if call.get("status") == "failed" and (match := re.match(r"Exit code (\d+)\b", _output(call))):
        return int(match[1])
    raw = as_object(call.get("rawOutput")) or {}
    fields = raw | (as_object(raw.get("metadata")) or {}) | call.get("exit", {})
    codes = (fields[key] for key in _EXIT_CODES if isinstance(fields.get(key), int))
    return next(codes, {"completed": 0, "failed": 1}.get(call.get("status", "")))
