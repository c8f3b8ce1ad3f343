"""Detects the setup and test commands of a Python project."""

import posixpath
import re
import shlex
from collections.abc import Iterable
from functools import partial
from typing import Any

from arena_mcp.catalog.detect.package import DetectedCommands, Package

TEST_GROUPS = ("test", "tests", "testing")
DEV_GROUPS = ("dev", "develop", "development")
"""Used only if there is no test group, since these also contain linters and documentation tools."""
PYTEST_CONFIGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
PLUGINS = {
    r"addopts[^\n]*(\n\s+[^\n]*)*--cov\b": "pytest-cov",
    r"addopts[^\n]*[\s\"'](-n|--numprocesses)\b": "pytest-xdist",
    r"^asyncio_mode": "pytest-asyncio",
    r"^DJANGO_SETTINGS_MODULE": "pytest-django",
}
"""Plugins without which pytest cannot honour a project's configuration."""
VERSIONS_FROM_GIT = {
    r"setuptools[-_]scm|hatch-vcs|flit[-_]scm": "SETUPTOOLS_SCM_PRETEND_VERSION",
    r"pdm[-.]backend": "PDM_BUILD_SCM_VERSION",
    r"poetry[-_]dynamic[-_]versioning": "POETRY_DYNAMIC_VERSIONING_BYPASS",
    r"uv-dynamic-versioning": "UV_DYNAMIC_VERSIONING_BYPASS",
    r"\bpbr\b": "PBR_VERSION",
}
"""A challenge may have no tag, so these tools are told a version."""
READS_TAGS = r"git[-_]versioning|versioneer|versioningit|dunamai|miniver"
"""These tools have no such variable, so the tag is created in the repository."""
BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
BUILD_EXTENSIONS = "python setup.py -q build_ext --inplace --force"
"""Without `--force`, setuptools would miss a change to a header."""
NOT_TEST_FOLDERS = ("bench", "benchmark", "benchmarks", "doc", "docs", "example", "examples")

_PYTEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_UNITTEST_FILE = re.compile(r"(^|/)test[^/]*\.py$")
_REQUIREMENTS = re.compile(r"(?:requirements[-_./]?(\w*)|(\w+)[-_./]requirements)\.txt")


def commands(package: Package) -> DetectedCommands:
    return DetectedCommands(_test(package), _setup(package), BUILD_EXTENSIONS if _has_extensions(package) else None)


def with_tox(setup: str | None, test_command: str) -> str | None:
    """Tests have no network, so setup must create the environments of a command that runs tox."""
    tox = re.match(r"(?:python3? -m )?tox(?: +(?!-- )[\w.,=/-]+(?= |$))*(?= |$)", test_command)
    return " && ".join(filter(None, [setup, "pip install tox", f"{tox[0]} --notest"])) if tox else setup


def _has_extensions(package: Package) -> bool:
    declared = re.search(r"\b(ext_modules|cythonize)\b", package.text("setup.py"))
    return bool(declared) and any(name.endswith((".c", ".cc", ".cpp", ".pyx")) for name in package.files)


def _test(package: Package) -> str | None:
    config = package.text(*PYTEST_CONFIGS)
    declared = config + package.text(*_requirement_files(package))
    if package.has("manage.py") and not re.search("pytest[-_]django|^DJANGO_SETTINGS_MODULE", declared, re.M):
        return "python manage.py test"
    in_src = any(name.startswith("src/") and name.endswith(".py") for name in package.files)
    python = "PYTHONPATH=src python" if in_src and not package.has("src/__init__.py") else "python"
    tests = sorted(filter(_PYTEST_FILE.search, package.files))
    if re.search("python_files|--doctest-modules", config) or (tests and not _is_monorepo(package)):
        return " ".join([f"{python} -m pytest -q", *([] if "testpaths" in config else _ignored(tests))])
    for name in sorted(filter(_UNITTEST_FILE.search, package.files), key=len):
        folder = posixpath.dirname(name)
        if "unittest" in package.text(name) and not tests:
            start = f" -s {shlex.quote(folder)}" if folder and not package.has(f"{folder}/__init__.py") else ""
            return f"{python} -m unittest discover{start}"
    return None


def _ignored(tests: list[str]) -> list[str]:
    folders = {name.partition("/")[0] for name in tests}
    return [f"--ignore={name}" for name in NOT_TEST_FOLDERS if name in folders and folders.difference(NOT_TEST_FOLDERS)]


def _is_monorepo(package: Package) -> bool:
    """Whether there are nested packages but no top-level project, in which case the user must pick one."""
    manifests = ("pyproject.toml", "setup.py")
    nested = any(posixpath.basename(name) in manifests for name in package.files)
    return nested and not package.has(*manifests, *PYTEST_CONFIGS, "requirements.txt", "conftest.py")


