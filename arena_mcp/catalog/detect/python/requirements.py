"""What a Python project and its tests need installed."""

import posixpath
import re
from collections.abc import Iterable
from functools import partial
from typing import Any

from arena_mcp.catalog.detect.package import Package
from arena_mcp.catalog.detect.python.scripts import Script, strings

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
BUILD_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
NOT_FOR_TESTS = re.compile(
    r"sphinx.*|furo|myst-parser|mkdocs.*|ruff|black|flake8.*|pylint|isort|mypy|pyright|types-.*|.*-stubs|bandit"
    r"|pre-commit.*|tox.*|nox|hatch|twine|ipython|ipdb|jupyter.*|codecov|coveralls|pytest-(sugar|randomly)"
)
"""Development tools, which are installed only if some code imports them."""

_REQUIREMENTS = re.compile(r"(?:requirements[-_./]?(\w*)|(\w+)[-_./]requirements)\.txt")
_PLAIN_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w,. -]*])? *([<>=!~][\w<>=!~.,* ]*)?(;[^{}]*)?")
_NOT_RUN = re.compile(r"(^|/)(setup|noxfile|tasks)\.py$|^(docs?|examples?|bench\w*|scripts|tools)/")


def install_arguments(package: Package, script: Script) -> list[str]:
    """For `uv pip install`. Empty if the project has nothing to install."""
    declared_extras = _extras(package)
    extras = [name for name in script.extras if name in declared_extras]
    named = [line for line in script.requirements if _PLAIN_REQUIREMENT.fullmatch(line)]
    files = [
        posixpath.normpath(name) for name in re.findall(r"(?m)^-r *(?:{\w+}/)?(\S+)", "\n".join(script.requirements))
    ]
    files = [*filter(package.has, files)]
    # A project that says what its tests need has no use for its development tools.
    is_declared = bool(extras or named or files or script.groups)
    extras = [*dict.fromkeys(extras + _for_tests(declared_extras, or_dev=not is_declared))]
    files = [*dict.fromkeys(requirement_files(package, or_dev=not is_declared) + files)]
    groups = _group_arguments(package, script, or_dev=not is_declared and set(extras).isdisjoint(TEST_GROUPS))

    wanted = [word for name in files for word in ("-r", name)] + _project_arguments(package, extras)
    wanted += groups + _without_tools(package, named)
    if has_extensions(package):  # The installer discards the environment in which it builds.
        wanted += strings(package.table("pyproject.toml", "build-system").get("requires")) or ["setuptools"]
    config = package.text(*PYTEST_CONFIGS)
    wanted += [
        plugin for pattern, plugin in PLUGINS.items() if re.search(pattern, config, re.M) and plugin not in wanted
    ]
    # Arena's own pytest may be too new for the project's tests or its Python.
    has_pytest = "pytest" in map(_name, wanted) or package.has("src/_pytest/__init__.py", "_pytest/__init__.py")
    return wanted if has_pytest or not wanted else [*wanted, "pytest"]


def imported(package: Package, *, always: bool = False) -> set[str]:
    """The top-level modules that the code and its tests import. With `always`, not those inside a block."""
    text = package.text(*(name for name in package.files if name.endswith(".py") and not _NOT_RUN.search(name)))
    indent = "" if always else r"[ \t]*"
    found = re.findall(rf"^{indent}(?:import (\w+)[\w., ]*(?:#.*)?\r?$|from (\w+)[\w.]* import )", text, re.MULTILINE)
    return {plain or origin for plain, origin in found}


def has_extensions(package: Package) -> bool:
    declared = re.search(r"\b(ext_modules|cythonize)\b", package.text("setup.py"))
    return bool(declared) and any(name.endswith((".c", ".cc", ".cpp", ".pyx")) for name in package.files)


def _project_arguments(package: Package, extras: list[str]) -> list[str]:
    if _is_installable(package):
        return ["-e", f".[{','.join(extras)}]" if extras else "."]
    optional = package.table("pyproject.toml", "project", "optional-dependencies")
    wanted = strings(package.table("pyproject.toml", "project").get("dependencies"))
    wanted += [each for extra in extras for each in strings(optional.get(extra))]
    wanted += _pins(package.table("pyproject.toml", "tool", "poetry", "dependencies"))
    return wanted + _pins(package.table("Pipfile", "packages") | package.table("Pipfile", "dev-packages"))


def _without_tools(package: Package, requirements: list[str]) -> list[str]:
    tools = {name for name in map(_name, requirements) if NOT_FOR_TESTS.fullmatch(name)}
    unused = tools - {module.lower().replace("_", "-") for module in imported(package)} if tools else tools
    return [requirement for requirement in dict.fromkeys(requirements) if _name(requirement) not in unused]


