"""The `history` mode: a challenge is a fix's parent commit plus its tests. The rest of the fix is the reference."""

import asyncio
import re
import shutil
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from arena_mcp.catalog.detect import is_dependency_file, language_of
from arena_mcp.catalog.drafts import Draft, plain_draft
from arena_mcp.catalog.git.repository import Repository
from arena_mcp.catalog.mining.importer import CandidateChallenge, Importer
from arena_mcp.catalog.trees import Tree, copy_file, walk
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import count, one_line, printable
from arena_mcp.judge.paths import is_runner_config, is_test_file, within

MAX_COMMITS = 3000
BATCH_SIZE = 200
MAX_SOURCE_FILES = 10
MAX_SOURCE_LINES = 400
FIX = re.compile(
    r"\b((bug|hot)?fix|bug|regress|crash|incorrect|wrong|broke|repair|correct|resolve|prevent|avoid|handle)", re.I
)
FEATURE = re.compile(r"\W*(feat|add|implement|introduce|new|refactor|rename|remove|release|bump|initial)", re.I)
INSTRUCTIONS = (
    "Some tests of this repository fail, because they describe behaviour that the code does not have yet. "
    "Find the cause and fix the code, not the tests."
)
"""The commit message is not used, because it often gives away the fix."""


@dataclass(frozen=True)
class Commit:
    hash: str
    parent: str
    subject: str
    changes: dict[str, int]
    """Lines added and removed in each file."""

    @property
    def name(self) -> str:
        return f"{self.hash[:8]} {printable(one_line(self.subject, 72))}"


async def candidates(importer: Importer) -> AsyncGenerator[CandidateChallenge]:
    source, settings = importer.source, importer.catalog.settings
    repository = await Repository.open(source, importer.scratch, settings, importer.emit, history=True)
    workdir, tries = source.workdir or ".", importer.tries
    commits = await _log(repository, workdir)
    for commit in await asyncio.to_thread(_in_order, commits, workdir):
        yield CandidateChallenge(commit.name, partial(_draft, commit, repository, importer))
        tries -= _rejection(commit, workdir) is None
        if not tries:
            return


async def _log(repository: Repository, workdir: str) -> list[Commit]:
    """List the commits that touch `workdir`, with all their files, since part of a fix may be outside it."""
    options = ["-z", "--no-merges", "--no-renames", "--numstat", "--full-diff", f"--max-count={MAX_COMMITS}"]
    options += ["--format=%x01%H %P%x02%s", "--encoding=UTF-8", f"--relative={repository.prefix}"]
    folder = f":(literal){Path(repository.prefix, workdir)}"
    log = await repository.git.run(repository.root, "log", *options, repository.head, "--", folder)
    commits = await asyncio.to_thread(lambda: list(_parse(log)))
    if not commits and workdir != ".":
        raise ArenaError(f'No commit changes "{workdir}". Give `workdir` relative to the repository\'s root.')
    return commits


def _parse(log: str) -> Iterator[Commit]:
    for entry in f"\0{log}".split("\0\x01")[1:]:
        header, *stats = entry.split("\0")
        hashes, _, subject = header.partition("\x02")
        rows = [stat.lstrip("\n").split("\t", 2) for stat in stats if stat.strip()]
        changes = {path: sum(int(lines) for lines in both if lines.isdigit()) for *both, path in rows}
        commit, _, parent = hashes.partition(" ")
        if parent:
            yield Commit(commit, parent, subject, changes)


def _in_order(commits: list[Commit], workdir: str) -> list[Commit]:
    """Put commits that mention a fix first within each batch. Newer batches go first, as old code seldom runs."""
    ranked = [
        (age // BATCH_SIZE, not FIX.search(commit.subject), age)
        for age, commit in enumerate(commits)
        if FIX.search(commit.subject) or (_tests(commit, workdir) and _sources(commit))
    ]
    return [commits[age] for *_, age in sorted(ranked)]


def _rejection(commit: Commit, workdir: str) -> str | None:
    """The reason to reject a commit without running any tests, if there is one."""
    sources = _sources(commit)
    if not _tests(commit, workdir):
        return "It adds or changes no test file."
    if not sources:
        return "It changes no source file, only tests, documents or configuration."
    if FEATURE.match(commit.subject) and not FIX.search(commit.subject):
        return "Its message describes a feature or a refactoring, not a fix."
    if len(sources) > MAX_SOURCE_FILES or sum(sources.values()) > MAX_SOURCE_LINES:
        return f"It is too large for one fix: {count(sum(sources.values()), 'line')} in {count(len(sources), 'file')}."
    return None


def _tests(commit: Commit, workdir: str) -> list[str]:
    return [path for path in commit.changes if is_test_file(path) and within(path, workdir)]


def _sources(commit: Commit) -> dict[str, int]:
    return {path: lines for path, lines in commit.changes.items() if language_of(path) and not _is_given(path)}


def _is_given(path: str) -> bool:
    """Whether agents get this file from the fix. They cannot change tests, or install dependencies offline."""
    return is_test_file(path) or is_runner_config(path) or is_dependency_file(path)


async def _draft(commit: Commit, repository: Repository, importer: Importer) -> Draft:
    source, settings = importer.source, importer.catalog.settings
    if rejection := _rejection(commit, source.workdir or "."):
        raise ArenaError(rejection)
    fixed = await asyncio.to_thread(walk, await repository.check_out(commit.hash), settings.max_repository_mb)
    changed = {path: fixed[path] for path in commit.changes if path in fixed}
    after = await asyncio.to_thread(_set_aside, changed, importer.scratch / "fix")
    parent = await repository.check_out(commit.parent)
    before = await asyncio.to_thread(walk, parent, settings.max_repository_mb)

    removed = {path for path in commit.changes if path in before and path not in after}
    repo = {path: file for path, file in before.items() if not (path in removed and _is_given(path))}
    repo |= {path: file for path, file in after.items() if _is_given(path)}
    reference = {path: file for path, file in after.items() if not _is_given(path)}
    draft = replace(await plain_draft(repo, parent, source, settings), kind="history", reference=reference)
    removes = sorted(path for path in removed if not _is_given(path))
    return draft.revise(title=f"A past bug in {source.name}", instructions=INSTRUCTIONS, reference_removes=removes)


def _set_aside(tree: Tree, folder: Path) -> Tree:
    """Copy the files elsewhere, so that the next checkout does not overwrite them."""
    shutil.rmtree(folder, ignore_errors=True)
    for path, file in tree.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        copy_file(file, folder / path)
    return {path: folder / path for path in tree}
