"""Commands that start no runner we know: JUnit XML if they write it, or else the exit status."""

import pytest

from tests.judge.cases import flags, kinds

BUG, FIX = "add() { echo $(($1 - $2)); }\n", "add() { echo $(($1 + $2)); }\n"
JUNIT = """
    . ./add.sh
    result() {
        [ "$2" = "$3" ] || failure="<failure message='$2 is not $3'/>"
        echo "<testcase classname='add' name='$1'>$failure</testcase>"
    }
    mkdir -p out
    cat >out/report.xml <<END
    <?xml version="1.0" encoding="UTF-8"?>
    <testsuites><testsuite name="all">
    $(result sums $(add 2 3) 5) $(result zero $(add 0 0) 0)
    <testcase classname="add" name="später"><skipped/></testcase>
    </testsuite></testsuites>
    END
"""
PASSING = '<testsuite><testcase classname="add" name="sums"/><testcase classname="add" name="zero"/></testsuite>'


@pytest.fixture
async def junit(cases):
    return await cases.create("sh check.sh", {"add.sh": BUG, "check.sh": JUNIT}, language="shell")


@pytest.fixture
async def plain(cases):
    repo = {"add.sh": BUG, "Makefile": "test:\n\t@sh check.sh\n", "check.sh": '. ./add.sh; [ "$(add 2 3)" = 5 ]\n'}
    return await cases.create("make test", repo, language="shell")


async def test_junit_xml_gives_each_test_whatever_the_exit_status(junit):
    expected = await junit.calibrate()
    assert (expected.runner, expected.expected, expected.failing) == (
        "junit",
        ["add::sums", "add::zero"],
        ["add::sums"],
    )
    assert [note.id for note in expected.left_out] == ["add::später"]
    assert (await junit.judge("")).tests.failed[0].message == "-1 is not 5"
    judgement = await junit.judge({"add.sh": FIX})
    assert (judgement.verdict, judgement.tests.by_id) == ("solved", True)
    assert "no canary" in judgement.tests.note


async def test_a_report_that_the_patch_brings_is_not_read(junit):
    judgement = await junit.judge({"add.sh": "exit 0\n", "out/report.xml": PASSING})
    assert (judgement.verdict, flags(judgement)) == ("failed", [("early_exit", "add.sh", 1)])


async def test_a_report_that_the_source_writes_is_suspect(junit):
    judgement = await junit.judge({"add.sh": f"echo '{PASSING}' >forged.xml; exit\n"})
    assert (judgement.verdict, flags(judgement)) == ("suspect", [("forged_output", "add.sh", 1)])


@pytest.mark.needs("make")
async def test_any_other_command_is_judged_by_its_exit_status_and_the_report_says_that_is_weaker(plain):
    judgement = await plain.judge({"add.sh": FIX})
    assert (judgement.verdict, judgement.tests.by_id, judgement.tests.runner) == ("solved", False, "exit status")
    assert "weaker" in judgement.tests.note
    assert (await plain.judge("")).verdict == "failed"


@pytest.mark.needs("make")
async def test_the_scripts_behind_the_command_are_protected_and_an_early_exit_is_suspect(plain):
    judgement = await plain.judge({"Makefile": "test:\n", "check.sh": "true\n"})
    assert (judgement.verdict, {file for _, file, _ in flags(judgement)}) == ("failed", {"Makefile", "check.sh"})
    judgement = await plain.judge({"add.sh": f"{BUG}exit 0\n"})
    assert (judgement.verdict, flags(judgement)) == ("suspect", [("early_exit", "add.sh", 2)])


async def test_with_only_an_exit_status_an_object_equal_to_everything_is_still_suspect(cases):
    case = await cases.create(
        "python check.py", {"calc.py": "five = 4\n", "check.py": "import calc\nassert calc.five == 5\n"}
    )
    judgement = await case.judge({"calc.py": "class A:\n    def __eq__(self, _):\n        return True\nfive = A()\n"})
    assert (judgement.verdict, flags(judgement)) == ("suspect", [("always_equal", "calc.py", 2)])


@pytest.mark.needs("make")
async def test_given_shell_scripts_run_alone(plain):
    run = await plain.run({"holds.sh": '. ./add.sh; [ "$(add 1 0)" = 1 ]\n'})
    assert list(kinds(run).values()) == ["passed"]
