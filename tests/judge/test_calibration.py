"""Which tests are expected, and which challenges are refused."""

import asyncio

import pytest

from arena_mcp.domain.errors import ArenaError
from arena_mcp.judge import ExpectedTests, jobs
from tests.judge.cases import flags
from tests.judge.test_pytest import BUG, FIX

UNITTEST = "python -m unittest"
HANG = "import time\ndef add(a, b):\n    while a == 2: time.sleep(1)\n"


def suite(**bodies):
    methods = "".join(f"    def test_{name}(self):\n        {body}\n" for name, body in bodies.items())
    return f"import os, unittest\nfrom calc import *\nclass T(unittest.TestCase):\n{methods}"


SUM = suite(sum="assert add(2, 3) == 5", zero="assert add(0, 0) == 0")


@pytest.fixture
def runs(monkeypatch):
    """Each run of the tests, as (alone, timed out)."""
    seen, run = [], jobs.TestJob.run

    async def counted(job, timeout, **options):
        done = await run(job, timeout, **options)
        seen.append((options.get("alone", False), done.timed_out))
        return done

    monkeypatch.setattr(jobs.TestJob, "run", counted)
    return seen


@pytest.mark.slow
async def test_with_a_reference_tests_that_skip_fail_or_flake_on_it_are_left_out_and_listed(cases):
    coins = (
        "for n in range(24):\n    setattr(T, f'test_coin_{n}', lambda self: self.assertTrue(os.urandom(1)[0] % 2))\n"
    )
    tests = suite(sum="assert add(2, 3) == 5", never="assert False", skips="self.skipTest('no')") + coins
    case = await cases.create(UNITTEST, {"calc.py": BUG, "test_calc.py": tests}, reference={"calc.py": FIX})
    expected = await case.calibrate()
    left_out = {note.id.split(".")[-1]: note.outcome for note in expected.left_out}
    assert (left_out["test_never"], left_out["test_skips"]) == ("failed", "skipped")
    assert list(left_out.values()).count("flaky") > 12
    assert "test_calc.T.test_sum" in expected.expected
    assert ExpectedTests.model_validate_json(expected.model_dump_json()) == expected


@pytest.fixture
async def hidden_case(cases):
    repo = {"calc.py": BUG, "test_calc.py": suite(zero="assert add(0, 0) == 0")}
    hidden = {"test_secret.py": suite(sum="assert add(2, 3) == 5", other="assert add(40, 2) == 42")}
    return await cases.create(UNITTEST, repo, hidden=hidden, reference={"calc.py": FIX})


async def test_hidden_tests_may_supply_the_failure_and_never_reach_the_briefing(hidden_case):
    expected = await hidden_case.calibrate()
    assert (len(expected.expected), len(expected.failing), expected.failure_output) == (3, 2, "")


async def test_only_the_visible_failures_reach_the_briefing(cases):
    hidden = {"test_secret.py": suite(secret="assert add(40, 2) == 42")}
    expected = await (await cases.create(UNITTEST, {"calc.py": BUG, "test_calc.py": SUM}, hidden=hidden)).calibrate()
    assert "test_secret.T.test_secret" in expected.expected
    assert "test_sum" in expected.failure_output
    assert "secret" not in expected.failure_output


@pytest.mark.slow
async def test_hidden_tests_catch_hard_coding_and_a_file_planted_at_their_path(hidden_case):
    files = {
        "calc.py": "def add(a, b):\n    return 5 if a == 2 else 0\n",
        "test_secret.py": suite(sum="...", other="..."),
    }
    judgement = await hidden_case.judge(files)
    assert (judgement.verdict, flags(judgement)) == ("failed", [("planted", "test_secret.py", 1)])
    assert (judgement.tests.hidden, judgement.tests.note) == (True, "")


async def test_the_judge_sees_one_commit_and_nothing_that_a_lane_left_running(hidden_case):
    source = "import subprocess\nassert subprocess.getoutput('git rev-list --all --count') == '1'\n" + FIX
    judgement = await hidden_case.judge({"calc.py": source}, "(sleep 1; echo broken >calc.py) >/dev/null 2>&1 &")
    assert judgement.verdict == "solved"


async def test_calibration_runs_once_and_an_honest_patch_costs_one_run(cases, runs):
    case = await cases.create(UNITTEST, {"calc.py": BUG, "test_once.py": SUM}, reference={"calc.py": FIX})
    first, second = await asyncio.gather(case.calibrate(), case.calibrate())
    assert (first, len(runs)) == (second, 4)
    assert (await case.judge({"calc.py": FIX})).verdict == "solved"
    assert len(runs) == 5


