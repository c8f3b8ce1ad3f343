"""Checks that the tests run at the newest commit, so that a wrong command fails once and not on every commit."""

import asyncio
import re
from contextlib import AsyncExitStack
from dataclasses import replace

from arena_mcp.catalog.drafts import plain_draft
from arena_mcp.catalog.git.repository import Repository
from arena_mcp.catalog.mining.candidate import ImportStopped
from arena_mcp.catalog.mining.importer import Importer
from arena_mcp.catalog.trees import walk
from arena_mcp.domain.challenge import Challenge, SourceCommit
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import one_line
from arena_mcp.judge.diagnosis import check_runnable, tail
from arena_mcp.judge.jobs import TestJob
from arena_mcp.judge.results import TestRun
from arena_mcp.sandbox import Sandbox

CAUSES = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"\b\w+(Error|Exception): .+",
        r"^.*(not found|No matching|No solution|No such file|Cannot find|Missing script|[Cc]ould not).*",
        r"^\W*(\S+ )?(error|ERROR|Error|fatal|ERR!)\b\W+\w.*",
    )
]
"""Lines of output that say why a command failed, the most telling first."""


async def check_newest(repository: Repository, importer: Importer, cleanup: AsyncExitStack) -> None:
    """Raises `ImportStopped` if its environment is broken. Tests that run and fail are no sign of that.

    Its snapshot stays until `cleanup`, since the other commits share its dependencies.
    """
    settings, name = importer.catalog.settings, f"{repository.head[:8]} (the newest commit)"
    try:
        folder = await repository.check_out(repository.head)
    except ArenaError:
        return  # That says nothing about the environment, and older commits may be whole.
    try:
        files = await asyncio.to_thread(walk, folder, settings.max_repository_mb)
        draft = await plain_draft(files, folder, importer.source, settings)
        commit = SourceCommit(repo=importer.source.location, base=repository.head)
        challenge = await cleanup.enter_async_context(importer.frozen(replace(draft, commit=commit)))
        problem = await _test_problem(challenge, importer, name)
    except ArenaError as error:
        problem = str(error)
    if problem:  # Raised outside the handler, whose traceback would keep the snapshot in use.
        headline, gap, output = problem.partition("\n")
        where = f"The tests cannot run at the newest commit, {repository.head[:8]}."
        raise ImportStopped(f"{where} {headline} To start from another commit, give `ref`.{gap}{output}")


async def _test_problem(challenge: Challenge, importer: Importer, name: str) -> str | None:
    """Why the tests cannot run: the advice and the cause on the first line, then the commands and the output."""
    validator = importer.validator(name)
    base = await validator.set_up(challenge)
    validator.show(f"running `{one_line(challenge.test_command, 200)}`")
    run = await TestJob(base, challenge, canary=False).run(validator.timeout)
    importer.suite_seconds = run.seconds
    try:
        _check(run, challenge, base.sandbox)
    except ArenaError as error:
        advice, _, output = str(error).partition("\n")
        commands = {"Setup": challenge.setup_command, "Build": challenge.build_command, "Tests": challenge.test_command}
        lines = [f"{step}: {command}" for step, command in commands.items() if command]
        return "\n".join([advice + _cause(run), *lines, output or tail(run).strip()]).strip()
    return None


def _check(run: TestRun, challenge: Challenge, sandbox: Sandbox) -> None:
    if run.passed or run.green:
        return
    check_runnable(run, challenge, sandbox)
    if run.timed_out:
        raise ArenaError("They hang. Give another test_command, or raise command_timeout_seconds.")
    # An exit status alone cannot tell a broken environment from one failing test.
    if run.runners and not any(result.kind in ("assertion", "exception") for result in run.results.values()):
        raise ArenaError("None of them loads. Give another setup_command or test_command.")


def _cause(run: TestRun) -> str:
    failures = [result.message for result in (run.unloaded | run.results).values() if result.outcome == "failed"]
    matches = (cause.search(text) for text in (*failures[:1], run.output) for cause in CAUSES)
    found = next(filter(None, matches), None)
    return f' The output says "{one_line(found[0], 200)}".' if found else ""
