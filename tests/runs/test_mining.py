"""How an import works through a history: the newest commit, progress, order, and repeating it."""

import json

import pytest

from arena_mcp.cli.wording import with_flags
from tests.catalog.repositories import commit, files_of, git
from tests.runs.test_imports import CHECK, QUICK, add, frozen, reasons, shell_challenge, verdicts

UNITTEST = "python -m unittest -q"


def suite(**checks):
    tests = "".join(f"    def test_{name}(self): assert {check}\n" for name, check in checks.items())
    return f"import unittest\nfrom lib import *\nclass T(unittest.TestCase):\n{tests}"


async def stages(arena, run_id, name=""):
    messages = [event["data"].get("stage") for event in await arena.events(run_id, "progress")]
    return [message.partition(": ")[2] for message in messages if message and message.startswith(name)]


@pytest.mark.slow
async def test_a_fix_costs_two_whole_runs_and_is_never_tested_again(arena, tmp_path):
    repo = tmp_path / "mined"
    commit(repo, {"lib.py": "a = b = 0\n", "test_other.py": suite(fine="True", offline="False"), "data.txt": "1"})
    commit(repo, {"data.txt": "lost"}, "Change the data")
    lost = git(repo, "rev-parse", "HEAD:data.txt")
    base = commit(repo, {"data.txt": "3"}, "Change the data back")
    fix = commit(repo, {"lib.py": "a, b = 1, 0\n", "test_a.py": suite(a="a")}, "Fix a")
    tidy = commit(repo, {"lib.py": "a = 1\nb = 0\n", "test_a.py": suite(a="a == 1")}, "Fix the style")
    commit(repo, {"lib.py": "a = 1\nb = 2\n", "test_a.py": suite(a="a == 1", b="b == 3")}, "Fix b, badly")
    (repo / ".git/objects" / lost[:2] / lost[2:]).unlink()

    report = await add(arena, repo, mode="history", test_command=UNITTEST)

    (id,) = report["challenges"]
    assert {name: reason[:28] for name, reason in reasons(report).items()} == {
        "Fix b, badly": "The fix makes no failing tes",
        "Fix the style": "The tests already pass witho",
        "Change the data back": "Cannot read it: unable to re",
        "Change the data": "Cannot read it: unable to re",
    }
    screened = ["checking out", "copying the code", f"running `{UNITTEST}` on test_a.py"]
    assert await stages(arena, report["run_id"], tidy[:8]) == screened
    assert await stages(arena, report["run_id"], fix[:8]) == [
        *screened,
        f"running `{UNITTEST}` with and without the fix",
        f"running `{UNITTEST}` again on test_a.py",
    ]
    stored = json.loads((arena.home / f"collections/mined/{id}.json").read_text())
    assert (stored["commit"]["base"], stored["commit"]["fix"]) == (base, fix)
    assert stored["failing_tests"] == ["test_a.T.test_a"]

    calibrations = set(arena.home.glob("snapshots/*.*/notes/exam-*"))
    assert await verdicts(arena, id) == ["solved", "failed"]
    assert set(arena.home.glob("snapshots/*.*/notes/exam-*")) <= calibrations

    again = await add(arena, repo, mode="history", test_command=UNITTEST)
    assert again["summary"] == "Added no challenges from mined: the collection mined already has the 1 challenge found."
    assert (again["challenges"], again["rejected"]) == ([id], report["rejected"])
    assert await stages(arena, again["run_id"]) == []


@pytest.mark.slow
async def test_commits_that_delete_tests_or_fix_no_failure_are_rejected_by_cause(arena, tmp_path):
    repo, fine = tmp_path / "mined", suite(fine="True")
    commit(repo, {"lib.py": "a = 0\n", "test_a.py": fine, "test_b.py": fine, "test_c.py": suite(offline="False")})
    commit(repo, {"lib.py": "a = 1\n", "tests/data.txt": "1"}, "Fix the data")
    commit(repo, {"lib.py": "a = 2\n", "test_a.py": None}, "Fix by deleting")
    moved = commit(repo, {"lib.py": "a = 3\n", "test_b.py": None, "test_d.py": fine}, "Fix by moving")

    report = await add(arena, repo, mode="history", test_command=UNITTEST)

    assert {name: reason.partition("\n")[0] for name, reason in reasons(report).items()} == {
        "Fix by moving": "The tests already pass without the fix (test_d.py).",
        "Fix by deleting": "It only deletes tests, so none can show the bug.",
        "Fix the data": "The fix makes no failing test pass, and leaves test_c.T.test_offline failing.",
    }
    assert (await stages(arena, report["run_id"], moved[:8]))[-1] == f"running `{UNITTEST}` on test_d.py"


