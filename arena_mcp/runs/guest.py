"""The `guest` entrant: the MCP client itself, which works on its lane's fork through `play_lane`."""

import asyncio
from contextlib import suppress
from typing import Any

from arena_mcp.agents import Task
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import PlayLane
from arena_mcp.domain.results import LaneOutput
from arena_mcp.runs.credentials import MissingKey
from arena_mcp.runs.run import Run

MAX_RESULT_CHARS = 7000
"""So that a result fits in one answer of a tool."""
RESTARTED = "This lane was interrupted and has started again on a fresh copy, so your earlier changes are gone."
STILL_RUNNING = "The command is still running. To keep waiting, call play_lane with action=execute and no command."

PLAYING: dict[tuple[str, int], "Guest"] = {}
"""The guests whose forks are ready on this machine, by run and lane."""


class Guest:
    """An agent that does what `act` is told, until it is told to finish or hears nothing for too long."""

    def __init__(self, run: Run[Any], lane: int) -> None:
        if run.row.origin != run.services.worker:
            raise MissingKey  # Only the manager that started the run hears from its client.
        self._key, self._restarted = (run.id, lane), run.attempt.number > 1
        self._joined, self._finished = asyncio.Event(), asyncio.Event()
        self._last_heard = awake_time()
        self._command: tuple[str, asyncio.Task[str]] | None = None
        self._calls: set[asyncio.Task[str]] = set()

    async def solve(self, task: Task) -> None:
        self._task, self._last_heard = task, awake_time()
        task.tools.max_chars = MAX_RESULT_CHARS
        PLAYING[self._key] = self
        try:
            with task.tools.clock.waiting():  # The guest cannot know that its lane is ready until it next asks.
                task.emit(EventType.PHASE, "Waiting for the guest to call play_lane.", phase="waiting for guest")
                await self._wait_for(self._joined)
            task.emit(EventType.PHASE, "The guest has joined.", phase="working")
            await self._wait_for(self._finished)
        finally:
            del PLAYING[self._key]
            for call in self._calls:
                call.cancel()
            await asyncio.gather(*self._calls, return_exceptions=True)

    async def act(self, request: PlayLane, timeout: float) -> LaneOutput | None:
        """None if the lane has ended, so that its verdict is the answer."""
        self._joined.set()
        self._last_heard = awake_time()
        restarted, self._restarted = self._restarted, False
        if request.action == "briefing":
            return self._output(self._briefing(request.offset))
        if restarted:
            raise ArenaError(f"{RESTARTED} Nothing was done. Start again with action=briefing.")
        if request.action == "finish":
            self._finished.set()
            return None
        call = self._start(request)
        await asyncio.wait([call], timeout=timeout)
        self._last_heard = awake_time()
        if not call.done():
            return self._output(STILL_RUNNING, running=True)
        if call.cancelled() or self._task.tools.lane_failure:
            self._finished.set()
            return None
        return self._output(call.result())

    async def _wait_for(self, event: asyncio.Event) -> None:
        limit = self._task.limits.request_timeout_seconds
        while not event.is_set():
            left = limit if self._calls else self._last_heard + limit - awake_time()
            if left <= 0:
                raise LaneFailure(
                    Failure.AGENT_UNAVAILABLE,
                    f"The guest did not call play_lane for {limit:g} seconds (request_timeout_seconds).",
                )
            with suppress(TimeoutError):
                await asyncio.wait_for(event.wait(), left)

    def _start(self, request: PlayLane) -> asyncio.Task[str]:
        """A client that lost its connection repeats its call, so the running command is not started again."""
        if self._command:
            command, call = self._command
            repeats = request.command is None or (request.command == command and not call.done())
            if request.action == "execute" and repeats:
                return call
            if not call.done():
                raise ArenaError(f"Nothing was done. {STILL_RUNNING}")
        arguments: dict[str, Any] = request.model_dump(exclude={"run_id", "lane", "action"}, exclude_defaults=True)
        call = asyncio.create_task(self._task.tools.call(request.action, arguments))
        self._calls.add(call)
        call.add_done_callback(self._call_ended)
        if request.action == "execute" and request.command:
            self._command = request.command, call
        return call

    def _call_ended(self, call: asyncio.Task[str]) -> None:
        self._calls.discard(call)
        self._last_heard = awake_time()

    def _briefing(self, offset: int) -> str:
        text, end = self._task.extras.after(self._task.briefing.text), offset + MAX_RESULT_CHARS
        return text[offset:end] + (f"\n[For the rest, call it again with offset={end}.]" if text[end:] else "")

    def _output(self, text: str, *, running: bool = False) -> LaneOutput:
        return LaneOutput(lane=self._key[1], output=text, running=running)
