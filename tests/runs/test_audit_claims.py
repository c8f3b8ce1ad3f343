"""An audit says no more than it knows."""

import pytest

from tests.support.arena import eventually
from tests.support.audits import BREAKING, PASSING, branched, git, writes
from tests.support.model_server import ModelServer, does_nothing, error, fixes
from tests.support.races import BUGGY, FIXED, TESTS, long_sleep, repository, running, verdicts
from tests.support.tavily_server import TavilyServer

pytestmark = pytest.mark.slow

PASTED = {"source": BUGGY, "expected_behavior": "It doubles a number."}
OF_PASTED = {"test_more.py": PASSING["test_more.py"].replace("numbers_", "solution")}
NOTES = {"notes.txt": "Nothing to see.\n"}
NEEDS_PACKAGE = f"import left_pad\n{TESTS}"


async def audit(arena, arguments, script=None, env=()):
    """The report and its Markdown, without the backslashes that keep text from becoming markup."""
    with ModelServer(script or does_nothing) as server:
        status = await arena.finish("start_audit", arguments, env=(server.environ if script else {}) | dict(env))
    return await results(arena, status)


async def results(arena, status):
    run = {"run_id": status["run_id"]}
    markdown = (await arena.call("export", run | {"format": "markdown"}))["text"]
    return await arena.call("get_report", run), markdown.replace("\\", "")


def ids(notes):
    return [note["id"] for note in notes]


@pytest.mark.parametrize(
    ("base", "command", "output"),
    [
        ({}, "pytset", "not found"),
        ({}, "pytset -q 2>&1 | tail", "not found"),
        ({}, "python -m pytest tsets", "not found: tsets"),
        ({}, "python -m pytest -k nothing", "1 deselected"),
        ({"test_numbers.py": f"import requests\n{TESTS}"}, None, "No module named 'requests'"),
        ({"test_numbers.py": NEEDS_PACKAGE, "test_easy.py": "def test_easy():\n    pass\n"}, None, "'left_pad'"),
        ({"test_numbers.py": "def test_easy():\n    pass\ndef test_five():\n    double(5)\n"}, None, "NameError"),
    ],
)
async def test_tests_that_cannot_run_leave_a_branch_undecided(arena, tmp_path, base, command, output):
    arguments = branched(tmp_path / "p", BREAKING, base=base) | {"test_command": command}
    report, markdown = await audit(arena, arguments, writes(PASSING))

    assert (report["state"], report["outcome"], verdicts(report)) == ("finished", "inconclusive", ["unscored"])
    assert report["summary"].startswith("Inconclusive")
    assert output in report["tests_output"]
    assert output in markdown.partition("<details>")[0]


def test_a_mistyped_command_is_no_defect_of_code_as_it_stands_and_exits_with_3(arena, tmp_path):
    with ModelServer(writes(PASSING)) as server:
        done = arena.cli("audit", repository(tmp_path / "p", FIXED), "--test-command", "pytset", env=server.environ)

    assert (done.returncode, done.stdout.splitlines()[0]) == (3, "# Audit: inconclusive")
    assert "pytset: " in done.stdout


async def test_a_build_that_a_branch_breaks_is_a_regression_and_a_mistyped_one_is_not(arena, tmp_path):
    branch = branched(tmp_path / "p", {"numbers_.py": "def double(n:\n"})
    broken, _ = await audit(arena, branch | {"build_command": "python numbers_.py"})
    mistyped, _ = await audit(
        arena, {"challenge": repository(tmp_path / "q", FIXED), "build_command": "mkae"}, writes(PASSING)
    )

    assert (ids(broken["regressions"]), broken["broken_tests"]) == (["test_numbers.py::test_double"], [])
    assert (mistyped["outcome"], "mkae: " in mistyped["summary"]) == ("inconclusive", True)


async def test_a_missing_package_is_no_defect_in_generated_tests_either(arena, tmp_path):
    folder = repository(tmp_path / "p", f"import left_pad\n{FIXED}")
    report, _ = await audit(arena, {"challenge": folder}, writes(PASSING))

    assert (report["outcome"], report["failing_tests"]) == ("inconclusive", [])
    assert "left_pad" in report["generated_tests"][0]["set_aside"]


async def test_a_regression_leads_a_report_that_names_the_real_base_and_stands_alone(arena, tmp_path):
    arguments = branched(tmp_path / "shop", BREAKING, NOTES, default="trunk")
    report, markdown = await audit(arena, arguments | {"expected_behavior": "It doubles."}, writes(PASSING))

    assert ids(report["regressions"]) == ["test_numbers.py::test_double"]
    assert report["base"] == f"trunk ({git(tmp_path / 'shop', 'rev-parse', 'trunk')[:8]})"
    assert "test_numbers.py::test_double" in report["summary"] and report["base"] in report["summary"]
    assert next(line for line in markdown.splitlines() if line.startswith("## ")) == "## Regressions"
    for fact in ("shop@\u200bfeature", git(tmp_path / "shop", "rev-parse", "feature")[:8], "It doubles.", "pytest"):
        assert fact in markdown


