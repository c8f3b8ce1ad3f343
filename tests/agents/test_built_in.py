import asyncio
import json
import re

import pytest

from arena_mcp.domain import verdicts
from arena_mcp.domain.blame import Failure
from tests.agents.bench import FIXES_GREETING, GREETING, Bench, from_manual
from tests.support.model_server import Reply, call, called, does_nothing, error, fixes, in_turn, offered, performs

both = pytest.mark.parametrize("agent", ["langgraph", "deepagents"])
ROUND = ["Plan", "ExecuteCommand", "EditFile", "ValidateTests"]


async def test_both_agents_get_the_same_briefing_and_tools_and_log_the_same_actions(bench):
    script = performs(
        ("read_file", {"file_path": "/src/greet.sh"}),
        ("edit_file", {"file_path": "nowhere.sh", "old_string": "a", "new_string": "b"}),
        ("edit_file", {"file_path": "/workspace/challenge/src/greet.sh", "old_string": "helo", "new_string": "hello"}),
        ("write_file", {"file_path": "NOTES", "content": "Spelling.\n"}),
    )
    graph, deep = [await bench.run(agent, script) for agent in ("langgraph", "deepagents")]

    assert graph.patch == deep.patch and "+echo hello" in graph.patch
    assert graph.results == deep.results
    assert graph.log.of("file_read", "file_write") == deep.log.of("file_read", "file_write")
    [briefing] = deep.server.requests[0]["messages"]
    assert graph.server.requests[0]["messages"][0]["content"].startswith(briefing["content"])
    shared = graph.server.requests[1]["tools"] + graph.server.requests[2]["tools"]
    assert deep.server.requests[0]["tools"][:4] == shared


async def test_langgraph_walks_its_graph_and_offers_each_node_its_own_tools(bench):
    outcome = await bench.run("langgraph")
    files = ["read_file", "write_file", "edit_file"]
    assert outcome.phases == ROUND
    assert list(map(offered, outcome.server.requests)) == [[], ["execute"], files, files, files]
    assert outcome.log.of("command")[-1].data == {"exit_code": 0, "timed_out": False, "tests": True}


async def test_langgraph_goes_round_until_max_iterations(bench):
    outcome = await bench.run("langgraph", does_nothing, max_iterations=8)
    assert (outcome.phases, outcome.fault, outcome.patch) == (ROUND * 8, None, "")


async def test_langgraph_carries_a_failed_attempt_into_the_next_round(bench):
    def script(request):
        second_try = "+echo hullo" in request["messages"][0]["content"]
        return fixes("src/greet.sh", *(("hullo", "hello") if second_try else ("helo", "hullo")))(request)

    outcome = await bench.run("langgraph", script)
    assert outcome.phases == ROUND * 2 and "+echo hello" in outcome.patch


async def test_langgraph_does_not_take_tests_that_always_passed_for_success(bench):
    def script(request):
        return FIXES_GREETING(request) if "No file has changed" in request["messages"][0]["content"] else "Fine."

    outcome = await bench.run("langgraph", script, challenge=bench.challenge(test_command="true"), failure="")
    assert outcome.phases == ROUND * 2 and "+echo hello" in outcome.patch


async def test_langgraph_lets_the_model_stop_where_tests_that_do_not_count_go_on_failing(bench):
    def script(request):
        return "Done." if "change nothing more" in request["messages"][0]["content"] else FIXES_GREETING(request)

    challenge, online = bench.challenge(test_command="false"), verdicts.TestNote(id="online", outcome="failed")
    outcome = await bench.run("langgraph", script, challenge=challenge, failure="not ok online", left_out=[online])
    assert outcome.phases == ROUND * 2 and "+echo hello" in outcome.patch


async def test_langgraph_runs_no_tool_that_its_node_does_not_offer(bench):
    outcome = await bench.run("langgraph", lambda _: call("execute", command="echo x >> ran"), max_iterations=1)
    assert outcome.patch.count("+x") == 2
    assert {event.data["result"].split(".")[0] for event in outcome.log.of("tool")} <= {
        "Error: this step offers no tools",
        "Error: this step offers read_file, write_file, edit_file",
    }


