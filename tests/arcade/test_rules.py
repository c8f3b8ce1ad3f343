"""Each kind of wrong answer is rejected with the rule that it breaks and the location of the mistake."""

import json
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arena_mcp.arcade import LEVELS, deal, grade
from arena_mcp.arcade.games.countdown import Countdown
from arena_mcp.arcade.games.sudoku import Sudoku
from arena_mcp.arcade.games.word_ladder import WordLadder
from tests.arcade.solvers import words


def on_every_level(test):
    seeded = settings(max_examples=8)(given(seed=st.integers(0, 2**53 - 1))(test))
    return pytest.mark.parametrize("level", LEVELS)(seeded)


def attempt(puzzle, answer):
    return grade(puzzle, json.dumps({"answer": answer}))


def refusal(puzzle, answer):
    graded = attempt(puzzle, answer)
    assert graded.outcome == "wrong"
    return graded.rule, graded.marks


@on_every_level
def test_a_damaged_sudoku(level, seed):
    puzzle = deal("sudoku", level, seed)
    grid, right = puzzle.board()["grid"], puzzle.solution()
    squares = list(product(range(len(grid)), repeat=2))

    def changed(is_given, change):
        row, col = next(
            (row, col) for row, col in squares[seed % len(squares) :] + squares if bool(grid[row][col]) == is_given
        )
        answer = [line[:] for line in right]
        answer[row][col] = change(answer[row][col])
        return *refusal(puzzle, answer), {"row": row, "col": col}

    rule, marks, square = changed(True, lambda number: number % len(grid) + 1)
    assert (rule, marks) == ("given", [square])
    rule, marks, square = changed(False, lambda number: len(grid) + 1)
    assert (rule, marks) == ("range", [square])
    rule, marks, square = changed(False, lambda number: number % len(grid) + 1)
    assert (rule, len(marks), square in marks) == ("row", 2, True)
    assert refusal(puzzle, right[:-1]) == ("shape", [])
    assert refusal(puzzle, [right[0][:-1], *right[1:]])[0] == "shape"


def test_sudoku_checks_columns_and_boxes_too():
    blank = Sudoku([[0] * 4] * 4, (2, 2), [])
    assert attempt(blank, [[1, 2, 3, 4]] * 4).message == "Column 1 has 1 more than once."
    latin = attempt(blank, [[1, 2, 3, 4], [2, 3, 4, 1], [3, 4, 1, 2], [4, 1, 2, 3]])
    assert latin.message == "The box of rows 1-2 and columns 1-2 has 2 more than once."
    assert (latin.rule, latin.marks) == ("box", [{"row": 0, "col": 1}, {"row": 1, "col": 0}])


@on_every_level
def test_a_damaged_ladder(level, seed):
    puzzle = deal("word_ladder", level, seed)
    start, *rest = right = puzzle.solution()
    nonsense = next(word for letter in "qxzj" if (word := start[0] + letter + start[2:]) not in words("accepted"))
    assert refusal(puzzle, rest) == ("start", [{"step": 0}])
    assert refusal(puzzle, right[:-1]) == ("end", [{"step": len(right) - 2}])
    assert refusal(puzzle, [start, *rest[1:]]) == ("one_letter", [{"step": 1}])
    assert refusal(puzzle, [start, *right]) == ("one_letter", [{"step": 1}])
    assert refusal(puzzle, [start, start + "s", *rest]) == ("length", [{"step": 1}])
    assert refusal(puzzle, [start, nonsense, *right]) == ("word", [{"step": 1}])


def test_a_longer_ladder_with_rare_and_british_words_wins():
    assert attempt(WordLadder(["gray", "tray"]), ["Gray", "GREY", "trey", "tray"]).outcome == "correct"