OLD, MENDED = ({"test_old.py": f"def test_old():\n    assert {claim}\n"} for claim in (False, True))
CHECK = {"check.py": "from numbers_ import double\nassert double(5) == 10\n"}


@pytest.mark.parametrize(
    ("command", "regression"),
    [
        ("pytest test_old.py && pytest test_numbers.py", "test_numbers.py::test_double"),
        ("sh steps.sh", "(the test command)"),
    ],
)
async def test_an_old_failing_test_does_not_hide_a_later_step(arena, tmp_path, command, regression):
    base = OLD | CHECK | {"steps.sh": "set -e\npython -m pytest test_old.py\npython check.py\n"}
    report, _ = await audit(arena, branched(tmp_path / "p", BREAKING, base=base) | {"test_command": command})

    assert (ids(report["regressions"]), report["already_failing"]) == ([regression], ["test_old.py::test_old"])


@pytest.mark.parametrize(
    ("change", "command", "outcome", "words"),
    [
        (NOTES, "pytest && python check.py", "no_defect_found", "no existing test regressed"),
        (MENDED, "pytest && false", "inconclusive", "exited with 1"),
        (NOTES, "$(python -c 'import sys; print(sys.executable)') -m pytest && false", "inconclusive", "did not run"),
    ],
    ids=["passes", "fails on both sides", "cannot be reached"],
)
async def test_a_later_step_that_a_branch_does_not_break(arena, tmp_path, change, command, outcome, words):
    report, _ = await audit(arena, branched(tmp_path / "p", change, base=OLD | CHECK) | {"test_command": command})

    assert (report["outcome"], words in report["summary"]) == (outcome, True)


@pytest.mark.parametrize(
    ("base", "change", "regressions", "failing"),
    [({}, BREAKING, ["(the test command)"], []), (BREAKING, {"numbers_.py": FIXED}, [], ["test_old.py::test_old"])],
    ids=["the change", "the base"],
)
async def test_tests_after_a_failed_step_are_neither_dropped_nor_regressions(
    arena, tmp_path, base, change, regressions, failing
):
    arguments = branched(
        tmp_path / "p", change, base=OLD | CHECK | base | {"test_easy.py": "def test_easy():\n    pass\n"}
    )
    command = "pytest test_easy.py && python check.py && pytest"
    report, _ = await audit(arena, arguments | {"test_command": command})

    assert (ids(report["regressions"]), ids(report["failing_tests"])) == (regressions, failing)
    assert report["dropped_tests"] == []


async def test_a_generated_test_that_finds_a_defect_is_not_cut_from_a_long_report(arena):
    aside = "".join(f"def test_{n}():\n    undefined\n" for n in range(10))
    tests = f"from solution import double\n{aside}def test_five():\n    assert double(5) == 10\n"
    _, markdown = await audit(arena, PASTED, writes({"test_more.py": tests}))

    assert "assert 7 == 10" in markdown.partition("<details>")[0]


async def test_a_broken_import_breaks_each_test_that_needs_it(arena, tmp_path):
    six = "from numbers_ import double\n" + "".join(f"def test_{n}():\n    assert double({n + 1})\n" for n in range(6))
    renamed = {"numbers_.py": FIXED.replace("double", "twice")}
    report, markdown = await audit(arena, branched(tmp_path / "p", renamed, base={"test_numbers.py": six}))

    assert ids(report["regressions"]) == [f"test_numbers.py::test_{n}" for n in range(6)]
    assert (report["dropped_tests"], report["tests_passed"], report["tests_total"]) == ([], 0, 6)
    assert "breaks 6 tests" in report["summary"] and "removes or skips" not in markdown
    assert markdown.count("cannot import name 'double'") == 1


async def test_an_id_that_changes_between_runs_is_the_same_test(arena, tmp_path):
    timed = "import time\nimport pytest\nfrom numbers_ import double\n" + "".join(
        f"@pytest.mark.parametrize('now', [time.time_ns()])\ndef test_{name}(now):\n    assert {claim}\n"
        for name, claim in {"fine": "now", "old": "not now", "double": "double(now) == 2 * now"}.items()
    )
    report, _ = await audit(arena, branched(tmp_path / "p", BREAKING, base={"test_numbers.py": timed}))

    names = [
        [test.partition("[")[0] for test in tests] for tests in (ids(report["regressions"]), report["already_failing"])
    ]
    assert names == [["test_numbers.py::test_double"], ["test_numbers.py::test_old"]]
    assert (report["dropped_tests"], report["flaky_tests"]) == ([], [])


async def test_a_new_failure_outside_any_test_is_a_regression_beside_an_old_failing_test(arena, tmp_path):
    crashes = {"numbers_.py": f"import atexit, os\natexit.register(os.abort)\n{FIXED}"}
    old = {"test_old.py": "def test_old():\n    assert False\n"}
    report, _ = await audit(arena, branched(tmp_path / "p", crashes, base=old))

    assert (report["outcome"], ids(report["regressions"])) == ("defect_found", ["(outside any test)"])


