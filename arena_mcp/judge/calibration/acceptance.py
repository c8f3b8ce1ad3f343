"""Checks that the acceptance tests given to a race can tell a finished task from an unfinished one."""

import re
from pathlib import PurePosixPath

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import one_line
from arena_mcp.judge.diagnosis import finds_no_tests, tail
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.paths import within
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.source.syntax import GRAMMARS, parse_python, parse_tree

DEFINES_TESTS = re.compile(r"def test|\b(describe|test|it)[.(]|func (Test|Example)|#\[[\w:]*test|\bassert|>>> ")


def check_acceptance_tests(challenge: Challenge, expected: ExpectedTests, base: TestRun, visible: TestRun) -> None:
    """`base` is the baseline's run with the acceptance tests, and `visible` its run without them."""
    if not (path := challenge.acceptance_tests) or base.cut_short:
        return
    if errors := [result.message for place, result in base.unloaded.items() if within(path, place)]:
        _check_unloaded(challenge, path, errors[0])
        if any(within(path, note.id) for note in expected.left_out):
            raise ArenaError(
                f"The reference of {challenge.id} cannot run the acceptance tests, so they would not count. "
                "Give `tests` that it passes, or race on a plain folder of the code."
            )
        return
    # Some runners report a folder, or no place at all, for a test.
    own = {
        test
        for test, result in base.results.items()
        if result.file == path or (within(path, result.file) and test not in visible.results)
    }
    command = f"`{one_line(challenge.judged_by)}`"
    if not base.runners and not finds_no_tests(base, challenge.judged_by):
        if not expected.baseline_fails:
            raise ArenaError(
                f"{command} succeeds with the acceptance tests at {path}, so they already pass or it does not run "
                "them. Give `tests` that fail until the task is done, and a `test_command` that runs them."
            )
    elif not own:
        raise ArenaError(
            f"The acceptance tests are not collected: {command} finds no test in {path}. Write `tests` for that "
            f"runner, or give a `tests_path` or a `test_command` with which it finds them.{tail(base)}"
        )
    elif own.isdisjoint(expected.failing):
        raise ArenaError(_why_none_counts(own, expected, base))


def _check_unloaded(challenge: Challenge, path: str, error: str) -> None:
    """Importing what the entrants have yet to write is the usual way to fail, so refuse only what no patch can fix."""
    text = (challenge.folder / "hidden" / path).read_text("utf-8")
    if re.search(r"(Syntax|Indentation|Tab)Error|Transform failed|Parse failure", error) and not _parses(path, text):
        raise ArenaError(f"The acceptance tests have a syntax error. Correct `tests`.\n{error.strip()[-600:]}")
    if not DEFINES_TESTS.search(text):
        raise ArenaError(f"The acceptance tests are not collected: {path} defines no test. Add one to `tests`.")


def _parses(path: str, text: str) -> bool:
    if path.endswith(".py"):
        return parse_python(text) is not None
    return PurePosixPath(path).suffix not in GRAMMARS or not parse_tree(path, text.encode()).has_error


def _why_none_counts(own: set[str], expected: ExpectedTests, base: TestRun) -> str:
    if all(base.outcome(test) == "passed" for test in own) and own <= set(expected.expected):
        return (
            "The acceptance tests already pass, so they cannot show that the task is done. Give `tests` that fail "
            "until it is, or leave them out."
        )
    example = next((f" {one_line(it.id, 160)}: {it.message}" for it in expected.left_out if it.id in own), "")
    return f"None of the acceptance tests can decide the race.{example} Give `tests` that fail until the task is done."
