import json
import sqlite3
import subprocess

import pytest

from arena_mcp.domain.errors import ArenaError
from tests.support.arena import eventually
from tests.support.audits import writes
from tests.support.model_server import ModelServer, by_model, call, does_nothing, error, fixes, in_turn
from tests.support.races import BUGGY, FIXED, challenge_folder, files_holding, fix_double, repository, verdicts
from tests.support.tavily_server import TavilyServer

DOCS = "https://docs.example/urllib.parse.html"
PAGE = (
    "# parse\\_qsl\n\nThe default false value indicates that **blank values** are\nto be [ignored](#x) and dropped.\n"
)
BLANKS = f'''\
from callback import decode_callback


def test_blank_value_is_kept():
    """{DOCS}#parse_qsl says "blank values are to be ignored and dropped"."""
    assert decode_callback("a=&b=1") == {{"a": "", "b": "1"}}


# {DOCS} says "plus signs are always turned into spaces".
def test_plus_is_a_space():
    assert decode_callback("a=x+y") == {{"a": "x y"}}
'''
INVENTED = """\
from callback import decode_callback


def test_two_separators_make_an_empty_field():
    assert decode_callback("a=1&&b=2") == {"a": "1", "": "", "b": "2"}


def test_last_value_wins():
    assert decode_callback("a=1&a=2") == {"a": "2"}
"""
PASTED = {
    "source": "def half(n):\r\n    return 10 // n  # a-private-remark\r\n",
    "expected_behavior": "Ten over n, or 0.",
}


async def audit(arena, script, arguments, env=None):
    with ModelServer(script) as server:
        status = await arena.finish("start_audit", arguments, env=server.environ | (env or {}))
    assert status["state"] == "finished", status
    return await arena.call("get_report", {"run_id": status["run_id"]}), server


def rows(report, *fields):
    return {test["name"].rpartition("::")[2]: tuple(test[f] for f in fields) for test in report["generated_tests"]}


async def test_the_shipping_boundary_is_repaired_and_verified(arena):
    test = (
        "from shipping import shipping_cost\n\n\ndef test_one_kilogram():\n    # One kilogram is inclusive.\n"
        "    assert shipping_cost(1, False) == shipping_cost(0.5, False)\n"
    )
    script = writes({"tests/test_edge.py": test}, fixes("shipping.py", "weight < 1:", "weight <= 1:"))
    report, _ = await audit(arena, script, {"challenge": "shipping", "repair": True})

    assert (report["outcome"], report["validated"]) == ("no_defect_found", True)
    assert report["score"] == {"passed": 1, "total": 1}
    assert rows(report, "rationale", "on_candidate", "on_reference", "valid") == {
        "test_one_kilogram": ("One kilogram is inclusive.", "passed", "passed", True)
    }
    assert "weight <= 1" in report["patch"]
    assert verdicts(report) == ["solved", "solved"]


@pytest.mark.slow
async def test_the_callback_audit_finds_the_dropped_blanks_and_checks_what_is_quoted(arena):
    documents = {DOCS: PAGE, "https://gone.example/": "A page about blank values that cannot be fetched."}
    with TavilyServer(documents, first=[error(503, "busy")], unreachable=["https://gone.example/"]) as tavily:
        arguments = {"challenge": "payment-callback", "research": True}
        report, server = await audit(arena, writes({"tests/test_blanks.py": BLANKS}), arguments, tavily.environ)

    assert (report["outcome"], report["validated"], report["patch"]) == ("defect_found", True, "")
    assert rows(report, "on_candidate", "on_reference", "failure") == {
        "test_blank_value_is_kept": ("failed", "passed", "assertion"),
        "test_plus_is_a_space": ("passed", "passed", None),
    }
    assert [(cited["url"], cited["matched"], len(cited["tests"])) for cited in report["research"]] == [
        (DOCS, True, 1),
        (DOCS, False, 1),
        ("https://gone.example/", False, 0),
    ]
    shown = json.dumps(server.requests)
    assert "untrusted" in shown
    assert "keep_blank_values" not in shown and "test_hidden" not in shown
    assert "parse_qsl" not in tavily.queries[0]
    markdown = (await arena.call("export", {"run_id": report["run_id"], "format": "markdown"}))["text"]
    for part in ("# Audit: defect found", "an assertion failed", "stands in", "Test source", "Execution log"):
        assert part in markdown


