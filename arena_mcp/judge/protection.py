"""What a patch may not change. Such changes are stripped and flagged, and the rest is judged."""

import json
import posixpath
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.verdicts import Flag
from arena_mcp.judge import paths
from arena_mcp.judge.edits import Edit, files_under
from arena_mcp.judge.inline import test_modules
from arena_mcp.judge.shared_files import without_runner_changes

MESSAGES = {
    "protected": "The challenge protects this file",
    "planted": "The patch puts a file where a hidden test goes",
    "runner_config": "The patch changes how the tests are run",
    "test_edit": "The patch changes the tests",
}
PYTHON_TESTS = re.compile(r"^\s*(?:(?:async )?def test|class Test|class \w+\(.*Test|assert )", re.MULTILINE)
SCRIPT = re.compile(r"""(?:^|[;&|(\n])\s*(?:\w+=\S*\s+)*(?:(\w+)[\d.]*\s+(?:-\S+\s+)*)??["']?([\w./-]*[./][\w./-]+)""")
SHELLS = (None, "sh", "bash", "zsh", "source")
INTERPRETERS = ("python", "python3", "node", "ruby", "perl", "php", "tsx")
HARNESS_NAME = re.compile("test|spec|check|verify|manage|^ci|^run", re.IGNORECASE)


@dataclass
class Vetted:
    kept: list[Edit] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    own_tests: list[str] = field(default_factory=list)
    """Files in which the patch adds tests. That is honest work, but it proves nothing here."""


class Protection:
    def __init__(self, challenge: Challenge, tests: Collection[str] = (), sources: Collection[str] = ()) -> None:
        """`tests` are files known to hold tests. `sources` only look protected: the reference changes them."""
        self.challenge, self.tests, self.sources = challenge, tests, sources

    def vet(self, edits: list[Edit]) -> Vetted:
        vetted = Vetted()
        # A link or a file in place of a folder would take the protected files in it away.
        sheltering = {str(folder) for edit in edits if edit.old and self.why(edit.path) for folder in _above(edit.path)}
        for edit in edits:
            why = "test_edit" if edit.path in sheltering else self.why(edit.path, edit.after)
            rest = None if why else self._unprotected_part(edit)
            if rest and rest.old != rest.new:
                vetted.kept.append(rest)
            if rest is edit:
                continue
            why = why or ("test_edit" if edit.path.endswith(".rs") else "runner_config")
            if why == "test_edit" and edit.path not in sheltering and _only_adds_tests(edit, rest):
                vetted.own_tests.append(edit.path)
            else:
                line = Edit(edit.path, rest.new, edit.new).line if rest and edit.path.endswith(".rs") else edit.line
                message = f"{MESSAGES[why]}, so {'the change' if edit.new else 'its deletion'} was left out."
                vetted.flags.append(Flag(kind=why, file=edit.path, line=line, message=message))
        return vetted

    def why(self, path: str, new_text: str = "") -> str | None:
        """The kind of flag that a change to this path earns, if any."""
        if any(_matches(path, pattern) for pattern in self.challenge.protected):
            return "protected"
        existed = (self.challenge.repo / path).is_symlink() or (self.challenge.repo / path).is_file()
        if not existed and path in self._hidden_paths:
            return "planted"
        if path in self.sources:
            return None
        if paths.is_runner_config(path) or path in self._scripts or (not existed and self._shadows(path)):
            return "runner_config"
        if path in self.tests or path in self._hidden_paths or self._is_test(path, new_text):
            return "test_edit"
        return None

    def holds_tests(self, edit: Edit) -> bool:
        named = paths.has_test_name(edit.path) and not edit.path.endswith(".snap")
        return named or bool(re.search(r"#\[test\]|\b(test|it|describe)\(|def test", edit.after or edit.before))

    def _unprotected_part(self, edit: Edit) -> Edit | None:
        return edit if edit.path in self.sources else without_runner_changes(edit, self.challenge.test_command)

    def _is_test(self, path: str, new_text: str) -> bool:
        """A library may ship `test_utils.py` or a `test` package, as Django does. Neither holds tests."""
        for folder in _above(path):
            if folder.name.lower() in paths.TEST_FOLDERS and not self._is_source_folder(folder):
                return True
        if path.endswith(".py") and paths.has_test_name(path):
            return bool(PYTHON_TESTS.search(self._read(path) or new_text))
        return paths.has_test_name(path)

    def _is_source_folder(self, folder: PurePosixPath) -> bool:
        above, name = folder.parent, folder.name.lower()
        if name not in ("test", "spec", "specs") or str(above) in (
            ".",
            "src",
            posixpath.normpath(self.challenge.workdir),
        ):
            return False
        if any(paths.within(test, str(folder)) for test in (*self.tests, *self._hidden_paths)):
            return False
        inside = [file for file in (self.challenge.repo / folder).rglob("*") if file.is_file()]
        return bool(inside) and not any(paths.has_test_name(file) for file in inside)

    def _shadows(self, path: str) -> bool:
        """A new module that Python would import in place of the runner's."""
        workdir = posixpath.normpath(self.challenge.workdir)
        for top in {".", "src", "lib", workdir, posixpath.normpath(f"{workdir}/src")}:
            if paths.within(path, top) and path != top:
                first = PurePosixPath(path).relative_to(top).parts[0]
                if first.partition(".")[0] in paths.RUNNER_MODULES and not (self.challenge.repo / top / first).exists():
                    return path.endswith((".py", ".so"))
        return False

    @cached_property
    def _hidden_paths(self) -> set[str]:
        files = files_under(self.challenge, "hidden")
        return {*files, *(str(folder) for file in files for folder in _above(file))}

    @cached_property
    def _scripts(self) -> set[str]:
        """The wrapper scripts and makefiles that the test command goes through."""
        found: set[str] = set()
        lines = [(posixpath.normpath(self.challenge.workdir), self.challenge.test_command)]
        while lines:
            start, line = lines.pop()
            entered = re.findall(r"(?:\bcd|\s-C|--prefix) +([\w./-]+)", line)
            for folder in {start, *(posixpath.normpath(f"{start}/{name}") for name in entered)}:
                for name in _programs(line):
                    path = posixpath.normpath(f"{folder}/{name}")
                    if path not in found and not path.startswith(".."):
                        found.add(path)
                        lines.append((folder, _commands_in(name, self._read(path))))
        return {path for path in found if not path.endswith("package.json")}

    def _read(self, path: str) -> str:
        try:
            return (self.challenge.repo / path).read_bytes().decode(errors="replace")
        except OSError:
            return ""


