"""Dependencies come from the lock file or the date, and commits share them but never the project's own build."""

import asyncio
import json
import os
import random
import re
import shutil
from pathlib import Path

import pytest

from arena_mcp.domain.errors import ArenaError
from arena_mcp.sandbox.inside.python_install import read_lock, without_editables
from arena_mcp.sandbox.snapshots.sharing.go_cache import others_packages
from tests.sandbox.helpers import on, sh
from tests.support.challenges import write_files
from tests.support.package_index import package_index

RELEASES = {
    "dated": {"1.0": "2020-01-01", "2.0": "2021-01-01", "3.0": "2022-01-01"},
    "private": {"1.0": None, "2.0": None},
    "pytest": {"1.0": "2019-01-01"},
    "pip": {"1.0": "2019-01-01"},
}
VERSION = "python -c 'import dated; print(dated.VERSION)'"
LOCK = '[[package]]\nname = "dated"\nversion = "{}"\n'


@pytest.fixture
def user(tester, tmp_path):
    """Someone whose pip.conf names the tests' index, and nothing else."""
    with package_index(RELEASES) as url:
        config = write_files(tmp_path / "user", {"pip.conf": f"[global]\nindex-url = {url}\nextra-index-url =\n"})
        others = {name: "" for name in os.environ if name.startswith(("PIP_", "UV_"))}
        ours = {"PIP_CONFIG_FILE": config / "pip.conf", "UV_PYTHON_DOWNLOADS": "never", "no_proxy": "127.0.0.1"}
        yield tester.with_settings(**others | ours)


async def output_of(snapshot, command):
    async with snapshot.fork() as fork:
        return await sh(fork, command)


@pytest.mark.slow
@on("bubblewrap", "landlock")
async def test_each_commit_gets_the_versions_of_its_date_or_lock_from_one_cache_with_bytecode(user, tmp_path):
    def snapshot(date, options="", **files):
        setup = f"arena-install {options}dated"
        return user.snapshot({"a.py": date} | files, setup_command=setup, date=date, origin=tmp_path / "project")

    late, early, between = [await snapshot(date) for date in ("2021-12-31", "2020-06-01", "2021-01-01")]
    locked = await snapshot("2020-06-02", "--lock poetry.lock ", **{"poetry.lock": LOCK.format("3.0")})
    assert [await output_of(each, VERSION) for each in (late, early, between, locked)] == ["2.0", "1.0", "2.0", "3.0"]
    compiled = [next(each.folder.glob("tree/deps/python/lib/*/*/dated/__pycache__/*.pyc")) for each in (late, between)]
    assert compiled[0].samefile(compiled[1])
    assert await output_of(between, f'uv run --quiet {VERSION}; ls "$VIRTUAL_ENV/.." | grep -c cache; :') == "2.0\n0"


@pytest.mark.slow
@on("bubblewrap")
async def test_whatever_setup_gives_up_is_a_warning_and_pip_follows_the_date_too(user):
    files = {"uv.lock": LOCK.format("9.0")}
    setup = "arena-install --lock uv.lock dated && pip install private"
    snapshot = await user.snapshot(files, setup_command=setup, date="2020-06-01", python="3.29")
    assert await output_of(snapshot, f"{VERSION}; {VERSION.replace('dated', 'private')}") == "1.0\n2.0"
    python, lock, dates = snapshot.warnings
    assert "Python 3.29 is not installed" in python and "lock file" in lock and "no upload dates for private" in dates


@pytest.mark.slow
@on("bubblewrap")
async def test_a_failed_install_gives_the_cause_the_argument_and_the_commands(user):
    with pytest.raises(ArenaError) as raised:
        await user.snapshot(setup_command="arena-install absent", date="2020-06-01", test_command="pytest -x")
    headline, commands, *_ = str(raised.value).splitlines()
    assert "absent was not found" in headline and "`setup_command`" in headline
    assert commands == "With test_command `pytest -x`, date `2020-06-01`."


@pytest.mark.slow
@on("bubblewrap")
async def test_bytecode_is_shared_only_for_source_that_is_the_same(user, tmp_path):
    async def compiled(answer):
        files = {"same.py": "#" * 300_000, "fixed.py": f"print('{answer}')"}
        snapshot = await user.snapshot(files, setup_command="arena-install dated", origin=tmp_path / "project")
        return snapshot, sorted(snapshot.folder.glob("tree/challenge/__pycache__/*"))

    (_, (_, theirs)), (_, (fixed, ours)) = await compiled("the later fix"), await compiled("the bug")
    assert ours.samefile(theirs) and b"the later fix" not in fixed.read_bytes()


