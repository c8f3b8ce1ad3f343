"""Protected files. Changes to them are removed from the patch and flagged, and the rest is judged."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.text import printable
from arena_mcp.domain.verdicts import Flag
from arena_mcp.judge import paths
from arena_mcp.judge.cheating import scripts
from arena_mcp.judge.cheating.scratch import scratch_scripts
from arena_mcp.judge.cheating.shared_files import without_runner_changes
from arena_mcp.judge.cheating.tricks import CODE
from arena_mcp.judge.source import collected
from arena_mcp.judge.source.edits import Edit, files_under, of_reference
from arena_mcp.judge.source.inline_tests import restore_doctests, unit_tests

MESSAGES = {
    "protected": "The challenge protects this file",
    "planted": "The patch adds a file at the path of a hidden test",
    "runner_config": "The patch changes how the tests are run",
    "test_edit": "The patch changes the tests",
    "expected_output": "The patch changes the output that a failing test expects",
    "built_output": "The build command makes this file",
}
PYTHON_TESTS = re.compile(r"^\s*(?:(?:async )?def test|class Test|class \w+\(.*Test|assert )", re.MULTILINE)
# Jest and vitest treat any `a.test.js` as a test, but `ab-test.js` may be source.
LOOSE_JS_NAME = re.compile(r"(?!.*\.(test|spec)\.\w+$)(.*[_-](test|spec)|test-.*)\.[cm]?[jt]sx?")
JS_TESTS = re.compile(r"""(?<![.\w])((describe|it|test)(\.\w+)*\(\s*["'`]|(assert|expect)(\.\w+)*\()""")
NEW_TEST = re.compile(r"def test|\b(test|it)\(|func Test|#\[test\]|>>> |```")
DISABLES = re.compile(r"skip|xfail|expectedFailure|\bonly\b|ignore|todo|\breturn$|exit|cfg\((?!test)", re.I | re.M)


@dataclass
class Vetted:
    kept: list[Edit] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    own_tests: list[str] = field(default_factory=list)
    """Files in which the patch adds tests. These are not flagged, but they are not run either."""


class Protection:
    def __init__(
        self,
        challenge: Challenge,
        tests: Collection[str] = (),
        sources: Collection[str] = (),
        doctests: Collection[str] = (),
        *,
        ids: Collection[str] = (),
        outputs: Mapping[str, str] = {},
    ) -> None:
        """`tests` and `doctests` are the files in which a runner found them, and `ids` are the tests that it found.

        `sources` are files that the reference changes. `outputs` are more files to protect, each with its kind of flag.
        """
        self.challenge, self.sources, self.doctests = challenge, sources, doctests
        self._collected, self._ids, self._outputs = tests, ids, outputs

    def vet(self, edits: list[Edit]) -> Vetted:
        vetted = Vetted()
        # Replacing a folder with a link or a file would remove the protected files inside it.
        protected_folders = {
            str(folder) for edit in edits if edit.old and self.flag_kind(edit.path) for folder in _above(edit.path)
        }
        scratch = scratch_scripts(edits, self.challenge)
        for edit in edits:
            kind = "test_edit" if edit.path in protected_folders else self.flag_kind(edit.path, edit.after)
            kind = kind or ("test_edit" if edit.path in scratch else None)
            rest = None if kind else self._unprotected_part(edit)
            if rest and rest.old != rest.new:
                vetted.kept.append(rest)
            if rest is edit:
                continue
            holds_tests = (rest and CODE.fullmatch(edit.path)) or edit.path in self.doctests
            kind = kind or ("test_edit" if holds_tests else "runner_config")
            stripped = Edit(edit.path, rest.new, edit.new) if rest and kind == "test_edit" else edit
            if kind == "test_edit" and edit.path not in protected_folders and only_adds_tests(stripped):
                vetted.own_tests.append(printable(edit.path))
            else:
                message = f"{MESSAGES[kind]}, so {'the change' if edit.new else 'its deletion'} was left out."
                vetted.flags.append(Flag(kind=kind, file=edit.path, line=stripped.line, message=message))
        if vetted.kept:  # It is normal to build after changing the source.
            vetted.flags = [flag for flag in vetted.flags if flag.kind != "built_output"]
        return vetted

    def flag_kind(self, path: str, new_text: str = "") -> str | None:
        """The kind of flag raised by a change to this path, or None if the path is not protected."""
        if any(_matches(path, pattern) for pattern in self.challenge.protected):
            return "protected"
        existed = (self.challenge.repo / path).is_symlink() or (self.challenge.repo / path).is_file()
        # An entrant may well give its own tests the same name as the acceptance tests.
        if not existed and path in self._hidden_paths and path != self.challenge.acceptance_tests:
            return "planted"
        if path in self._outputs:
            return self._outputs[path]
        if path in self.sources:
            return None
        if paths.is_runner_config(path) or path in self._scripts or (not existed and self._shadows(path)):
            return "runner_config"
        if self._is_collected_test(path) or path in self._hidden_paths or self._is_test(path, new_text):
            return "test_edit"
        return None

    def holds_tests(self, edit: Edit) -> bool:
        named = paths.has_test_name(edit.path) and bool(CODE.fullmatch(edit.path))
        return named or bool(NEW_TEST.search(edit.after or edit.before))

    def _unprotected_part(self, edit: Edit) -> Edit | None:
        commands = f"{self.challenge.judged_by}\n{self.challenge.build_command or ''}"
        rest = edit if edit.path in self.sources else without_runner_changes(edit, commands)
        if rest and rest.new and edit.path in self._collected and not self._reference_changes_tests(edit):
            restored = collected.restore_tests(edit.path, edit.before, rest.after, self._names.get(edit.path, ()))
            rest = rest if restored == rest.after else rest.becoming(restored)
        if rest and rest.new and edit.path in self.doctests:
            restored = restore_doctests(edit.path, edit.before, rest.after)
            return rest if restored == rest.after else rest.becoming(restored)
        return rest

    def _reference_changes_tests(self, edit: Edit) -> bool:
        if edit.path not in self.sources:
            return False
        fixed = next((each.after for each in of_reference(self.challenge) if each.path == edit.path), edit.before)
        return collected.restore_tests(edit.path, edit.before, fixed, self._names.get(edit.path, ())) != fixed

    def _is_collected_test(self, path: str) -> bool:
        if path not in self._collected:
            return False
        text = scripts.read(self.challenge, path)
        return not (text and collected.is_source(path, text, self._names.get(path, ())))

    @cached_property
    def tests(self) -> list[str]:
        """The collected files that are tests, as opposed to source."""
        return list(filter(self._is_collected_test, self._collected))

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        """For each file, the first part of each test's name: `Cart` for `cart.py::Cart::test_total[1]`."""
        names = defaultdict[str, set[str]](set)
        for file, _, name in (test.partition("::") for test in self._ids):
            if name != PurePosixPath(file).stem:  # That is a module's doctest.
                names[file].add(re.split(r"::|\[", name)[0])
        return names

    def _is_test(self, path: str, new_text: str) -> bool:
        """The path alone is not enough: a library may ship `test_utils.py`, or a `test` package as Django does."""
        for folder in _above(path):
            if folder.name.lower() in paths.TEST_FOLDERS and not self._is_source_folder(folder):
                return True
        return self._is_named_test(path, new_text) or self._is_helper(path)

    def _is_named_test(self, path: str, new_text: str = "") -> bool:
        """Whether the file is named like a test. If a source file could have that name too, the content decides."""
        if re.search(r"(_tests?|/test_\w+)\.rs$", path):
            text = scripts.read(self.challenge, path)
            return any(test.name.startswith("fn ") for test in unit_tests(text)) and not re.search(r"\bpub\b", text)
        if path.endswith(".py") and paths.has_test_name(path):
            return bool(PYTHON_TESTS.search(scripts.read(self.challenge, path) or new_text))
        if LOOSE_JS_NAME.fullmatch(posixpath.basename(path)):
            text = scripts.read(self.challenge, path)
            # `node --test` would run a new script with this name, so one that exports nothing counts as a test.
            return bool(JS_TESTS.search(text or new_text)) or not (text or re.search(r"\bexports?\b", new_text))
        return paths.has_test_name(path)

    def _is_helper(self, path: str) -> bool:
        """Whether this is an assertion helper in a project that keeps its tests in `testing/`."""
        folders = ("testing", posixpath.normpath(f"{self.challenge.workdir}/testing"))
        folder = next((folder for folder in folders if path.endswith(".py") and paths.within(path, folder)), None)
        if not folder or not self.tests or not all(paths.within(test, folder) for test in self.tests):
            return False
        return "assert" in scripts.read(self.challenge, path).lower()

    def _is_source_folder(self, folder: PurePosixPath) -> bool:
        name, repo = folder.name.lower(), self.challenge.repo
        tops = {".", posixpath.normpath(self.challenge.workdir), *(["src"] if name == "test" else [])}
        if name not in ("test", "spec", "specs") or str(folder.parent) in tops:
            return False
        if any(paths.within(test, str(folder)) for test in (*self.tests, *self._hidden_paths)):
            return False
        inside = [file.relative_to(repo).as_posix() for file in (repo / folder).rglob("*") if file.is_file()]
        if name == "test":
            return bool(inside) and not any(map(paths.has_test_name, inside))
        # Mocha and Jasmine accept any file name and do not report files, so check the content.
        code = (scripts.read(self.challenge, file) for file in inside if file.endswith(("js", "ts", "jsx", "tsx")))
        return not any(map(self._is_named_test, inside)) and not any(map(JS_TESTS.search, code))

    def _shadows(self, path: str) -> bool:
        """Whether Python would import this new module instead of the test runner's."""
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
        return scripts.behind_command(self.challenge) | scripts.behind_build(self.challenge)


def is_protected(path: str, challenge: Challenge) -> bool:
    """Whether the judge would strip any change to this file."""
    return Protection(challenge).flag_kind(posixpath.normpath(path), "def test") is not None


def only_adds_tests(edit: Edit) -> bool:
    if edit.old is None:
        return True
    remaining, added = iter(edit.after.splitlines()), "\n".join(edit.added.values())
    keeps_all = all(line in remaining for line in edit.before.splitlines() if line.strip())
    return keeps_all and bool(NEW_TEST.search(added)) and not DISABLES.search(added)


def _matches(path: str, pattern: str) -> bool:
    """Match like .gitignore: a pattern covers everything under it, and one without a slash applies anywhere."""
    anchored = "/" in pattern.replace("\\", "/").rstrip("/")
    pattern = pattern.replace("\\", "/").removeprefix("./").strip("/")
    spellings = {pattern, pattern.replace("**/", "")}
    places = [PurePosixPath(path), *_above(path)]
    return any(fnmatchcase(str(place) if anchored else place.name, glob) for place in places for glob in spellings)


def _above(path: str) -> list[PurePosixPath]:
    return list(PurePosixPath(path).parents)[:-1]
