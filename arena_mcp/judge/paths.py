"""Classifies files by path: tests, runner configuration or source."""

import re
from os import PathLike
from pathlib import PurePosixPath

TEST_NAME = re.compile(
    r"(test_.*|.*_tests?|tests?)\.(py|rb|c|cc|cpp|sh|exs|lua|pl)|.*_(test\.go|spec\.rb)|tests?\.rs|.*\.(t|bats|snap)"
    r"|(.*[._-](test|spec)|test-.*|test)\.[cm]?[jt]sx?|(.*(Tests?|IT)|Test[A-Z].*)\.(java|kt|scala|cs|php|swift)"
    r"|expected([._-].*)?\.(txt|out|json|csv)|.*\.(golden|expected|ambr)|.*\.(approved|verified)\.\w+|snap_test_.*\.py"
)
TEST_FOLDERS = {"tests", "test", "spec", "specs", "testdata", "__tests__", "__snapshots__", "__mocks__"}
RUNNER_CONFIG = re.compile(
    r"conftest\.py|(site|user)customize\.py|\.?pytest\.(ini|toml)|noxfile\.py|\.coveragerc|.*\.pyc"
    r"|\.npmrc|\.yarnrc(\.yml)?|\.pnpmfile\.cjs|node\.config\.json|\.mocharc\..*|karma\.conf\..*"
    r"|ava\.config\..*|mocha\.opts|\.taprc|\.proverc|\.(nyc|c8)rc(\..*)?|nyc\.config\..*|tox\.toml|toxfile\.py"
    r"|(jest|vitest)[.-](config|setup|workspace|preset)\b.*|setupTests\..*|\.rspec|phpunit\.xml(\.dist)?"
    r"|babel\.config\..*|\.babelrc.*|rust-toolchain(\.toml)?|go\.(env|work)",
    re.IGNORECASE,
)
RUNNER_FOLDER = re.compile(
    r"node_modules|site-packages|\.venv|\.tox|\.cargo|__pycache__|\.pytest_cache|.*\.(dist|egg)-info", re.IGNORECASE
)
RUNNER_MODULES = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "unittest", "doctest", "django", "_arena_probe"}


def is_test_file(path: str | PathLike[str]) -> bool:
    """Whether this is a test, or a helper or data file in a test folder."""
    return has_test_name(path) or in_test_folder(path)


def has_test_name(path: str | PathLike[str]) -> bool:
    return bool(TEST_NAME.fullmatch(PurePosixPath(path).name))


def in_test_folder(path: str | PathLike[str]) -> bool:
    return any(part.lower() in TEST_FOLDERS for part in PurePosixPath(path).parts[:-1])


def is_runner_config(path: str) -> bool:
    parts = PurePosixPath(path).parts
    return bool(RUNNER_CONFIG.fullmatch(parts[-1])) or any(RUNNER_FOLDER.fullmatch(part) for part in parts)


def within(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")
