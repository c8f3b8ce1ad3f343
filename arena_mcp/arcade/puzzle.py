"""What every game is."""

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
    """The value is not an answer to this game, right or wrong. The message says what one looks like."""


class Broken(Exception):
    """The answer breaks a rule. The message tells the model how, and the marks show a page where."""

    def __init__(self, rule: str, message: str, marks: Iterable[Mark] = ()) -> None:
        super().__init__(message)
        self.rule = rule
        self.marks = list(marks)


class Puzzle(Protocol):
    """The class is a game, and an instance is one of its puzzles."""

    title: ClassVar[str]
    rules: ClassVar[str]
    form: ClassVar[str]
    """The shape of an answer, in placeholders that `read` refuses, so that copying it scores nothing."""

    @classmethod
    def make(cls, rng: SeededRandom, level: Level) -> Self: ...

    def board(self) -> dict[str, Any]:
        """As JSON data, without the solution."""

    def text(self) -> str: ...

    def picture(self) -> Canvas:
        """Everything that `text` says."""

    def solution(self) -> Any:
        """One legal answer. It proves the puzzle solvable, and no other answer is compared with it."""

    def read(self, value: Any) -> Any:
        """A value found in a reply, in the game's one form. Raises `Unreadable`."""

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
