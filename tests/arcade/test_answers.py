import base64
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from arena_mcp.arcade import GAMES, deal, grade
from arena_mcp.arcade.games.countdown import Countdown
from arena_mcp.arcade.games.hanoi import Hanoi
from arena_mcp.arcade.games.logic_grid import LogicGrid
from arena_mcp.arcade.games.maze import Maze
from arena_mcp.arcade.games.sudoku import Sudoku
from arena_mcp.arcade.games.word_ladder import WordLadder
from arena_mcp.arcade.play import opening

PUZZLES = {game: deal(game, "easy", 5) for game in GAMES}
every_game = pytest.mark.parametrize("puzzle", PUZZLES.values(), ids=PUZZLES)

WRAPPINGS = [
    'Let\'s see {hmm} [1]. I think it is {"answer": VALUE}. Hope that helps! The answer is above.',
    'Here:\n```json\n{\n  "answer": VALUE, // done\n}\n```\nEnjoy.',
    '<think>Maybe {"answer": 1}? No.</think>{"why": "the answer: see below", "answer": VALUE}',
    'Maybe {"answer": 1}?</think>\r\n{"Answer" : VALUE}',
    '<think>So {"answer": VALUE}</think>Done!',
    '{"answer": VALUE}\nThat follows the form {"answer": FORM}.',
    '{"result": {"answer": VALUE}}',
    "{'answer': PYTHON}",
    "{“answer”: CURLY}",
    '{"answer": TWICE}',
    '{"answer": VALUE',
    "**Final answer:** VALUE",
    "The answer is:\n\n```\nVALUE\n```",
    "Solved it.\n```json\nVALUE\n```\nBye.",
    "<answer>VALUE</answer>",
    "So it is **VALUE**, I believe.",
    '{"answer": "1 + 1"}\nNo, wait. Final answer: VALUE',
    "VALUE",
]


@every_game
def test_an_answer_is_found_however_it_is_wrapped(puzzle):
    value = json.dumps(puzzle.solution())
    fillings = {
        "VALUE": value,
        "FORM": puzzle.form,
        "PYTHON": repr(puzzle.solution()),
        "CURLY": value.replace('"', "”"),
        "TWICE": json.dumps(value if value[0] != '"' else puzzle.solution()),
    }
    missed = []
    for reply in WRAPPINGS:
        for name, filling in fillings.items():
            reply = reply.replace(name, filling)
        missed += [reply] * (grade(puzzle, reply).outcome != "correct")
    assert missed == []
    assert grade(puzzle, "", reasoning=f'so {{"answer": {value}}}').outcome == "correct"


GRID = [[1, 2, 3, 4], [3, 4, 1, 2], [2, 1, 4, 3], [4, 3, 2, 1]]
SUDOKU = Sudoku(GRID, (2, 2), GRID)
LADDER = WordLadder(["cat", "cot", "dot"])
MAZE = Maze(5, frozenset({(1, 1), (1, 2), (2, 2)}), [(1, 1), (1, 2), (2, 2)])
SUM = Countdown([6, 7], 42, "6 * 7")
HANOI = Hanoi(["AA", "BA", "BC"])
HOUSES = LogicGrid({"name": ["Ben", "Ada"], "pet": ["owl", "cat"]}, [])


@pytest.mark.parametrize(
    ("puzzle", "reply"),
    [
        (SUDOKU, '{"answer": ["1234", "3412", "2143", "4321"]}'),
        (SUDOKU, '{"answer": "1234341221434321"}'),
        (SUDOKU, '{"answer": [1,2,3,4,3,4,1,2,2,1,4,3,4,3,2,1]}'),
        (SUDOKU, "The grid:\n1 2 | 3 4\n3 4 | 1 2\n----+----\n2 1 | 4 3\n4 3 | 2 1"),
        (SUDOKU, "Answer:\n[1, 2, 3, 4]\n[3, 4, 1, 2]\n[2, 1, 4, 3]\n[4, 3, 2, 1]\n\nEasy."),
        (LADDER, "The answer is: CAT → COT → DOT."),
        (LADDER, '{"answer": "cat, cot, dot"}'),
        (LADDER, "1. cat\n2. cot\n3. dot"),
        (LADDER, "Here is a ladder: cat -> cot -> dot. Enjoy!"),
        (LADDER, "Answer: cat -> cot -> dot\nEach step changes one letter (a -> o)."),
        (LADDER, "The ladder is **cat** -> **cot** -> **dot**."),
        (LADDER, "1. cat -> cot\n2. cot -> dot"),
        (SUDOKU, "Answer:\n1 2 3 4\n3 4 1 2\n2 1 4 3\n4 3 2 1\nDone."),
        (SUM, "6 * 7 = 42\nSo the answer is 42."),
        (SUM, "The answer is \\(6 * 7\\)"),
        (SUM, "\\boxed{6 * 7}\nLet me check the answer: 6 + 6 = 12"),
        (MAZE, "\\[ \\boxed{\\text{RD}} \\]"),
        (MAZE, "<think>So \\boxed{RD}</think>"),
        (HANOI, "Answer:\n9. Move disc 1 from A to B\n10. A -> C"),
        (HANOI, '{"answer": [{"From": "A", "To": "B"}, {"From": "A", "To": "C"}]}'),
        (SUM, "The answer is 6 * 7, which equals 42."),
        (SUM, '{"answer": "6 \\times 7"}'),
        (SUM, '{"answer": "6 \\cdot 7"}'),
        (MAZE, "The path is RD."),
        (MAZE, '{"answer": ["right", "Down"]}'),
        (MAZE, "So the route is \\boxed{R, D} as shown."),
        (HANOI, '{"answer": ["A->B", "A to C"]}'),
        (HANOI, '{"answer": "AB AC"}'),
        (HANOI, '{"answer": [(1, "a", "b"), {"disc": 2, "from": "A", "to": "C"}]}'),
        (HANOI, "Answer:\nMove disc 1 from A to B\nMove disc 2 from A to C"),
        (HOUSES, '{"answer": {"Names": ["ben", "ADA"], "Pets": ["Owl", "Cat"]}}'),
        (HOUSES, '{"answer": [{"house": 2, "name": "Ada", "pet": "cat"}, {"house": 1, "name": "Ben", "pet": "owl"}]}'),
        (HOUSES, '{"answer": {"House 1": {"name": "Ben", "pet": "owl"}, "House 2": {"name": "Ada", "pet": "cat"}}}'),
    ],
)
def test_an_answer_in_another_plain_form_is_read(puzzle, reply):
    assert grade(puzzle, reply).answer == puzzle.solution()