PADDING = "#" * 40_000
REWRITES = """import _pytest.assertion.rewrite as module
rewrite = module._rewrite_test
module._rewrite_test = lambda file, config: print("rewrote", file.name) or rewrite(file, config)
"""


@pytest.mark.slow
@on("bubblewrap")
async def test_pytest_rewrites_only_the_tests_that_a_fork_changes(tester):
    files = {f"test_{name}.py": f"def test_it(): assert 1 + 1 == 3\n{PADDING}" for name in "ab"}
    async with tester.fork(files | {"conftest.py": REWRITES, "test_c.py": "def ("}, test_command="pytest") as fork:
        output = await sh(fork, "sed -i s/3/2/ test_b.py; pytest -s test_a.py test_b.py; :")
    assert "rewrote test_b.py" in output and "rewrote test_a.py" not in output
    assert "assert (1 + 1) == 3" in output and "1 failed, 1 passed" in output


@pytest.mark.slow
@on("bubblewrap")
async def test_a_setting_that_changes_how_pytest_rewrites_tests_is_followed(tester):
    files = {
        "test_a.py": f"def test_it(): assert 1 + 1 == 2\n{PADDING}",
        "conftest.py": "def pytest_assertion_pass(orig): print('saw', orig)",
        "pytest.ini": "[pytest]\nenable_assertion_pass_hook = true",
    }
    async with tester.fork(files, test_command="pytest") as fork:
        assert "saw 1 + 1 == 2" in await sh(fork, "pytest -s")


@pytest.mark.slow
@on("bubblewrap")
async def test_compiled_tests_hide_no_warning(tester):
    files = {"test_a.py": f"def test_it(): assert (1, 2)\n{PADDING}"}
    async with tester.fork(files, test_command="pytest") as fork:
        assert "assertion is always true" in await sh(fork, "pytest")


@pytest.mark.slow
@on("bubblewrap")
async def test_a_commit_never_gets_another_commits_compiled_tests(user, tmp_path):
    async def output(check):
        files = {"test_a.py": f"def test_it(): assert {check}\n{PADDING}", "check.txt": check}
        fields = {"setup_command": "arena-install dated", "test_command": "pytest", "origin": tmp_path / "project"}
        snapshot = await user.snapshot(files, **fields)
        return await output_of(snapshot, "pytest -q | tail -1; grep -rl 'lat[e]r' .. | grep -v /lib/; :")

    assert "__pycache__/test_a" in await output("'later'")
    assert re.fullmatch(r"1 failed in \S+", await output("not 'a'"))


NPM = """#!/bin/sh
grep -q prepare package.json && prepare=1
[ -e node_modules -o -e package-lock.json ] && grep -q conflicts package.json && exit 1
touch package-lock.json
[ -e node_modules ] || { mkdir -p node_modules/dep; head -c 8 /dev/urandom | od -An -tx1 > node_modules/dep/stamp; }
[ ! -e uses-itself ] || mkdir -p node_modules/dep/node_modules/@my/own
sleep 0.05
[ -z "$prepare" ] || { mkdir -p dist node_modules/.cache; cp a.js "$OUTPUT"; cp a.js node_modules/.cache/$(cat a.js); }
"""


@pytest.mark.slow
@on("bubblewrap")
async def test_commits_share_node_modules_unless_the_projects_source_went_into_it(tester, tmp_path):
    tester = tester.with_settings(ARENA_SANDBOX_PATHS=write_files(tmp_path / "bin", {"npm": NPM}))

    async def install(source, date="2024-03-01", output="dist", **manifest):
        files = {"package.json": json.dumps(manifest), "a.js": source, f"{source}.md": ""}
        env = {"PATH": f"{tmp_path}/bin:$PATH", "OUTPUT": output}
        snapshot = await tester.snapshot(files, setup_command="npm install", env=env, date=date, origin=tmp_path / "a")
        shown = await output_of(snapshot, "cat node_modules/dep/stamp; grep -rhs -e bug -e fix dist node_modules; :")
        stamp, *built = shown.splitlines()
        return stamp, set(built)

    first = await install("fix")
    assert await install("bug", "2024-01-01", version="0.9", scripts={"lint": "x"}) == first
    assert first not in (await install("bug", "2020-01-01"), await install("bug", overrides={"b": "1"}))
    assert await install("bug", engines={"node": ">= 8"}) == first
    assert await install("bug", "2024-07-01", dependencies={"b": "1"}) == first
    assert await install("bug", "2024-02-01", dependencies={"conflicts": "1"}) != first
    assert await install("bug", "2023-12-01", dependencies={"b": "1"}) != first  # July's packages are too far off.

    together = await asyncio.gather(*(install("bug", f"2018-01-0{n}", dependencies={"c": n}) for n in "12"))
    assert together[0] == together[1] != first

    prepare = {"scripts": {"prepare": "build"}}
    later, earlier = [await install(source, **prepare) for source in ("fix", "bug")]
    assert earlier == (later[0], {"bug"})
    later, earlier = [await install(source, output="node_modules/dep", **prepare) for source in ("fix", "bug")]
    assert earlier[0] != later[0] and earlier[1] == {"bug"}


