"""Mazes with dead ends and, above the easy level, more than one way through."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any, ClassVar, Self

from arena_mcp.arcade.canvas import GREEN, INK, PAPER, RED, Canvas
from arena_mcp.arcade.puzzle import MAX_STEPS, Broken, Level, Unreadable, routes
from arena_mcp.arcade.randomness import SeededRandom

Square = tuple[int, int]

MOVES = {"U": (-1, 0), "D": (1, 0), "L": (0, -1), "R": (0, 1)}
SIDES: dict[Level, int] = {"easy": 7, "medium": 11, "hard": 17}
LOOPS: dict[Level, int] = {"easy": 0, "medium": 1, "hard": 3}
STEPS: dict[Level, range] = {"easy": range(6, 11), "medium": range(16, 25), "hard": range(36, 61)}


@dataclass(frozen=True)
class Maze:
    title: ClassVar[str] = "Maze"
    rules: ClassVar[str] = (
        "Solve this maze. Walk from S and stop on G, never entering a wall. "
        "Each move is one letter and goes one square: U is up, D is down, L is left and R is right."
    )
    form: ClassVar[str] = '"<the letters of all your moves>"'

    side: int
    floor: frozenset[Square]
    route: list[Square]

    @classmethod
    def make(cls, rng: SeededRandom, level: Level) -> Self:
        while True:
            floor = _carve(rng, SIDES[level], LOOPS[level])
            found = routes(rng.pick(sorted(floor)), partial(_neighbours, floor), STEPS[level][-1])
            if fitting := [route for route in found.values() if len(route) - 1 in STEPS[level]]:
                return cls(SIDES[level], floor, rng.pick(fitting))

    def board(self) -> dict[str, Any]:
        span = range(self.side)
        grid = ["".join("." if (row, col) in self.floor else "#" for col in span) for row in span]
        return {"grid": grid, "start": list(self.route[0]), "goal": list(self.route[-1]), "par": len(self.route) - 1}

    def text(self) -> str:
        span = range(self.side)
        # Spaces keep a tokenizer from merging a run of squares into one token.
        rows = "\n".join(" ".join(self._symbol((row, col)) for col in span) for row in span)
        return f"# is a wall and . is floor. S is at {_name(self.route[0])} and G at {_name(self.route[-1])}.\n{rows}"

    def picture(self) -> Canvas:
        side, margin = 44, 20
        canvas = Canvas(self.side * side + 2 * margin, self.side * side + 2 * margin + 36)
        for row, col in product(range(self.side), range(self.side)):
            symbol = self._symbol((row, col))
            fill = {"#": "#475069", ".": PAPER, "S": GREEN, "G": RED}[symbol]
            canvas.tile(margin + col * side, margin + row * side, side, side, symbol.strip("#."), fill)
        canvas.write(margin, self.side * side + margin + 28, "Dark squares are walls.", 22, INK, centred=False)
        return canvas

    def solution(self) -> str:
        letters = {offset: letter for letter, offset in MOVES.items()}
        return "".join(letters[b[0] - a[0], b[1] - a[1]] for a, b in pairwise(self.route))

    def read(self, value: Any) -> str:
        text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        letters = re.sub("UP|DOWN|LEFT|RIGHT", lambda word: word[0][0], text.upper())
        moves = re.sub(r"[\s,;>→-]", "", letters)
        if not re.fullmatch(f"[UDLR]{{1,{MAX_STEPS}}}", moves):
            raise Unreadable(f"The answer must be a string of at most {MAX_STEPS:,} letters, each U, D, L or R.")
        return moves

    def check(self, answer: str) -> None:
        row, col = self.route[0]
        for step, move in enumerate(answer):
            before = row, col
            row, col = row + MOVES[move][0], col + MOVES[move][1]
            if (row, col) not in self.floor:
                message = f"Move {step + 1} ({move}) goes from {_name(before)} into a wall."
                raise Broken("wall", message, [{"step": step, "row": row, "col": col}])
        if (row, col) != self.route[-1]:
            message = f"The walk must stop on G, and yours stops at {_name((row, col))}."
            raise Broken("goal", message, [{"step": len(answer) - 1, "row": row, "col": col}])

    def _symbol(self, square: Square) -> str:
        return {self.route[0]: "S", self.route[-1]: "G"}.get(square, "." if square in self.floor else "#")


def _name(square: Square) -> str:
    return f"row {square[0] + 1}, column {square[1] + 1}"


def _neighbours(floor: frozenset[Square], square: Square) -> Iterator[Square]:
    return (to for down, right in MOVES.values() if (to := (square[0] + down, square[1] + right)) in floor)


def _carve(rng: SeededRandom, side: int, loops: int) -> frozenset[Square]:
    """Kruskal's algorithm: cells lie at odd rows and columns, and doors open at random until all are joined."""
    inside = range(1, side - 1)
    region = {cell: cell for cell in product(inside[::2], inside[::2])}
    floor, shut = set(region), []
    for row, col in rng.shuffled(square for square in product(inside, inside) if sum(square) % 2):
        one, other = ((row, col - 1), (row, col + 1)) if row % 2 else ((row - 1, col), (row + 1, col))
        if region[one] == region[other]:
            shut.append((row, col))
        else:
            region = {cell: region[one] if name == region[other] else name for cell, name in region.items()}
            floor.add((row, col))
    return frozenset(floor.union(shut[:loops]))