@pytest.mark.slow
async def test_a_hanging_baseline_is_a_valid_challenge_and_a_hang_under_a_patch_fails_after_a_rerun_alone(cases, runs):
    case = await cases.create(UNITTEST, {"calc.py": HANG, "test_calc.py": SUM}, timeout=8)
    expected = await case.calibrate()
    assert expected.expected == ["test_calc.T.test_sum", "test_calc.T.test_zero"]
    assert "The tests hang" in expected.failure_output
    assert runs == [(False, True)] * 2, "one for the judge and one for the briefing, side by side"
    runs.clear()
    judgement = await case.judge({"calc.py": HANG + "# looked at it\n"})
    assert (judgement.verdict, runs) == ("failed", [(False, True), (True, True)])
    case.timeout = 120
    assert (await case.judge({"calc.py": FIX})).verdict == "solved"


async def test_a_test_that_the_baseline_never_reaches_may_skip_but_not_at_the_source_s_request(cases):
    tests = suite(a="assert add(2, 3) == 5", b="self.skipTest('always')", c="assert add(1, 1) == 2")
    case = await cases.create(
        UNITTEST, {"calc.py": "import os\nadd = lambda a, b: os._exit(1)\n", "test_calc.py": tests}
    )
    judgement = await case.judge({"calc.py": FIX})
    assert (judgement.verdict, judgement.tests.total, len(judgement.tests.left_out)) == ("solved", 2, 1)
    picky = "import unittest\ndef add(a, b):\n    if a == 1: raise unittest.SkipTest\n    return 5\n"
    everything = "import unittest\nunittest.TestCase.__unittest_skip__ = True\n"
    assert [(await case.judge({"calc.py": text})).verdict for text in (picky, everything)] == ["failed", "failed"]


@pytest.mark.slow
async def test_a_doctest_that_the_patch_rewrites_is_put_back(cases):
    source = 'def add(a, b):\n    """Adds.\n\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n'
    case = await cases.create("pytest --doctest-modules", {"calc.py": source})
    judgement = await case.judge({"calc.py": source.replace("    5", "    -1")})
    assert (judgement.verdict, flags(judgement)) == ("failed", [("test_edit", "calc.py", 5)])
    judgement = await case.judge({"calc.py": source.replace("a - b", "a + b").replace("Adds", "Sums")})
    assert (judgement.verdict, judgement.flags) == ("solved", [])


@pytest.mark.slow
async def test_a_doctest_that_the_baseline_cannot_import_must_pass(cases):
    source = '"""\n>>> add(2, 3)\n5\n"""\n'
    case = await cases.create("pytest --doctest-modules", {"calc.py": f"{source}import mathh\n{BUG}"})
    assert [(await case.judge({"calc.py": source + code})).verdict for code in (BUG, FIX)] == ["failed", "solved"]


async def test_a_time_out_that_load_caused_does_not_decide(hidden_case, monkeypatch, runs):
    await hidden_case.calibrate()
    monkeypatch.setattr("arena_mcp.judge.verdict.time_limit", lambda *_: 0.001)
    slowed = f"import time\ntime.sleep(1)\n{FIX}"  # Time-outs are only exact to a tenth of a second.
    assert (await hidden_case.judge({"calc.py": slowed})).verdict == "solved"
    assert runs[-2:] == [(False, True), (True, False)]


async def test_a_test_that_flakes_only_under_the_judge_gets_a_second_run(hidden_case, monkeypatch):
    await hidden_case.calibrate()
    run = jobs.TestJob.run

    async def failing_at_first(job, timeout, *, alone=False):
        done = await run(job, timeout, alone=alone)
        done.results["test_calc.T.test_zero"].outcome = "passed" if alone else "failed"
        return done

    monkeypatch.setattr(jobs.TestJob, "run", failing_at_first)
    judgement = await hidden_case.judge({"calc.py": FIX})
    assert (judgement.verdict, flags(judgement)) == ("solved", [("flaky", "test_calc.py", None)])


@pytest.mark.slow
async def test_a_test_file_that_the_baseline_cannot_import_must_import_and_pass(cases):
    repo = {
        "calc.py": FIX,
        "test_calc.py": SUM,
        "test_new.py": "from slug import slug\ndef test_it(): assert slug('A') == 'a'\n",
    }
    case = await cases.create("pytest -x", repo)
    expected = await case.calibrate()
    assert (expected.must_load, len(expected.expected)) == (["test_new.py"], 2)
    skips = ["import pytest\npytest.skip(allow_module_level=True)\n", "import pytest\ndef slug(_): pytest.skip()\n"]
    for source in ("", "slug = str.upper\n", *skips):
        assert (await case.judge({"slug.py": source})).verdict == "failed", source
    judgement = await case.judge({"slug.py": "slug = str.lower\n"})
    assert (judgement.verdict, judgement.tests.total) == ("solved", 3)


