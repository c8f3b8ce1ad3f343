"""Word ladders, built from common words and checked against a larger list. See words/LICENSE for both."""

import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from string import ascii_lowercase
from typing import Any, ClassVar, Self

from arena_mcp.arcade.canvas import BLUE, GREEN, Canvas
from arena_mcp.arcade.puzzle import MAX_STEPS, Broken, Level, Unreadable, routes
from arena_mcp.arcade.randomness import SeededRandom

LETTERS: dict[Level, int] = {"easy": 3, "medium": 4, "hard": 5}
STEPS: dict[Level, range] = {"easy": range(3, 5), "medium": range(4, 7), "hard": range(6, 10)}

_CHAIN = re.compile(r"\b\w+(?:\s{0,9}(?:[-=]{0,2}>|→)\s{0,9}\w+)+")


@dataclass(frozen=True)
class WordLadder:
    title: ClassVar[str] = "Word ladder"
    rules: ClassVar[str] = (
        "Solve this word ladder. Get from the start word to the end word by changing exactly one letter at each step, "
        "in place. Every step must be an English word, and no name or abbreviation. Any number of steps will do."
    )
    form: ClassVar[str] = '["<the start word>", "<the next word>", <and so on>, "<the end word>"]'

    ladder: list[str]

    @classmethod
    def make(cls, rng: SeededRandom, level: Level) -> Self:
        steps = STEPS[level]
        while True:
            start = rng.pick(_starts(LETTERS[level]))
            ladders = routes(start, lambda word: _neighbours(word, "common"), steps[-1])
            # A rare word must not open a short cut that makes the puzzle easier than its level.
            too_near = routes(start, lambda word: _neighbours(word, "accepted"), steps[0] - 1)
            if ends := [end for end in ladders if end not in too_near]:
                return cls(ladders[rng.pick(ends)])

    def board(self) -> dict[str, Any]:
        return {"start": self.ladder[0], "end": self.ladder[-1], "par": len(self.ladder) - 1}

    def text(self) -> str:
        return f"Start word: {self.ladder[0]}\nEnd word: {self.ladder[-1]}"

    def picture(self) -> Canvas:
        canvas = Canvas(190 + 80 * len(self.ladder[0]), 240)
        for y, label, word, colour in ((30, "Start", self.ladder[0], BLUE), (138, "End", self.ladder[-1], GREEN)):
            canvas.write(30, y + 36, label, 36, centred=False)
            for place, letter in enumerate(word.upper()):
                canvas.tile(160 + place * 80, y, 72, 72, letter, colour)
        return canvas

    def solution(self) -> list[str]:
        return self.ladder

    def read(self, value: Any) -> list[str]:
        if isinstance(value, str):
            words = re.sub(r"[,-]|[0-9]{1,4}[.)]", " ", value).split() or [""]
            # Without arrows, only the ladder's own ends tell a ladder from a sentence.
            value = _chain(value) or (words if [words[0].lower(), words[-1].lower()] == self._ends else None)
        if isinstance(value, list) and 0 < len(value) <= MAX_STEPS:
            words = [str(word).strip().lower() for word in value]
            if all(word.isalpha() and len(word) <= 30 for word in words):
                return words
        raise Unreadable(f"The answer must be a list of at most {MAX_STEPS:,} single words.")

    def check(self, answer: list[str]) -> None:
        start, end = self._ends
        if answer[0] != start:
            raise Broken("start", f'The ladder must start with "{start}", not "{answer[0]}".', [{"step": 0}])
        for step, word in enumerate(answer[1:], 1):
            before = answer[step - 1]
            if len(word) != len(start):
                raise Broken("length", f'"{word}" must have {len(start)} letters.', [{"step": step}])
            if (changed := sum(a != b for a, b in zip(before, word, strict=True))) != 1:
                message = f'From "{before}" to "{word}", {changed} letters change. Exactly one letter must.'
                raise Broken("one_letter", message, [{"step": step}])
            if word not in _words("accepted"):
                raise Broken("word", f'"{word}" is not a word in the dictionary.', [{"step": step}])
        if answer[-1] != end:
            raise Broken("end", f'The ladder must end with "{end}", not "{answer[-1]}".', [{"step": len(answer) - 1}])

    @property
    def _ends(self) -> list[str]:
        return [self.ladder[0], self.ladder[-1]]


def _chain(text: str) -> list[str]:
    """The longest run of words joined by arrows. It may have one step per line: `cat -> cot`, `cot -> dot`."""
    chains: list[list[str]] = [[]]
    for written in _CHAIN.findall(re.sub("[*`\"']", "", text.lower())):
        words = re.findall(r"\w+", written)
        if chains[-1][-1:] == words[:1]:
            chains[-1] += words[1:]
        else:
            chains.append(words)
    return max(reversed(chains), key=len)


@cache
def _words(name: str) -> frozenset[str]:
    return frozenset(files("arena_mcp.arcade").joinpath(f"words/{name}.txt").read_text("ascii").split())


@cache
def _starts(letters: int) -> list[str]:
    return sorted(word for word in _words("common") if len(word) == letters)


@cache
def _neighbours(word: str, name: str) -> list[str]:
    changed = (word[:place] + letter + word[place + 1 :] for place in range(len(word)) for letter in ascii_lowercase)
    return sorted(_words(name).intersection(changed) - {word})
