"""Generated puzzles that no model has seen, and the loop in which a model plays them."""

from arena_mcp.arcade.answers import GradedAnswer, grade
from arena_mcp.arcade.games import GAMES, deal, find_game, series
from arena_mcp.arcade.play import play_round
from arena_mcp.arcade.puzzle import LEVELS, Level, Puzzle

__all__ = ["GAMES", "LEVELS", "GradedAnswer", "Level", "Puzzle", "deal", "find_game", "grade", "play_round", "series"]