def test_only_the_last_answer_counts_so_listing_guesses_gains_nothing():
    assert grade(MAZE, '{"answer": "RD"} or {"answer": "DR"}').outcome == "wrong"
    assert grade(MAZE, '{"answer": "DR"} No, wait. {"answer": "RD"}').outcome == "correct"
    assert grade(MAZE, '{"answer": "RD"} No. Final answer: DR').outcome == "wrong"
    assert grade(MAZE, '{"answer": "DR"}', reasoning='{"answer": "RD"}').outcome == "wrong"


@every_game
def test_a_reply_with_no_answer_is_unreadable_and_not_wrong(puzzle):
    cut_off = json.dumps({"answer": puzzle.solution()})[:-6]
    for reply in ("", "Sorry, I cannot.", "I give up", '{"answer": null}', '{"answer": []}', '{"answer": {}}', cut_off):
        assert grade(puzzle, reply).model_dump() == {
            "outcome": "unreadable",
            "answer": None,
            "rule": "format",
            "marks": [],
        }


@every_game
def test_the_prompts_example_is_no_answer(puzzle):
    example = opening(puzzle, vision=False)["content"].splitlines()[-1]
    assert example.startswith('{"answer": ')
    assert grade(puzzle, example).outcome == "unreadable"


@every_game
def test_an_absurd_answer_is_refused_and_not_kept(puzzle):
    absurd = ["[" * 300_000, "9" * 300_000, '"' + "(" * 9000 + '"', '"answer":' * 20_000, json.dumps(["RL"] * 3000)]
    for value in [*absurd, '"' + "\\" * 9001, " " * 300_000, json.dumps([[1] * 3000] * 2), "`" * 300_000]:
        attempt = grade(puzzle, f'{{"answer": {value}}}')
        assert attempt.outcome != "correct"
        assert len(attempt.model_dump_json()) + len(attempt.message) < 20_000


def test_a_reply_is_never_run(tmp_path):
    code = f"__import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch()"
    outcomes = {grade(p, reply).outcome for p in PUZZLES.values() for reply in (code, json.dumps({"answer": code}))}
    assert (outcomes, list(tmp_path.iterdir())) == ({"unreadable"}, [])


leaves = (
    st.sampled_from(["A", "R", "cat", "pet", "name", "1+", "\ud800", "\x00", "²", "٣", None, 1.5])
    | st.integers()
    | st.text()
)
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(leaves, inner), max_leaves=12)


@given(values.map(lambda value: json.dumps({"answer": value})) | st.text("answer:\"'[]{}(),\\ \n1A`"))
def test_any_reply_gets_a_grade_that_can_be_stored(reply):
    for puzzle in PUZZLES.values():
        attempt = grade(puzzle, reply)
        assert json.loads(attempt.model_dump_json())["outcome"] in ("wrong", "unreadable")
        assert attempt.message.isprintable()


@pytest.mark.parametrize("game", GAMES)
def test_a_vision_prompt_has_the_puzzle_in_its_picture_and_nothing_of_it_in_its_text(game):
    (text, picture), (same_text, other) = (opening(deal(game, "easy", seed), vision=True)["content"] for seed in (1, 2))
    assert text == same_text
    assert picture != other
    image = Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].removeprefix("data:image/png;base64,"))))
    assert image.format == "PNG"
    assert 200 <= min(image.size) <= max(image.size) <= 1024