@pytest.mark.slow
async def test_a_commit_that_changes_test_data_is_screened_on_the_whole_suite(arena, tmp_path):
    repo, test = tmp_path / "mined", suite(a="a == int(open('tests/data.txt').read())")
    commit(repo, {"lib.py": "a = 0\n", "test_a.py": test, "tests/data.txt": "0"})
    fix = commit(repo, {"lib.py": "a = 1\n", "tests/data.txt": "1"}, "Fix a")
    tidy = commit(repo, {"lib.py": "a = +1\n", "tests/data.txt": "+1"}, "Fix the style")

    report = await add(arena, repo, mode="history", test_command=UNITTEST)

    assert reasons(report) == {"Fix the style": "The tests already pass without the fix."}
    runs = [f"running `{UNITTEST}` {how}" for how in ("without the fix", "with the fix", "again on test_a.py")]
    assert (await stages(arena, report["run_id"], f"{tidy[:8]} Fix"))[2:] == runs[:1]
    assert (await stages(arena, report["run_id"], fix[:8]))[2:] == runs
    assert await verdicts(arena, *report["challenges"]) == ["solved", "failed"]


def fixes(repo, numbers, **files):
    for number in numbers:
        changed = {"lib.py": f"x = {number}\n", "tests/check.py": f"{CHECK}assert x == {number}\n"}
        commit(repo, changed | files, f"Fix {number}")


@pytest.mark.slow
async def test_a_broken_environment_stops_the_import_at_the_newest_commit(arena, tmp_path):
    fixes(tmp_path / "broken", range(3))
    setup = "echo fatal: libfoo is $((1 + 1)) years old; echo Giving up; exit 3"
    arguments = {"source": str(tmp_path / "broken"), "mode": "history", "test_command": QUICK, "setup_command": setup}

    status = await arena.finish("add_challenges", arguments)

    assert status["state"] == "error"
    assert "libfoo is 2 years old" in status["summary"] and "setup_command" in status["summary"]
    assert setup in status["error"] and QUICK in status["error"] and status["error"].endswith("Giving up")
    assert await stages(arena, status["run_id"]) == [f"setting up with `{setup}`"]
    printed = arena.cli("status", status["run_id"]).stdout
    assert "--setup-command" in printed and "setup_command" not in printed

    commit(tmp_path / "broken", {"test_it.py": "import absent_package\n"})
    status = await arena.finish("add_challenges", arguments | {"setup_command": "true", "test_command": UNITTEST})
    headline, *rest = status["error"].splitlines()
    assert "No module named 'absent_package'" in headline and "setup_command" in headline
    assert rest[:2] == ["Setup: true", f"Tests: {UNITTEST}"]


@pytest.mark.slow
async def test_one_failure_is_not_repeated_on_every_old_commit(arena, tmp_path):
    repo = tmp_path / "aged"
    fixes(repo, range(9))
    fixes(repo, [9], **{"requirements.txt": ""})

    report = await add(arena, repo, mode="history", test_command=QUICK, setup_command="test -e requirements.txt")

    assert len(report["challenges"]) == 1
    assert list(reasons(report)) == [f"Fix {number}" for number in (8, 7, 6, 5, 4)]
    assert "The tests cannot run at 5 commits in a row" in report["summary"] and "setup_command" in report["summary"]


@pytest.mark.slow
async def test_the_first_valid_candidates_are_kept_whichever_finishes_first(arena, tmp_path):
    sources = tmp_path / "ordered"
    shell_challenge(sources / "a", test="sleep 0.3; grep -q yes answer")
    shell_challenge(sources / "b", answer="yes")
    for name in "cde":
        shell_challenge(sources / name)

    report = await add(arena, sources, count=2)

    assert (report["challenges"], list(reasons(report))) == (["ordered-a", "ordered-c"], ["b"])
    assert await stages(arena, report["run_id"], "d") == []
    more = await add(arena, sources, count=3)
    assert more["summary"].startswith("Added 1 challenge ") and more["summary"].endswith("It already had 2 more.")


@pytest.mark.slow
@pytest.mark.needs("cargo")
async def test_a_rust_fix_may_have_its_test_in_the_source_file(arena, tmp_path):
    repo, manifest = tmp_path / "inline", '[package]\nname = "inline"\nversion = "0.1.0"\n[lib]\ndoctest = false\n'
    code, tests = (
        "pub fn double(x: i32) -> i32 {{ x {} }}\n",
        "#[cfg(test)]\nmod tests {{\n#[test] fn it() {{ {} }}\n}}\n",
    )
    old_tests, new_tests = (tests.format(f"assert_eq!(super::double({x}), {2 * x})") for x in (2, 3))
    commit(repo, {"Cargo.toml": manifest, "src/lib.rs": code.format("* x") + old_tests})
    commit(repo, {"src/lib.rs": code.format("+ x") + new_tests}, "Double numbers other than two")

    (id,) = (await add(arena, repo, mode="history"))["challenges"]

    assert files_of(frozen(arena, id) / "repo")["src/lib.rs"].decode() == code.format("* x") + new_tests
    assert files_of(frozen(arena, id) / "reference") == {"src/lib.rs": (code.format("+ x") + new_tests).encode()}


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Give another setup_command or `ref`.", "Give another --setup-command or --ref."),
        (
            "Raise command_timeout_seconds, or not.\nsetup_command.",
            "Raise --command-timeout-seconds, or not.\nsetup_command.",
        ),
        ("No ref passes a.py::test_command or ___ test_command ___", None),
    ],
)
def test_the_terminal_names_arguments_as_flags(message, shown):
    assert with_flags(message) == (shown or message)
