"""Start a run and follow it to its end. Ctrl-C cancels it."""

import asyncio
import signal
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console

from arena_mcp.cli.display.board import Board
from arena_mcp.cli.display.views import LinePrinter, can_redraw, live_board
from arena_mcp.cli.terminal import err, plain, show
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Event, EventType, parse_event
from arena_mcp.domain.operations import Caller
from arena_mcp.domain.requests import MAX_WAIT_SECONDS
from arena_mcp.domain.results import ENDED, Runs, Status

FRAME_SECONDS = 0.125
_MILESTONES = [EventType.RUN_STATE, EventType.NOTICE, EventType.PROGRESS, EventType.LANE_ADDED, EventType.VERDICT]


async def start(caller: Caller, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """A request cannot be taken back, so Ctrl-C is delayed until there is a run to cancel."""
    with _on_interrupt() as interrupted:
        status = await caller.call(tool, arguments)
    return await caller.call("cancel_race", {"run_id": status["run_id"]}) if interrupted.done() else status


async def follow(caller: Caller, status: Status, console: Console | None, *, cancels: bool = True) -> dict[str, Any]:
    """Returns the final status. With no console nothing is shown. Without `cancels`, Ctrl-C only stops watching."""
    run = {"run_id": status.run_id}
    if not cancels:
        await _watch(caller, status, console, "Ctrl-C stops watching; the run continues")
        return await _last_status(caller, run)
    with _on_interrupt() as interrupted:
        watching = asyncio.create_task(_watch(caller, status, console, "Ctrl-C cancels the run"))
        await asyncio.wait([watching, interrupted], return_when=asyncio.FIRST_COMPLETED)
    if interrupted.done():
        watching.cancel()
        await asyncio.wait([watching])
        show(plain("Cancelling…", "yellow"), console=err)
        await caller.call("cancel_race", run)
    else:
        watching.result()
    return await _last_status(caller, run)


async def events_of(caller: Caller, run_id: str, *, wait: bool, **filters: Any) -> AsyncIterator[list[Event]]:
    """Yields pages of events until the run ends or, without `wait`, until there are no more yet."""
    request = {"run_id": run_id, "limit": 2000, "wait_seconds": MAX_WAIT_SECONDS if wait else 0, **filters}
    while True:
        page = await caller.call("get_events", request)
        yield [parse_event(event) for event in page["events"]]
        if page["done"] or not (wait or page["events"]):
            return
        request["cursor"] = page["next_cursor"]


async def which_run(caller: Caller, run_id: str | None) -> str:
    if run_id:
        return run_id
    if runs := Runs.model_validate(await caller.call("list_races", {"limit": 1})).runs:
        return runs[0].run_id
    raise ArenaError("There are no runs yet. Start one with `arena race`.")


def title(status: Status) -> str:
    return " ".join(filter(None, [status.kind, status.challenge, f"({status.run_id})"]))


async def _watch(caller: Caller, status: Status, console: Console | None, hint: str) -> None:
    board = Board(title(status))
    if console is None:
        await _last_status(caller, {"run_id": status.run_id})
    elif can_redraw(console):
        await _draw(caller, status, board, console, hint)
    else:
        printer = LinePrinter(board, console)
        types = _MILESTONES if status.kind == "tournament" else []
        async for page in events_of(caller, status.run_id, wait=True, types=types):
            for event in page:
                printer.apply(event)


async def _draw(caller: Caller, status: Status, board: Board, console: Console, hint: str) -> None:
    async def read() -> None:
        types = [] if status.kind == "tournament" else ["all"]  # Its rows have no space for streaming text.
        async for page in events_of(caller, status.run_id, wait=True, types=types):
            for event in page:
                board.apply(event)

    reading = asyncio.create_task(read())
    try:
        with live_board(board, console, hint) as redraw:
            while not reading.done():
                redraw()
                await asyncio.wait([reading], timeout=FRAME_SECONDS * (1 + len(board.lanes) / 500))
        reading.result()
    finally:
        reading.cancel()


async def _last_status(caller: Caller, run: dict[str, str]) -> dict[str, Any]:
    while True:
        status = await caller.call("race_status", {**run, "wait_seconds": MAX_WAIT_SECONDS})
        if status["state"] in ENDED:
            return status


@contextmanager
def _on_interrupt() -> Iterator[asyncio.Future[None]]:
    """Catches the first Ctrl-C. A second one ends the program as usual."""
    loop = asyncio.get_running_loop()
    interrupted = loop.create_future()

    def note(*_: object) -> None:
        signal.signal(signal.SIGINT, before)
        loop.call_soon_threadsafe(interrupted.set_result, None)

    before = signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)
