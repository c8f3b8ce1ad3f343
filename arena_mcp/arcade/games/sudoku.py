"""Sudoku with exactly one solution."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice, product
from typing import Any, ClassVar, Self

from arena_mcp.arcade.canvas import Canvas
from arena_mcp.arcade.puzzle import Broken, Level, Mark, Unreadable
from arena_mcp.arcade.randomness import SeededRandom

Grid = list[list[int]]
Square = tuple[int, int]
Box = tuple[int, int]

BOXES: dict[Level, Box] = {"easy": (2, 2), "medium": (2, 3), "hard": (3, 3)}
GIVENS: dict[Level, int] = {"easy": 8, "medium": 16, "hard": 32}
MAX_SIDE = 20


@dataclass(frozen=True)
class Sudoku:
    title: ClassVar[str] = "Sudoku"
    rules: ClassVar[str] = (
        "Solve this Sudoku. Fill every empty square so that each row, each column and each box holds every number "
        "from 1 to the size of the grid exactly once. Keep the given numbers."
    )
    form: ClassVar[str] = "[[<the numbers of row 1>], [<the numbers of row 2>], <and so on>]"

    grid: Grid
    box: Box
    filled: Grid

    @classmethod
    def make(cls, rng: SeededRandom, level: Level) -> Self:
        box = BOXES[level]
        size = box[0] * box[1]
        filled = next(_solutions([[0] * size for _ in range(size)], box, rng.shuffled))
        grid = [row[:] for row in filled]
        givens = size * size
        for row, col in rng.shuffled(product(range(size), range(size))):
            grid[row][col] = 0
            if len(list(islice(_solutions(grid, box), 2))) > 1:
                grid[row][col] = filled[row][col]
            elif (givens := givens - 1) == GIVENS[level]:
                break
        return cls(grid, box, filled)

    def board(self) -> dict[str, Any]:
        return {"grid": self.grid, "box": list(self.box)}

    def text(self) -> str:
        size, (height, width) = len(self.grid), self.box
        rows = "\n".join(map(str, self.grid))
        return f"The grid is {size} by {size}. A box is {height} rows by {width} columns. 0 is an empty square.\n{rows}"

    def picture(self) -> Canvas:
        size, (height, width), side, margin = len(self.grid), self.box, 64, 24
        canvas = Canvas(size * side + 2 * margin, size * side + 2 * margin)
        for row, col in product(range(size), range(size)):
            canvas.tile(margin + col * side, margin + row * side, side, side, str(self.grid[row][col] or ""))
        for row, col in product(range(0, size, height), range(0, size, width)):
            canvas.box(margin + col * side, margin + row * side, width * side, height * side, edge=5)
        return canvas

    def solution(self) -> Grid:
        return self.filled

    def read(self, value: Any) -> Grid:
        size = len(self.grid)
        if isinstance(value, str):
            value = [line for line in re.split(r"[\n/;]", value) if re.search(r"\w", line)]
        if isinstance(value, list) and value and len(value) <= MAX_SIDE**2:
            rows = [_numbers(row) for row in value]
            flat = [number for row in rows for number in row]
            if len(flat) == size * size and len(rows) in (1, len(flat)):
                return [flat[start : start + size] for start in range(0, len(flat), size)]
            if 1 < len(rows) <= MAX_SIDE and 1 < max(map(len, rows)) <= MAX_SIDE:
                return rows
        raise Unreadable("The answer must be the whole grid: a list of rows, each a list of numbers.")

    def check(self, answer: Grid) -> None:
        size = len(self.grid)
        if len(answer) != size:
            raise Broken("shape", f"The grid must have {size} rows, and yours has {len(answer)}.")
        for row, numbers in enumerate(answer):
            if len(numbers) != size:
                message = f"Row {row + 1} must have {size} numbers, and yours has {len(numbers)}."
                raise Broken("shape", message, _marks([(row, col) for col in range(size)]))
        for row, col in product(range(size), range(size)):
            given, number, where = self.grid[row][col], answer[row][col], f"Row {row + 1}, column {col + 1}"
            if given and number != given:
                raise Broken("given", f"{where} is given as {given}, and you wrote {number}.", _marks([(row, col)]))
            if not 1 <= number <= size:
                raise Broken("range", f"{where} must be from 1 to {size}, not {number}.", _marks([(row, col)]))
        for (rule, name, squares), number in product(_units(self.box), range(1, size + 1)):
            holders = [(row, col) for row, col in squares if answer[row][col] == number]
            if len(holders) > 1:
                raise Broken(rule, f"{name} has {number} more than once.", _marks(holders))


def _numbers(row: Any) -> list[int]:
    if isinstance(row, list) and all(re.fullmatch(r"-?[0-9]{1,6}", str(item)) for item in row):
        return [int(item) for item in row]
    if re.fullmatch(r"[0-9\s,|\[\]]+", str(row)) and not isinstance(row, list):
        return [int(digit) for digit in re.findall("[0-9]", str(row))]
    raise Unreadable("Every row of the grid must hold numbers and nothing else.")


def _marks(squares: list[Square]) -> list[Mark]:
    return [{"row": row, "col": col} for row, col in squares]


@cache
def _units(box: Box) -> list[tuple[str, str, list[Square]]]:
    """Each group of squares that holds every number once, with its rule and its name."""
    height, width = box
    span = range(height * width)
    units = [("row", f"Row {row + 1}", [(row, col) for col in span]) for row in span]
    units += [("column", f"Column {col + 1}", [(row, col) for row in span]) for col in span]
    for top, left in product(span[::height], span[::width]):
        name = f"The box of rows {top + 1}-{top + height} and columns {left + 1}-{left + width}"
        units.append(("box", name, list(product(range(top, top + height), range(left, left + width)))))
    return units


@cache
def _peers(box: Box, square: Square) -> set[Square]:
    return {peer for _, _, squares in _units(box) if square in squares for peer in squares}


def _solutions(grid: Grid, box: Box, order: Callable[[list[int]], list[int]] = list) -> Iterator[Grid]:
    """Backtracks from the square with the fewest choices."""
    grid = [row[:] for row in grid]
    span = range(len(grid))

    def fill(choices: dict[Square, set[int]]) -> Iterator[Grid]:
        if not choices:
            yield [row[:] for row in grid]
            return
        row, col = square = min(choices, key=lambda square: len(choices[square]))
        peers = _peers(box, square)
        for number in order(sorted(choices.pop(square))):
            grid[row][col] = number
            yield from fill({other: left - {number} if other in peers else left for other, left in choices.items()})

    numbers = {number + 1 for number in span}
    empty = [(row, col) for row, col in product(span, span) if not grid[row][col]]
    return fill({square: numbers - {grid[row][col] for row, col in _peers(box, square)} for square in empty})
