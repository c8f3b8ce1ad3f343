"""The arcade's boards in characters, with the last attempt drawn in and its mistake marked."""

from collections.abc import Callable
from typing import Any

from rich.text import Text

from arena_mcp.cli.terminal import joined, plain
from arena_mcp.domain.events import Event
from arena_mcp.domain.text import one_line

Data = dict[str, Any]
MISTAKE = "bold white on red"
_STEPS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}


def draw(puzzle: Event, attempt: Event | None) -> list[Text]:
    """A wrong answer may have any shape, so nothing here assumes that it fits the board."""
    tried = attempt.data if attempt else {}
    painter = _PAINTERS.get(puzzle.data["game"])
    return painter(puzzle.data, tried.get("answer"), tried.get("marks") or []) if painter else []


def _sudoku(board: Data, answer: Any, marks: list[Data]) -> list[Text]:
    filled = {(r, c): value for r, row in enumerate(answer or []) for c, value in enumerate(row)}
    wrong = {(mark["row"], mark["col"]) for mark in marks}
    height, width = board["box"]
    lines = []
    for r, row in enumerate(board["grid"]):
        if r and r % height == 0:
            lines.append(Text("┼".join(["─" * (2 * width + 1)] * (len(row) // width))[1:-1], "dim"))
        cells = []
        for c, given in enumerate(row):
            if c and c % width == 0:
                cells.append(Text("│", "dim"))
            style = MISTAKE if (r, c) in wrong else "bold" if given else "cyan"
            cells.append(plain(one_line(str(filled.get((r, c)) or given or "·"), 2), style))
        lines.append(joined(cells, " "))
    return lines


def _word_ladder(board: Data, answer: Any, marks: list[Data]) -> list[Text]:
    wrong = {mark["step"] for mark in marks}
    words = [plain(one_line(word, 20), MISTAKE if i in wrong else "cyan") for i, word in enumerate((answer or [])[:30])]
    return [plain(f"{board['start']} → … → {board['end']}", "bold"), joined(words, " → ")]


def _maze(board: Data, answer: Any, marks: list[Data]) -> list[Text]:
    row, col = board["start"]
    squares = {}
    for move in (answer or "")[: marks[0]["step"] + 1 if marks else None]:
        down, right = _STEPS.get(move, (0, 0))
        row, col = row + down, col + right
        squares[row, col] = Text("· ", "bold cyan")
    squares |= {tuple(board["start"]): Text("S ", "bold"), tuple(board["goal"]): Text("G ", "bold green")}
    squares |= {(mark["row"], mark["col"]): Text("><", MISTAKE) for mark in marks}
    return [
        joined((squares.get((r, c), Text("██" if square == "#" else "  ", "dim")) for c, square in enumerate(line)), "")
        for r, line in enumerate(board["grid"])
    ]


def _hanoi(board: Data, answer: Any, marks: list[Data]) -> list[Text]:
    wrong = {mark.get("step") for mark in marks}
    pegs = [
        plain(f"{name} ┤{' '.join(map(str, start)):<14} goal ┤{' '.join(map(str, goal))}")
        for name, start, goal in zip("ABC", board["pegs"], board["goal"], strict=True)
    ]
    moves = [plain("".join(map(str, m)), MISTAKE if i in wrong else "cyan") for i, m in enumerate((answer or [])[:64])]
    return [*pegs, joined(moves, " ")]


def _countdown(board: Data, answer: Any, marks: list[Data]) -> list[Text]:
    expression = plain((answer or "")[:200], "cyan")
    for mark in marks:
        expression.stylize(MISTAKE, mark["start"], mark["end"])
    return [plain(f"{'  '.join(map(str, board['numbers']))}  →  {board['target']}", "bold"), expression]


def _logic_grid(board: Data, answer: Any, marks: list[Data]) -> list[Text]:
    lines = [plain(clue, MISTAKE if {"clue": i} in marks else "dim") for i, clue in enumerate(board["clues"])]
    for name in board["categories"]:
        values = (answer or {}).get(name, ["·"] * board["houses"])[: board["houses"]]
        cells = [
            plain(one_line(str(value), 12), MISTAKE if {"category": name, "house": i} in marks else "cyan")
            for i, value in enumerate(values)
        ]
        lines.append(joined([plain(f"{name}:", "bold"), *cells], " "))
    return lines


_PAINTERS: dict[str, Callable[[Data, Any, list[Data]], list[Text]]] = {
    "sudoku": _sudoku,
    "word_ladder": _word_ladder,
    "maze": _maze,
    "hanoi": _hanoi,
    "countdown": _countdown,
    "logic_grid": _logic_grid,
}
