"""The Tower of Hanoi between two random arrangements, so that a memorised solution does not help."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar, Self

from arena_mcp.arcade.canvas import BLUE, GREEN, INK, Canvas
from arena_mcp.arcade.puzzle import MAX_STEPS, Broken, Level, Unreadable, routes
from arena_mcp.arcade.randomness import SeededRandom

Arrangement = str
"""The peg of each disc, smallest first: "CAA" has disc 1 on C."""

PEGS = "ABC"
DISCS: dict[Level, int] = {"easy": 4, "medium": 5, "hard": 6}
STEPS: dict[Level, range] = {"easy": range(3, 8), "medium": range(10, 19), "hard": range(28, 46)}

_MOVE = re.compile(r"(?:(?:MOVE|STEP|DIS[CK]|[0-9]+) ){0,5}(?:FROM )?(?:PEG )?([ABC]) ?(?:TO )?(?:PEG )?([ABC])")


@dataclass(frozen=True)
class Hanoi:
    title: ClassVar[str] = "Tower of Hanoi"
    rules: ClassVar[str] = (
        "Solve this Tower of Hanoi. Turn the start into the goal. A move takes the top disc of one peg and puts it on "
        "another peg, never on a smaller disc. Disc 1 is the smallest. Any number of moves will do."
    )
    form: ClassVar[str] = '[["<from peg>", "<to peg>"], <and so on for every move>]'

    route: list[Arrangement]

    @classmethod
    def make(cls, rng: SeededRandom, level: Level) -> Self:
        start = "".join(rng.pick(PEGS) for _ in range(DISCS[level]))
        found = routes(start, _neighbours, STEPS[level][-1])
        return cls(rng.pick([route for route in found.values() if len(route) - 1 in STEPS[level]]))

    def board(self) -> dict[str, Any]:
        start, goal = (list(_stacks(self.route[end]).values()) for end in (0, -1))
        return {"pegs": start, "goal": goal, "par": len(self.route) - 1}

    def text(self) -> str:
        start, goal = (", ".join(f"{peg} {discs}" for peg, discs in _stacks(self.route[e]).items()) for e in (0, -1))
        return f"Each peg's discs are listed from bottom to top.\nStart: {start}\nGoal: {goal}"

    def picture(self) -> Canvas:
        thick, pole = 32, 32 * len(self.route[0]) + 16
        canvas = Canvas(720, 2 * (pole + 120))
        for panel, (label, end, colour) in enumerate((("Start", 0, BLUE), ("Goal", -1, GREEN))):
            base = panel * (pole + 120) + pole + 60
            canvas.write(20, base - pole - 30, label, 32, colour, centred=False)
            canvas.box(20, base, 680, 6, INK)
            for centre, (peg, discs) in zip((130, 360, 590), _stacks(self.route[end]).items(), strict=True):
                canvas.box(centre - 3, base - pole, 6, pole, INK)
                canvas.write(centre, base + 30, peg, 30)
                for height, disc in enumerate(discs, 1):
                    half = 12 + 14 * disc
                    canvas.tile(centre - half, base - height * thick, 2 * half, thick, str(disc), colour)
        return canvas

    def solution(self) -> list[list[str]]:
        return [[a, b] for step in pairwise(self.route) for a, b in zip(*step, strict=True) if a != b]

    def read(self, value: Any) -> list[list[str]]:
        if isinstance(value, str):
            value = [move for move in re.split(r"[,;\n]|(?<=[>ABC][ABC]) ", value) if move.strip()]
        if not isinstance(value, list) or not 0 < len(value) <= MAX_STEPS:
            raise Unreadable(f"The answer must be a list of at most {MAX_STEPS:,} moves.")
        return [_move(move) for move in value]

    def check(self, answer: list[list[str]]) -> None:
        stacks = _stacks(self.route[0])
        for step, (source, target) in enumerate(answer):
            move = f"Move {step + 1} ({source} to {target})"
            if source == target:
                raise Broken("same_peg", f"{move} must go to another peg.", [{"step": step, "peg": source}])
            if not stacks[source]:
                raise Broken("empty_peg", f"{move} takes from an empty peg.", [{"step": step, "peg": source}])
            disc = stacks[source].pop()
            if stacks[target] and stacks[target][-1] < disc:
                message = f"{move} puts disc {disc} on the smaller disc {stacks[target][-1]}."
                raise Broken("larger_on_smaller", message, [{"step": step, "peg": target}])
            stacks[target].append(disc)
        if misplaced := [(disc, peg) for peg in PEGS for disc in stacks[peg] if self.route[-1][disc - 1] != peg]:
            disc, peg = max(misplaced)
            message = f"The moves are legal but miss the goal: disc {disc} ends on {peg}, which is the wrong peg."
            raise Broken("goal", message, [{"disc": disc} for disc, _ in sorted(misplaced)])


def _move(value: Any) -> list[str]:
    if isinstance(value, dict):
        named = {key.lower(): peg for key, peg in value.items()}
        value = [named.get("from"), named.get("to")]
    match = _MOVE.fullmatch(" ".join(re.findall(r"\w+", str(value).upper())))
    if not match:
        raise Unreadable("Every move must name two of the pegs A, B and C: from, then to.")
    return [match[1], match[2]]


def _stacks(arrangement: Arrangement) -> dict[str, list[int]]:
    return {peg: [disc for disc in range(len(arrangement), 0, -1) if arrangement[disc - 1] == peg] for peg in PEGS}


def _neighbours(arrangement: Arrangement) -> Iterator[Arrangement]:
    for place, peg in enumerate(arrangement):
        smaller = arrangement[:place]
        if peg not in smaller:
            yield from (smaller + to + arrangement[place + 1 :] for to in PEGS if to != peg and to not in smaller)
