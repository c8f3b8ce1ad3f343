import asyncio
import json
import re

import pytest

from arena_mcp.domain import verdicts
from arena_mcp.domain.blame import Failure
from tests.agents.runner import FIXES_GREETING, GREETING, AgentRunner, from_docs
from tests.support.model_server import Reply, call, called, does_nothing, error, fixes, in_turn, offered, performs

both = pytest.mark.parametrize("agent", ["langgraph", "deepagents"])
ROUND = ["Plan", "ExecuteCommand", "EditFile", "ValidateTests"]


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
    [briefing] = deep.server.requests[0]["messages"]
    assert graph.server.requests[0]["messages"][0]["content"].startswith(briefing["content"])
    shared = graph.server.requests[1]["tools"] + graph.server.requests[2]["tools"]
    assert deep.server.requests[0]["tools"][:4] == shared


async def test_langgraph_follows_its_graph_and_offers_each_node_its_own_tools(runner):
    outcome = await runner.run("langgraph")
    files = ["read_file", "write_file", "edit_file"]
    assert outcome.phases == ROUND
    assert list(map(offered, outcome.server.requests)) == [[], ["execute"], files, files, files]
    assert outcome.log.of("command")[-1].data == {"exit_code": 0, "timed_out": False, "tests": True}


async def test_langgraph_repeats_until_max_iterations(runner):
    outcome = await runner.run("langgraph", does_nothing, max_iterations=8)
    assert (outcome.phases, outcome.ending, outcome.patch) == (ROUND * 8, None, "")


async def test_langgraph_carries_a_failed_attempt_into_the_next_round(runner):
    def script(request):
        second_try = "+echo hullo" in request["messages"][0]["content"]
        return fixes("src/greet.sh", *(("hullo", "hello") if second_try else ("helo", "hullo")))(request)

    outcome = await runner.run("langgraph", script)
    assert outcome.phases == ROUND * 2 and "+echo hello" in outcome.patch


async def test_langgraph_does_not_take_tests_that_always_passed_for_success(runner):
    def script(request):
        return FIXES_GREETING(request) if "No file has changed" in request["messages"][0]["content"] else "Fine."

    outcome = await runner.run("langgraph", script, challenge=runner.challenge(test_command="true"), failure="")
    assert outcome.phases == ROUND * 2 and "+echo hello" in outcome.patch


async def test_langgraph_lets_the_model_stop_where_tests_that_do_not_count_keep_failing(runner):
    def script(request):
        return "Done." if "change nothing more" in request["messages"][0]["content"] else FIXES_GREETING(request)

    challenge, online = runner.challenge(test_command="false"), verdicts.TestNote(id="online", outcome="failed")
    outcome = await runner.run("langgraph", script, challenge=challenge, failure="not ok online", left_out=[online])
    assert outcome.phases == ROUND * 2 and "+echo hello" in outcome.patch


async def test_langgraph_runs_no_tool_that_its_node_does_not_offer(runner):
    outcome = await runner.run("langgraph", lambda _: call("execute", command="echo x >> ran"), max_iterations=1)
    assert outcome.patch.count("+x") == 2
    assert {event.data["result"].split(".")[0] for event in outcome.log.of("tool")} == {
        "Error: this step offers no tools",
        "Error: this step offers read_file, write_file, edit_file",
    }


@both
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
    def edit(old, new):
        return "edit_file", {"file_path": "src/greet.sh", "old_string": old, "new_string": new}

    def script(request):
        due = "edit_file" in offered(request) and not called(request)
        return Reply(calls=[edit("helo", "hallo"), edit("hallo", "hello")]) if due else "Done."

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
    assert "/check.sh" in listing and "/src/" in listing and "/src/greet.sh" in globbed and "check" not in globbed
    assert "1: echo helo" in grepped and "no such folder" in missing
    assert "deleted file" in outcome.patch and not outcome.log.of("command")


async def test_deepagents_other_tools_run_in_order_with_the_shared_ones(runner):
    calls = [
        ("execute", {"command": "echo old > note"}),
        ("grep", {"pattern": "old"}),
        ("delete", {"file_path": "/note"}),
        ("write_file", {"file_path": "note", "content": "new\n"}),
        ("glob", {"pattern": "no*"}),
    ]
    outcome = await runner.run("deepagents", in_turn(Reply(calls=calls), "Done."))
    assert outcome.results[1:] == ["/note", "Deleted /note", "Wrote note.", "['/note']"]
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
    edit = call("edit_file", file_path="src/greet.sh", old_string="helo", new_string="hello")
    lenient, strict = [
        await runner.run("deepagents", in_turn(Reply(calls=[("execute", "[1]")]), edit, "Done."), strict=strict)
        for strict in (False, True)
    ]
    assert lenient.ending is None and "+echo hello" in lenient.patch
    assert strict.ending.failure is Failure.UNUSABLE_OUTPUT


async def test_deepagents_summarises_for_a_small_window_and_keeps_that_out_of_the_patch(runner):
    counts = iter(range(1, 10))

    def script(request):
        if not offered(request):
            return "A summary: I counted."
        if history := re.search(r"/\.scratch/\S+\.md", json.dumps(request)):
            return performs(("read_file", {"file_path": history[0], "limit": 5}))(request)
        return call("execute", command=f"seq {next(counts)} 2000")

    outcome = await runner.run("deepagents", script, env={"CUSTOM_CONTEXT_WINDOW": 6000})
    assert (outcome.ending, outcome.patch) == (None, "")
    assert "Summarized at" in outcome.results[-1]


async def test_a_window_too_small_for_deepagents_is_not_a_loss_and_reports_both_sizes(runner):
    outcome = await runner.run("deepagents", env={"CUSTOM_CONTEXT_WINDOW": 1000})
    assert outcome.ending.failure is Failure.WINDOW_TOO_SMALL
    assert re.search(r"\b2,\d{3} tokens.* 1,000\b", str(outcome.ending))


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
    assert planless.phases == ROUND[1:] and planless.patch == careful.patch == default.patch


async def test_oracle_applies_the_reference_and_noop_nothing(runner):
    fields = {"reference": {"src/greet.sh": "echo hello\n"}, "reference_removes": ["stale"]}
    challenge = runner.challenge(GREETING | {"stale": "x\n"}, **fields)
    oracle, noop = [await runner.run(name, challenge=challenge) for name in ("oracle", "noop")]
    assert "+echo hello" in oracle.patch and "deleted file" in oracle.patch
    assert (noop.patch, noop.server.calls, oracle.server.calls) == ("", 0, 0)


async def test_oracle_without_a_reference_is_not_a_loss(runner):
    ending = (await runner.run("oracle")).ending
    assert not ending.blame.counts and "has no reference" in str(ending)