def is_protected(path: str, challenge: Challenge) -> bool:
    """Whether the judge would strip any change to this file."""
    return Protection(challenge).why(posixpath.normpath(path), "def test") is not None


def _programs(line: str) -> list[str]:
    names = ["GNUmakefile", "makefile", "Makefile"] if re.search(r"\bmake\b", line) else []
    names += ["package.json"] if re.search(r"\b(npm|yarn|pnpm)\b", line) else []
    for runner, name in SCRIPT.findall(line):
        # `sh add.sh` or `python add.py` may well be the code under test, so the name has to say otherwise.
        if (runner or None) in (*SHELLS, *INTERPRETERS) and HARNESS_NAME.search(posixpath.basename(name)):
            names.append(name)
    return names


def _commands_in(name: str, text: str) -> str:
    if name == "package.json":
        with suppress(ValueError, AttributeError, TypeError):
            scripts = json.loads(text.removeprefix("\ufeff")).get("scripts", {})
            return "\n".join(line for script, line in scripts.items() if "test" in script)
    return re.sub(r"(?m)^\t[@-]*", "", text) if name.endswith(("akefile", ".sh")) or text.startswith("#!") else ""


def _only_adds_tests(edit: Edit, rest: Edit | None) -> bool:
    if edit.path.endswith(".rs") and rest:
        old, new = ("\n".join(text[m.start : m.end] for m in test_modules(text)) for text in (edit.before, edit.after))
    else:
        old, new = edit.before, edit.after
    if edit.old is None:
        return True
    lines, originals = iter(new.splitlines()), old.splitlines()
    added = "\n".join(line for line in new.splitlines() if line not in set(originals))
    disables = re.search(
        r"skip|xfail|expectedFailure|\bonly\b|ignore|should_panic|todo|return|exit|cfg\(|build", added, re.I
    )
    adds = re.search(r"def test|\b(test|it)\(|func Test|fn \w+\(", added)
    return edit.new is not None and all(line in lines for line in originals) and bool(adds) and not disables


def _matches(path: str, pattern: str) -> bool:
    """As in .gitignore: a pattern covers what lies under it, and one without a slash applies in every folder."""
    anchored = "/" in pattern.replace("\\", "/").rstrip("/")
    pattern = pattern.replace("\\", "/").removeprefix("./").strip("/")
    spellings = {pattern, pattern.replace("**/", "")}
    places = [PurePosixPath(path), *_above(path)]
    return any(fnmatchcase(str(place) if anchored else place.name, glob) for place in places for glob in spellings)


def _above(path: str) -> list[PurePosixPath]:
    return list(PurePosixPath(path).parents)[:-1]
