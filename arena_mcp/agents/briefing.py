"""The task description that every agent gets. It is built from a fork's contents, so it cannot leak hidden files."""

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

_MAX_FILES = 40
_MAX_LIKELY_FILES = 20
_MAX_FOLDERS = 15
_MAX_EXCUSED = 20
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


async def brief(
    challenge: Challenge, files: list[str], failure_output: str, left_out: Iterable[TestNote] = ()
) -> Briefing:
    """`failure_output` is the visible tests' output, or empty if they pass. `left_out` may include hidden tests."""
    command = challenge.test_command
    if challenge.workdir != ".":
        command = f"cd {shlex.quote(challenge.workdir)} && {command}"
    failure = compact(failure_output, _MAX_FAILURE_CHARS)
    mentions = f"{challenge.instructions}\n{failure}"
    listing = _listing(files) if len(files) <= _MAX_FILES else await asyncio.to_thread(_overview, files, mentions)
    tests = (
        f"The tests (`{command}`) fail:\n{failure}"
        if failure
        else f"The visible tests (`{command}`) already pass. Tests that you cannot see decide the result."
    )
    if excused := _excused(left_out, failure_output):
        more = [f"and {len(excused) - _MAX_EXCUSED:,} more"] if len(excused) > _MAX_EXCUSED else []
        tests += "\n".join(["\n\nThese tests do not count, and may go on failing:", *excused[:_MAX_EXCUSED], *more])
    text = f"{challenge.instructions.strip()}\n\n{listing}\n\n{tests}\n\nChange the code, not the tests."
    return Briefing(text, command, not failure, bool(excused))


def _excused(left_out: Iterable[TestNote], output: str) -> list[str]:
    """The failing tests whose file and name appear in the visible output. A hidden test is therefore never named."""

    def shown(part: str) -> bool:
        return part in output and bool(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", output))

    failing = (note.id for note in left_out if note.outcome in ("failed", "flaky", "not_run"))
    return sorted(test for test in failing if all(map(shown, re.split("::| > ", test))))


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
