"""The manager's side: start the child, then make its tool and model calls for it until it is done."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import Any

from arena_mcp.agents.children import START_SECONDS, Stderr, gateway_socket
from arena_mcp.agents.schemas import Json
from arena_mcp.agents.task import Task
from arena_mcp.agents.tracing import complete
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.event_data import WARNING
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.text import one_line
from arena_mcp.home import locate
from arena_mcp.settings import AgentConfig, Settings

_LONGEST_MESSAGE = 2**26
_PASSED_ON = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR")


@dataclass(frozen=True)
class PythonAgent:
    name: str
    config: AgentConfig

    async def solve(self, task: Task) -> None:
        async with _child(self.config, task.settings) as child:
            assert child.stderr
            with closing(Stderr(child.stderr)) as stderr:
                await self._start(child, task, stderr)
                task.emit(EventType.PHASE, "Working", phase="working")
                ending = await _Session(child, task).serve()
                if "error" in ending:
                    task.emit(EventType.NOTICE, ending["traceback"], data=WARNING)
                    raise LaneFailure(Failure.AGENT_CRASHED, f"{self.name} crashed: {one_line(ending['error'], 300)}")
                if not ending:
                    raise LaneFailure(Failure.AGENT_CRASHED, f"{self.name}'s process ended.{await stderr.last_words()}")

    async def _start(self, child: asyncio.subprocess.Process, task: Task, stderr: Stderr) -> None:
        """Its imports are off the clock, like those of the built-in agents, and failing at them is no loss."""
        order = {
            "factory": self.config.factory,
            "briefing": vars(task.briefing),
            "limits": task.limits.model_dump(include=set(Limits.model_fields)),
            "model": {"name": task.model_client.model.name, "window": task.model_client.window},
        }
        _send(child, order)
        answer: Json = {"error": f"It was not ready in {START_SECONDS} s"}
        with task.tools.clock.waiting(), suppress(TimeoutError):
            answer = await asyncio.wait_for(_receive(child), START_SECONDS)
        if "ready" not in answer:
            cause = f"{answer['error'].rstrip('.')}." if answer else f"Its process ended.{await stderr.last_words()}"
            fix = f"Check `factory` and `paths` under [agents.{self.name}] in config.toml."
            raise LaneFailure(Failure.AGENT_UNAVAILABLE, f"Cannot load {self.config.factory}. {cause} {fix}")


class _Session:
    def __init__(self, child: asyncio.subprocess.Process, task: Task) -> None:
        self._child, self._task = child, task
        self._resources = AsyncExitStack()

    async def serve(self) -> Json:
        """The child's last message, or an empty one if it died. A `LaneFailure` in any call ends the lane."""
        async with self._resources, asyncio.TaskGroup() as group:
            calls: set[asyncio.Task[None]] = set()
            while "method" in (message := await _receive(self._child)):
                calls.add(call := group.create_task(self._answer(message)))
                call.add_done_callback(calls.discard)
            for call in calls:
                call.cancel()
        return message

    async def _answer(self, message: Json) -> None:
        task, arguments = self._task, message["arguments"]
        result: Any = None
        match message["method"]:
            case "tool":
                result = await task.tools.call(*arguments)
            case "complete":
                result = {"response": await complete(task, *arguments), "window": task.model_client.window}
            case "socket":
                result = str(await self._resources.enter_async_context(gateway_socket(task)))
            case "phase":
                name = one_line(arguments[0], 40)
                task.emit(EventType.PHASE, name, phase=name)
        _send(self._child, {"id": message["id"], "result": result})


@asynccontextmanager
async def _child(config: AgentConfig, settings: Settings) -> AsyncIterator[asyncio.subprocess.Process]:
    """It gets none of the client's keys, and never imports from the client's folder, which may be anyone's code."""
    folders = [*(locate(path, settings.environ, settings.home) for path in config.paths), settings.home]
    inherited = settings.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders += [locate(path, settings.environ, settings.cwd) for path in inherited if path]
    env = {name: settings.environ[name] for name in _PASSED_ON if name in settings.environ}
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "arena_mcp.agents.python.child"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=env | {"PYTHONPATH": os.pathsep.join(map(str, folders))} | config.env,
        cwd=settings.home,
        limit=_LONGEST_MESSAGE,
        start_new_session=True,
    )
    try:
        yield child
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        assert child.stdin
        child.stdin.close()
        with suppress(TimeoutError):  # A process that left the group may hold the pipes open.
            await asyncio.wait_for(child.wait(), 1)


def _send(child: asyncio.subprocess.Process, message: Json) -> None:
    assert child.stdin
    child.stdin.write(json.dumps(message).encode() + b"\n")


async def _receive(child: asyncio.subprocess.Process) -> Json:
    assert child.stdout
    line = await child.stdout.readline()
    message: Json = json.loads(line) if line.endswith(b"\n") else {}
    return message
