import json

import pytest

from tests.catalog.repositories import commit, freeze, git
from tests.support.challenges import fork_of, write_files

PYTEST = "python -m pytest -q"
NPM = "npm install --no-save --no-audit --no-fund"
TESTS = {"tests/test_a.py": ""}
BUILT = '[build-system]\nrequires = ["hatchling"]\n'
JEST = json.dumps({"scripts": {"test": "jest"}, "devDependencies": {"jest": "30"}})

PYTHON = {
    "no dependencies": (TESTS, PYTEST, None),
    "src layout": (TESTS | {"src/a/b.py": "", "setup.py": ""}, f"PYTHONPATH=src {PYTEST}", "arena-install -e . pytest"),
    "extras": (
        TESTS | {"pyproject.toml": BUILT + "[project.optional-dependencies]\ntest = []\ndev = []\ndocs = []"},
        PYTEST,
        "arena-install -e '.[test]' pytest",
    ),
    "extras in setup.py": (
        TESTS | {"setup.py": "setup(extras_require={'docs': [], 'dev': ['mock']})"},
        PYTEST,
        "arena-install -e '.[dev]' pytest",
    ),
    "extras in a variable of setup.py": (
        TESTS
        | {"setup.py": "MORE = {'docs': []}\nMORE['tests'] = ['mock']\nsetup(extras_require=MORE, zip_safe=False)"},
        PYTEST,
        "arena-install -e '.[tests]' pytest",
    ),
    "other names in setup.py": (
        TESTS | {"setup.py": "MORE = {\n    'dev': ['mock'],\n}\nsetup(cmdclass={'test': Test}, extras_require=MORE)"},
        PYTEST,
        "arena-install -e '.[dev]' pytest",
    ),
    "extras in setup.cfg": (
        TESTS | {"setup.py": "", "setup.cfg": "[options.extras_require]\ntesting =\n  mock\n[other]\ntest = 1"},
        PYTEST,
        "arena-install -e '.[testing]' pytest",
    ),
    "dependency groups": (
        TESTS | {"pyproject.toml": BUILT + '[dependency-groups]\ntest = ["a>1", {include-group = "b"}]\nb = ["c"]'},
        PYTEST,
        "arena-install -e . 'a>1' c pytest",
    ),
    "an application": (TESTS | {"pyproject.toml": '[project]\ndependencies = ["a"]'}, PYTEST, "arena-install a pytest"),
    "poetry": (
        TESTS | {"pyproject.toml": BUILT + '[tool.poetry.group.dev.dependencies]\na = "^1.2"\nb = {version = "*"}'},
        PYTEST,
        "arena-install -e . 'a>=1.2,==1.*' b pytest",
    ),
    "requirements": (
        TESTS | dict.fromkeys(["requirements.txt", "requirements/test.txt", "dev-requirements.txt"], ""),
        PYTEST,
        "arena-install -r requirements.txt -r requirements/test.txt pytest",
    ),
    "a version from git": (
        TESTS | {"pyproject.toml": '[build-system]\nrequires = ["setuptools_scm"]'},
        PYTEST,
        "SETUPTOOLS_SCM_PRETEND_VERSION=999.0.0 arena-install -e . pytest",
    ),
    "benchmarks": (TESTS | {"bench/test_b.py": "", "docs/conf.py": ""}, f"{PYTEST} --ignore=bench", None),
    "a plugin": (
        TESTS | {"pytest.ini": "[pytest]\naddopts =\n  -q\n  --cov=a"},
        PYTEST,
        "arena-install pytest-cov pytest",
    ),
    "django": (
        {"manage.py": "", "shop/tests.py": "", "requirements.txt": "Django"},
        "python manage.py test",
        "arena-install -r requirements.txt pytest",
    ),
    "django under pytest": (
        TESTS | {"manage.py": "", "requirements.txt": "pytest-django"},
        PYTEST,
        "arena-install -r requirements.txt pytest",
    ),
    "unittest": ({"a.py": "", "tests.py": "import unittest"}, "python -m unittest discover", None),
    "unittest in a folder": ({"test/testa.py": "import unittest"}, "python -m unittest discover -s test", None),
    "a broken pyproject": (TESTS | {"pyproject.toml": "[project"}, PYTEST, None),
    "an odd pyproject": (TESTS | {"pyproject.toml": "project = 1\n[tool]\npoetry = 2"}, PYTEST, None),
    "a package.json for tooling": (TESTS | {"setup.py": "", "package.json": "{}"}, PYTEST, "arena-install -e . pytest"),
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
        "npx --yes yarn@1 install --pure-lockfile --non-interactive --ignore-engines",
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
        assert (await freeze(settings, source)).setup_command == f"{told} arena-install -e . pytest"


def package(scripts, **fields):
    return json.dumps({"name": "shop", "scripts": {"test": "node --test"} | scripts} | fields)


TSC = {"package.json": package({"build": "tsc"}, main="lib/index.js"), "src/index.ts": ""}
BUILDS = {
    "tests import the output": (TSC | {"test/a.js": "require('../dist/a')"}, "npm run build"),
    "tests import the package": (TSC | {"test/a.js": "require('..')"}, "npm run build"),
    "tests import it by name": (TSC | {"test/a.js": "import a from 'shop'"}, "npm run build"),
    "tests import the source": (TSC | {"test/a.js": "require('../src')"}, None),
    "a script names the package's folder": (
        {"package.json": package({"build": "tsc", "test": "jest ."}, main="dist/a.js"), "a.test.js": "require('./a')"},
        None,
    ),
    "lib is source": (TSC | {"lib/index.js": "", "test/a.js": "require('../lib')"}, None),
    "tests are compiled": ({"package.json": package({"compile": "tsc", "test": "mocha out/test"})}, "npm run compile"),
    "the test script builds": (
        {
            "package.json": package({"build": "node b.js", "pretest": "npm run build"}),
            "test/a.js": "require('../dist')",
        },
        None,
    ),
    "a workspace": (
        {
            "package.json": package({}, name="top", workspaces=["packages/*"]),
            "packages/shop/package.json": TSC["package.json"],
            "test/a.js": "require('shop')",
        },
        "npm run build -ws --if-present",
    ),
    "a C extension": (
        TESTS | {"setup.py": "setup(ext_modules=[a])", "a.c": ""},
        "python setup.py -q build_ext --inplace --force",
    ),
}


@pytest.mark.parametrize("name", BUILDS)
async def test_a_build_is_detected_only_if_the_tests_use_its_output(settings, tmp_path, name):
    files, build = BUILDS[name]
    assert (await freeze(settings, write_files(tmp_path / "project", files))).build_command == build


async def test_a_build_command_is_given_or_taken_from_the_setup_command_and_only_then_changes_the_digest(
    settings, tmp_path
):
    project = write_files(tmp_path / "project", TESTS)
    assert (await freeze(settings, project, setup_command="pip install a && make -j2")).build_command == "make -j2"
    plain, built = await freeze(settings, project), await freeze(settings, project, build_command="make")
    assert (plain.digest, built.build_command) == ("530ba4840460169988a42ab1", "make")
    assert built.digest != plain.digest


async def test_a_challenge_has_the_latest_tag_before_its_commit_and_the_tag_is_not_in_its_digest(settings, tmp_path):
    project = tmp_path / "project"
    commit(project, TESTS | {"version.py": "run(['git', 'describe'])"})
    untagged = await freeze(settings, project)
    git(project, "tag", "v1")
    assert (await freeze(settings, project)).digest == untagged.digest
    middle = commit(project, {"a.py": ""})
    commit(project, {"b.py": ""})
    git(project, "tag", "v2")
    commit(project, {"c.py": ""})
    for source in (project, project.as_uri()):
        assert [(await freeze(settings, source, ref=ref)).tag for ref in (middle, None)] == ["v1", "v2"]


@pytest.mark.slow
@pytest.mark.needs("npm")
@pytest.mark.parametrize("manager", ["pnpm@9.15.0", "yarn@1.22.22", "yarn@4.5.3"])
async def test_the_package_manager_that_scripts_call_is_there_without_network(settings, tmp_path, manager):
    scripts = {"test": f"{manager.partition('@')[0]} run hello", "hello": "echo from the script"}
    challenge = await freeze(
        settings, write_files(tmp_path / "a", {"package.json": package(scripts, packageManager=manager)})
    )
    async with fork_of(challenge, settings) as fork:
        done = await fork.run(challenge.test_command, timeout=120)
    assert (done.exit_code, "from the script" in done.output) == (0, True), done.output


async def test_setup_creates_the_environments_that_a_tox_command_uses(settings, tmp_path):
    project = write_files(tmp_path / "project", TESTS)
    challenge = await freeze(settings, project, test_command="tox -e py311,lint -- -x tests")
    assert challenge.setup_command == "pip install tox && tox -e py311,lint --notest"
