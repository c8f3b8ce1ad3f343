"""One rule for every argument of every operation."""

from functools import reduce

import pytest

from arena_mcp import AsyncArena
from arena_mcp.domain.errors import ArenaError, InternalError
from arena_mcp.domain.requests import PlayLane, StartTournament
from tests.server.support import connect


def nested(depth):
    return reduce(lambda inner, _: [inner], range(depth), "x")


BAD = [
    ("start_race", {"agents": "[" * 5000}, 'Bad argument "agents": write a list'),
    ("start_race", {"models": "[" * 5000}, "write a list"),
    ("start_race", {"test_command": "make\0"}, '"test_command": it holds a NUL'),
    ("start_race", {"setup_command": "echo \ud800"}, '"setup_command": .*(surrogate|unicode)'),
    ("start_race", {"agents": ["noop\0"]}, '"agents": it holds a NUL'),
    ("start_race", {"ref": "a" * 300_000}, '"ref": it has 300,000 characters, and the limit is 4,096'),
    ("start_race", {"challenge": nested(300)}, '"challenge": it is nested more than 32'),
    ("start_race", {"agents": nested(5000)}, '"agents": it is nested more than 32'),
    ("start_race", {"max_tokens": 10**5000}, '"max_tokens": the number has more than 100 digits'),
    ("start_race", {"x" * 300_000: 1}, "Unknown argument"),
    ("start_race", {f"x{n}": 1 for n in range(5000)}, "5,000 arguments"),
    ("start_tournament", {"challenges": ["a"] * 30_000}, '"challenges": it has 30,000 items'),
    ("start_tournament", {"challenges": [{}] * 30_000}, '"challenges.0"'),
    ("race_status", {"run_id": "r" * 300_000}, '"run_id": it has 300,000 characters'),
    ("play_lane", {"run_id": "r", "action": "execute", "command": "ls\0"}, '"command": it holds a NUL'),
]


async def test_a_bad_argument_is_refused_by_name_in_a_short_answer(arena):
    for operation, arguments, message in BAD:
        with pytest.raises(ArenaError, match=message) as refusal:
            await arena.call(operation, arguments)
        assert not isinstance(refusal.value, InternalError) and len(str(refusal.value).encode()) < 2500


async def test_the_other_fronts_refuse_in_the_same_words(arena):
    with pytest.raises(ArenaError, match='"agents": it is nested'):
        await AsyncArena(arena.environ).start_race(agents=nested(300))
    with pytest.raises(ArenaError, match='"test_command"'):
        await AsyncArena(arena.environ).start_race(test_command="\ud800")
    async with connect(arena) as client:
        answer = await client.call_tool("start_race", {"agents": nested(100)})
    assert answer.is_error and '"agents": it is nested' in answer.content[0].text


def test_files_long_lists_and_huge_limits_are_still_accepted():
    text = "\0" + "x" * 300_000
    assert PlayLane.parse({"run_id": "r", "action": "edit_file", "old_string": text}).old_string == text
    assert len(StartTournament.parse({"challenges": ",".join(["some-challenge"] * 4000)}).challenges) == 4000
    assert StartTournament.parse({"challenges": "c", "max_tokens": 10**20}).max_tokens == 10**20


async def test_a_request_id_cannot_return_another_kind_of_run(arena):
    arguments = {"challenge": "add-py", "agents": ["noop"], "request_id": "one-of-a-kind"}
    run_id = (await arena.call("start_race", arguments))["run_id"]
    await arena.call("cancel_race", {"run_id": run_id})

    with pytest.raises(ArenaError, match=f'"one-of-a-kind" already started {run_id}'):
        await arena.call("start_arcade", {"game": "maze", "request_id": "one-of-a-kind"})
    assert (await arena.call("start_race", arguments))["run_id"] == run_id
