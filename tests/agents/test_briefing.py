from arena_mcp.agents import brief
from arena_mcp.domain import verdicts
from arena_mcp.domain.requests import Limits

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
        "Change the code. You may add tests, but changes to existing tests are discarded.",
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


def failed(test, message=""):
    return verdicts.TestNote(id=test, outcome="failed", message=message)


async def test_a_briefing_shows_each_failure_in_place_of_an_output_full_of_passes(runner):
    failures = [failed("TestHost", "route_test.go:9: got 404\nwant 200"), failed("TestOnline", "no network")]
    text = (await brief(runner.challenge(), [], "--- PASS: TestA (0s)\n" * 900, failures[1:], failures=failures)).text
    assert "fail:\nTestHost\n  route_test.go:9: got 404\n  want 200\n\nThese tests do not count" in text
    assert "go on failing:\nTestOnline\n" in text and "PASS" not in text and "no network" not in text


async def test_a_briefing_leaves_out_a_test_that_fails_only_through_its_subtests(runner):
    failures = [failed("TestA", "one\ntwo"), failed("TestA/x", "one"), failed("TestA/y", "two")]
    failures += [failed("TestB", "its own\nthree"), failed("TestB/z", "three")]
    text = (await brief(runner.challenge(), [], "FAIL", failures=failures)).text
    assert "fail:\nTestA/x\n  one\nTestA/y\n  two\nTestB\n  its own\n" in text


async def test_a_briefing_with_hundreds_of_long_failures_stays_short_and_counts_the_rest(runner):
    failures = [failed(f"test_{n}", "\n".join(f"difference {line}" for line in range(150))) for n in range(300)]
    text = (await brief(runner.challenge(), [], "FAILED", failures=failures)).text
    assert len(text) < 4000 and "test_0\n  difference 0\n" in text and "Run the test to see more" in text
    assert "Run them to see why:\ntest_2\n" in text and "test_21\nand 278 more" in text


async def test_a_briefing_falls_back_to_the_output_and_finds_the_failure_among_its_passes(runner):
    passes = "".join(f"=== RUN   Test{n}\n--- PASS: Test{n} (0.00s)\n" for n in range(200))
    output = f"{passes}    a_test.go:3: wrong\n--- FAIL: TestB (0.00s)\n{passes}"
    for details in ({}, {"failures": [failed("TestB")]}, {"failures": [failed("TestB", "?")], "hangs": True}):
        text = (await brief(runner.challenge(), [], output, **details)).text
        assert "a_test.go:3: wrong\n--- FAIL: TestB" in text and "PASS" not in text


async def test_a_briefing_states_the_limits_and_the_folder_in_the_same_words_for_every_lane(runner):
    limits = Limits(max_tokens=50_000, max_cost_usd=1.5)
    fixed, one, other = [
        (await brief(runner.challenge(), [], "", limits=limits, root=root)).text
        for root in ("/workspace/challenge", "/forks/1/challenge", "/forks/2/challenge")
    ]
    assert "You work in the repository's root (/workspace/challenge)." in fixed and one == other
    assert "Limits: 150 model calls, 50,000 tokens, $1.5, 1800 s in all, 120 s per command." in one


async def test_a_repository_of_thousands_gets_a_short_briefing_that_points_at_the_likely_files(runner):
    files = [f"pkg{n % 70}/part{n}/{name}.py" for n in range(5000) for name in ("__init__", f"mod{n}")]
    files += ["pkg3/billing/invoice.py", "tests/test_invoice.py", "README.md"]
    failure = "noise\n" * 3 + "x" * 100_000 + "\n/tmp/fork/tests/test_invoice.py:4: in __init__\nAssertionError"
    briefing = await brief(runner.challenge(), files, failure)

    assert len(briefing.text) < 4500 and "10,003 files" in briefing.text
    assert "Files that may be involved:\ntests/test_invoice.py\npkg3/billing/invoice.py\n\n" in briefing.text
    assert briefing == await brief(runner.challenge(), files[::-1], failure)
