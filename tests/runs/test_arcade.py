import json
from itertools import islice

import pytest

from arena_mcp.arcade import GAMES, series
from arena_mcp.domain.errors import ArenaError
from tests.arcade.solvers import SOLVERS
from tests.support.model_server import ModelServer, Reply, by_model, error, in_turn


def answers(game, seed, rounds=1):
    return [json.dumps({"answer": SOLVERS[game](p.board())}) for p in islice(series(game, "easy", seed), rounds)]


def gives_up(request):
    return "I give up."


async def play(arena, server, game="maze", **arguments):
    return await arena.finish("start_arcade", {"game": game, "seed": 7} | arguments, env=server.environ)


async def test_a_model_is_told_its_mistake_and_wins_on_a_later_attempt(arena):
    wrong = json.dumps({"answer": [[1, 2, 3, 4]] * 3})
    with ModelServer(in_turn("Hmm.", wrong, *answers("sudoku", 7))) as server:
        status = await play(arena, server, "Sudoku")
    (lane,) = status["lanes"]
    assert (lane["verdict"], lane["model_calls"], lane["tokens"], status["winner"]) == ("solved", 3, server.tokens, 1)
    assert lane["reason"] == "Solved 1 of 1 puzzle, with 1 wrong answer and 1 unreadable."
    assert status["summary"] == "Of 1 easy sudoku puzzle (seed 7), custom:scripted solved 1."
    assert "The grid must have 4 rows, and yours has 3." in server.requests[2]["messages"][-1]["content"]

    puzzle, *attempts = await arena.events(status["run_id"], "puzzle", "attempt")
    assert SOLVERS["sudoku"](puzzle["data"]) == attempts[-1]["data"]["answer"]
    assert [(a["data"]["attempt"], a["data"]["outcome"], a["data"]["rule"]) for a in attempts] == [
        (1, "unreadable", "format"),
        (2, "wrong", "shape"),
        (3, "correct", None),
    ]


async def test_models_play_the_same_puzzles_side_by_side(arena):
    first, second = answers("maze", 7, 2)
    scripts = {"poor": gives_up, "fair": in_turn(first, '{"answer": "UUUUUUU"}'), "good": in_turn(first, second)}
    with ModelServer(by_model(**scripts), models=scripts) as server:
        status = await play(arena, server, models=list(scripts), rounds=2, max_attempts=2)
    assert [(lane["verdict"], lane["tests_passed"], lane["tests_total"]) for lane in status["lanes"]] == [
        ("failed", 0, 2),
        ("failed", 1, 2),
        ("solved", 2, 2),
    ]
    assert status["summary"].endswith("custom:good solved 2, custom:fair solved 1 and custom:poor solved 0.")
    assert len({json.dumps(event["data"]) for event in await arena.events(status["run_id"], "puzzle")}) == 2

    report = await arena.call("get_report", {"run_id": status["run_id"]})
    assert [(s["first_try"], s["wrong"], s["unreadable"], s["broken_rules"]) for s in report["scores"]] == [
        (0, 0, 4, {}),
        (1, 2, 0, {"wall": 2}),
        (2, 0, 0, {}),
    ]
    markdown = await arena.call("read_resource", {"uri": f"arena://runs/{status['run_id']}/report"})
    assert "| 2 | custom:fair | failed | 1/2 | 1 | 2 | 0 | wall ×2 |" in markdown["text"]


async def test_a_game_without_a_seed_is_fresh_and_can_be_played_again(arena):
    async def dealt(seed):
        status = await play(arena, server, "sudoku", seed=seed, max_attempts=1, difficulty="medium")
        (puzzle,) = await arena.events(status["run_id"], "puzzle")
        assert f"(seed {puzzle['data']['seed']})" in status["summary"]
        return puzzle["data"]

    with ModelServer(gives_up) as server:
        one, other = await dealt(None), await dealt(None)
        assert one["grid"] != other["grid"]
        assert await dealt(one["seed"]) == one


