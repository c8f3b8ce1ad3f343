"""The `Puzzle` protocol that every game implements."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ClassVar, Literal, Protocol, Self, TypeVar, get_args

from arena_mcp.arcade.canvas import Canvas
from arena_mcp.arcade.randomness import SeededRandom

Level = Literal["easy", "medium", "hard"]
LEVELS: tuple[Level, ...] = get_args(Level)
MAX_STEPS = 1000

Mark = dict[str, int | str]
State = TypeVar("State", bound=Hashable)


class Unreadable(Exception):
    """The value does not have the form of an answer. The message describes the expected form."""


class Broken(Exception):
    """The answer breaks a rule. The message is for the model, and `marks` tells the dashboard what to highlight."""

    def __init__(self, rule: str, message: str, marks: Iterable[Mark] = ()) -> None:
        super().__init__(message)
        self.rule = rule
        self.marks = list(marks)


class Puzzle(Protocol):
    """The class is a game, and an instance is one of its puzzles."""

    title: ClassVar[str]
    rules: ClassVar[str]
    form: ClassVar[str]
    """The answer format, written with placeholders that `read` rejects so that copying it cannot score."""

    @classmethod
    def make(cls, rng: SeededRandom, level: Level) -> Self: ...

    def board(self) -> dict[str, Any]:
        """The puzzle as JSON data, without the solution."""

    def text(self) -> str: ...

    def picture(self) -> Canvas:
        """An image with the same information as `text`."""

    def solution(self) -> Any:
        """One valid answer, to prove that the puzzle is solvable. Other answers are never compared with it."""

    def read(self, value: Any) -> Any:
        """Convert a value from a reply to the game's standard form. Raises `Unreadable`."""

    def check(self, answer: Any) -> None:
        """Raises `Broken` at the first rule that an answer from `read` breaks."""


def routes(start: State, neighbours: Callable[[State], Iterable[State]], max_steps: int) -> dict[State, list[State]]:
    """A shortest route to everything within `max_steps` of the start, nearest first."""
    found = {start: [start]}
    queue = deque([start])
    while queue and len(found[queue[0]]) <= max_steps:
        state = queue.popleft()
        for neighbour in neighbours(state):
            if neighbour not in found:
                found[neighbour] = [*found[state], neighbour]
                queue.append(neighbour)
    return found
