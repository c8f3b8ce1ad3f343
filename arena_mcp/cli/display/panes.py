"""One frame of the board: the lanes side by side where they fit, and a row each where they do not."""

from collections import Counter, defaultdict
from math import ceil

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from arena_mcp.cli.display import puzzles
from arena_mcp.cli.display.board import MAX_PANES, Board, LaneView
from arena_mcp.cli.display.event_text import describe
from arena_mcp.cli.terminal import STYLES, duration, joined, money, plain, word
from arena_mcp.domain.results import Progress
from arena_mcp.domain.text import count, one_line

MIN_PANE_WIDTH = 38
MIN_PANE_HEIGHT = 8
MAX_PANE_HEIGHT = 32


def frame(board: Board, console: Console, now: float, footer: Text, height: int) -> RenderableType:
    head: list[RenderableType] = [_cropped(joined([plain(board.title, "bold"), word(board.state)]))]
    head += [_cropped(line) for event in board.notices for line in describe(event)[:1]]
    if (progress := board.progress) and progress.done != progress.total:
        head.append(_bar(progress))
    lanes = list(board.lanes.values())
    return Group(*head, *_lanes(lanes, console, now, height - len(head) - 1), _cropped(footer))


def amount(progress: Progress) -> str:
    scale, unit = (1e6, "MB") if progress.unit in ("bytes", "B") else (1, progress.unit)
    total = f"/{progress.total / scale:,.0f}" if progress.total else ""
    left = f", about {duration(progress.seconds_left)} left" if progress.seconds_left else ""
    return f"{progress.done / scale:,.0f}{total} {unit}".strip() + left


def _bar(progress: Progress) -> Table:
    row = Table.grid(padding=(0, 1), expand=True)
    row.add_column()
    row.add_column(ratio=1)
    row.add_column(no_wrap=True)
    bar = ProgressBar(total=progress.total, completed=progress.done, complete_style="cyan")
    row.add_row(_cropped(plain(progress.what)), bar, plain(amount(progress)))
    return row


def _lanes(lanes: list[LaneView], console: Console, now: float, height: int) -> list[RenderableType]:
    if not lanes:
        return []
    rows = ceil(len(lanes) / max(1, console.width // MIN_PANE_WIDTH))
    columns = ceil(len(lanes) / rows)
    if len(lanes) > MAX_PANES or height // rows < MIN_PANE_HEIGHT:
        return _crowd(lanes, now, height)
    size = console.width // columns, min(MAX_PANE_HEIGHT, height // rows)
    grid = Table.grid()
    for start in range(0, len(lanes), columns):
        grid.add_row(*(_pane(lane, console, now, *size) for lane in lanes[start : start + columns]))
    return [grid]


def _pane(lane: LaneView, console: Console, now: float, width: int, height: int) -> Panel:
    room = height - 2
    top = [_cropped(_usage(lane))]
    if lane.puzzle:
        drawn = [part for line in puzzles.draw(lane.puzzle, lane.attempt) for part in line.wrap(console, width - 4)]
        top += drawn[-max(1, room - 3) :]
    story = [line for event in lane.recent for line in describe(event)][-room:]
    if lane.stream:
        story.append(plain(" ".join(lane.stream[-width * room // 2 :].split()) + "▌", "italic"))
    wrapped = [part for line in story for part in line.wrap(console, width - 4, overflow="fold")]
    return Panel(
        Text("\n").join([*top, *wrapped[len(top) - room :]]),
        title=joined([plain(f"{lane.number} {lane.name}", "bold"), lane.model if lane.model != lane.name else None]),
        title_align="left",
        subtitle=joined([_stage(lane), duration(lane.clock(now))]),
        subtitle_align="left",
        border_style=STYLES.get(lane.verdict or "", "bright_black"),
        width=width,
        height=height,
    )


def _usage(lane: LaneView) -> Text:
    used = lane.metrics
    tokens = "~" * used.tokens_estimated + count(used.tokens, "token")
    calls = count(used.tool_calls, "tool call") if used.tool_calls else ""
    return plain(" · ".join(filter(None, [tokens, calls, money(used.cost_usd)])), "dim")


def _stage(lane: LaneView) -> Text:
    return word(lane.verdict) if lane.verdict else plain(one_line(lane.phase, 24), "cyan")


def _crowd(lanes: list[LaneView], now: float, height: int) -> list[RenderableType]:
    """Where entrants have many lanes each, their tallies come first, then the lanes at work."""
    tallies: dict[str, Counter[str | None]] = defaultdict(Counter)
    for lane in lanes:
        tallies[lane.entrant][lane.verdict] += 1
    head = [_tally(entrant, tally) for entrant, tally in tallies.items()] if len(tallies) < len(lanes) else []
    room = max(1, height - len(head))
    shown = sorted(lanes, key=lambda lane: (lane.working_since is None, lane.verdict is None))[:room]
    several = len({lane.challenge for lane in lanes}) > 1
    table = Table.grid(padding=(0, 2), expand=True)
    for justify in ("right", "left", "left", "right"):
        table.add_column(justify=justify, no_wrap=True, max_width=36)
    table.add_column(ratio=1, no_wrap=True)
    for lane in sorted(shown, key=lambda lane: lane.number):
        name = joined([lane.name, lane.challenge if several else lane.model if lane.model != lane.name else None])
        last = next((lines[0] for event in reversed(lane.recent) if (lines := describe(event))), Text())
        table.add_row(str(lane.number), _cropped(name), _stage(lane), duration(lane.clock(now)), _cropped(last))
    return [*head, table]


def _tally(entrant: str, tally: Counter[str | None]) -> Text:
    parts = [plain(f"{n} {verdict}", STYLES[verdict]) for verdict in STYLES if (n := tally[verdict])]
    return _cropped(joined([plain(entrant, "bold"), *parts, plain(f"{tally[None]} to go", "dim")]))


def _cropped(line: Text) -> Text:
    line = Text(" ").join(line.split())
    line.no_wrap, line.overflow = True, "ellipsis"
    return line