@both
async def test_an_agent_finds_and_changes_several_files_among_thousands(bench, agent):
    repo = {f"pkg{n % 40}/unit{n}.sh": f"echo {n}\n" for n in range(1200)}
    repo |= {"pkg7/unit47.sh": "echo helo\n", "pkg9/unit889.sh": "echo helo\r\n", "check.sh": "! grep -r helo pkg*"}

    def script(request):
        found = re.findall(r"^pkg\d+/unit\d+\.sh$", "\n".join(m["content"] or "" for m in request["messages"]), re.M)
        steps = [("execute", {"command": "grep -rl helo pkg*"})]
        for path in found:
            steps += [("read_file", {"file_path": path})]
            steps += [("edit_file", {"file_path": path, "old_string": "helo\n", "new_string": "hello\n"})]
        return performs(*steps)(request)

    outcome = await bench.run(agent, script, challenge=bench.challenge(repo), max_iterations=1)
    assert re.findall(r"^\+echo.*", outcome.patch, re.M) == ["+echo hello", "+echo hello\r"]


@both
async def test_calls_made_in_one_turn_take_effect_in_order(bench, agent):
    def edit(old, new):
        return "edit_file", {"file_path": "src/greet.sh", "old_string": old, "new_string": new}

    def script(request):
        due = "edit_file" in offered(request) and not called(request)
        return Reply(calls=[edit("helo", "hallo"), edit("hallo", "hello")]) if due else "Done."

    assert "+echo hello" in (await bench.run(agent, script)).patch


@both
async def test_an_outage_ends_the_lane_with_the_gateways_blame(bench, agent):
    outcome = await bench.run(agent, lambda _: error(401, "Bad key"))
    assert outcome.fault.failure is Failure.BAD_KEY


@both
async def test_a_model_without_tool_calls_acts_through_prompted_tools(bench, agent):
    edit = {"file_path": "src/greet.sh", "old_string": "helo", "new_string": "hello"}

    def script(request):
        due = "edit_file" in json.dumps(request.get("response_format")) and "Edited src" not in json.dumps(request)
        return json.dumps({"name": "edit_file", "arguments": edit} if due else {"reply": "Done."})

    outcome = await bench.run(agent, script, env={"CUSTOM_TOOLS": "prompted"})
    assert "+echo hello" in outcome.patch and not any(map(offered, outcome.server.requests))


async def test_deepagents_further_tools_work_on_the_fork_and_are_logged(bench):
    steps = [
        ("ls", {"path": "/workspace/challenge"}),
        ("glob", {"pattern": "**/g*.sh"}),
        ("grep", {"pattern": "helo", "path": "src", "glob": "*.sh", "output_mode": "content"}),
        ("ls", {"path": "/nowhere"}),
        ("delete", {"file_path": "/src"}),
    ]
    outcome = await bench.run("deepagents", performs(*steps))

    logged = [event.data for event in outcome.log.of("tool")]
    assert [(data["name"], data["arguments"]) for data in logged] == steps
    assert [data["result"] for data in logged] == outcome.results
    listing, globbed, grepped, missing, _ = outcome.results
    assert "/check.sh" in listing and "/src/" in listing and "/src/greet.sh" in globbed and "check" not in globbed
    assert "1: echo helo" in grepped and "no such folder" in missing
    assert "deleted file" in outcome.patch and not outcome.log.of("command")


async def test_deepagents_further_tools_keep_their_place_among_the_calls_of_a_turn(bench):
    calls = [
        ("execute", {"command": "echo old > note"}),
        ("grep", {"pattern": "old"}),
        ("delete", {"file_path": "/note"}),
        ("write_file", {"file_path": "note", "content": "new\n"}),
        ("glob", {"pattern": "no*"}),
    ]
    outcome = await bench.run("deepagents", in_turn(Reply(calls=calls), "Done."))
    assert outcome.results[1:] == ["/note", "Deleted /note", "Wrote note.", "['/note']"]
    assert outcome.patch.endswith("+new\n")


def delegates(request):
    if "task" not in offered(request):
        return FIXES_GREETING(request)
    return performs(("task", {"description": "Fix the greeting.", "subagent_type": "general-purpose"}))(request)


