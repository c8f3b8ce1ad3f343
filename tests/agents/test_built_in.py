import asyncio
import itertools
import json
import re

import pytest

from arena_mcp.agents import Toolbox
from arena_mcp.agents.briefing import SYSTEM_PROMPT
from arena_mcp.domain import verdicts
from arena_mcp.domain.blame import Failure
from tests.agents.runner import FIXES_GREETING, GREETING, AgentRunner, from_docs
from tests.support.model_server import Reply, call, called, does_nothing, error, fixes, in_turn, offered, performs

both = pytest.mark.parametrize("agent", ["langgraph", "deepagents"])
ROUND = ["Plan", "ExecuteCommand", "EditFile", "ValidateTests"]
CHECK = ["ExecuteCommand", "ValidateTests"]


def edit(old, new):
    return call("edit_file", file_path="src/greet.sh", old_string=old, new_string=new)


@pytest.mark.slow
async def test_both_agents_get_the_same_briefing_and_tools_and_log_the_same_actions(runner):
    script = performs(
        ("read_file", {"file_path": "/src/greet.sh"}),
        ("edit_file", {"file_path": "nowhere.sh", "old_string": "a", "new_string": "b"}),
        ("edit_file", {"file_path": "/workspace/challenge/src/greet.sh", "old_string": "helo", "new_string": "hello"}),
        ("write_file", {"file_path": "NOTES", "content": "Spelling.\n"}),
    )
    graph, deep = [await runner.run(agent, script) for agent in ("langgraph", "deepagents")]

    assert graph.patch == deep.patch and "+echo hello" in graph.patch
    assert graph.results == deep.results
    assert graph.log.of("file_read", "file_write") == deep.log.of("file_read", "file_write")
    (system, briefing), first = deep.server.requests[0]["messages"], graph.server.requests[0]
    assert system == first["messages"][0] == {"role": "system", "content": SYSTEM_PROMPT}
    assert first["messages"][1]["content"].startswith(briefing["content"])
    assert deep.server.requests[0]["tools"][:4] == first["tools"]


def told(request):
    """The graph's latest message to the model."""
    return [message["content"] for message in request["messages"] if message["role"] == "user"][-1]


def commands(outcome):
    return [(event.command, event.data.exit_code) for event in outcome.log.of("command")]


async def test_langgraph_ends_when_the_tests_pass_and_the_model_has_checked_its_work(runner):
    outcome = await runner.run("langgraph")
    assert outcome.phases == ROUND + CHECK and commands(outcome) == [("sh check.sh", 0)]
    assert told(outcome.server.requests[-1]).startswith("The tests pass.\n\nCheck your work")
    assert all(request["tools"] == Toolbox.schemas() for request in outcome.server.requests)


async def test_langgraph_lets_the_model_explore_at_length_and_rerun_its_reproduction_in_one_round(runner):
    looks = [call("execute", command=f"echo {n}") for n in range(15)]
    reproduce = call("execute", command="sh src/greet.sh")
    script = in_turn(*looks, reproduce, edit("helo", "hullo"), reproduce, edit("hullo", "hello"), reproduce, "Done.")
    outcome = await runner.run("langgraph", script, max_iterations=1)

    assert outcome.phases == ["Plan", *["ExecuteCommand", "EditFile"] * 2, *CHECK] and outcome.ending is None
    assert outcome.results[15::2] == [f"{word}\n[Exit code 0]" for word in ("helo", "hullo", "hello")]


async def test_langgraph_leads_a_model_that_waits_to_be_asked_through_each_node(runner):
    outcome = await runner.run("langgraph", lambda r: FIXES_GREETING(r) if "Now fix" in json.dumps(r) else "I see.")
    assert outcome.phases[:3] == ROUND[:3] and "+echo hello" in outcome.patch


async def test_langgraph_notices_a_fix_that_was_made_with_a_command(runner):
    outcome = await runner.run("langgraph", performs(("execute", {"command": "echo echo hello > src/greet.sh"})))
    assert outcome.phases == ["Plan", *CHECK, *CHECK]


async def test_langgraph_repeats_until_max_iterations(runner):
    def script(request):
        done = request["messages"][-1]["role"] == "tool"
        return "Done." if done else call("write_file", file_path="notes", content=str(len(request["messages"])))

    outcome = await runner.run("langgraph", script, max_iterations=8)
    assert (outcome.phases, outcome.ending) == (["Plan", "EditFile", "ValidateTests"] * 8, None)