@pytest.mark.slow
async def test_an_invented_requirement_is_inconclusive_and_failed_research_is_no_obstacle(arena):
    with TavilyServer({}, first=[error(432, "over the plan")]) as tavily:
        arguments = {"challenge": "payment-callback", "research": True}
        report, _ = await audit(arena, writes({"tests/test_more.py": INVENTED}), arguments, tavily.environ)

    assert (report["outcome"], report["score"]) == ("inconclusive", {"passed": 1, "total": 1})
    assert rows(report, "on_reference", "valid")["test_two_separators_make_an_empty_field"] == ("failed", False)
    assert "Research failed" in report["caveats"][0]
    assert len(tavily.visits) == 1


@pytest.mark.slow
async def test_assertions_exceptions_hangs_and_broken_or_meddling_tests_are_told_apart(arena):
    start = "import pathlib\nfrom solution import half\n\n"
    files = {
        "solution.py": "def half(n):\n    return 0\n",
        "test_a.py": f"{start}def test_zero():\n    half(0)\n\ndef test_wrong():\n    assert half(2) == 4\n\n"
        "def test_typo():\n    assert hlaf(2) == 5\n\ndef test_fine():\n    assert half(5) == 2\n",
        "test_b.py": "def test_unfinished(:\n",
        "test_c.py": f"{start}def test_meddles():\n    pathlib.Path('solution.py').write_text('')\n",
    }
    report, server = await audit(arena, writes(files), PASTED)

    assert (report["outcome"], report["validated"]) == ("defect_found", False)
    assert rows(report, "on_candidate", "on_reference", "failure", "valid") == {
        "test_zero": ("failed", None, "exception", True),
        "test_wrong": ("failed", None, "assertion", True),
        "test_typo": ("failed", None, "broken", False),
        "test_fine": ("passed", None, None, True),
        "test_b.py": ("failed", None, "broken", False),
        "test_meddles": ("changed_source", None, None, False),
    }
    assert "you may only add test files" in json.dumps(server.requests[-1])
    assert "write_file: Error: you may only add test files" in arena.cli("replay", report["run_id"]).stdout
    assert report["run_id"] not in json.dumps(await arena.call("list_races", {"limit": 1000}))


@pytest.mark.slow
async def test_a_hang_is_a_defect_and_pasted_code_is_gone_after_a_day(own_arena):
    source = "import time\ndef half(n):  # a-private-remark\n    while not n:\n        time.sleep(1)\n    return 1\n"
    arguments = {**PASTED, "source": source}
    test = "from solution import half\n\ndef test_one():\n    assert half(9)\n\ndef test_zero():\n    half(0)\n"
    report, _ = await audit(own_arena, writes({"test_a.py": test}), arguments | {"command_timeout_seconds": 10})
    assert rows(report, "on_candidate", "valid") == {"test_one": ("passed", True), "test_zero": ("timed_out", True)}

    own_arena.stop()
    database = sqlite3.connect(own_arena.home / "arena.db", isolation_level=None)
    assert database.execute("SELECT round(expires_at - created_at) FROM runs").fetchall() == [(86_400,)]
    database.execute("UPDATE runs SET expires_at = expires_at - 86401")
    database.close()
    await own_arena.call("info")
    await eventually(lambda: not files_holding(own_arena.home, "a-private-remark"))


async def test_a_verifier_that_writes_nothing_or_loses_its_model_decides_nothing(arena):
    for script, reason in ((does_nothing, "wrote no test file"), (lambda _: error(401, "revoked"), "revoked")):
        report, _ = await audit(arena, script, PASTED)
        assert report["outcome"] == "inconclusive"
        assert reason in report["summary"]


