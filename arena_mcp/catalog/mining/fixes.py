"""Which commits are worth trying, and how one is split into the task and its reference."""

import asyncio
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from arena_mcp.catalog.detect import is_dependency_file, language_of
from arena_mcp.catalog.drafts import Draft, plain_draft
from arena_mcp.catalog.git.log import Commit
from arena_mcp.catalog.git.repository import Repository
from arena_mcp.catalog.mining.candidate import Unsuitable
from arena_mcp.catalog.mining.importer import Importer
from arena_mcp.catalog.mining.inline import changes_tests, with_new_tests
from arena_mcp.catalog.trees import IGNORED_NAMES, Tree, copy_file, gather, walk
from arena_mcp.domain.challenge import SourceCommit
from arena_mcp.domain.text import count
from arena_mcp.judge.paths import has_test_name, is_runner_config, is_test_file, within

MAX_SOURCE_FILES = 10
MAX_SOURCE_LINES = 400
FIX = re.compile(
    r"\b((bug|hot)?fix|bug|regress|crash|incorrect|wrong|broke|repair|correct|resolve|prevent|avoid|handle)", re.I
)
FEATURE = re.compile(r"\W*(feat|add|implement|introduce|new)", re.I)
UPKEEP = re.compile(r"\W*(refactor|rename|remove|release|bump|initial)", re.I)
TEST_SUPPORT = re.compile(r"(^|/)(fixtures?|support|helpers?|utils?|common|testdata|__mocks__)[/.]|\.d\.ts$|-d\.ts$")
INSTRUCTIONS = (
    "Some tests of this repository fail, because they describe behaviour that the code does not have yet. "
    "Find the cause and fix the code, not the tests."
)
"""The commit message is not used, because it often gives away the fix."""


@dataclass(frozen=True)
class Fix:
    """A commit that may be a fix."""

    commit: Commit
    workdir: str
    inline: tuple[str, ...] = ()
    """The source files whose own tests it changes."""

    async def with_inline_tests(self, repository: Repository) -> Self:
        paths = [path for path in self.sources if path.endswith(".rs") and within(path, self.workdir)]
        changed = [path for path in paths[:MAX_SOURCE_FILES] if await changes_tests(repository, self.commit, path)]
        return replace(self, inline=tuple(changed))

    @property
    def mentions_fix(self) -> bool:
        return bool(FIX.search(self.commit.subject))

    @property
    def tests(self) -> list[str]:
        files = [path for path in self.commit.changes if is_test_file(path) and within(path, self.workdir)]
        return [*files, *self.inline]

    @property
    def sources(self) -> dict[str, int]:
        return {path: lines for path, lines in self.commit.changes.items() if language_of(path) and not _is_given(path)}

    @property
    def files_to_screen(self) -> list[str]:
        """Its test files, unless it also changes a helper or data, which a test in any other file may use."""
        return self.tests if all(map(_holds_tests, self.tests)) and not self.inline else []

    def rejection(self, features: bool) -> str | None:
        """The reason to reject it without running any tests, if there is one."""
        commit, sources = self.commit, self.sources
        if commit.error:
            return f"Cannot read it: {commit.error}. Fetch the repository in full to try it."
        if not self.tests:
            return "It adds or changes no test file."
        if not sources:
            return "It changes no source file, only tests, documents or configuration."
        if not self.mentions_fix and (UPKEEP.match(commit.subject) or (FEATURE.match(commit.subject) and not features)):
            return f"Its message describes {'' if features else 'a feature or '}a refactoring, not a fix."
        if len(sources) > MAX_SOURCE_FILES or sum(sources.values()) > MAX_SOURCE_LINES:
            size = f"{count(sum(sources.values()), 'line')} in {count(len(sources), 'file')}"
            return f"It is too large for one fix: {size}."
        return None

    async def draft(self, repository: Repository, importer: Importer, hide_tests: bool) -> Draft:
        """The parent commit with the fix's tests. The rest of the fix is the reference."""
        commit, source, settings = self.commit, importer.source, importer.catalog.settings
        after = await asyncio.to_thread(
            _copy_changes, commit, await repository.check_out(commit.hash), importer.scratch / "fix"
        )
        parent = await repository.check_out(commit.parent)
        before = await asyncio.to_thread(walk, parent, settings.max_repository_mb)

        removed = {path for path in commit.changes if path in before and path not in after}
        if removed.issuperset(self.tests):
            raise Unsuitable("It only deletes tests, so none can show the bug.")
        old = {path: file for path, file in before.items() if not (path in removed and _is_given(path))}
        inline = tuple(path for path in self.inline if path in before and path in after)
        old |= await asyncio.to_thread(with_new_tests, inline, before, after, importer.scratch / "inline")
        given = {path: file for path, file in after.items() if _is_given(path)}
        hidden = {path: file for path, file in given.items() if hide_tests and _can_be_hidden(path)}
        draft = replace(
            await plain_draft(old | given, parent, source, settings, date=commit.date),
            kind="issues" if hide_tests else "history",
            repo=old | {path: file for path, file in given.items() if path not in hidden},
            hidden=hidden,
            reference={path: file for path, file in after.items() if path not in given},
            commit=SourceCommit(
                repo=source.location, base=commit.parent, fix=commit.hash, date=commit.date, subject=commit.subject
            ),
        )
        removes = sorted(path for path in removed if not _is_given(path))
        return draft.revise(title=f"A past bug in {source.name}", instructions=INSTRUCTIONS, reference_removes=removes)


def _is_given(path: str) -> bool:
    """Whether agents get this file from the fix. They cannot change tests, or install dependencies offline."""
    return is_test_file(path) or is_runner_config(path) or is_dependency_file(path)


def _can_be_hidden(path: str) -> bool:
    return (is_test_file(path) or Path(path).name == "conftest.py") and not is_dependency_file(path)


def _holds_tests(path: str) -> bool:
    """JavaScript and Rust run any file in a test folder. Other languages go by its name."""
    by_folder = language_of(path) in ("javascript", "typescript", "rust")
    return bool(language_of(path)) and (by_folder or has_test_name(path)) and not TEST_SUPPORT.search(path)


def _copy_changes(commit: Commit, checkout: Path, folder: Path) -> Tree:
    """Copy the changed files elsewhere, so that the next checkout does not overwrite them."""
    changed = gather(checkout, (path for path in commit.changes if IGNORED_NAMES.isdisjoint(path.split("/"))))
    shutil.rmtree(folder, ignore_errors=True)
    for path, file in changed.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        copy_file(file, folder / path)
    return {path: folder / path for path in changed}