async def test_a_model_that_refuses_images_is_unscored_with_the_reason(arena):
    scripts = {"sighted": in_turn(*answers("maze", 7)), "blind": lambda _: error(400, "Invalid content type.")}
    with ModelServer(by_model(**scripts), models=scripts) as server:
        status = await play(arena, server, models=list(scripts), vision=True)
    assert [lane["verdict"] for lane in status["lanes"]] == ["solved", "unscored"]
    assert "does not take images" in status["lanes"][1]["reason"]
    assert "does not take images" in status["summary"]
    text, picture = server.requests[0]["messages"][0]["content"]
    assert "#" not in text["text"]
    assert picture["image_url"]["url"].startswith("data:image/png;base64,")


async def test_only_a_limit_that_was_asked_for_cuts_a_long_game_short(arena):
    with ModelServer(gives_up) as server:
        (whole,) = (await play(arena, server, rounds=7, max_attempts=9))["lanes"]
        (cut,) = (await play(arena, server, rounds=7, max_model_calls=4))["lanes"]
    assert (whole["model_calls"], whole["tests_total"], whole["failure"]) == (63, 7, None)
    assert (cut["verdict"], cut["tests_total"], cut["failure"]) == ("failed", 2, "out_of_budget")


async def test_a_silent_reply_costs_one_attempt_and_an_answer_in_the_reasoning_counts(arena):
    with ModelServer(in_turn(*[Reply("")] * 5, Reply(reasoning=answers("maze", 7)[0]))) as server:
        (lane,) = (await play(arena, server, max_attempts=6))["lanes"]
    assert lane["reason"] == "Solved 1 of 1 puzzle, with 0 wrong answers and 5 unreadable."


async def test_an_unknown_game_is_refused_and_the_games_are_listed(arena):
    with pytest.raises(ArenaError, match=r'No game "hanoy"\. Did you mean "hanoi"\?'):
        await arena.call("start_arcade", {"game": "hanoy"})
    assert set(GAMES) <= {entry["id"] for entry in (await arena.call("list_challenges"))["challenges"]}


@pytest.mark.slow
async def test_the_leaderboard_shows_each_model_at_each_game_and_outlives_the_manager(own_arena):
    assert (await own_arena.call("get_leaderboard", {"kind": "arcade"}))["standings"] == []
    scripts = {
        "walker": in_turn(*answers("maze", 7, 3), "No idea."),
        "poor": gives_up,
        "locked": lambda _: error(401, "Incorrect API key"),
    }
    with ModelServer(by_model(**scripts), models=scripts) as server:
        await play(own_arena, server, models=["walker", "locked"], rounds=3)
        await play(own_arena, server, models=["poor"], rounds=3, seed=8, max_attempts=1)
        await play(own_arena, server, "word_ladder", models=["walker"], difficulty="hard", max_attempts=1)
    own_arena.stop()

    board = await own_arena.call("get_leaderboard", {"kind": "arcade"})
    walker, poor, _ = board["standings"]
    assert walker["rating"] > poor["rating"]
    assert board["summary"].startswith("custom:walker leads 1 other, with 3 of 4 puzzles solved.")
    assert [(c["entrant"], c["challenge"], c["solved"], c["scored"], c["unscored"]) for c in board["grid"]] == [
        ("custom:walker", "maze/easy", 3, 3, 0),
        ("custom:locked", "maze/easy", 0, 0, 3),
        ("custom:poor", "maze/easy", 0, 3, 0),
        ("custom:walker", "word_ladder/hard", 0, 1, 0),
    ]
    ladders = await own_arena.call("get_leaderboard", {"challenge": "Word ladder"})
    assert [cell["challenge"] for cell in ladders["grid"]] == ["word_ladder/hard"]
    assert (await own_arena.call("get_leaderboard"))["standings"] == []


async def test_the_leaderboard_names_no_leader_among_equals(arena):
    async def summary(script, seed):
        with ModelServer(script, models=["one", "two"]) as server:
            await play(arena, server, "hanoi", models=["one", "two"], difficulty="hard", vision=True, seed=seed)
        return (await arena.call("get_leaderboard", {"challenge": "hanoi/hard/vision"}))["summary"]

    right = json.dumps({"answer": SOLVERS["hanoi"](next(series("hanoi", "hard", 2)).board())})
    assert await summary(gives_up, 1) == "Nobody leads on hanoi/hard/vision: none of the 2 scored puzzles was solved."
    assert (await summary(in_turn(right), 2)).endswith("are tied at the top on hanoi/hard/vision, solving 50%.")