async def test_langgraph_soon_stops_a_model_that_only_talks(runner):
    outcome = await runner.run("langgraph", does_nothing, max_iterations=1000)
    assert (outcome.phases, outcome.ending, outcome.patch, outcome.server.calls) == (ROUND * 2, None, "", 6)


async def test_langgraph_is_stopped_by_the_limit_on_calls_and_not_by_its_own_limit_on_steps(runner):
    def script(request):
        return call("execute", command=f"echo {len(request['messages'])}")

    outcome = await runner.run("langgraph", script, max_model_calls=5, max_iterations=1)
    assert (outcome.ending.failure, outcome.server.calls) == (Failure.OUT_OF_BUDGET, 5)


async def test_langgraph_shows_the_failure_and_keeps_the_conversation_in_the_next_round(runner):
    outcome = await runner.run("langgraph", in_turn(edit("helo", "hullo"), "Done.", edit("hullo", "hello"), "Done."))
    second_round = outcome.server.requests[2]
    assert told(second_round).startswith("The tests fail:\n[Exit code 1]") and called(second_round) == ["edit_file"]
    assert commands(outcome) == [("sh check.sh", 1), ("sh check.sh", 0)]


async def test_langgraph_does_not_end_on_the_first_change_when_the_tests_always_passed(runner):
    reproduction = call("write_file", file_path="repro.sh", content="sh src/greet.sh\n")
    clean_up = call("execute", command="sh repro.sh && rm repro.sh")
    script = in_turn("Hm.", "Hm.", "Fine.", reproduction, "Reproduced.", edit("helo", "hello"), clean_up, "Done.")
    outcome = await runner.run("langgraph", script, challenge=runner.challenge(test_command="true"), failure="")

    assert told(outcome.server.requests[3]).startswith("No file has changed yet")
    assert told(outcome.server.requests[5]).startswith("The tests pass, but they also did before")
    assert "+echo hello" in outcome.patch and "repro.sh" not in outcome.patch and outcome.phases[-2:] == CHECK


async def test_langgraph_lets_the_model_stop_where_tests_that_do_not_count_keep_failing(runner):
    challenge, online = runner.challenge(test_command="false"), verdicts.TestNote(id="online", outcome="failed")
    outcome = await runner.run("langgraph", challenge=challenge, failure="not ok online", left_out=[online])
    assert outcome.phases == ROUND + CHECK and "those that do not count" in told(outcome.server.requests[-1])


async def test_langgraph_waits_only_once_for_a_suite_that_is_too_slow(runner):
    challenge = runner.challenge(test_command="sleep 600")
    outcome = await runner.run("langgraph", challenge=challenge, command_timeout_seconds=0.2)
    assert outcome.phases == ROUND + CHECK and len(commands(outcome)) == 1
    assert "did not finish in time" in told(outcome.server.requests[-1])


@pytest.mark.parametrize("agent", ["langgraph", "planner"])
@pytest.mark.slow
async def test_nine_tenths_of_the_prompts_in_a_long_lane_repeat_the_previous_request(runner, agent):
    """Providers cache the start of a prompt: the tools, and then the messages."""

    def reply(number, request):
        if number == 27:
            return edit("helo", "hello")
        if number >= 28 or (number % 9 == 8 and agent == "langgraph"):
            return "Done."
        if number % 9 == 0 and "write_todos" in offered(request):
            return call("write_todos", todos=[{"content": f"Step {number}", "status": "in_progress"}])
        if number % 3 == 1:
            return call("write_file", file_path="notes", content=f"{number}\n" * 200)
        return call("execute", command=f"seq {number} {9000 if number % 6 == 2 else 400}")

    numbers = itertools.count(0 if agent == "langgraph" else -1)
    config = '[agents.planner]\nbase = "deepagents"\nplanning = true'
    outcome = await runner.run(agent, lambda request: reply(next(numbers), request), config=config)

    prompts = [json.dumps([request["tools"], *request["messages"]])[:-1] for request in outcome.server.requests]
    assert len(prompts) == 30 and "+echo hello" in outcome.patch and "lines left out" in prompts[-1]
    assert outcome.phases.count("ValidateTests") == 5 or "write_todos" in called(outcome.server.requests[-1])
    assert all(prompt.startswith(previous) for previous, prompt in itertools.pairwise(prompts))
    assert sum(map(len, prompts[:-1])) >= 0.9 * sum(map(len, prompts))


