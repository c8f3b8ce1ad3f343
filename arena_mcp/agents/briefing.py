"""What agents are told. The briefing is built from a fork and its visible tests, so it cannot leak hidden files."""

import asyncio
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from textwrap import indent
from typing import TYPE_CHECKING

from arena_mcp.agents.compact import ROOT, compact
from arena_mcp.domain.challenge import NO_TEST_COMMAND, Challenge
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import TestNote

if TYPE_CHECKING:
    from arena_mcp.gateway import Model

SYSTEM_PROMPT = """\
You are a software engineer, working alone on a task in a repository. Nobody can answer questions.

1. Reproduce the problem, and read the code until you know its cause.
2. Fix the cause, in the style of the code around it. Cover the related cases, and change nothing unrelated.
3. Verify the fix: run your reproduction again, and the tests that cover what you changed.

Every file that you leave in the repository is part of your patch. Delete throwaway files, or keep them in ../scratch.
When you have finished, reply with a short summary and no tool call."""

_WRITTEN_TASKS = ("issues", "instance")
_MAX_FILES = 40
_MAX_LIKELY_FILES = 20
_MAX_FOLDERS = 15
_MAX_TESTS = 20
_MAX_MESSAGE_CHARS = 1000
_MAX_FAILURE_CHARS = 3000
_TEST_AFFIX = re.compile(r"^test_?|[_.]?(tests?|spec)$")


@dataclass(frozen=True)
class Briefing:
    text: str
    test_command: str
    """A shell command to run from the repository's root."""
    passing: bool
    """The visible tests pass already, so passing them proves nothing."""
    excuses: bool = False
    """The text names failing tests that do not count, so the test command may still fail after a correct fix."""
    no_tests: bool = False
    """There are no visible tests yet, which most runners report as a failure."""
    wants_tests: bool = False
    """No test checks the task, so the text asks the agent to add some."""


def needs_short_prompts(model: "Model") -> bool:
    """A model without tool calls of its own is small. It reads slowly, and general advice only distracts it."""
    return model.tools == "prompted"


def system_prompt(custom: str | None, model: "Model") -> str | None:
    """The system prompt of both built-in agents. `custom` is a variant's own."""
    return custom or (None if needs_short_prompts(model) else SYSTEM_PROMPT)


async def brief(
    challenge: Challenge,
    files: list[str],
    failure_output: str,
    left_out: Iterable[TestNote] = (),
    *,
    failures: Sequence[TestNote] = (),
    hangs: bool = False,
    no_tests: bool = False,
    unverified: bool = False,
    limits: Limits | None = None,
    root: str = ROOT,
) -> Briefing:
    """`failure_output` is the visible tests' output, or empty if they pass. `failures` are the tests that fail in it.

    `left_out` may include hidden tests. `root` is where commands find the repository.
    `no_tests` says that there are no visible tests, and `unverified` that no test at all checks the task.
    """
    command = challenge.test_command
    build = challenge.build_command
    if build:
        command = f"({build}) && {command}"
    if challenge.workdir != ".":
        command = f"cd {shlex.quote(challenge.workdir)} && {command}"
    if challenge.kind in _WRITTEN_TASKS:
        return await _brief_written_task(challenge, files, command, limits, root)
    excused = _excused(left_out, failures, failure_output)
    failure = _describe_failure([test for test in failures if test.id not in excused], failure_output, hangs)
    mentions = f"{challenge.instructions}\n{failure}"
    parts = [
        challenge.instructions.strip(),
        _listing(files) if len(files) <= _MAX_FILES else await asyncio.to_thread(_overview, files, mentions),
        f"The tests (`{command}`) fail:\n{failure}"
        if failure
        else _without_failures(challenge, command, no_tests, unverified),
        "These tests do not count, and may go on failing:\n" + _names(excused) if excused else "",
        *_rules(challenge, limits, root),
    ]
    return Briefing("\n\n".join(filter(None, parts)), command, not failure, bool(excused), no_tests, unverified)


def _without_failures(challenge: Challenge, command: str, no_tests: bool, unverified: bool) -> str:
    if not no_tests:
        state = f"The {'' if unverified else 'visible '}tests (`{command}`) already pass."
    elif challenge.test_command == NO_TEST_COMMAND:
        state = "No test command is known for this repository."
    else:
        state = f"The repository has no tests yet. `{command}` runs any that you add."
    if not unverified:
        return f"{state} Tests that you cannot see decide the result."
    keep = "" if no_tests else " The existing tests must still pass."
    return f"{state} No test checks this task, so add tests that fail without your change and pass with it.{keep}"


async def _brief_written_task(
    challenge: Challenge, files: list[str], command: str, limits: Limits | None, root: str
) -> Briefing:
    """Finding the code to change is part of the task, so no file is suggested and no failure is shown."""
    parts = [
        challenge.instructions.strip(),
        _listing(files) if len(files) <= _MAX_FILES else await asyncio.to_thread(_overview, files, ""),
        f"`{command}` runs the existing tests. Some may fail for unrelated reasons. "
        "Tests that you cannot see decide the result.",
        *_rules(challenge, limits, root),
    ]
    return Briefing("\n\n".join(filter(None, parts)), command, passing=True, excuses=True)