def _name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def _is_installable(package: Package) -> bool:
    """An application often has a pyproject.toml but no build system, and cannot be built."""
    table = partial(package.table, "pyproject.toml")
    if table("tool", "poetry").get("package-mode") is False or table("tool", "uv").get("package") is False:
        return False
    builds = table("build-system") or "setuptools" in table("tool")
    return package.has("setup.py") or bool(builds)


def _for_tests(groups: Iterable[str], *, or_dev: bool) -> list[str]:
    names = list(groups)
    return [name for name in names if name in TEST_GROUPS] or [name for name in names if or_dev and name in DEV_GROUPS]


def requirement_files(package: Package, *, or_dev: bool = True) -> list[str]:
    groups = {name: match[1] or match[2] or "" for name in package.files if (match := _REQUIREMENTS.fullmatch(name))}
    chosen = {"", "base", *_for_tests(groups.values(), or_dev=or_dev)}
    return sorted(name for name, group in groups.items() if group in chosen)


def _extras(package: Package) -> list[str]:
    """setup.py is code, so its extras are a guess. The installer ignores an extra that does not exist."""
    code = package.text("setup.py")
    variable = re.search(r"""\bextras_require["']?\s*[=:]\s*(\w+)\s*[,)}]""", code)
    statements = re.findall(rf"(?ms)^\s*{variable[1]}\b(.*?)(?=^\w|\Z)", code) if variable else []
    declared = "\n".join(statements) or code.partition("extras_require")[2]
    in_code = re.findall(r"""["'](\w+)["'](?:\s*:|]\s*=(?!=))|\b(\w+)=\[""", declared)
    section = re.search(r"^\[options\.extras_require\](.*?)(^\[|\Z)", package.text("setup.cfg"), re.M | re.S)
    names = [
        *package.table("pyproject.toml", "project", "optional-dependencies"),
        *package.table("pyproject.toml", "tool", "poetry", "extras"),
        *(key or keyword for key, keyword in in_code),
        *re.findall(r"^(\w+) *=", section[1] if section else "", re.M),
    ]
    return list(dict.fromkeys(names))


def _group_arguments(package: Package, script: Script, *, or_dev: bool) -> list[str]:
    """Test dependencies that are not extras: dependency groups, and their Poetry, PDM and uv equivalents."""
    table = partial(package.table, "pyproject.toml")
    standard, poetry = table("dependency-groups"), partial(table, "tool", "poetry")
    groups = {"dev": _pins(poetry("dev-dependencies")) + strings(table("tool", "uv").get("dev-dependencies"))}
    groups |= {name: strings(each) for name, each in table("tool", "pdm", "dev-dependencies").items()}
    groups |= {name: _pins(poetry("group", name, "dependencies")) for name in poetry("group")}
    groups |= {name: _expand(standard, name) for name in standard}
    chosen = [name for name in script.groups if name in groups]
    chosen = chosen or _for_tests((name for name, each in groups.items() if each), or_dev=or_dev)
    # Only uv knows where a workspace's members and other `sources` come from.
    whole = [name for name in chosen if name in standard and table("tool", "uv", "sources")]
    listed = [requirement for name in chosen if name not in whole for requirement in groups[name]]
    return [f"--group={name}" for name in whole] + _without_tools(package, listed)


def _expand(groups: dict[str, Any], name: str) -> list[str]:
    others = {key: value for key, value in groups.items() if key != name}
    entries = groups[name] if isinstance(groups.get(name), list) else []
    included = [str(entry.get("include-group")) for entry in entries if isinstance(entry, dict)]
    return strings(entries) + [requirement for group in included for requirement in _expand(others, group)]


def _pins(table: dict[str, Any]) -> list[str]:
    """Convert a Poetry or Pipenv table to pip requirements. Path and git dependencies are skipped."""
    pins = []
    for name, entry in table.items():
        details = entry if isinstance(entry, dict) else {"version": entry}
        if name != "python" and isinstance(details.get("version"), str):
            extras = f"[{','.join(strings(details['extras']))}]" if details.get("extras") else ""
            pins.append(name + extras + specifier(details["version"].replace(" ", "")))
    return pins


def specifier(constraint: str) -> str:
    if bounded := re.fullmatch(r"([\^~])(\d+(?:\.\d+)*)", constraint):
        parts = bounded[2].split(".")
        fixed = 2 if bounded[1] == "~" or parts[0] == "0" else 1
        return f">={bounded[2]},=={'.'.join(parts[:fixed])}.*"
    if constraint[:1].isdigit() and "|" not in constraint:
        return f"=={constraint}"
    return constraint if re.match(r"[<>=!]|~=", constraint) and "|" not in constraint else ""
