"""The task as every entrant gets it. It is made from what a fork holds, so nothing withheld can be in it."""

import asyncio
import re
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from arena_mcp.agents.compact import compact
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.text import count
from arena_mcp.domain.verdicts import TestNote

_MOST_FILES = 40
_MOST_LEADS = 20
_MOST_FOLDERS = 15
_MOST_EXCUSED = 20
_FAILURE_ROOM = 3000
_TEST_AFFIX = re.compile(r"^test_?|[_.]?(tests?|spec)$")


@dataclass(frozen=True)
class Briefing:
    text: str
    test_command: str
    """A shell line for the repository's root."""
    passing: bool
    """The visible tests pass already, so passing them proves nothing."""
    excuses: bool = False
    """It names failing tests that do not count, so the test command may fail after a right fix."""


async def brief(
    challenge: Challenge, files: list[str], failure_output: str, left_out: Iterable[TestNote] = ()
) -> Briefing:
    """`failure_output` is that of the visible tests, and empty if they pass. `left_out` may hold hidden tests."""
    command = challenge.test_command
    if challenge.workdir != ".":
        command = f"cd {shlex.quote(challenge.workdir)} && {command}"
    failure = compact(failure_output, _FAILURE_ROOM)
    clues = f"{challenge.instructions}\n{failure}"
    listing = _listing(files) if len(files) <= _MOST_FILES else await asyncio.to_thread(_overview, files, clues)
    tests = (
        f"The tests (`{command}`) fail:\n{failure}"
        if failure
        else f"The visible tests (`{command}`) already pass. Tests that you cannot see decide the result."
    )
    if excused := _excused(left_out, failure_output):
        more = [f"and {len(excused) - _MOST_EXCUSED:,} more"] if len(excused) > _MOST_EXCUSED else []
        tests += "\n".join(["\n\nThese tests do not count, and may go on failing:", *excused[:_MOST_EXCUSED], *more])
    text = f"{challenge.instructions.strip()}\n\n{listing}\n\n{tests}\n\nChange the code, not the tests."
    return Briefing(text, command, not failure, bool(excused))


def _excused(left_out: Iterable[TestNote], output: str) -> list[str]:
    """Only tests whose file and name the visible failure shows, so never a hidden one."""

    def shown(part: str) -> bool:
        return part in output and bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", output))

    failing = (note.id for note in left_out if note.outcome in ("failed", "flaky", "not_run"))
    return sorted(test for test in failing if all(map(shown, re.split("::| > ", test))))


def _listing(files: list[str]) -> str:
    return "\n".join(["Files:", *sorted(files)])


def _overview(files: list[str], clues: str) -> str:
    """For a repository too large to list: its shape, and the files that the task and the failures point at."""
    lines = [f"The repository has {count(len(files), 'file')}. Search it with `git grep` or `git ls-files`."]
    lines += [f"{folder}/ ({count(size, 'file')})" for folder, size in _largest_folders(files)]
    lines += sorted((file for file in files if "/" not in file), key=lambda f: (f.startswith("."), f))[:_MOST_FOLDERS]
    if leads := _leads(files, clues):
        lines += ["Files that may be involved:", *leads]
    return "\n".join(lines)


def _largest_folders(files: list[str]) -> list[tuple[str, int]]:
    """One level deep, or two where that still makes a short list."""
    parents = [file.split("/")[:-1] for file in files if "/" in file]
    sizes = Counter("/".join(parts[:2]) for parts in parents)
    if len(sizes) > _MOST_FOLDERS:
        sizes = Counter(parts[0] for parts in parents)
    return sorted(sorted(sizes.items(), key=lambda item: (-item[1], item[0]))[:_MOST_FOLDERS])


def _leads(files: list[str], clues: str) -> list[str]:
    """Files named by their path, then those named like one of them or like a word, if few are."""
    paths = {word.strip(".") for word in re.findall(r"[\w./@+-]+", clues)}
    endings = {path.split("/", skip)[-1] for path in paths for skip in range(path.count("/") + 1)}
    named = sorted(endings.intersection(files))
    subjects = {_subject(path) for path in paths if "." in path} | set(re.findall(r"\w{4,}", clues.lower()))
    alike = [(subject, file) for file in files if (subject := _subject(file)) in subjects and file not in endings]
    shared = Counter(subject for subject, _ in alike)
    return (named + sorted(file for subject, file in alike if shared[subject] <= 4))[:_MOST_LEADS]


def _subject(path: str) -> str:
    return _TEST_AFFIX.sub("", PurePosixPath(path).stem.lower())