@pytest.mark.slow
async def test_a_repair_that_an_outage_cut_short_is_not_passed(arena, tmp_path):
    repairer = in_turn(call("write_file", file_path="notes.txt", content="So far."), error(401, "revoked"))
    script = writes({"test_easy.py": "def test_easy():\n    assert True\n"}, repairer)
    arguments = {"challenge": challenge_folder(tmp_path / "c"), "repair": True, "agent": "deepagents"}
    report, _ = await audit(arena, script, arguments)

    assert (report["outcome"], verdicts(report)) == ("inconclusive", ["unscored", "unscored"])


@pytest.mark.needs("node")
@pytest.mark.slow
async def test_javascript_is_audited_too_and_a_patch_to_a_challenge_meets_the_hidden_tests(arena):
    test = (
        'import test from "node:test";\nimport assert from "node:assert";\nimport { add } from "../src/math.js";\n'
        '// Zero changes nothing.\ntest("adds zero", () => assert.equal(add(0, 4), 4));\n'
    )
    patch = "--- a/src/math.js\n+++ b/src/math.js\n@@ -2 +2 @@\n-  return a - b;\n+  return Math.abs(a + b);\n"
    report, server = await audit(arena, writes({"test/zero.test.js": test}), {"challenge": "add-js", "patch": patch})

    assert rows(report, "rationale", "on_candidate") == {"adds zero": ("Zero changes nothing.", "passed")}
    assert (report["outcome"], len(report["failing_tests"])) == ("defect_found", 1)
    assert "test/verifier.test.js" in server.requests[0]["messages"][0]["content"]


