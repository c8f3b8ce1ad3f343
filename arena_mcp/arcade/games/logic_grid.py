"""Zebra puzzles that have one solution, which can be deduced without guessing."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations, product
from typing import Any, ClassVar, Self

from arena_mcp.arcade.canvas import BLUE, SHADE, Canvas
from arena_mcp.arcade.puzzle import Broken, Level, Mark, Unreadable
from arena_mcp.arcade.randomness import SeededRandom
from arena_mcp.domain.text import one_line

Table = dict[str, list[str]]

VALUES: Table = {
    "name": ["Ada", "Ben", "Cleo", "Dev", "Eva", "Finn", "Gia", "Hugo"],
    "pet": ["cat", "dog", "fish", "goat", "horse", "owl", "rabbit", "snail"],
    "drink": ["cocoa", "coffee", "cola", "juice", "lemonade", "milk", "tea", "water"],
    "instrument": ["banjo", "cello", "drum", "flute", "harp", "oboe", "piano", "violin"],
}
PEOPLE = {"name": "{}", "pet": "the {} owner", "drink": "the {} drinker", "instrument": "the {} player"}
CATEGORY = {value: category for category, values in VALUES.items() for value in values}

RELATIONS: dict[str, tuple[str, Callable[[int, int], bool]]] = {
    "in": ("{} lives in {}.", lambda a, b: a == b),
    "not in": ("{} does not live in {}.", lambda a, b: a != b),
    "is": ("{} is {}.", lambda a, b: a == b),
    "is not": ("{} is not {}.", lambda a, b: a != b),
    "just left": ("{} lives directly to the left of {}.", lambda a, b: a + 1 == b),
    "left": ("{} lives somewhere to the left of {}.", lambda a, b: a < b),
    "beside": ("{} lives next to {}.", lambda a, b: abs(a - b) == 1),
}
SIZES: dict[Level, tuple[int, int]] = {"easy": (3, 2), "medium": (4, 3), "hard": (5, 4)}
"""Houses and categories."""
CLUES: dict[Level, list[str]] = {
    "easy": ["in", "not in", "is", "just left"],
    "medium": list(RELATIONS),
    "hard": [relation for relation in RELATIONS if relation != "in"],
}


@dataclass(frozen=True)
class Clue:
    subject: str
    relation: str
    other: str | int
    """A value, or a house counted from 0."""

    def __str__(self) -> str:
        other = f"house {self.other + 1}" if isinstance(self.other, int) else _person(self.other)
        sentence = RELATIONS[self.relation][0].format(_person(self.subject), other)
        return sentence[0].upper() + sentence[1:]

    def holds(self, house: dict[str, int]) -> bool:
        other = self.other if isinstance(self.other, int) else house[self.other]
        return RELATIONS[self.relation][1](house[self.subject], other)


@dataclass(frozen=True)
class LogicGrid:
    title: ClassVar[str] = "Logic grid"
    rules: ClassVar[str] = (
        "Solve this logic puzzle. Houses stand in a row, numbered from 1 on the left, and one person lives in each. "
        "Each value of each category belongs to exactly one house. Place every value so that all the clues are true."
    )
    form: ClassVar[str] = '{"<category>": ["<value in house 1>", "<value in house 2>", <and so on>], <and so on>}'

    table: Table
    clues: list[Clue]

    @classmethod
    def make(cls, rng: SeededRandom, level: Level) -> Self:
        houses, categories = SIZES[level]
        table = {name: rng.shuffled(values)[:houses] for name, values in list(VALUES.items())[:categories]}
        unused = {relation: rng.shuffled(_true_clues(table, relation)) for relation in CLUES[level]}
        clues: list[Clue] = []
        while not _has_one_solution(table, clues):
            clues.append(rng.pick([left for left in unused.values() if left]).pop())
        for clue in list(clues):
            if _has_one_solution(table, fewer := [other for other in clues if other != clue]):
                clues = fewer
        return cls(table, rng.shuffled(clues))

    def board(self) -> dict[str, Any]:
        return {"houses": self._houses, "categories": self._categories, "clues": list(map(str, self.clues))}

    def text(self) -> str:
        return "\n".join([f"There are {self._houses} houses.", *self._lines()])

    def picture(self) -> Canvas:
        lines = self._lines()
        canvas = Canvas(860, 110 + 34 * len(lines))
        for house in range(self._houses):
            canvas.tile(24 + house * 150, 24, 136, 44, f"House {house + 1}", SHADE)
        for place, line in enumerate(lines):
            colour = BLUE if place < len(self.table) else "black"
            canvas.write(24, 106 + place * 34, line, 24, colour, centred=False)
        return canvas

    def solution(self) -> Table:
        return self.table

    def read(self, value: Any) -> Table:
        if isinstance(value, dict) and all(isinstance(house, dict) for house in value.values()):
            value = [value[number] for number in sorted(value)]
        if isinstance(value, list) and all(isinstance(house, dict) for house in value):
            houses = sorted(map(_by_category, value), key=lambda house: str(house.get("house", "")))
            value = {name: [house[name] for house in houses if name in house] for name in self.table}
        columns = _by_category(value) if isinstance(value, dict) else {}
        spelling = {name.lower(): name for name in CATEGORY}
        answer = {
            name: [spelling.get(str(item).strip().lower(), one_line(str(item), 30)) for item in columns[name]]
            for name in self.table
            if isinstance(columns.get(name), list) and 0 < len(columns[name]) <= 20
        }
        if not answer:
            raise Unreadable("The answer must give each category with a list of its values, in the houses' order.")
        return answer

    def check(self, answer: Table) -> None:
        for category, allowed in self.table.items():
            values = answer.get(category, [])
            if len(values) != self._houses:
                message = f'"{category}" must list {self._houses} values, and yours lists {len(values)}.'
                raise Broken("shape", message, [{"category": category, "house": h} for h in range(self._houses)])
            for house, value in enumerate(values):
                cell: Mark = {"category": category, "house": house}
                if value not in allowed:
                    raise Broken("value", f'"{value}" is not a value of "{category}".', [cell])
                if (first := values.index(value)) != house:
                    raise Broken("once", f'"{value}" is in more than one house.', [cell | {"house": first}, cell])
        house_of = _house_of(answer)
        for place, clue in enumerate(self.clues):
            if not clue.holds(house_of):
                named = [value for value in (clue.subject, clue.other) if isinstance(value, str)]
                cells: list[Mark] = [{"category": CATEGORY[value], "house": house_of[value]} for value in named]
                raise Broken("clue", f"Your answer breaks clue {place + 1}: {clue}", [{"clue": place}, *cells])

    @property
    def _houses(self) -> int:
        return len(self.table["name"])

    @property
    def _categories(self) -> Table:
        """The values in alphabetical order, so that the order does not reveal the solution."""
        return {name: sorted(values) for name, values in self.table.items()}

    def _lines(self) -> list[str]:
        categories = [f'Category "{name}": {", ".join(values)}' for name, values in self._categories.items()]
        return categories + [f"{number}. {clue}" for number, clue in enumerate(self.clues, 1)]


def _person(value: str) -> str:
    return PEOPLE[CATEGORY[value]].format(value)


def _by_category(given: dict[str, Any]) -> dict[str, Any]:
    return {name.strip().lower().removesuffix("s"): value for name, value in given.items()}


def _house_of(table: Table) -> dict[str, int]:
    return {value: house for values in table.values() for house, value in enumerate(values)}


def _true_clues(table: Table, relation: str) -> list[Clue]:
    house_of = _house_of(table)
    if relation in ("in", "not in"):
        clues = [Clue(value, relation, house) for value, house in product(house_of, range(len(table["name"])))]
    else:
        pairs = [(a, b) for a, b in permutations(house_of, 2) if relation != "is not" or CATEGORY[a] != CATEGORY[b]]
        clues = [Clue(a, relation, b) for a, b in pairs]
    return [clue for clue in clues if clue.holds(house_of)]


def _has_one_solution(table: Table, clues: list[Clue]) -> bool:
    """Whether elimination leaves one house for every value, which proves that the solution is unique."""
    houses = range(len(table["name"]))
    possible: dict[str | int, set[int]] = {value: set(houses) for value in _house_of(table)}
    possible |= {house: {house} for house in houses}
    before = None
    while before != (before := sum(map(len, possible.values()))):
        for clue in clues:
            holds = RELATIONS[clue.relation][1]
            pairs = [(a, b) for a in possible[clue.subject] for b in possible[clue.other] if holds(a, b)]
            possible[clue.subject], possible[clue.other] = {a for a, _ in pairs}, {b for _, b in pairs}
        for values, house in product(table.values(), houses):
            candidates = [value for value in values if house in possible[value]]
            settled = [value for value in candidates if len(possible[value]) == 1 or len(candidates) == 1]
            for value in candidates if settled else []:
                possible[value] = {house} if value in settled else possible[value] - {house}
    return before == len(possible)