def _rules(challenge: Challenge, limits: Limits | None, root: str) -> list[str]:
    build = challenge.build_command
    return [
        f"The tests use what `{build}` builds, so change the source and build again." if build else "",
        _conditions(limits, root) if limits else "",
        "Change the code. You may add tests, but changes to existing tests are discarded.",
    ]


def _conditions(limits: Limits, root: str) -> str:
    """In some sandboxes the root's path differs between lanes. It is then left out, so that all get the same text."""
    allowed = [
        count(limits.max_model_calls, "model call"),
        *([count(limits.max_tokens, "token")] if limits.max_tokens else []),
        *([f"${limits.max_cost_usd:g}"] if limits.max_cost_usd else []),
        f"{limits.timeout_seconds:g} s in all",
        f"{limits.command_timeout_seconds:g} s per command",
    ]
    folder = f"the repository's root ({root})" if root == ROOT else "the repository's root"
    return f"You work in {folder}. Limits: {', '.join(allowed)}."


def _describe_failure(failures: list[TestNote], output: str, hangs: bool) -> str:
    """As many failing tests as fit with their messages, then the names of the others. The output is the fallback."""
    if not any(test.message for test in failures) or hangs:
        shown = compact(output, _MAX_FAILURE_CHARS, advice="Run the tests to see more")
        return "\n".join(filter(None, [_names([test.id for test in failures]), shown]))
    parents = {test.id.rpartition("/")[0] for test in failures}
    failures = [test for test in failures if test.id not in parents or not _repeats_subtests(test, failures)]
    entries: list[str] = []
    for test in failures[:_MAX_TESTS]:
        message = compact(test.message, _MAX_MESSAGE_CHARS, advice="Run the test to see more")
        entry = f"{_names([test.id])}\n{indent(message, '  ')}".rstrip()
        if sum(map(len, entries)) + len(entry) > _MAX_FAILURE_CHARS:
            break
        entries.append(entry)
    if others := [test.id for test in failures[len(entries) :]]:
        entries.append(f"These also fail. Run them to see why:\n{_names(others)}")
    return "\n".join(entries)


def _repeats_subtests(parent: TestNote, failures: list[TestNote]) -> bool:
    """Go reports a test as failed when one of its subtests fails, with the same message."""
    subtests = "\n".join(test.message for test in failures if test.id.startswith(f"{parent.id}/"))
    return bool(subtests) and all(line.strip() in subtests for line in parent.message.splitlines())


def _names(tests: list[str]) -> str:
    more = [f"and {len(tests) - _MAX_TESTS:,} more"] if len(tests) > _MAX_TESTS else []
    return "\n".join([*(one_line(test, 200) for test in tests[:_MAX_TESTS]), *more])


def _excused(left_out: Iterable[TestNote], failures: Sequence[TestNote], output: str) -> list[str]:
    """The tests that do not count and that the visible run names. A hidden test is therefore never named."""
    visible = {test.id for test in failures}

    def shown(part: str) -> bool:
        return part in output and bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", output))

    failing = (note.id for note in left_out if note.outcome in ("failed", "flaky", "not_run"))
    return sorted(test for test in failing if test in visible or all(map(shown, re.split("::| > ", test))))


def _listing(files: list[str]) -> str:
    return "\n".join(["Files:", *sorted(files)])


def _overview(files: list[str], mentions: str) -> str:
    """For a repository too large to list: its main folders, and the files that the task or the failures mention."""
    lines = [f"The repository has {count(len(files), 'file')}. Search it with `git grep` or `git ls-files`."]
    lines += [f"{folder}/ ({count(size, 'file')})" for folder, size in _largest_folders(files)]
    lines += sorted((file for file in files if "/" not in file), key=lambda f: (f.startswith("."), f))[:_MAX_FOLDERS]
    if likely := _likely_files(files, mentions):
        lines += ["Files that may be involved:", *likely]
    return "\n".join(lines)


def _largest_folders(files: list[str]) -> list[tuple[str, int]]:
    """One level deep, or two where that still makes a short list."""
    parents = [file.split("/")[:-1] for file in files if "/" in file]
    sizes = Counter("/".join(parts[:2]) for parts in parents)
    if len(sizes) > _MAX_FOLDERS:
        sizes = Counter(parts[0] for parts in parents)
    return sorted(sorted(sizes.items(), key=lambda item: (-item[1], item[0]))[:_MAX_FOLDERS])


def _likely_files(files: list[str], mentions: str) -> list[str]:
    """Files whose path is mentioned, then files named like a mentioned file or word, unless the name is common."""
    paths = {word.strip(".") for word in re.findall(r"[\w./@+-]+", mentions)}
    endings = {path.split("/", skip)[-1] for path in paths for skip in range(path.count("/") + 1)}
    named = sorted(endings.intersection(files))
    subjects = {_subject(path) for path in paths if "." in path} | set(re.findall(r"\w{4,}", mentions.lower()))
    similar = [(subject, file) for file in files if (subject := _subject(file)) in subjects and file not in endings]
    shared = Counter(subject for subject, _ in similar)
    return (named + sorted(file for subject, file in similar if shared[subject] <= 4))[:_MAX_LIKELY_FILES]


def _subject(path: str) -> str:
    return _TEST_AFFIX.sub("", PurePosixPath(path).stem.lower())