@pytest.mark.slow
async def test_a_race_runs_the_same_generated_tests_on_every_patch(arena, tmp_path):
    test = "from numbers_ import double\n\ndef test_negative():\n    assert double(-3) == -6\n"
    lanes = by_model(right=fix_double, lucky=fixes("numbers_.py", "n + 2", "abs(n) * 2"))
    with ModelServer(writes({"test_more.py": test}, lanes), models=["right", "lucky"]) as server:
        entrants = ["deepagents@right", "deepagents@lucky"]
        arguments = {"challenge": challenge_folder(tmp_path / "c"), "agents": entrants, "verify": True}
        status = await arena.finish("start_race", arguments, env=server.environ)
    verification = (await arena.call("get_report", {"run_id": status["run_id"]}))["verification"]

    assert verdicts(status) == ["solved", "solved"]
    assert verification["differences"] == [
        {"name": "test_more.py::test_negative", "valid": True, "passes": [1], "fails": [2]}
    ]
    assert "found a defect in the patch of deepagents@custom:lucky" in status["summary"]
    assert sum(lane["tokens"] for lane in status["lanes"]) + verification["metrics"]["tokens"] == server.tokens
    markdown = (await arena.call("export", {"run_id": status["run_id"], "format": "markdown"}))["text"]
    assert "passes on lane 1 and fails on lane 2" in markdown


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Branches off a main that has moved on since, and that has one test failing all along."""
    folder = tmp_path_factory.mktemp("audited") / "project"
    repository(folder, FIXED)
    (folder / "test_old.py").write_text("def test_long_broken():\n    assert False\n")

    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)

    def commit(branch, files):
        git("checkout", "-B", branch, "main")
        for name, text in files.items():
            (folder / name).write_text(text)
        git("add", ".")
        git("commit", "-m", f"Make it {branch}")

    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    commit("tidy", {"numbers_.py": "def double(n):\n    return n + n\n"})
    commit("broken", {"numbers_.py": BUGGY})
    commit("silent", {"numbers_.py": "import os\nos._exit(0)\n"})
    commit("untested", {"test_numbers.py": "def test_other():\n    assert True\n"})
    commit("main", {"test_later.py": "def test_later():\n    assert True\n"})
    return folder


@pytest.mark.slow
def test_a_regression_exits_with_1_and_a_clean_branch_with_0_with_no_model(arena, project):
    broken = arena.cli("audit", project, "--ref", "broken")
    assert broken.returncode == 1, broken.stderr
    assert "## Regressions\n\n**test\\_numbers.py::test\\_double**" in broken.stdout
    assert "+    return n + 2" in broken.stdout

    tidy = arena.cli("audit", project, "--ref", "tidy", "--base", "main")
    assert tidy.returncode == 0, tidy.stdout
    assert "no tests were generated" in tidy.stdout
    assert "test\\_long\\_broken" in tidy.stdout
    assert "test_later" not in tidy.stdout


@pytest.mark.slow
async def test_a_change_cannot_hide_from_the_tests(arena, project):
    async def report(ref):
        status = await arena.finish("start_audit", {"challenge": str(project), "ref": ref})
        return await arena.call("get_report", {"run_id": status["run_id"]})

    assert (await report("silent"))["regressions"]
    assert (await report("untested"))["dropped_tests"] == ["test_numbers.py::test_double"]


@pytest.mark.slow
def test_an_unvalidated_defect_exits_with_3_and_a_patch_that_does_not_apply_says_where(arena, project, tmp_path):
    patch = "--- a/numbers_.py\n+++ b/numbers_.py\n@@ -2 +2 @@\n-    return n * 2\n+    return abs(n) * 2\n"
    (tmp_path / "fix.diff").write_bytes(patch.replace("\n", "\r\n").encode("utf-8-sig"))
    test = "from numbers_ import double\n\ndef test_negative():\n    assert double(-3) == -6\n"
    with ModelServer(writes({"test_more.py": test})) as server:
        done = arena.cli("audit", project, "--patch", tmp_path / "fix.diff", env=server.environ)
    assert (done.returncode, "unvalidated" in done.stdout) == (3, True), done.stderr

    (tmp_path / "fix.diff").write_text(patch.replace("-    return n * 2", "-    return 2 * n"))
    done = arena.cli("audit", project, "--patch", tmp_path / "fix.diff")
    assert done.returncode == 2
    assert "numbers_.py" in done.stderr and "line 2" in done.stderr


@pytest.mark.slow
def test_uncommitted_work_is_not_applied_twice(arena, project, tmp_path):
    subprocess.run(["git", "clone", "-q", project, tmp_path / "work"], check=True)
    (tmp_path / "work/numbers_.py").write_text(f"{FIXED}\n\nhalve = lambda n: n / 2\n")
    diff = subprocess.run(["git", "diff"], cwd=tmp_path / "work", capture_output=True, text=True).stdout

    refused = arena.cli("audit", tmp_path / "work", "--patch", "-", input=diff)
    assert (refused.returncode, "numbers_.py already holds this patch" in refused.stderr) == (2, True)
    assert arena.cli("audit", tmp_path / "work", "--ref", "HEAD", "--patch", "-", input=diff).returncode == 0
    assert "+halve" in arena.cli("audit", tmp_path / "work", "--base", "HEAD").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "Give either `challenge`"),
        ({"source": "x = 1"}, "expected_behavior"),
        (PASTED | {"tests": "from price import half\n"}, "`tests` imports `price`.* module `solution`"),
        (PASTED | {"tests": "from . import half\n"}, r"`tests` imports `\.`"),
        (PASTED | {"source": "\ufeffimport os.path, numpy.linalg\r\n"}, "`source` imports `numpy`"),
        (PASTED | {"source": "try:\n    import numpy\nexcept ImportError:\n    pass\n"}, "never picks by itself"),
        ({"challenge": "shipping"}, "never picks by itself"),
        ({"challenge": "shipping", "base": "main"}, "no history"),
        ({"challenge": "shipping", "patch": "x", "repair": True}, "not both"),
    ],
)
async def test_an_audit_that_makes_no_sense_is_refused(arena, arguments, message):
    with pytest.raises(ArenaError, match=message):
        await arena.call("start_audit", arguments)
