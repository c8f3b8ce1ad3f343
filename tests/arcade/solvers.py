"""Solvers that see only a puzzle's board, as a model does, and share no code with the games."""

import re
from functools import cache
from importlib.resources import files
from itertools import permutations, product


def sudoku_solutions(board):
    grid, (height, width) = [row[:] for row in board["grid"]], board["box"]
    size = len(grid)

    def choices(row, col):
        top, left = row - row % height, col - col % width
        box = [number for line in grid[top : top + height] for number in line[left : left + width]]
        return set(range(1, size + 1)) - {*grid[row], *(line[col] for line in grid), *box}

    def search():
        empty = [(row, col) for row in range(size) for col in range(size) if not grid[row][col]]
        if not empty:
            yield [row[:] for row in grid]
            return
        row, col = min(empty, key=lambda square: len(choices(*square)))
        for number in choices(row, col):
            grid[row][col] = number
            yield from search()
        grid[row][col] = 0

    return list(search())


@cache
def words(name):
    return (files("arena_mcp.arcade") / "words" / f"{name}.txt").read_text().split()


@cache
def _words_by_pattern():
    patterns = {}
    for word in words("accepted"):
        for place in range(len(word)):
            patterns.setdefault(f"{word[:place]}_{word[place + 1 :]}", []).append(word)
    return patterns


def word_ladder(board):
    """The shortest, rare words and all."""
    ladders, seen = [[board["start"]]], {board["start"]}
    for ladder in ladders:
        if (last := ladder[-1]) == board["end"]:
            return ladder
        for place in range(len(last)):
            fresh = [word for word in _words_by_pattern()[f"{last[:place]}_{last[place + 1 :]}"] if word not in seen]
            seen.update(fresh)
            ladders += [[*ladder, word] for word in fresh]
    raise AssertionError("No ladder")


def maze(board):
    """Depth first, so it walks into dead ends and out again."""
    seen, moves = set(), []

    def explore(row, col):
        seen.add((row, col))
        if [row, col] == board["goal"]:
            return True
        for move, back, down, right in (("R", "L", 0, 1), ("D", "U", 1, 0), ("L", "R", 0, -1), ("U", "D", -1, 0)):
            if board["grid"][row + down][col + right] == "." and (row + down, col + right) not in seen:
                moves.append(move)
                if explore(row + down, col + right):
                    return True
                moves.append(back)
        return False

    assert explore(*board["start"])
    return "".join(moves)


def hanoi(board):
    """The textbook recursion, from the largest disc down."""
    where, goal = (
        {disc: peg for peg, discs in zip("ABC", board[key], strict=True) for disc in discs} for key in ("pegs", "goal")
    )
    moves = []

    def bring(disc, peg):
        if where[disc] != peg:
            (spare,) = set("ABC") - {where[disc], peg}
            for smaller in range(disc - 1, 0, -1):
                bring(smaller, spare)
            moves.append([where[disc], peg])
            where[disc] = peg

    for disc in sorted(goal, reverse=True):
        bring(disc, goal[disc])
    return moves


def countdown(board):
    seen = set()

    def search(terms):
        if (key := tuple(sorted(value for value, _ in terms))) in seen:
            return None
        seen.add(key)
        for i, j in permutations(range(len(terms)), 2):
            (a, left), (b, right) = terms[i], terms[j]
            rest = [term for place, term in enumerate(terms) if place not in (i, j)]
            for sign, value in (("*", a * b), ("+", a + b), ("-", a - b), ("/", a // b if a % b == 0 else 0)):
                if value == board["target"]:
                    return f"({left}{sign}{right})"
                if value > 0 and (found := search([*rest, (value, f"({left}{sign}{right})")])):
                    return found
        return None

    return search([(number, str(number)) for number in board["numbers"]])


PHRASES = {
    "does not live in": lambda a, b: a != b,
    "lives in": lambda a, b: a == b,
    "directly to the left": lambda a, b: b - a == 1,
    "somewhere to the left": lambda a, b: b > a,
    "next to": lambda a, b: a - b in (1, -1),
    " is not ": lambda a, b: a != b,
    " is ": lambda a, b: a == b,
}


def logic_grid_solutions(board):
    """Reads the clues' English, and tries every order of every category."""
    places = {str(house + 1): house for house in range(board["houses"])}
    known = {*places, *(value for values in board["categories"].values() for value in values)}
    clues = [
        (
            next(test for phrase, test in PHRASES.items() if phrase in clue),
            *(w for w in re.findall(r"\w+", clue) if w in known),
        )
        for clue in board["clues"]
    ]
    partial = [({}, places)]
    for category, values in board["categories"].items():
        extended = []
        for (table, house_of), order in product(partial, permutations(values)):
            house_of = house_of | {value: house for house, value in enumerate(order)}
            if all(test(house_of[a], house_of[b]) for test, a, b in clues if a in house_of and b in house_of):
                extended.append((table | {category: list(order)}, house_of))
        partial = extended
    return [table for table, _ in partial]


def only(solutions):
    (solution,) = solutions
    return solution


SOLVERS = {
    "sudoku": lambda board: only(sudoku_solutions(board)),
    "word_ladder": word_ladder,
    "maze": maze,
    "hanoi": hanoi,
    "countdown": countdown,
    "logic_grid": lambda board: only(logic_grid_solutions(board)),
}
