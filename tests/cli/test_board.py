import io
import itertools
import json
import re

import pytest
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from arena_mcp.arcade import GAMES, deal, grade
from arena_mcp.cli.commands.replay import Player
from arena_mcp.cli.display.board import Board
from arena_mcp.cli.display.panes import frame
from arena_mcp.cli.display.puzzles import MISTAKE, draw
from arena_mcp.cli.display.views import LinePrinter
from arena_mcp.domain.events import parse_event

_seq = itertools.count(1)


def event(type, message="", at=0, lane=None, **fields):
    return parse_event({"seq": next(_seq), "at": 1000 + at, "type": type, "lane": lane, "message": message, **fields})


def board_of(*events):
    board = Board("race")
    for each in events:
        board.apply(each)
    return board


def drawn(board, width, height=24):
    console = Console(file=io.StringIO(), width=width, height=height)
    console.print(frame(board, console, 1000, Text("hint"), height))
    return console.file.getvalue().splitlines()


def busy_lane(lane):
    noise = "漢字🙂 [red]x\x1b[2J\t\n" * 50
    return [
        event("lane_added", lane=lane, data={"agent": f"agent{lane % 3}", "model": "ollama:" + "m" * 80}),
        event("command_start", lane=lane, command=noise, phase=noise),
        event("command", noise, lane=lane, data={"exit_code": 1}),
        event("file_write", lane=lane, path=noise, data={"diff": f"+{noise}"}),
        event("llm_chunk", noise + "the end", lane=lane),
    ]


@pytest.mark.parametrize("lanes", [1, 2, 3, 6, 16, 200])
@pytest.mark.parametrize(("width", "height"), [(30, 10), (60, 24), (80, 24), (200, 50)])
def test_a_frame_fits_any_terminal_and_holds_no_escape_code(lanes, width, height):
    notice = event("notice", "two\nlines")
    lines = drawn(board_of(notice, *(each for lane in range(1, lanes + 1) for each in busy_lane(lane))), width, height)

    assert len(lines) <= height
    assert max(map(cell_len, lines)) <= width
    assert "\x1b" not in "".join(lines)
    assert "agent1" in "".join(lines)


def test_a_download_is_a_bar_on_a_terminal_and_a_line_per_tenth_in_a_pipe():
    steps = [
        event("progress", data={"what": "Downloading", "done": done * 1e6, "total": 1000e6, "unit": "bytes"})
        for done in range(0, 501, 10)
    ]
    console = Console(file=io.StringIO())
    printer = LinePrinter(Board("race"), console)
    for step in steps:
        printer.apply(step)

    assert re.fullmatch("Downloading ━{17}╸? +500/1,000 MB", drawn(board_of(*steps), 60)[1])
    assert console.file.getvalue().splitlines() == [f"Downloading: {n}/1,000 MB" for n in range(0, 501, 100)]


def test_a_lanes_clock_runs_between_events_but_not_while_it_waits_or_is_judged():
    events = [
        event("lane_started", lane=1, seconds=0),
        event("briefing", lane=1, at=5, seconds=0),
        event("phase", lane=1, at=10, seconds=0, phase="working"),
        event("waiting", lane=1, at=20, seconds=10, data={"on": "retry"}),
        event("waiting", lane=1, at=30, seconds=10, duration_ms=10_000, data={"on": "retry"}),
        event("patch", lane=1, at=40, seconds=20, data={"patch": ""}),
        event("phase", lane=1, at=50, seconds=20, phase="judging"),
    ]

    clocks = [board_of(*events[: n + 1]).lanes[1].working_time(each.at + 3) for n, each in enumerate(events)]

    assert clocks == [0, 0, 3, 10, 13, 20, 20]


def test_seeking_back_gives_the_board_as_it_was():
    events = [event("phase", lane=1, at=at, phase=f"step {at}") for at in (0, 2, 1, 5, 10)]
    player = Player(events, Board("race"))

    player.seek(99)
    assert (player.position, player.board) == (10, board_of(*events))
    player.press("3")
    assert player.board == board_of(*events[:3])
    player.press(".")
    assert (player.paused, player.board) == (True, board_of(*events[:4]))


WRONG = {
    "sudoku": [[1] * 4] * 4,
    "word_ladder": ["zzzz", "qqqq"],
    "maze": "U" * 40,
    "hanoi": [["A", "B"]] * 9,
    "countdown": "98765 + 1",
}


@pytest.mark.parametrize("game", GAMES)
def test_a_puzzle_is_drawn_with_a_mistake_marked_only_where_there_is_one(game):
    puzzle = deal(game, "easy", seed=1, round=1)
    posed = event("puzzle", data={"game": game, **puzzle.board()}).data
    wrong = WRONG.get(game) or {name: values[::-1] for name, values in puzzle.solution().items()}

    def marked(answer):
        attempt = event("attempt", data=grade(puzzle, json.dumps({"answer": answer})).model_dump()).data
        return any(MISTAKE in (line.style, *(span.style for span in line.spans)) for line in draw(posed, attempt))

    assert any(draw(posed, None))
    assert (marked(wrong), marked(puzzle.solution())) == (True, False)
