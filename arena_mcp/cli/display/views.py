"""The two ways to watch a run: a board that redraws itself on a terminal, and plain lines anywhere else."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live

from arena_mcp.cli.display.board import Board
from arena_mcp.cli.display.event_text import describe
from arena_mcp.cli.display.panes import amount, frame
from arena_mcp.cli.terminal import joined, plain, show
from arena_mcp.domain.events import Event, EventType


def can_redraw(console: Console) -> bool:
    return console.is_terminal and not console.is_dumb_terminal


@contextmanager
def live_board(board: Board, console: Console, hint: str) -> Iterator[Callable[[], None]]:
    """Gives the function that draws the board as it now stands."""
    with Live(console=console, auto_refresh=False, transient=True) as live:
        yield lambda: live.update(
            frame(board, console, time.time(), plain(hint, "dim"), console.height - 1), refresh=True
        )


class LinePrinter:
    """A line for each event, and one for each tenth of a long job."""

    def __init__(self, board: Board, console: Console) -> None:
        self._board, self._console = board, console
        self._tenths: dict[str, int] = {}

    def take(self, event: Event) -> None:
        self._board.take(event)
        if event.type is EventType.PROGRESS and (progress := self._board.progress):
            tenth = int(10 * progress.done / progress.total) if progress.total else 0
            if self._tenths.get(progress.what) != tenth:
                self._tenths[progress.what] = tenth
                show(f"{progress.what}: {amount(progress)}", console=self._console)
        lane = self._board.lanes.get(event.lane or 0)
        for line in describe(event)[:1]:
            show(joined([f"[{lane.number} {lane.name}]" if lane else None, line], " "), console=self._console)
