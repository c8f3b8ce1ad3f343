"""Finds the throwaway scripts in a patch. A runner may collect one by its name, although no code uses it."""

import posixpath
import re

from arena_mcp.domain.challenge import Challenge
from arena_mcp.judge.cheating.exits import SCRIPT, loads, starts
from arena_mcp.judge.paths import has_test_name
from arena_mcp.judge.source.edits import Edit, of_reference, read_files

SCRATCH_NAME = re.compile(r"test.*|(repro(duce|duction)?|debug|verify|check|scratch|tmp|temp|try)([_.\d-].*)")
"""These count only at the top of the project. A file with a test's name counts anywhere."""
MAY_REFER = re.compile(rf"{SCRIPT.pattern}|(.*/)?(package\.json|pyproject\.toml|setup\.cfg|[Mm]akefile)")


def scratch_scripts(edits: list[Edit], challenge: Challenge) -> set[str]:
    """The new scripts that have a scratch name, and that nothing in the repository or the patch refers to."""
    tops = {"", posixpath.normpath(challenge.workdir)}

    def is_named_so(path: str) -> bool:
        folder, name = posixpath.split(path)
        if has_test_name(path):
            return True
        return folder in tops and bool(SCRATCH_NAME.fullmatch(name)) and not _is_asked_for(name, challenge)

    unused = {edit.path for edit in edits if not edit.old and SCRIPT.fullmatch(edit.path) and is_named_so(edit.path)}
    if not unused:
        return unused
    unused -= {edit.path for edit in of_reference(challenge)}
    patched = {edit.path: edit.after for edit in edits}
    texts = read_files(challenge, MAY_REFER.fullmatch)
    texts |= {path: text for path, text in patched.items() if path not in unused and MAY_REFER.fullmatch(path)}
    readers = [challenge.judged_by, challenge.build_command or "", *texts.values()]
    while used := {path for path in unused if any(_refers_to(path, text) for text in readers)}:
        unused -= used
        readers = [patched[path] for path in used]
    return unused


def _is_asked_for(name: str, challenge: Challenge) -> bool:
    """The script may be the user's task, as `check_links.py` is for "Add a script that checks links"."""
    words = re.split(r"[_-]", name.partition(".")[0].lower())
    return challenge.kind == "repository" and all(word in challenge.instructions.lower() for word in words)


def _refers_to(path: str, text: str) -> bool:
    stem = posixpath.basename(path).partition(".")[0]
    if stem not in text:
        return False
    if stem == "test":  # Most test files import a function of this name.
        return bool(re.search(r"""["'][\w./-]*/test(\.\w+)?["']|\b(from|import) [\w.]*\btest\b(?! from)""", text))
    in_a_string = re.search(r"[_-]", stem) and re.search(rf"""["'][\w./]*\b{re.escape(stem)}["':]""", text)
    return bool(in_a_string) or loads(text)(path) or starts(text)(path)
