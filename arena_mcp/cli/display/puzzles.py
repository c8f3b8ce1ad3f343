"""The arcade's boards as text, showing the latest answer with its mistake highlighted."""

from abc import abstractmethod
from typing import Any

from pydantic import BaseModel, ConfigDict
from rich.text import Text

from arena_mcp.cli.terminal import joined, plain
from arena_mcp.domain.event_data import AttemptData, PuzzleData
from arena_mcp.domain.text import one_line

MISTAKE = "bold white on red"
_STEPS = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}


def draw(puzzle: PuzzleData, attempt: AttemptData | None) -> list[Text]:
    if puzzle.game not in _BOARDS:
        return []
    board = _BOARDS[puzzle.game].model_validate(puzzle.model_extra)
    if attempt is None:
        return board.draw(None, [])
    return board.draw(attempt.answer, [Mark.model_validate(mark) for mark in attempt.marks])


class Mark(BaseModel):
    """Where an answer broke a rule. Each game sets only some of the fields."""

    model_config = ConfigDict(defer_build=True)

    row: int | None = None
    col: int | None = None
    step: int | None = None
    start: int = 0
    end: int | None = None
    clue: int | None = None
    category: str | None = None
    house: int | None = None


class PuzzleBoard(BaseModel):
    model_config = ConfigDict(defer_build=True)

    @abstractmethod
    def draw(self, answer: Any, marks: list[Mark]) -> list[Text]:
        """A wrong answer may have any size, so this must not assume that it fits the board."""


class SudokuBoard(PuzzleBoard):
    grid: list[list[int]]
    box: tuple[int, int]

    def draw(self, answer: Any, marks: list[Mark]) -> list[Text]:
        filled = {(r, c): value for r, row in enumerate(answer or []) for c, value in enumerate(row)}
        wrong = {(mark.row, mark.col) for mark in marks}
        height, width = self.box
        lines = []
        for r, row in enumerate(self.grid):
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


class WordLadderBoard(PuzzleBoard):
    start: str
    end: str

    def draw(self, answer: Any, marks: list[Mark]) -> list[Text]:
        wrong = {mark.step for mark in marks}
        words = [plain(one_line(w, 20), MISTAKE if i in wrong else "cyan") for i, w in enumerate((answer or [])[:30])]
        return [plain(f"{self.start} → … → {self.end}", "bold"), joined(words, " → ")]


class MazeBoard(PuzzleBoard):
    grid: list[str]
    start: tuple[int, int]
    goal: tuple[int, int]

    def draw(self, answer: Any, marks: list[Mark]) -> list[Text]:
        row, col = self.start
        squares: dict[tuple[int | None, int | None], Text] = {}
        for move in (answer or "")[: (marks[0].step or 0) + 1 if marks else None]:
            down, right = _STEPS.get(move, (0, 0))
            row, col = row + down, col + right
            squares[row, col] = Text("· ", "bold cyan")
        squares[self.start], squares[self.goal] = Text("S ", "bold"), Text("G ", "bold green")
        squares |= {(mark.row, mark.col): Text("><", MISTAKE) for mark in marks}
        wall, floor = Text("██", "dim"), Text("  ", "dim")
        return [
            joined((squares.get((r, c), wall if square == "#" else floor) for c, square in enumerate(line)), "")
            for r, line in enumerate(self.grid)
        ]


class HanoiBoard(PuzzleBoard):
    pegs: list[list[int]]
    goal: list[list[int]]

    def draw(self, answer: Any, marks: list[Mark]) -> list[Text]:
        wrong = {mark.step for mark in marks}
        pegs = [
            plain(f"{name} ┤{' '.join(map(str, start)):<14} goal ┤{' '.join(map(str, goal))}")
            for name, start, goal in zip("ABC", self.pegs, self.goal, strict=True)
        ]
        moves = [
            plain("".join(map(str, move)), MISTAKE if i in wrong else "cyan")
            for i, move in enumerate((answer or [])[:64])
        ]
        return [*pegs, joined(moves, " ")]


class CountdownBoard(PuzzleBoard):
    numbers: list[int]
    target: int

    def draw(self, answer: Any, marks: list[Mark]) -> list[Text]:
        expression = plain((answer or "")[:200], "cyan")
        for mark in marks:
            expression.stylize(MISTAKE, mark.start, mark.end)
        return [plain(f"{'  '.join(map(str, self.numbers))}  →  {self.target}", "bold"), expression]


class LogicGridBoard(PuzzleBoard):
    houses: int
    categories: dict[str, list[str]]
    clues: list[str]

    def draw(self, answer: Any, marks: list[Mark]) -> list[Text]:
        lines = [plain(clue, MISTAKE if Mark(clue=i) in marks else "dim") for i, clue in enumerate(self.clues)]
        for name in self.categories:
            values = (answer or {}).get(name, ["·"] * self.houses)[: self.houses]
            cells = [
                plain(one_line(str(value), 12), MISTAKE if Mark(category=name, house=i) in marks else "cyan")
                for i, value in enumerate(values)
            ]
            lines.append(joined([plain(f"{name}:", "bold"), *cells], " "))
        return lines


_BOARDS: dict[str, type[PuzzleBoard]] = {
    "sudoku": SudokuBoard,
    "word_ladder": WordLadderBoard,
    "maze": MazeBoard,
    "hanoi": HanoiBoard,
    "countdown": CountdownBoard,
    "logic_grid": LogicGridBoard,
}
