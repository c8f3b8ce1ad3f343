"""Reach a number by arithmetic. Answers go through a parser that knows four operators and nothing else."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, product
from typing import Any, ClassVar, Self

from arena_mcp.arcade.canvas import BLUE, GREEN, Canvas
from arena_mcp.arcade.puzzle import Broken, Level, Mark, Unreadable
from arena_mcp.arcade.randomness import SeededRandom

SMALL, LARGE = [*range(1, 11)] * 2, [25, 50, 75, 100]
TILES: dict[Level, tuple[int, int]] = {"easy": (4, 0), "medium": (4, 1), "hard": (4, 2)}
"""The counts of small and large numbers. In whole-number steps, the target needs all but one of them."""
TARGETS: dict[Level, range] = {"easy": range(11, 100), "medium": range(101, 500), "hard": range(101, 1000)}
MAX_CHARS = 200

_SPELLINGS = {
    r"\\times|\\cdot|[×xX·]": "*",
    r"\\div|÷": "/",
    "[−–]": "-",
    r"\[": "(",
    r"\]": ")",
    r"\\(left|right)": "",
}
_ARITHMETIC = re.compile(r"(?=.*[0-9])([0-9 ()+*/^%!-]|\.[0-9])+")
_FORM = f"The answer must be one arithmetic expression of at most {MAX_CHARS} characters, with balanced brackets."


@dataclass(frozen=True)
class Countdown:
    title: ClassVar[str] = "Countdown"
    rules: ClassVar[str] = (
        "Write one arithmetic expression that equals the target exactly. Use only +, -, *, / and brackets, and only "
        "the given numbers, each at most as often as it is given. You need not use them all."
    )
    form: ClassVar[str] = '"<your expression>"'

    numbers: list[int]
    target: int
    expression: str

    @classmethod
    def make(cls, rng: SeededRandom, level: Level) -> Self:
        small, large = TILES[level]
        while True:
            numbers = sorted(rng.shuffled(SMALL)[:small] + rng.shuffled(LARGE)[:large])
            reached = _hardest(numbers, len(numbers) - 1)
            if targets := [target for target in TARGETS[level] if target in reached]:
                target = rng.pick(targets)
                return cls(numbers, target, reached[target][1:-1])

    def board(self) -> dict[str, Any]:
        return {"numbers": self.numbers, "target": self.target}

    def text(self) -> str:
        return f"Numbers: {', '.join(map(str, self.numbers))}\nTarget: {self.target}"

    def picture(self) -> Canvas:
        canvas = Canvas(220 + 112 * len(self.numbers), 220)
        for y, label, numbers, colour in ((30, "Numbers", self.numbers, BLUE), (126, "Target", [self.target], GREEN)):
            canvas.write(24, y + 32, label, 34, centred=False)
            for place, number in enumerate(numbers):
                canvas.tile(200 + place * 112, y, 100, 64, str(number), colour)
        return canvas

    def solution(self) -> str:
        return self.expression

    def read(self, value: Any) -> str:
        text = " ".join(value.split()) if isinstance(value, str) else ""
        for spelling, plain in _SPELLINGS.items():
            text = re.sub(spelling, plain, text)
        # In "6 * (3 + 4) = 6 * 7 = 42" or "42 = 6 * 7", the expression is the side with the most numbers.
        text = max(text.split("="), key=lambda side: len(re.findall("[0-9]+", side))).strip()
        # No target is among the given numbers, so a bare number only restates it.
        if len(text) > MAX_CHARS or text.isdigit() or not _ARITHMETIC.fullmatch(text):
            raise Unreadable(_FORM)
        return text

    def check(self, answer: str) -> None:
        if other := re.search(r"\*\*|//|[\^%!.]", answer):
            raise Broken("operators", f'"{other[0]}" is not allowed. Use only +, -, * and /.', [_mark(other)])
        left = Counter(self.numbers)
        for written in re.finditer("[0-9]+", answer):
            number = int(written[0])
            if number not in left:
                raise Broken("numbers", f"{number} is not one of the given numbers.", [_mark(written)])
            if not left[number]:
                raise Broken("reuse", f"{number} is used more often than it is given.", [_mark(written)])
            left[number] -= 1
        if (value := _Parser(answer).whole()) != self.target:
            message = f"The expression equals {value}, which is not the target."
            raise Broken("target", message, [{"start": 0, "end": len(answer)}])


def _mark(match: re.Match[str]) -> Mark:
    return {"start": match.start(), "end": match.end()}


class _Parser:
    """Recursive descent, in exact fractions."""

    def __init__(self, text: str) -> None:
        self._tokens = list(re.finditer(r"[0-9]+|\S|\Z", text))[::-1]

    def whole(self) -> Fraction:
        value = self._sum()
        self._expect("")
        return value

    def _sum(self) -> Fraction:
        value = self._product()
        while sign := self._take("+", "-"):
            value += self._product() * (1 if sign[0] == "+" else -1)
        return value

    def _product(self) -> Fraction:
        value = self._factor()
        while sign := self._take("*", "/"):
            factor = self._factor()
            if sign[0] == "/" and not factor:
                raise Broken("division_by_zero", "The expression divides by zero.", [_mark(sign)])
            value = value * factor if sign[0] == "*" else value / factor
        return value

    def _factor(self) -> Fraction:
        if self._take("-"):
            return -self._factor()
        if self._tokens[-1][0].isdigit():
            return Fraction(self._tokens.pop()[0])
        self._expect("(")
        value = self._sum()
        self._expect(")")
        return value

    def _take(self, *wanted: str) -> re.Match[str] | None:
        return self._tokens.pop() if self._tokens[-1][0] in wanted else None

    def _expect(self, wanted: str) -> None:
        if not self._take(wanted):
            found = self._tokens[-1]
            what = f'has a misplaced "{found[0]}" at character {found.start() + 1}' if found[0] else "is unfinished"
            raise Broken("syntax", f"The expression {what}.", [_mark(found)] if found[0] else [])


def _hardest(numbers: list[int], needed: int) -> dict[int, str]:
    """An expression for each value that `needed` of the numbers reach in whole steps, and fewer do not."""
    reach: dict[tuple[int, ...], dict[int, str]] = {(tile,): {n: str(n)} for tile, n in enumerate(numbers)}
    for size in range(2, needed + 1):
        for tiles in combinations(range(len(numbers)), size):
            reach[tiles] = {}
            for part in (part for half in range(1, size // 2 + 1) for part in combinations(tiles, half)):
                rest = tuple(tile for tile in tiles if tile not in part)
                for one, other in product(reach[part].items(), reach[rest].items()):
                    reach[tiles].update(_combine(max(one, other), min(one, other)))
    easier = {value for tiles, values in reach.items() if len(tiles) < needed for value in values}
    return {value: way for values in reach.values() for value, way in values.items() if value not in easier}


def _combine(larger: tuple[int, str], smaller: tuple[int, str]) -> Iterator[tuple[int, str]]:
    (a, left), (b, right) = larger, smaller
    yield a + b, f"({left} + {right})"
    yield a * b, f"({left} * {right})"
    if a > b:
        yield a - b, f"({left} - {right})"
    if a % b == 0:
        yield a // b, f"({left} / {right})"
