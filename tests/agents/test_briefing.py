from arena_mcp.agents import brief
from arena_mcp.domain import verdicts

NODE_FAILURE = """TAP version 13
# Subtest: rounds up
not ok 1 - rounds up
  ---
  duration_ms: 1.92
  failureType: 'testCodeFailure'
  expected: 3
  actual: 2
  stack: |-
    TestContext.<anonymous> (file:///workspace/challenge/test/round.test.js:6:10)
    Test.runInAsyncScope (node:async_hooks:206:9)
    async Test.processPendingSubtests (node:internal/test_runner/test:526:7)
    node:internal/test_runner/harness:255:12
  ...
1..1
# fail 1
# cancelled 0
# duration_ms 80.1
"""


async def test_a_briefing_gives_the_task_the_files_and_the_failure_without_its_noise(runner):
    challenge = runner.challenge(test_command="npm test", workdir="my app")
    briefing = await brief(challenge, ["test/round.test.js", "round.js"], NODE_FAILURE)
    assert briefing.text.splitlines() == [
        "Make the tests pass.",
        "",
        "Files:",
        "round.js",
        "test/round.test.js",
        "",
        "The tests (`cd 'my app' && npm test`) fail:",
        "not ok 1 - rounds up",
        "  expected: 3",
        "  actual: 2",
        "    TestContext.<anonymous> (test/round.test.js:6:10)",
        "# fail 1",
        "",
        "Change the code, not the tests.",
    ]


async def test_a_briefing_says_when_the_visible_tests_already_pass(runner):
    briefing = await brief(runner.challenge(), ["check.sh"], "")
    assert briefing.passing and "(`sh check.sh`) already pass" in briefing.text


async def test_a_briefing_names_the_visible_failures_that_do_not_count_and_no_hidden_test(runner):
    failure = "FAILED test_a.py::test_sum\nFAILED test_a.py::test_online"
    online, *hidden = (
        verdicts.TestNote(id=test, outcome="failed")
        for test in ("test_a.py::test_online", "test_a.py::test_on", "test_hidden.py::test_sum")
    )
    plain = await brief(runner.challenge(), [], failure)
    assert await brief(runner.challenge(), [], failure, hidden) == plain
    excusing = await brief(runner.challenge(), [], failure, [online, *hidden])
    note = "These tests do not count, and may go on failing:\ntest_a.py::test_online\n\n"
    assert excusing.text == plain.text.replace("Change the code", f"{note}Change the code")


async def test_a_repository_of_thousands_gets_a_short_briefing_that_points_at_the_likely_files(runner):
    files = [f"pkg{n % 70}/part{n}/{name}.py" for n in range(5000) for name in ("__init__", f"mod{n}")]
    files += ["pkg3/billing/invoice.py", "tests/test_invoice.py", "README.md"]
    failure = "noise\n" * 3 + "x" * 100_000 + "\n/tmp/fork/tests/test_invoice.py:4: in __init__\nAssertionError"
    briefing = await brief(runner.challenge(), files, failure)

    assert len(briefing.text) < 4500 and "10,003 files" in briefing.text
    assert "Files that may be involved:\ntests/test_invoice.py\npkg3/billing/invoice.py\n\n" in briefing.text
    assert briefing == await brief(runner.challenge(), files[::-1], failure)