def _setup(package: Package) -> str | None:
    wanted = [word for name in _requirement_files(package) for word in ("-r", name)]
    extras = _for_tests(_extras(package))
    if _is_installable(package):
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        optional = package.table("pyproject.toml", "project", "optional-dependencies")
        wanted += _strings(package.table("pyproject.toml", "project").get("dependencies"))
        wanted += [each for extra in extras for each in _strings(optional.get(extra))]
        wanted += _pins(package.table("pyproject.toml", "tool", "poetry", "dependencies"))
        wanted += _pins(package.table("Pipfile", "packages") | package.table("Pipfile", "dev-packages"))
    wanted += _test_dependencies(package, has_test_extra=bool(set(extras) & set(TEST_GROUPS)))
    if _has_extensions(package):  # pip discards the environment in which it builds.
        wanted += _strings(package.table("pyproject.toml", "build-system").get("requires")) or ["setuptools"]
    config = package.text(*PYTEST_CONFIGS)
    wanted += [plugin for pattern, plugin in PLUGINS.items() if re.search(pattern, config, re.M)]
    return " ".join([*_versioning(package), "pip install", shlex.join(wanted)]) if wanted else None


def _versioning(package: Package) -> list[str]:
    build, number = package.text(*BUILD_FILES), re.search(r"\d+(\.\d+)+", package.tag or "")
    version = number[0] if number else "999.0.0"
    tagging = [f"git tag -- {shlex.quote(package.tag)};"] if package.tag and re.search(READS_TAGS, build) else []
    return tagging + [f"{variable}={version}" for tool, variable in VERSIONS_FROM_GIT.items() if re.search(tool, build)]


def is_versioned_by_git(package: Package) -> bool:
    return bool(re.search("|".join([READS_TAGS, *VERSIONS_FROM_GIT]), package.text(*BUILD_FILES)))


def _is_installable(package: Package) -> bool:
    """An application often has a pyproject.toml but no build system, and cannot be built."""
    table = partial(package.table, "pyproject.toml")
    if table("tool", "poetry").get("package-mode") is False or table("tool", "uv").get("package") is False:
        return False
    builds = table("build-system") or "setuptools" in table("tool")
    return package.has("setup.py") or bool(builds)


def _for_tests(groups: Iterable[str]) -> list[str]:
    names = list(groups)
    return [name for name in names if name in TEST_GROUPS] or [name for name in names if name in DEV_GROUPS]


def _requirement_files(package: Package) -> list[str]:
    groups = {name: match[1] or match[2] or "" for name in package.files if (match := _REQUIREMENTS.fullmatch(name))}
    chosen = {"", "base", *_for_tests(groups.values())}
    return sorted(name for name, group in groups.items() if group in chosen)


def _extras(package: Package) -> list[str]:
    """setup.py is code, so its extras are a guess. pip ignores an extra that does not exist."""
    in_code = re.findall(r"""["'](\w+)["']\s*:|\b(\w+)=\[""", package.text("setup.py").partition("extras_require")[2])
    section = re.search(r"^\[options\.extras_require\](.*?)(^\[|\Z)", package.text("setup.cfg"), re.M | re.S)
    names = [
        *package.table("pyproject.toml", "project", "optional-dependencies"),
        *package.table("pyproject.toml", "tool", "poetry", "extras"),
        *(key or keyword for key, keyword in in_code),
        *re.findall(r"^(\w+) *=", section[1] if section else "", re.M),
    ]
    return list(dict.fromkeys(names))


def _test_dependencies(package: Package, *, has_test_extra: bool) -> list[str]:
    """Test dependencies that are not extras: dependency groups, and their Poetry, PDM and uv equivalents."""
    table = partial(package.table, "pyproject.toml")
    standard, poetry = table("dependency-groups"), partial(table, "tool", "poetry")
    groups = {"dev": _pins(poetry("dev-dependencies")) + _strings(table("tool", "uv").get("dev-dependencies"))}
    groups |= {name: _strings(each) for name, each in table("tool", "pdm", "dev-dependencies").items()}
    groups |= {name: _pins(poetry("group", name, "dependencies")) for name in poetry("group")}
    groups |= {name: _expand(standard, name) for name in standard}
    chosen = _for_tests(name for name, each in groups.items() if each and not (has_test_extra and name in DEV_GROUPS))
    return [requirement for name in chosen for requirement in groups[name]]


def _expand(groups: dict[str, Any], name: str) -> list[str]:
    others = {key: value for key, value in groups.items() if key != name}
    entries = groups[name] if isinstance(groups.get(name), list) else []
    included = [str(entry.get("include-group")) for entry in entries if isinstance(entry, dict)]
    return _strings(entries) + [requirement for group in included for requirement in _expand(others, group)]


def _strings(value: Any) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def _pins(table: dict[str, Any]) -> list[str]:
    """Convert a Poetry or Pipenv table to pip requirements. Path and git dependencies are skipped."""
    pins = []
    for name, entry in table.items():
        details = entry if isinstance(entry, dict) else {"version": entry}
        if name != "python" and isinstance(details.get("version"), str):
            extras = f"[{','.join(_strings(details['extras']))}]" if details.get("extras") else ""
            pins.append(name + extras + _specifier(details["version"].replace(" ", "")))
    return pins


def _specifier(constraint: str) -> str:
    if bounded := re.fullmatch(r"([\^~])(\d+(?:\.\d+)*)", constraint):
        parts = bounded[2].split(".")
        fixed = 2 if bounded[1] == "~" or parts[0] == "0" else 1
        return f">={bounded[2]},=={'.'.join(parts[:fixed])}.*"
    if constraint[:1].isdigit() and "|" not in constraint:
        return f"=={constraint}"
    return constraint if re.match(r"[<>=!]|~=", constraint) and "|" not in constraint else ""
