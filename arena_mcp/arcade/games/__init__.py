"""The games. To add one, create a module here and list it in `GAMES`."""

from collections.abc import Iterator
from itertools import count, islice

from arena_mcp.arcade.games.countdown import Countdown
from arena_mcp.arcade.games.hanoi import Hanoi
from arena_mcp.arcade.games.logic_grid import LogicGrid
from arena_mcp.arcade.games.maze import Maze
from arena_mcp.arcade.games.sudoku import Sudoku
from arena_mcp.arcade.games.word_ladder import WordLadder
from arena_mcp.arcade.puzzle import Level, Puzzle
from arena_mcp.arcade.randomness import SeededRandom
from arena_mcp.domain.errors import unknown

GAMES: dict[str, type[Puzzle]] = {
    "sudoku": Sudoku,
    "word_ladder": WordLadder,
    "maze": Maze,
    "hanoi": Hanoi,
    "countdown": Countdown,
    "logic_grid": LogicGrid,
}


def find_game(name: str) -> str:
    """The key in `GAMES`, from a name as people type it."""
    game = "_".join(name.lower().replace("-", " ").split())
    if game not in GAMES:
        raise unknown("game", name, GAMES, f"The games are {', '.join(GAMES)}.")
    return game


def series(game: str, level: Level, seed: int) -> Iterator[Puzzle]:
    """The puzzles for a seed, in round order. Each is checked to be solvable, and none is repeated."""
    seen = []
    for draw in count():
        puzzle = GAMES[game].make(SeededRandom(game, level, seed, draw), level)
        puzzle.check(puzzle.solution())
        if puzzle.board() not in seen:
            seen.append(puzzle.board())
            yield puzzle


def deal(game: str, level: Level, seed: int, round: int = 1) -> Puzzle:
    return next(islice(series(game, level, seed), round - 1, None))