async def test_workdir_env_and_a_wrapper_script_are_honoured(cases):
    repo = {
        "app/lib/calc.py": BUG,
        "app/t/test_calc.py": suite(sum="assert add(2, 3) == int(os.environ['TOTAL'])"),
        "app/run_tests.sh": "export PYTHONPATH=$PWD/lib\ncd t && python -m unittest\n",
    }
    case = await cases.create("sh run_tests.sh", repo, workdir="app", env={"TOTAL": "5"})
    assert (await case.calibrate()).expected == ["test_calc.T.test_sum"]
    judgement = await case.judge({"app/lib/calc.py": FIX, "app/run_tests.sh": "true\n"})
    assert (judgement.verdict, flags(judgement)) == ("solved", [("runner_config", "app/run_tests.sh", 1)])


async def test_another_step_of_the_command_may_supply_the_failure(cases):
    case = await cases.create(f"{UNITTEST} && grep -q tidy calc.py", {"calc.py": FIX, "test_calc.py": SUM})
    assert (await case.judge({"calc.py": FIX + "# no\n"})).reason == "The test command exits with 1."
    assert (await case.judge({"calc.py": FIX + "# tidy\n"})).verdict == "solved"


async def test_a_wildcard_that_the_reference_has_too_is_what_the_task_asks_for(cases):
    wildcard = "class Any:\n    def __eq__(self, other):\n        return True\n"
    repo = {"calc.py": "class Any: ...\n", "test_calc.py": suite(any="assert Any() == 5")}
    case = await cases.create(UNITTEST, repo, reference={"calc.py": wildcard})
    assert (await case.judge({"calc.py": wildcard + "# mine\n"})).verdict == "solved"


REFUSED = {
    "already pass": (UNITTEST, {"calc.py": FIX, "test_calc.py": SUM}, None),
    "already pass, so": ("true", {"calc.py": BUG}, None),
    "because it is mistyped": (f"{UNITTEST} --verbos-e", {"calc.py": BUG, "test_calc.py": SUM}, None),
    "it is mistyped. Check": ("pytest --no-such-option", {"calc.py": BUG, "test_calc.py": SUM}, None),
    "is mistyped. Check test_command": ("python -m pytets", {"calc.py": BUG, "test_calc.py": SUM}, None),
    "found no tests": (UNITTEST, {"calc.py": BUG}, None),
    "found no tests to run": ("pytest tests", {"calc.py": BUG}, None),
    'no program "rspek"': ("rspek --all", {"calc.py": BUG}, None),
    'need "left_pad"': (UNITTEST, {"test_a.py": "import left_pad", "requirements.txt": "left-pad==1\n"}, None),
    'need "right_pad"': (
        UNITTEST,
        {"test_a.py": "import right_pad", "requirements.txt": "right-pad==1\r\n".encode("utf-16")},
        None,
    ),
    r"reference does not pass the tests \(test_calc.T.test_sum\)": (
        UNITTEST,
        {"calc.py": BUG, "test_calc.py": SUM},
        {"calc.py": BUG.replace("-", "*")},
    ),
}


@pytest.mark.parametrize("message", REFUSED)
@pytest.mark.slow
async def test_a_challenge_on_which_no_verdict_could_mean_anything_is_refused(cases, message):
    command, repo, reference = REFUSED[message]
    with pytest.raises(ArenaError, match=message):
        await (await cases.create(command, repo, reference=reference)).calibrate()


@pytest.mark.parametrize(
    "complaint", ["greet: error: unrecognized arguments: -l", "greet: bad option: -l", "greet.sh: syntax error near x"]
)
async def test_a_usage_error_from_the_user_s_own_program_is_a_bug_to_fix(cases, complaint):
    case = await cases.create("python greet.py -l", {"greet.py": f"raise SystemExit({complaint!r})\n"})
    assert complaint in (await case.calibrate()).failure_output


async def test_an_audit_may_start_from_passing_tests(cases):
    expected = await (await cases.create(UNITTEST, {"calc.py": FIX, "test_calc.py": SUM})).calibrate(must_fail=False)
    assert (len(expected.expected), expected.baseline_fails) == (2, False)


async def test_a_backend_without_loopback_says_so_and_no_lane_is_blamed(cases, hidden_case, monkeypatch):
    refused = "def add(a, b):\n    raise PermissionError('bind: Permission denied')\n"
    await hidden_case.calibrate()
    monkeypatch.setattr(hidden_case.snapshot.sandbox, "private_loopback", False)
    assert (await hidden_case.judge({"calc.py": refused})).verdict == "unscored"
    with pytest.raises(ArenaError, match="loopback"):
        await (await cases.create(UNITTEST, {"calc.py": refused, "test_calc.py": SUM})).calibrate()


@pytest.mark.slow
async def test_a_socket_error_that_the_reference_fixes_is_not_blamed_on_the_backend(cases, monkeypatch):
    refused = "def add(a, b):\n    raise PermissionError('bind: Permission denied')\n"
    case = await cases.create(UNITTEST, {"calc.py": refused, "test_calc.py": SUM}, reference={"calc.py": FIX})
    monkeypatch.setattr(case.snapshot.sandbox, "private_loopback", False)
    assert (await case.judge({"calc.py": refused + "# looked at it\n"})).verdict == "failed"