@pytest.mark.parametrize(
    ("repairer", "verdict", "outcome"),
    [
        (fixes("solution.py", "n + 2", "n * 2"), "unverified", "no_defect_found"),
        (does_nothing, "failed", "no_defect_found"),
        (fixes("solution.py", "n + 2", "n *"), "failed", "defect_found"),
    ],
    ids=["right", "unchanged", "does not import"],
)
async def test_the_repair_of_pasted_code_with_no_tests(arena, repairer, verdict, outcome):
    arguments = PASTED | {"repair": True, "max_iterations": 1}
    report, markdown = await audit(arena, arguments, writes(OF_PASTED, repairer))
    status = await arena.call("race_status", {"run_id": report["run_id"]})

    assert (verdicts(report)[0], report["outcome"]) == (verdict, outcome)
    assert (status["lanes"][0]["tests_total"], report["tests_total"]) == (None, 0)
    assert verdict in report["summary"] and "existing test" not in report["summary"]
    assert BUGGY in markdown and "It doubles a number." in markdown


async def test_the_repair_of_a_folder_with_no_tests_is_no_defect(arena, tmp_path):
    folder = repository(tmp_path / "p", tests=None)
    arguments = {"challenge": folder, "test_command": "python -m pytest", "repair": True, "max_iterations": 1}
    report, _ = await audit(arena, arguments, writes(PASSING, fixes("numbers_.py", "n + 2", "n * 2")))

    assert (report["outcome"], verdicts(report)) == ("no_defect_found", ["unscored", "solved"])


@pytest.mark.parametrize(
    ("tests", "repair", "broken"),
    [
        ("def test_five(:\n", False, "test_solution.py"),
        ("class TestDouble(unittest.TestCase):\n    pass\n", False, "test_solution.py"),
        ("def test_five():\n    assert double(5) == 10\n", False, "test_solution.py::test_five"),
        ("def test_five():\n    assert double(5) == 10\n", True, "test_solution.py::test_five"),
    ],
)
async def test_broken_pasted_tests_are_named_and_are_no_defect(arena, tests, repair, broken):
    arguments = PASTED | {"tests": tests, "repair": repair, "max_iterations": 1}
    report, markdown = await audit(arena, arguments, writes(OF_PASTED, fixes("solution.py", "n + 2", "n * 2")))

    assert (report["outcome"], report["failing_tests"], ids(report["broken_tests"])) == ("inconclusive", [], [broken])
    assert "failed" not in verdicts(report)
    assert broken in report["summary"] and "## Broken tests" in markdown and tests in markdown


async def test_a_mistake_in_the_pasted_code_is_not_blamed_on_its_tests(arena):
    arguments = PASTED | {"source": "def double(n:\n", "tests": TESTS.replace("numbers_", "solution")}
    report, _ = await audit(arena, arguments, writes(OF_PASTED))

    assert (report["outcome"], report["broken_tests"]) == ("defect_found", [])


async def test_an_audit_that_did_not_finish_reports_only_why(arena, tmp_path):
    arguments, sleep = branched(tmp_path / "p", NOTES), long_sleep()
    started = await arena.call("start_audit", arguments | {"test_command": sleep})
    await eventually(lambda: running(sleep))
    cancelled = await results(arena, await arena.call("cancel_race", {"run_id": started["run_id"]}))
    mistyped = await audit(arena, arguments | {"ref": "faeture"})
    lost = await audit(arena, arguments, lambda _: error(401, "revoked"))

    for (report, markdown), why in ((cancelled, "cancelled"), (mistyped, "faeture"), (lost, "revoked")):
        assert why in report["summary"] and why in markdown
        assert [claim for claim in ("nconclusive", "reference", "tests", "score") if claim in markdown] == []
        assert report["outcome"] == "inconclusive"
    assert (cancelled[0]["state"], cancelled[0]["error"]) == ("cancelled", None)
    assert "faeture" in mistyped[0]["error"] and "revoked" in lost[0]["error"]


async def test_a_regression_is_still_reported_when_the_model_is_lost(arena, tmp_path):
    report, markdown = await audit(arena, branched(tmp_path / "p", BREAKING), lambda _: error(401, "revoked"))

    assert (report["outcome"], report["error"]) == ("defect_found", None)
    assert "revoked" in markdown


async def test_a_quotation_from_a_page_that_was_not_retrieved_could_not_be_checked(arena):
    gone, other = "https://gone.example/double", "https://docs.example/halve"
    comment = f'# {gone} says "doubling multiplies by two".\n'
    cited = {name: text.replace("def ", f"{comment}def ") for name, text in OF_PASTED.items()}
    documents = {gone: "Doubling multiplies by two.", other: "Halving divides a number by two."}
    with TavilyServer(documents, unreachable=[gone]) as tavily:
        report, markdown = await audit(arena, PASTED | {"research": True}, writes(cited), tavily.environ)

    assert [(each["url"], each["matched"], each["checked"]) for each in report["research"]] == [
        (gone, False, False),
        (other, False, False),
    ]
    assert "could not be checked" in markdown and "not found in" not in markdown and "stands in" not in markdown
