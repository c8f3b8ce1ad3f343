"""Recognizes failures that say nothing about the code: a mistake in a test, in the command or in the setup."""

import re

from arena_mcp.domain.challenge import Challenge
from arena_mcp.judge.build import CANNOT_RUN
from arena_mcp.judge.diagnosis import MISSING_MODULE, MISTYPED, NO_TESTS, NOT_RUNNABLE
from arena_mcp.judge.results import TestResult, TestRun

_OWN_MISTAKE = re.compile(r"(?m)^\W*(Syntax|Indentation|Tab|Name|UnboundLocal|Reference)Error\b|FixtureLookupError")
_NOT_EXECUTED = (126, 127)
_NO_PROGRAM = re.compile(r"(?m)^\S*sh: (?:line )?\d+: \S+: (?:command )?not found$")


def missing_package(output: str, challenge: Challenge) -> str | None:
    """A module that could not be imported, and that is not part of the repository."""
    folders = [challenge.repo / folder / place for folder in (".", challenge.workdir) for place in (".", "src")]
    for name in map("".join, MISSING_MODULE.findall(output)):
        if not any(path.stem == name for folder in folders for path in folder.glob("*")):
            return name
    return None


def lacks_package(result: TestResult, challenge: Challenge) -> bool:
    return result.kind != "assertion" and missing_package(result.message, challenge) is not None


def is_broken(result: TestResult, challenge: Challenge) -> bool:
    """Whether a test would fail on correct code too. One that imports a name that the code lacks may be right."""
    own_mistake = result.kind == "broken" and _OWN_MISTAKE.search(result.message)
    return bool(own_mistake) or lacks_package(result, challenge)


def found_no_tests(run: TestRun) -> bool:
    reported = run.results or run.unloaded or run.cut_short
    return not reported and bool(run.runners or NO_TESTS.search(run.output))


def could_not_start(run: TestRun, challenge: Challenge) -> bool:
    """Whether the command, or one of its steps, failed before it could test anything."""
    signs = [CANNOT_RUN] if run.build_error else [NOT_RUNNABLE, MISTYPED]
    signs += [_NO_PROGRAM] if run.green else []  # Otherwise the exit status tells.
    refused = any(sign.search(run.output) for sign in signs)
    return not run.timed_out and bool(
        run.exit_code in _NOT_EXECUTED or refused or missing_package(run.output, challenge)
    )