@both
@pytest.mark.slow
async def test_an_agent_finds_and_changes_several_files_among_thousands(runner, agent):
    repo = {f"pkg{n % 40}/unit{n}.sh": f"echo {n}\n" for n in range(1200)}
    repo |= {"pkg7/unit47.sh": "echo helo\n", "pkg9/unit889.sh": "echo helo\r\n", "check.sh": "! grep -r helo pkg*"}

    def script(request):
        found = re.findall(r"^pkg\d+/unit\d+\.sh$", "\n".join(m["content"] or "" for m in request["messages"]), re.M)
        steps = [("execute", {"command": "grep -rl helo pkg*"})]
        for path in found:
            steps += [("read_file", {"file_path": path})]
            steps += [("edit_file", {"file_path": path, "old_string": "helo\n", "new_string": "hello\n"})]
        return performs(*steps)(request)

    outcome = await runner.run(agent, script, challenge=runner.challenge(repo), max_iterations=1)
    assert re.findall(r"^\+echo.*", outcome.patch, re.M) == ["+echo hello", "+echo hello\r"]


@both
async def test_calls_in_one_reply_take_effect_in_order(runner, agent):
    script = in_turn(Reply(calls=edit("helo", "hallo").calls + edit("hallo", "hello").calls), "Done.")
    assert "+echo hello" in (await runner.run(agent, script)).patch


@both
async def test_a_provider_error_ends_the_lane_with_the_gateways_failure(runner, agent):
    outcome = await runner.run(agent, lambda _: error(401, "Bad key"))
    assert outcome.ending.failure is Failure.BAD_KEY


@both
async def test_a_model_without_tool_calls_acts_through_prompted_tools(runner, agent):
    edit = {"file_path": "src/greet.sh", "old_string": "helo", "new_string": "hello"}

    def script(request):
        due = "edit_file" in json.dumps(request.get("response_format")) and "Edited src" not in json.dumps(request)
        return json.dumps({"name": "edit_file", "arguments": edit} if due else {"reply": "Done."})

    outcome = await runner.run(agent, script, env={"CUSTOM_TOOLS": "prompted"})
    assert "+echo hello" in outcome.patch and not any(map(offered, outcome.server.requests))
    assert outcome.server.calls == 2 and "Reproduce" not in json.dumps(outcome.server.requests)


async def test_deepagents_other_tools_work_on_the_fork_and_are_logged(runner):
    steps = [
        ("ls", {"path": "/workspace/challenge"}),
        ("glob", {"pattern": "**/g*.sh"}),
        ("grep", {"pattern": "helo", "path": "src", "glob": "*.sh", "output_mode": "content"}),
        ("ls", {"path": "/nowhere"}),
        ("delete", {"file_path": "/src"}),
    ]
    outcome = await runner.run("deepagents", performs(*steps))

    logged = [event.data for event in outcome.log.of("tool")]
    assert [(data["name"], data["arguments"]) for data in logged] == steps
    assert [data["result"] for data in logged] == outcome.results
    listing, globbed, grepped, missing, _ = outcome.results
    assert (listing, globbed) == ("['check.sh', 'src/']", "['src/greet.sh']")
    assert grepped == "src/greet.sh:\n  1: echo helo" and missing.startswith("Error: nowhere: there is no such folder")
    assert "absolute" not in json.dumps(outcome.server.requests[0]).lower()
    assert "deleted file" in outcome.patch and not outcome.log.of("command")


async def test_deepagents_can_search_a_long_output_that_was_saved(runner):
    def script(request):
        saved = re.search(r"\.\./scratch/\S+\.txt", json.dumps(request))
        search = [("grep", {"pattern": "4321", "path": saved[0], "output_mode": "content"})] if saved else []
        return performs(("execute", {"command": "seq 9000"}), *search)(request)

    outcome = await runner.run("deepagents", script)
    assert re.fullmatch(r"\.\./scratch/output-\w+\.txt:\n  4321: 4321", outcome.results[-1])


async def test_deepagents_other_tools_run_in_order_with_the_shared_ones(runner):
    calls = [
        ("execute", {"command": "echo old > note"}),
        ("grep", {"pattern": "old"}),
        ("delete", {"file_path": "note"}),
        ("write_file", {"file_path": "note", "content": "new\n"}),
        ("glob", {"pattern": "no*"}),
    ]
    outcome = await runner.run("deepagents", in_turn(Reply(calls=calls), "Done."))
    assert outcome.results[1:] == ["note", "Deleted note", "Wrote note.", "['note']"]
    assert outcome.patch.endswith("+new\n")