@on_every_level
def test_a_damaged_walk(level, seed):
    puzzle = deal("maze", level, seed)
    board, right = puzzle.board(), puzzle.solution()
    rule, (mark,) = refusal(puzzle, right + "U" * len(board["grid"]))
    assert (rule, board["grid"][mark["row"]][mark["col"]], mark["col"]) == ("wall", "#", board["goal"][1])
    assert mark["step"] - len(right) + 1 == board["goal"][0] - mark["row"]
    back = right[0].translate(str.maketrans("UDLR", "DURL"))
    assert refusal(puzzle, right[0] + back) == (
        "goal",
        [{"step": 1, "row": board["start"][0], "col": board["start"][1]}],
    )
    assert refusal(puzzle, right[:-1])[0] == "goal"


@on_every_level
def test_damaged_hanoi_moves(level, seed):
    puzzle = deal("hanoi", level, seed)
    right = puzzle.solution()
    source, target = right[0]
    stack = puzzle.board()["pegs"]["ABC".index(source)]
    assert refusal(puzzle, [[source, source]]) == ("same_peg", [{"step": 0, "peg": source}])
    twice = (
        ("larger_on_smaller", [{"step": 1, "peg": target}])
        if stack[1:]
        else ("empty_peg", [{"step": 1, "peg": source}])
    )
    assert refusal(puzzle, [right[0], *right]) == twice
    moved = puzzle.board()["goal"]["ABC".index(right[-1][1])][-1]
    assert refusal(puzzle, right[:-1]) == ("goal", [{"disc": moved}])


@on_every_level
def test_a_damaged_expression(level, seed):
    puzzle = deal("countdown", level, seed)
    first, target = puzzle.board()["numbers"][0], puzzle.board()["target"]
    assert refusal(puzzle, f"{target}+0") == ("numbers", [{"start": 0, "end": len(str(target))}])
    assert refusal(puzzle, f"{first}+{first}+{first}")[0] == "reuse"
    assert refusal(puzzle, f"-({puzzle.solution()})")[0] == "target"
    assert refusal(puzzle, f"({puzzle.solution()}")[0] == "syntax"


@pytest.mark.parametrize(
    ("expression", "rule", "marked"),
    [
        ("8 / (3 - 8 / 3)", None, []),
        ("8 × 3 = 24", None, []),
        ("24 = [8 x 3]", None, []),
        ("8 + 8 * 3 - 8", "reuse", ["8"]),
        ("8 - 3 - 3 + 8", "target", ["8 - 3 - 3 + 8"]),
        ("8 / (3 - 3)", "division_by_zero", ["/"]),
        ("8**8**3**3", "operators", ["**"]),
        ("8.3", "operators", ["."]),
        ("8 (3)", "syntax", ["("]),
        ("83 - 3", "numbers", ["83"]),
        ("(" * 99 + "8" + ")" * 99, "target", ["(" * 99 + "8" + ")" * 99]),
    ],
)
def test_arithmetic_is_exact_and_has_four_operators(expression, rule, marked):
    graded = attempt(Countdown([3, 3, 8, 8], 24, ""), expression)
    assert (graded.rule, [graded.answer[mark["start"] : mark["end"]] for mark in graded.marks]) == (rule, marked)


@on_every_level
def test_a_damaged_logic_grid(level, seed):
    puzzle = deal("logic_grid", level, seed)
    right = puzzle.solution()
    first, second, *rest = right["pet"]
    cells = [{"category": "pet", "house": house} for house in (0, 1)]
    assert refusal(puzzle, right | {"pet": [first, first, *rest]}) == ("once", cells)
    assert refusal(puzzle, right | {"pet": ["dragon", second, *rest]}) == ("value", cells[:1])
    assert refusal(puzzle, {"name": right["name"]})[0] == "shape"
    swapped = attempt(puzzle, right | {"pet": [second, first, *rest]})
    clue = puzzle.board()["clues"][swapped.marks[0]["clue"]]
    assert swapped.rule == "clue"
    assert clue in swapped.message
    assert first in clue or second in clue
