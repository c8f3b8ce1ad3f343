"""Programs written against release 0.1 keep working."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

from arena_mcp import compat
from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.errors import InternalError
from arena_mcp.domain.events import parse_event
from tests.support.challenges import make_challenge, make_snapshot, no_events

EXPORTED = Path(__file__).with_name("names-0.1.txt").read_text().split()
"""Each name in a package's `__all__` in release 0.1, with the public members of its classes."""
NAMED_IN_THE_DOCS = [
    "arcade.puzzle:Puzzle",
    "arcade.games:GAMES",
    "agents.toolbox:Toolbox",
    "agents.state_machine:StateMachine",
    "domain.blame:BLAME",
    "domain.blame:Fault",
    "domain.events:Event",
    "domain.events:Metrics",
    "domain.folds:advance",
    "gateway.line:Line",
    "judge.runners.base:Sitting",
    "runs.lifecycle:Lifecycle",
    "runs.manager:Manager",
    "runs.race:Race",
    "runs.reading:status",
    "runs.track:Track",
    "server.tools:call_tool",
    "store.log:draft",
]


def test_every_released_name_resolves():
    missing = []
    for name in [*EXPORTED, *(f"arena_mcp.{name}" for name in NAMED_IN_THE_DOCS)]:
        try:
            resolve_name(name)
        except (ImportError, AttributeError):
            missing.append(name)
    assert len(EXPORTED) > 200 and missing == []


@pytest.mark.parametrize("module", sorted(compat.MOVED))
@pytest.mark.slow
def test_an_old_module_can_be_the_first_import(module):
    exported = [name.partition(":")[2] for name in EXPORTED if name.startswith(f"arena_mcp.{module}:")]
    program = f"from arena_mcp.{module} import *\n" + "\n".join(exported)
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr == ""


def test_old_attributes_and_keywords_lead_to_names_that_exist():
    for module, renamed in compat.ATTRIBUTES.items():
        for owner, _, new in renamed:
            if ":" in new:
                assert callable(resolve_name(f"arena_mcp.{new}"))
            else:
                source = inspect.getsource(resolve_name(f"arena_mcp.{module}:{owner}"))
                assert re.search(rf"(def |self\.|^    ){new}\b", source, re.MULTILINE), f"{owner}.{new}"
    for module, renamed in compat.KEYWORDS.items():
        for function, _, new in renamed:
            assert new in inspect.signature(resolve_name(f"arena_mcp.{module}:{function}")).parameters, function


def test_old_exceptions_are_the_ones_that_are_raised():
    from arena_mcp.domain.blame import Fault
    from arena_mcp.domain.errors import Trouble

    assert (Fault, Trouble) == (LaneFailure, InternalError)


def test_typed_event_data_can_still_be_read_by_key():
    event = parse_event({"seq": 1, "at": 0, "type": "command", "data": {"exit_code": 2}})
    assert (event.data["exit_code"], event.data.get("missing"), "exit_code" in event.data) == (2, None, True)


async def test_a_patch_is_judged_with_the_old_names_and_keywords(tmp_path, settings):
    from arena_mcp.catalog import Catalog
    from arena_mcp.judge import Exam, judge, set_exam

    challenge = make_challenge(tmp_path, {"a.txt": "a"}, test_command="grep -q b a.txt")
    snapshot = await make_snapshot(challenge, settings)
    exam = await set_exam(snapshot, challenge, 30, no_events)
    judgement = await judge(snapshot, challenge, exam=exam, patch="", timeout=30, emit=no_events)
    assert isinstance(exam, Exam) and judgement.verdict == "failed"
    catalog = Catalog(settings)
    assert catalog.freezer is catalog.cache


async def test_games_and_runners_take_their_old_keywords():
    from arena_mcp.arcade import GAMES, deal
    from arena_mcp.arcade.randomness import SeededRandom
    from arena_mcp.judge.runners import RUNNERS

    for name, game in GAMES.items():
        assert game.make(dice=SeededRandom(name, "easy", 1, 0), level="easy") == deal(name, "easy", 1)
    assert await RUNNERS["junit"].command_for(sitting=None) == "false"