async def test_a_subagent_uses_the_shared_tools_and_its_tokens_are_the_lanes(bench):
    outcome = await bench.run("deepagents", delegates)
    assert "+echo hello" in outcome.patch
    assert [event.type for event in outcome.log.of("file_read", "file_write", "tool")] == [
        "file_read",
        "file_write",
        "tool",
    ]
    assert (outcome.metrics.tokens, outcome.metrics.model_calls) == (outcome.server.tokens, 5)


async def test_a_subagent_cannot_escape_the_limit_on_calls(bench):
    outcome = await bench.run("deepagents", delegates, max_model_calls=3)
    assert (outcome.fault.failure, outcome.server.calls) == (Failure.OUT_OF_BUDGET, 3)


async def test_malformed_arguments_do_not_end_deepagents_in_silence(bench):
    edit = call("edit_file", file_path="src/greet.sh", old_string="helo", new_string="hello")
    helped, unaided = [
        await bench.run("deepagents", in_turn(Reply(calls=[("execute", "[1]")]), edit, "Done."), strict=strict)
        for strict in (False, True)
    ]
    assert helped.fault is None and "+echo hello" in helped.patch
    assert unaided.fault.failure is Failure.UNUSABLE_OUTPUT


async def test_deepagents_summarises_for_a_small_window_and_keeps_that_out_of_the_patch(bench):
    counts = iter(range(1, 10))

    def script(request):
        if not offered(request):
            return "A summary: I counted."
        if history := re.search(r"/\.scratch/\S+\.md", json.dumps(request)):
            return performs(("read_file", {"file_path": history[0], "limit": 5}))(request)
        return call("execute", command=f"seq {next(counts)} 2000")

    outcome = await bench.run("deepagents", script, env={"CUSTOM_CONTEXT_WINDOW": 6000})
    assert (outcome.fault, outcome.patch) == (None, "")
    assert "Summarized at" in outcome.results[-1]


async def test_a_window_too_small_for_deepagents_is_no_loss_and_both_numbers_are_given(bench):
    outcome = await bench.run("deepagents", env={"CUSTOM_CONTEXT_WINDOW": 1000})
    assert outcome.fault.failure is Failure.WINDOW_TOO_SMALL
    assert re.search(r"\b2,\d{3} tokens.* 1,000\b", str(outcome.fault))


async def test_lanes_that_share_one_harness_keep_to_their_own_forks(tmp_path):
    async def lane(word):
        (tmp_path / word).mkdir()
        return await Bench(tmp_path / word / "home").run("deepagents", fixes("src/greet.sh", "helo", word))

    words = ["hello", "salut", "hola"]
    for word, outcome in zip(words, await asyncio.gather(*map(lane, words)), strict=True):
        assert outcome.patch.endswith(f"+echo {word}\n") and len(outcome.log.of("file_write")) == 1


async def test_the_manuals_variants_change_the_prompt_the_planning_and_the_subagents(bench):
    config = from_manual("toml", "[agents.careful]") + '[agents.same]\nbase = "deepagents"'
    stock, same, careful, planless = [
        await bench.run(name, config=config) for name in ("deepagents", "same", "careful", "planless")
    ]
    assert same.server.requests[0] == stock.server.requests[0]
    assert set(offered(careful.server.requests[0])) ^ set(offered(stock.server.requests[0])) == {"task", "write_todos"}
    assert careful.server.requests[0]["messages"][0]["content"].startswith("Reproduce the failure")
    assert planless.phases == ROUND[1:] and planless.patch == careful.patch == stock.patch


async def test_oracle_applies_the_reference_and_noop_nothing(bench):
    fields = {"reference": {"src/greet.sh": "echo hello\n"}, "reference_removes": ["stale"]}
    challenge = bench.challenge(GREETING | {"stale": "x\n"}, **fields)
    oracle, noop = [await bench.run(name, challenge=challenge) for name in ("oracle", "noop")]
    assert "+echo hello" in oracle.patch and "deleted file" in oracle.patch
    assert (noop.patch, noop.server.calls, oracle.server.calls) == ("", 0, 0)


async def test_oracle_without_a_reference_is_no_loss(bench):
    fault = (await bench.run("oracle")).fault
    assert not fault.blame.counts and "has no reference" in str(fault)