DOWNLOADING_NPM = """#!/bin/sh
[ "$ARENA_DATE" = 2016-01-01 ] && [ -n "$npm_config_prefer_offline" ] && exit 1
mkdir -p node_modules "$npm_config_cache/_cacache"
echo $(ls "$npm_config_cache/_cacache") ${npm_config_prefer_offline-} > node_modules/found
touch "$npm_config_cache/_cacache/$ARENA_DATE"
"""


@pytest.mark.slow
@on("bubblewrap")
async def test_a_clean_install_starts_from_downloads_that_are_newer_than_its_date(tester, tmp_path):
    tester = tester.with_settings(ARENA_SANDBOX_PATHS=write_files(tmp_path / "bin", {"npm": DOWNLOADING_NPM}))
    fields = {"setup_command": "npm install", "env": {"PATH": f"{tmp_path}/bin:$PATH"}, "origin": tmp_path / "a"}

    async def found(date):
        snapshot = await tester.snapshot({"package.json": "{}"}, date=date, **fields)
        return await output_of(snapshot, "cat node_modules/found; ls /tmp/cache-npm 2>/dev/null; :")

    dates = "2024-03-01", "2020-01-01", "2018-01-01", "2016-01-01", "2999-01-01"
    assert [await found(date) for date in dates] == ["", "2024-03-01 true", "2024-03-01 true", "", ""]


@pytest.mark.slow
@pytest.mark.needs("node")
@on("bubblewrap")
async def test_npm_changes_a_nearby_commits_packages_to_those_that_this_one_lists(tester, tmp_path):
    packages = write_files(tmp_path / "packages", {"README": ""})
    for name, version in [("same", 1), ("moved", 1), ("moved", 2), ("dropped", 1)]:
        manifest = json.dumps({"name": name, "version": f"{version}.0.0"})
        folder = write_files(
            tmp_path / f"{name}{version}", {"package/package.json": manifest, "package/v": f"{version}"}
        )
        shutil.make_archive(packages / f"{name}{version}", "gztar", folder, "package")
    tester = tester.with_settings(ARENA_SANDBOX_PATHS=packages)

    async def install(date, **versions):
        listed = {name: f"file:{packages}/{name}{version}.tar.gz" for name, version in versions.items()}
        files = {"package.json": json.dumps({"dependencies": listed}), ".npmrc": "package-lock=false"}
        return await tester.snapshot(files, setup_command="npm install --no-save", date=date, origin=tmp_path / "a")

    later = await install("2024-03-01", same=1, moved=2, dropped=1)
    earlier = await install("2024-02-01", same=1, moved=1)
    listings = [await output_of(each, "cd node_modules; grep . */v") for each in (later, earlier)]
    assert listings == ["dropped/v:1\nmoved/v:2\nsame/v:1", "moved/v:1\nsame/v:1"]
    theirs, ours = (each.folder / "tree/challenge/node_modules/same/v" for each in (later, earlier))
    assert ours.samefile(theirs)


@pytest.mark.slow
@on("bubblewrap")
@pytest.mark.parametrize("alias", [False, True])
async def test_no_commit_gets_a_later_release_of_the_project_through_a_dependency(tester, tmp_path, alias):
    tester = tester.with_settings(ARENA_SANDBOX_PATHS=write_files(tmp_path / "bin", {"npm": NPM}))
    fields = {"setup_command": "npm install", "env": {"PATH": f"{tmp_path}/bin:$PATH"}, "origin": tmp_path / "a"}

    async def stamp(date):
        manifest = {"name": "@my/own", "dependencies": {"previous": "npm:@my/own@2"} if alias else {}}
        files = {"package.json": json.dumps(manifest)} | ({} if alias else {"uses-itself": ""})
        return await output_of(await tester.snapshot(files, date=date, **fields), "cat node_modules/dep/stamp")

    first, later, earlier = [await stamp(date) for date in ("2024-03-01", "2024-03-02", "2024-02-01")]
    assert first == later != earlier