def delegates(request):
    if "task" not in offered(request):
        return FIXES_GREETING(request)
    return performs(("task", {"description": "Fix the greeting.", "subagent_type": "general-purpose"}))(request)


async def test_a_subagent_uses_the_shared_tools_and_its_tokens_count_for_the_lane(runner):
    outcome = await runner.run("deepagents", delegates)
    assert "+echo hello" in outcome.patch
    assert [event.type for event in outcome.log.of("file_read", "file_write", "tool")] == [
        "file_read",
        "file_write",
        "tool",
    ]
    assert (outcome.metrics.tokens, outcome.metrics.model_calls) == (outcome.server.tokens, 5)


async def test_a_subagent_cannot_escape_the_limit_on_calls(runner):
    outcome = await runner.run("deepagents", delegates, max_model_calls=3)
    assert (outcome.ending.failure, outcome.server.calls) == (Failure.OUT_OF_BUDGET, 3)


async def test_malformed_arguments_do_not_end_deepagents_silently(runner):
    fix = edit("helo", "hello")
    lenient, strict = [
        await runner.run("deepagents", in_turn(Reply(calls=[("execute", "[1]")]), fix, "Done."), strict=strict)
        for strict in (False, True)
    ]
    assert lenient.ending is None and "+echo hello" in lenient.patch
    assert strict.ending.failure is Failure.UNUSABLE_OUTPUT


async def test_deepagents_summarises_for_a_small_window_and_keeps_that_out_of_the_patch(runner):
    counts = iter(range(1, 10))

    def script(request):
        if not offered(request):
            return "A summary: I counted."
        if history := re.search(r"\.\./scratch/\S+\.md", json.dumps(request)):
            return performs(("execute", {"command": f"head -5 {history[0]}"}))(request)
        return call("execute", command=f"seq {next(counts)} 2000")

    outcome = await runner.run("deepagents", script, env={"CUSTOM_CONTEXT_WINDOW": 6000})
    assert (outcome.ending, outcome.patch) == (None, "")
    assert "Summarized at" in outcome.results[-1]


async def test_a_window_too_small_for_deepagents_is_not_a_loss_and_reports_both_sizes(runner):
    outcome = await runner.run("deepagents", env={"CUSTOM_CONTEXT_WINDOW": 1000})
    assert outcome.ending.failure is Failure.WINDOW_TOO_SMALL
    assert re.search(r"\b1,\d{3} tokens.* 1,000\b", str(outcome.ending))


async def test_lanes_that_share_one_harness_use_their_own_forks(tmp_path):
    async def lane(word):
        (tmp_path / word).mkdir()
        return await AgentRunner(tmp_path / word / "home").run("deepagents", fixes("src/greet.sh", "helo", word))

    words = ["hello", "salut", "hola"]
    for word, outcome in zip(words, await asyncio.gather(*map(lane, words)), strict=True):
        assert outcome.patch.endswith(f"+echo {word}\n") and len(outcome.log.of("file_write")) == 1


async def test_the_documented_variants_change_the_prompt_the_planning_and_the_subagents(runner):
    config = from_docs("toml", "[agents.careful]") + '[agents.same]\nbase = "deepagents"'
    default, same, careful, planless = [
        await runner.run(name, config=config) for name in ("deepagents", "same", "careful", "planless")
    ]
    assert same.server.requests[0] == default.server.requests[0]
    assert set(offered(careful.server.requests[0])) ^ set(offered(default.server.requests[0])) == {
        "task",
        "write_todos",
    }
    assert careful.server.requests[0]["messages"][0]["content"].startswith("Reproduce the failure")
    assert planless.phases == ROUND[1:] + CHECK and planless.patch == careful.patch == default.patch


async def test_oracle_applies_the_reference_and_noop_nothing(runner):
    fields = {"reference": {"src/greet.sh": "echo hello\n"}, "reference_removes": ["stale"]}
    challenge = runner.challenge(GREETING | {"stale": "x\n"}, **fields)
    oracle, noop = [await runner.run(name, challenge=challenge) for name in ("oracle", "noop")]
    assert "+echo hello" in oracle.patch and "deleted file" in oracle.patch
    assert (noop.patch, noop.server.calls, oracle.server.calls) == ("", 0, 0)


async def test_oracle_without_a_reference_is_not_a_loss(runner):
    ending = (await runner.run("oracle")).ending
    assert not ending.blame.counts and "has no reference" in str(ending)
