"""`arena replay`: a stored run on the live board, with speed, pause and seeking."""

import asyncio
import os
import re
import sys
import termios
import time
import tty
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Annotated

import typer
from rich.live import Live
from rich.text import Text

from arena_mcp.cli.commands.follow import FRAME_SECONDS, events_of, title, which_run
from arena_mcp.cli.display.board import Board
from arena_mcp.cli.display.panes import frame
from arena_mcp.cli.display.reports import show_lanes
from arena_mcp.cli.display.views import LinePrinter, can_redraw
from arena_mcp.cli.flags import Run
from arena_mcp.cli.terminal import duration, out, plain, show
from arena_mcp.client import Client
from arena_mcp.domain.events import Event, EventType
from arena_mcp.domain.results import Status

HELP = "space pause · ←→ seek · ↑↓ speed · 0-9 jump · . step · q quit"
MIN_SPEED, MAX_SPEED = 1 / 16, 4096


async def replay(
    run_id: Run = None,
    speed: Annotated[
        float | None,
        typer.Option(
            metavar="X", min=MIN_SPEED, max=MAX_SPEED, help="Playback speed. Default: 1, or no delay in a pipe."
        ),
    ] = None,
    start: Annotated[float, typer.Option("--from", metavar="SECONDS", min=0, help="The time to start from.")] = 0,
    lane: Annotated[int | None, typer.Option(metavar="N", help="Only this lane.")] = None,
    paused: Annotated[bool, typer.Option("--paused", help="Start paused, and stay open at the end.")] = False,
) -> None:
    """Replay a run. Space pauses, the arrow keys seek and change speed, q quits."""
    client = Client()
    status = Status.model_validate(await client.call("race_status", {"run_id": await which_run(client, run_id)}))
    pages = events_of(client, status.run_id, wait=False, types=["all"], lane=lane)
    if events := [event async for page in pages for event in page]:
        player = Player(events, Board(title(status)), speed=speed or 1, paused=paused)
        player.seek(start)
        await (_play(player) if can_redraw(out) else _print(player, speed))
    show("")
    show_lanes(status)
    show("", plain(status.summary, "bold"))


@dataclass
class Player:
    events: list[Event]
    board: Board
    speed: float = 1
    paused: bool = False
    position: float = 0
    """Seconds since the first event."""
    shown: int = 0
    times: list[float] = field(init=False)

    def __post_init__(self) -> None:
        latest = 0.0  # Workers' clocks may differ, so the log's order takes precedence.
        # One lane's replay starts when the lane did, which may be long after it was added.
        start = next((event.at for event in self.events if event.type != EventType.LANE_ADDED), self.events[0].at)
        self.times = [latest := max(latest, event.at - start) for event in self.events]

    @property
    def length(self) -> float:
        return self.times[-1]

    def seek(self, position: float) -> None:
        self.position = min(max(0.0, position), self.length)
        due = bisect_right(self.times, self.position)
        if due < self.shown:
            self.board, self.shown = Board(self.board.title), 0
        for event in self.events[self.shown : due]:
            self.board.apply(event)
        self.shown = due

    def press(self, key: str) -> None:
        step = max(1.0, self.length / 20)
        if key == " ":
            self.paused = not self.paused
        elif key in ("\x1b[C", "l", "\x1b[D", "h"):
            self.seek(self.position + (step if key in ("\x1b[C", "l") else -step))
        elif key in ("\x1b[A", "+", "=", "\x1b[B", "-"):
            self.speed = min(max(MIN_SPEED, self.speed * (0.5 if key in ("\x1b[B", "-") else 2)), MAX_SPEED)
        elif key in "0123456789":
            self.seek(self.length * int(key) / 10)
        elif key == ".":
            self.paused = True
            self.seek(self.times[min(self.shown, len(self.times) - 1)])

    def footer(self) -> Text:
        filled = round(12 * self.position / self.length) if self.length else 12
        place = f"{'paused' if self.paused else 'playing'} {self.speed:g}× {duration(self.position)}"
        return Text.assemble(
            (f"{place}/{duration(self.length)} ", "bold"),
            ("━" * filled, "cyan"),
            ("─" * (12 - filled) + f" {HELP}", "dim"),
        )


async def _play(player: Player) -> None:
    """Exits at the end of the run, unless the user has pressed a key."""
    keys: list[str] = []
    exit_at_end = not (player.paused and sys.stdin.isatty())
    player.paused = not exit_at_end
    with _keyboard(keys.extend), Live(console=out, auto_refresh=False) as live:
        while "q" not in keys:
            while keys:
                player.press(keys.pop(0))
                exit_at_end = False
            now, before = player.events[0].at + player.position, time.monotonic()
            live.update(frame(player.board, out, now, player.footer(), out.height - 1), refresh=True)
            if exit_at_end and player.position >= player.length:
                return
            await asyncio.sleep(FRAME_SECONDS / 2)
            if not player.paused:
                player.seek(player.position + (time.monotonic() - before) * player.speed)


async def _print(player: Player, speed: float | None) -> None:
    printer, began = LinePrinter(player.board, out), time.monotonic()
    for event, due in zip(player.events[player.shown :], player.times[player.shown :], strict=True):
        if speed:
            await asyncio.sleep((due - player.position) / speed - (time.monotonic() - began))
        printer.apply(event)


@contextmanager
def _keyboard(take: Callable[[list[str]], None]) -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return

    def read() -> None:
        typed = os.read(keyboard, 256).decode(errors="ignore").replace("\x1bO", "\x1b[") or "q"
        take(re.findall(r"\x1b\[[\d;]*.|.", typed))

    keyboard, loop = sys.stdin.fileno(), asyncio.get_running_loop()
    before = termios.tcgetattr(keyboard)
    tty.setcbreak(keyboard)
    loop.add_reader(keyboard, read)
    try:
        yield
    finally:
        loop.remove_reader(keyboard)
        termios.tcsetattr(keyboard, termios.TCSADRAIN, before)