@pytest.mark.slow
@pytest.mark.needs("go")
@on("bubblewrap")
async def test_commits_share_what_go_compiled_but_not_the_projects_own_code(tester, tmp_path):
    async def cached(answer):
        files = {"go.mod": "module a\n", "a.go": f'package a\nfunc Answer() string {{ return "{answer}" }}\n'}
        files["a_test.go"] = 'package a\nimport "testing"\nfunc TestA(t *testing.T) {}\n'
        snapshot = await tester.snapshot(files, setup_command="go mod download", origin=tmp_path / "project")
        return snapshot, [*snapshot.folder.glob("tree/home/.cache/go-build/*/*")]

    (_, theirs), (_, ours) = await cached("the later fix"), await cached("the bug")
    assert [any(b"the later fix" in file.read_bytes() for file in files) for files in (theirs, ours)] == [True, False]
    compiled_again = {file.stat().st_ino for file in ours} - {file.stat().st_ino for file in theirs}
    assert len(compiled_again) < 30 < len(ours) / 4


@pytest.mark.slow
@on("bubblewrap")
async def test_an_install_is_not_reused_if_its_build_cache_holds_other_source(tester, tmp_path):
    tester = tester.with_settings(ARENA_SANDBOX_PATHS=write_files(tmp_path / "bin", {"go": "#!/bin/sh\ncp a.go ~\n"}))
    fields = {"setup_command": "cat go.mod", "env": {"PATH": f"{tmp_path}/bin:$PATH"}}
    snapshots = [await tester.snapshot({"go.mod": "", "a.go": source}, **fields) for source in ("fix", "bug")]
    assert [await output_of(each, "cat ~/a.go") for each in snapshots] == ["fix", "bug"]


def test_a_go_dependency_that_imports_the_project_is_not_shared():
    listing = "other internal/a C\nother fmt internal/a\n own fmt\nother plugin fmt own\nother user plugin\nother x fmt"
    assert others_packages(listing) == ["fmt", "x"]


LOCKS = {
    'version = "1"\nsource = { editable = "." }': [],
    'version = "1"\nsource = { registry = "https://index.invalid" }': ["a==1"],
    'version = "1"\npath = "../a"': [],
    'version = "1"\nsource = { type = "git", url = "https://g.invalid/a", resolved_reference = "f0" }': [
        "a @ git+https://g.invalid/a@f0"
    ],
    'version = "1"\nsource = { type = "legacy", url = "https://i.invalid" }': [
        "--extra-index-url https://i.invalid",
        "a==1",
    ],
    'version = "1"\nresolution-markers = ["x", "y"]\n[[package]]\nname = "a"\nversion = "2"\nmarkers = "z"': [
        "a==1 ; (x) or (y)",
        "a==2 ; (z)",
    ],
}


def test_a_plain_install_also_drops_the_editables_of_requirements_files(tmp_path):
    write_files(tmp_path, {"all.txt": "-r more/test.txt\n", "more/test.txt": "-e .[test]\n-c pins.txt\nsix\n"})

    option, outer, project = without_editables(["-r", str(tmp_path / "all.txt"), "-e", "."])

    inner = Path(Path(outer).read_text().removeprefix("-r ").strip())
    assert (option, project, inner.read_text()) == ("-r", ".", f".[test]\n-c {tmp_path}/more/pins.txt\nsix\n")


def test_a_lock_file_becomes_constraints(tmp_path):
    def constraints(text):
        (tmp_path / "uv.lock").write_text(f'\ufeff[[package]]\r\nname = "a"\r\n{text}', "utf-8")
        return read_lock(tmp_path / "uv.lock").get("a", [])

    assert {text: constraints(text) for text in LOCKS} == LOCKS
    for seed in range(20):
        minors = random.Random(seed).sample(range(200), 3)
        text = '\n[[package]]\nname = "a"\n'.join(f'version = "1.{minor}"' for minor in minors)
        assert constraints(text) == [f"a>=1.{min(minors)},<=1.{max(minors)}"]
