import json

import pytest

from tests.catalog.repositories import commit, freeze, git
from tests.support.challenges import write_files

PYTEST = "python -m pytest -q"
NPM = "npm install --no-save --no-audit --no-fund"
TESTS = {"tests/test_a.py": ""}
BUILT = '[build-system]\nrequires = ["hatchling"]\n'
JEST = json.dumps({"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}})

PYTHON = {
    "no dependencies": (TESTS, PYTEST, None),
    "src layout": (TESTS | {"src/a/b.py": "", "setup.py": ""}, f"PYTHONPATH=src {PYTEST}", "pip install -e ."),
    "extras": (
        TESTS | {"pyproject.toml": BUILT + "[project.optional-dependencies]\ntest = []\ndev = []\ndocs = []"},
        PYTEST,
        "pip install -e '.[test]'",
    ),
    "extras in setup.py": (
        TESTS | {"setup.py": "setup(extras_require={'docs': [], 'dev': ['mock']})"},
        PYTEST,
        "pip install -e '.[dev]'",
    ),
    "extras in setup.cfg": (
        TESTS | {"setup.py": "", "setup.cfg": "[options.extras_require]\ntesting =\n  mock\n[other]\ntest = 1"},
        PYTEST,
        "pip install -e '.[testing]'",
    ),
    "dependency groups": (
        TESTS | {"pyproject.toml": BUILT + '[dependency-groups]\ntest = ["a>1", {include-group = "b"}]\nb = ["c"]'},
        PYTEST,
        "pip install -e . 'a>1' c",
    ),
    "an application": (TESTS | {"pyproject.toml": '[project]\ndependencies = ["a"]'}, PYTEST, "pip install a"),
    "poetry": (
        TESTS | {"pyproject.toml": BUILT + '[tool.poetry.group.dev.dependencies]\na = "^1.2"\nb = {version = "*"}'},
        PYTEST,
        "pip install -e . 'a>=1.2,==1.*' b",
    ),
    "requirements": (
        TESTS | dict.fromkeys(["requirements.txt", "requirements/test.txt", "dev-requirements.txt"], ""),
        PYTEST,
        "pip install -r requirements.txt -r requirements/test.txt",
    ),
    "a version from git": (
        TESTS | {"pyproject.toml": '[build-system]\nrequires = ["setuptools_scm"]'},
        PYTEST,
        "SETUPTOOLS_SCM_PRETEND_VERSION=999.0.0 pip install -e .",
    ),
    "benchmarks": (TESTS | {"bench/test_b.py": "", "docs/conf.py": ""}, f"{PYTEST} --ignore=bench", None),
    "a plugin": (TESTS | {"pytest.ini": "[pytest]\naddopts =\n  -q\n  --cov=a"}, PYTEST, "pip install pytest-cov"),
    "django": (
        {"manage.py": "", "shop/tests.py": "", "requirements.txt": "Django"},
        "python manage.py test",
        "pip install -r requirements.txt",
    ),
    "django under pytest": (
        TESTS | {"manage.py": "", "requirements.txt": "pytest-django"},
        PYTEST,
        "pip install -r requirements.txt",
    ),
    "unittest": ({"a.py": "", "tests.py": "import unittest"}, "python -m unittest discover", None),
    "unittest in a folder": ({"test/testa.py": "import unittest"}, "python -m unittest discover -s test", None),
    "a broken pyproject": (TESTS | {"pyproject.toml": "[project"}, PYTEST, None),
    "an odd pyproject": (TESTS | {"pyproject.toml": "project = 1\n[tool]\npoetry = 2"}, PYTEST, None),
    "a package.json for tooling": (TESTS | {"setup.py": "", "package.json": "{}"}, PYTEST, "pip install -e ."),
}
OTHERS = {
    "node alone": ({"a.js": "", "test/a.js": ""}, "javascript", "node --test", None),
    "npm": ({"package.json": "\ufeff" + JEST, "a.js": ""}, "javascript", "npm test", NPM),
    "no test script": (
        {"package.json": '{"devDependencies": {"vitest": "3"}}', "a.ts": ""},
        "typescript",
        "npx vitest run",
        NPM,
    ),
    "pnpm": (
        {"package.json": JEST, "pnpm-lock.yaml": "lockfileVersion: '6.0'"},
        "javascript",
        "npm test",
        "npx --yes pnpm@8 install --no-frozen-lockfile",
    ),
    "yarn": (
        {"package.json": JEST, "yarn.lock": ""},
        "javascript",
        "npm test",
        "npx --yes yarn@1 install --pure-lockfile --non-interactive",
    ),
    "go": ({"go.mod": "module a\nrequire b v1.0.0", "a.go": ""}, "go", "go test ./...", "go mod download"),
    "rust": ({"Cargo.toml": "[package]", "src/lib.rs": ""}, "rust", "cargo test", None),
    "a cargo workspace": (
        {"Cargo.toml": "[workspace]\n"},
        "rust",
        "cargo test --workspace",
        "cargo fetch && (cargo test --workspace --no-run || true)",
    ),
    "make": ({"Makefile": "test:\n\t./check", "a.c": ""}, "other", "make test", None),
}
PROJECTS = {name: (files, "python", *commands) for name, (files, *commands) in PYTHON.items()} | OTHERS


@pytest.mark.parametrize("name", PROJECTS)
async def test_language_and_commands_are_detected(settings, tmp_path, name):
    files, *expected = PROJECTS[name]
    challenge = await freeze(settings, write_files(tmp_path / "project", files))
    assert [challenge.language, challenge.test_command, challenge.setup_command] == expected


async def test_a_package_of_a_workspace_is_installed_from_the_top(settings, tmp_path):
    files = {"package.json": '{"workspaces": ["packages/*"]}', "packages/a/package.json": JEST}
    challenge = await freeze(settings, write_files(tmp_path / "mono", files), workdir="./packages/a/")
    assert (challenge.workdir, challenge.setup_command) == ("packages/a", f"cd ../.. && {NPM}")


async def test_a_given_test_command_picks_the_ecosystem_whose_set_up_is_detected(settings, tmp_path):
    project = write_files(tmp_path / "both", TESTS | {"setup.py": "", "package.json": JEST})
    challenge = await freeze(settings, project, test_command="CI=1 npx jest web")
    assert (challenge.language, challenge.setup_command) == ("javascript", NPM)
    assert (await freeze(settings, project, setup_command="make deps")).setup_command == "make deps"


@pytest.mark.parametrize(
    ("tool", "told"),
    [("hatch-vcs", "SETUPTOOLS_SCM_PRETEND_VERSION=1.2.3"), ("setuptools-git-versioning", "git tag -- v1.2.3;")],
)
async def test_a_project_that_reads_its_version_from_git_gets_its_last_tag(settings, tmp_path, tool, told):
    project = tmp_path / "project"
    commit(project, {"pyproject.toml": f'[build-system]\nrequires = ["{tool}"]'})
    git(project, "tag", "v1.2.3")
    commit(project, TESTS)
    for source in (project, project.as_uri()):
        assert (await freeze(settings, source)).setup_command == f"{told} pip install -e ."
