import hashlib
import json
from itertools import islice, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from inline_snapshot import snapshot

from arena_mcp.arcade import GAMES, LEVELS, deal, find_game, grade, series
from arena_mcp.domain.errors import ArenaError
from tests.arcade.solvers import SOLVERS, words

every_level = pytest.mark.parametrize(("game", "level"), list(product(GAMES, LEVELS)))
seeds = st.integers(0, 2**53 - 1)


def boards(game, level, seed, rounds):
    return [json.dumps(puzzle.board()) for puzzle in islice(series(game, level, seed), rounds)]


@every_level
@settings(max_examples=4)
@given(seed=seeds)
def test_an_independent_solvers_answer_is_accepted(game, level, seed):
    """The solvers of sudoku and logic_grid also insist on there being exactly one."""
    puzzle = deal(game, level, seed)
    answer = SOLVERS[game](json.loads(json.dumps(puzzle.board())))
    attempt = grade(puzzle, json.dumps({"answer": answer}))
    assert attempt.model_dump() == {"outcome": "correct", "answer": answer, "rule": None, "marks": []}


@every_level
@settings(max_examples=3)
@given(seed=seeds)
def test_the_same_seed_gives_the_same_puzzle(game, level, seed):
    assert deal(game, level, seed) == deal(game, level, seed)


def test_a_seed_gives_the_puzzles_that_it_always_has():
    """Recorded seeds and the leaderboard's pairing rely on this, across machines, processes and versions of Python."""
    seen = {game: "".join(b for level in LEVELS for b in boards(game, level, 2024, 3)) for game in GAMES}
    assert {game: hashlib.sha256(text.encode()).hexdigest()[:12] for game, text in seen.items()} == snapshot(
        {
            "sudoku": "fe1a2e070a6f",
            "word_ladder": "8873e5306543",
            "maze": "6cc1cba28dfa",
            "hanoi": "ae37663b2ffb",
            "countdown": "3e4c8afbf8db",
            "logic_grid": "bafaf6ea2fe3",
        }
    )


@pytest.mark.parametrize("game", GAMES)
def test_neighbouring_seeds_and_rounds_share_no_puzzle(game):
    seen = [board for seed in (1, 2, 11, 12) for board in boards(game, "medium", seed, 4)]
    assert len(set(seen)) == len(seen)


def test_a_long_game_repeats_no_puzzle_even_from_the_smallest_pool():
    assert len(set(boards("hanoi", "easy", 0, 100))) == 100


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("level", ["easy", pytest.param("medium", marks=pytest.mark.slow)])
def test_there_are_a_thousand_different_puzzles(game, level):
    """benchmarks/puzzles.py counts the hard ones too, which take longer to make."""
    seen = set()
    assert any(seen.update(boards(game, level, seed, 1)) or len(seen) >= 1000 for seed in range(2000))


def test_sudoku_is_four_six_and_nine_wide():
    assert [len(deal("sudoku", level, 1).board()["grid"]) for level in LEVELS] == [4, 6, 9]


@pytest.mark.parametrize(("level", "fewest"), [("easy", 3), ("medium", 4), ("hard", 6)])
@settings(max_examples=10)
@given(seed=seeds)
def test_a_ladder_needs_only_common_words_and_rare_ones_are_no_short_cut(level, fewest, seed):
    puzzle = deal("word_ladder", level, seed)
    assert set(puzzle.solution()) <= set(words("common"))
    assert len(SOLVERS["word_ladder"](puzzle.board())) - 1 >= fewest


def test_every_common_word_is_accepted():
    assert set(words("common")) < set(words("accepted"))


def test_a_game_is_found_as_people_type_it():
    assert find_game(" Word Ladder") == find_game("word-ladder") == "word_ladder"
    with pytest.raises(ArenaError, match=r'No game "soduku"\. Did you mean "sudoku"\? The games are sudoku, '):
        find_game("soduku")
