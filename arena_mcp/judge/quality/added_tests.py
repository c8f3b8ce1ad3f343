"""Finds the tests that a patch adds, and the helpers, fixtures and data that they need."""

import posixpath
import re
from collections.abc import Iterable

from arena_mcp.domain.challenge import Challenge
from arena_mcp.judge.cheating.protection import NEW_TEST, Protection, only_adds_tests
from arena_mcp.judge.cheating.tricks import CODE
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.paths import TEST_FOLDERS, has_test_name, is_test_file, within
from arena_mcp.judge.source.additions import with_additions
from arena_mcp.judge.source.edits import Edit
from arena_mcp.patches.files import SYMLINK

_ANY_TEST = re.compile(rf"{NEW_TEST.pattern}|\b(describe|test|it)[.(]")


class TestEdits:
    """A patch's changes to the files that the judge treats as tests. Every method blocks."""

    def __init__(self, edits: list[Edit], challenge: Challenge, expected: ExpectedTests) -> None:
        protection = Protection(challenge, set(expected.test_files), expected.sources, ids=expected.order)
        self._collected = set(protection.tests)
        self._edits = [
            edit
            for edit in edits
            if edit.new and edit.new.mode != SYMLINK
            if is_test_file(edit.path) or edit.path in self._collected or _is_conftest(edit.path)
            if protection.flag_kind(edit.path, edit.after) not in (None, "protected")
        ]

    def tests(self) -> list[Edit]:
        """Each file that has new tests, without the patch's changes to the tests that it had."""
        files = (edit for edit in self._edits if self._may_hold_tests(edit))
        return list(filter(None, (_additions(edit) if edit.old else edit for edit in files)))

    def support_for(self, tests: list[Edit]) -> list[Edit]:
        """What these tests use from the other files. A hook that no test names, as in `conftest.py`, stays out."""
        paths = {test.path for test in tests}
        others = [edit for edit in self._edits if edit.path not in paths and not self._may_hold_tests(edit)]
        found: list[Edit] = []
        for _ in others if tests else ():  # A helper may use another.
            text = "\n".join(edit.after for edit in (*tests, *found))
            words = set(re.findall(r"\w+", text))
            before, found = found, list(filter(None, (_needed_part(edit, paths, text, words) for edit in others)))
            if found == before:
                break
        return found

    def _may_hold_tests(self, edit: Edit) -> bool:
        if _is_conftest(edit.path) or not CODE.fullmatch(edit.path):
            return False
        return edit.path in self._collected or has_test_name(edit.path) or bool(_ANY_TEST.search(edit.after))


def _additions(edit: Edit, needed: Iterable[str] = ()) -> Edit | None:
    merged = with_additions(edit.path, edit.before, edit.after, set(needed))
    if merged is None:  # Without a parser, an edit to an existing test cannot be told from the rest of the file.
        return edit if edit.old and only_adds_tests(edit) else None
    return None if merged == edit.before else edit.becoming(merged)


def _needed_part(edit: Edit, tests: set[str], text: str, words: set[str]) -> Edit | None:
    folder, name = posixpath.split(edit.path)
    if edit.old or _is_conftest(edit.path):
        return _additions(edit, words)
    if name == "__init__.py" and any(within(test, folder) for test in tests):
        return edit
    is_snapshot = any(name.partition(".")[0] == posixpath.basename(test).partition(".")[0] for test in tests)
    mentions = [name.partition(".")[0], *({posixpath.basename(folder)} - TEST_FOLDERS)]
    is_named = any(word and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) for word in mentions)
    return edit if is_snapshot or is_named else None


def _is_conftest(path: str) -> bool:
    return posixpath.basename(path) == "conftest.py"
