"""Where a new test file belongs, so that the project's runner finds it and its imports work."""

import posixpath
import re
from collections import Counter
from itertools import count

from arena_mcp.catalog.detect.package import Package
from arena_mcp.catalog.detect.project import detect_language, language_of
from arena_mcp.catalog.trees import Tree
from arena_mcp.judge.paths import has_test_name, in_test_folder

STEM = "acceptance"
ES_MODULE = re.compile(r"""^import\b.*["']|^import \{""", re.MULTILINE)
LANGUAGES = {
    "shell": re.compile(r"\A#!.*\b(ba)?sh\b"),
    "go": re.compile(r"^func Test", re.MULTILINE),
    "rust": re.compile(r"^\s*#\[[\w:]*test", re.MULTILINE),
    "python": re.compile(r"^\s*(async )?def \w+\(|^from [\w.]+ import ", re.MULTILINE),
    "javascript": re.compile(rf"\brequire\(|{ES_MODULE.pattern}|^(describe|test|it)\(", re.MULTILINE),
}
FIRST_TESTS = {
    "python": f"test_{STEM}.py",
    "javascript": f"{STEM}.test.js",
    "go": f"{STEM}_test.go",
    "rust": f"tests/{STEM}.rs",
}
"""The name in a project that has no tests to imitate."""
_RELATIVE_IMPORT = re.compile(r"""(?:\bfrom|\brequire\(|\bimport\(?)\s*["'](\.\.?(?:/[^"']*)?)["']""")
_SCRIPT_SUFFIX = re.compile(r"([._-](test|spec))?\.\w+$")


def new_test_path(repo: Tree, workdir: str, text: str = "") -> str:
    """A path that is not taken, for a test file with this text."""
    package = Package(repo, workdir)
    guesses = (language for language, pattern in LANGUAGES.items() if pattern.search(text))
    language = _family(next(guesses, None) or detect_language(repo, workdir))
    samples = _tests_in(package, language)
    if language == "python":
        name = _python_path(samples)
    elif language == "javascript":
        name = _javascript_path(package, samples, text)
    elif language == "go":
        name = posixpath.join(_go_folder(package, text), FIRST_TESTS["go"])
    else:
        name = FIRST_TESTS.get(language, f"test_{STEM}.sh")
    folder, name = posixpath.split(posixpath.normpath(f"{workdir}/{name}"))
    paths = (posixpath.join(folder, name.replace(STEM, f"{STEM}{n if n > 1 else ''}")) for n in count(1))
    return next(path for path in paths if path not in repo)


def _family(language: str | None) -> str:
    return "javascript" if language == "typescript" else language or ""


def _tests_in(package: Package, language: str) -> list[str]:
    """The existing tests, starting with those in the main folder of tests."""
    files = [name for name in sorted(package.files) if _family(language_of(name)) == language]
    tests = list(filter(has_test_name, files)) or list(filter(in_test_folder, files))
    sizes = Counter(map(posixpath.dirname, tests))
    return sorted(tests, key=lambda it: (not in_test_folder(it), it.count("/"), -sizes[posixpath.dirname(it)]))


def _python_path(samples: list[str]) -> str:
    folder, name = posixpath.split(samples[0] if samples else "")
    return posixpath.join(folder, f"{STEM}_test.py" if name.endswith("_test.py") else FIRST_TESTS["python"])


def _go_folder(package: Package, text: str) -> str:
    """The folder of the package that the tests declare."""
    declared = re.search(r"^package (\w+?)(_test)?\b", text, re.MULTILINE)
    files = sorted((name for name in package.files if name.endswith(".go")), key=lambda name: name.count("/"))
    same = (name for name in files if declared and re.search(rf"(?m)^package {declared[1]}\b", package.text(name)))
    return posixpath.dirname(next(same, ""))


def _javascript_path(package: Package, samples: list[str], text: str) -> str:
    folders = dict.fromkeys([*map(posixpath.dirname, samples), "", "test", "src"])
    folder = max(folders, key=lambda folder: _fit(package, folder, text))
    sample = next((it for it in samples if posixpath.dirname(it) == folder), samples[0] if samples else "")
    suffix = _SCRIPT_SUFFIX.search(sample)
    name = f"{STEM}{suffix[0]}" if suffix else FIRST_TESTS["javascript"]
    if not has_test_name(name) and not in_test_folder(f"{folder}/{name}"):
        name = name.replace(".", ".test.")
    stem, extension = posixpath.splitext(name)
    if text and extension in (".js", ".mjs", ".cjs"):
        extension = _module_extension(package, text, sample, extension)
    return posixpath.join(folder, stem + extension)


def _module_extension(package: Package, text: str, sample: str, usual: str) -> str:
    """Node takes a file's kind of module from its extension, or for `.js` from package.json."""
    is_module = bool(ES_MODULE.search(text))
    if (not is_module and "require(" not in text) or (
        sample and is_module == bool(ES_MODULE.search(package.text(sample)))
    ):
        return usual
    if is_module == (package.table("package.json").get("type") == "module"):
        return ".js"
    return ".mjs" if is_module else ".cjs"


def _fit(package: Package, folder: str, text: str) -> int:
    """How well the text's relative imports work from this folder. One may name a file that is yet to be written."""
    modules = {posixpath.splitext(name)[0] for name in package.files}
    folders = {posixpath.dirname(name) or "." for name in package.files}
    score = 0
    for target in (posixpath.normpath(posixpath.join(folder, it)) for it in _RELATIVE_IMPORT.findall(text)):
        if target in folders or posixpath.splitext(target)[0] in modules:
            score += 3
        elif not target.startswith("..") and not in_test_folder(target):
            score += 1 + ((posixpath.dirname(target) or ".") in folders)
    return score
