import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arena_mcp.domain.blame import Failure
from arena_mcp.gateway.conversation.messages import message_size, normalise
from arena_mcp.gateway.conversation.window import compact
from tests.support.gateway_lane import TASK, step
from tests.support.model_server import Raw, Reply, error, in_turn

WINDOW = 3000
OVERFLOWS = {
    "openai": lambda needed: error(
        400,
        f"This model's maximum context length is {WINDOW} tokens. However, your messages resulted in {needed} tokens.",
        code="context_length_exceeded",
    ),
    "llama.cpp": lambda needed: error(
        400, "Too long.", type="exceed_context_size_error", n_prompt_tokens=needed, n_ctx=WINDOW
    ),
    "vllm": lambda needed: Raw({"object": "error", "message": f"This model's maximum context length is {WINDOW}"}, 400),
    "lm studio": lambda needed: Raw({"error": f"The model is loaded with context length of only {WINDOW} tokens"}, 400),
    "lm studio, streamed": lambda needed: Raw([{"error": f"Too many to keep (n_keep: {needed}>= n_ctx: {WINDOW})"}]),
    "anthropic": lambda needed: error(400, f"prompt is too long: {needed} tokens > {WINDOW} maximum"),
}
UNNUMBERED = {
    "no figure": lambda needed: error(400, "Too long.", code="context_length_exceeded"),
    "llama-cpp-python": lambda needed: Raw([]),
}


def narrow(overflow):
    def script(request):
        needed = len(json.dumps(request)) // 4
        return overflow(needed) if needed > WINDOW else "Hello."

    return script


def history(steps, size=2000):
    return TASK + [message for n in range(steps) for message in step(n, f"start {n} {'x' * size} end {n}")]


@pytest.mark.parametrize(("name", "overflow"), (OVERFLOWS | UNNUMBERED).items(), ids=OVERFLOWS | UNNUMBERED)
async def test_an_overflow_reveals_the_window_and_is_retried_shorter(bench, name, overflow):
    lane = await bench.lane(narrow(overflow))
    assert (await lane.ask(history(10)))["content"] == "Hello."

    sizes = [len(json.dumps(request)) for request in lane.server.requests]
    assert sizes == sorted(set(sizes), reverse=True)
    sent = lane.server.requests[-1]["messages"]
    assert (sent[:2], sent[-1]) == (TASK, history(10)[-1])
    assert lane.client.window == (WINDOW if name in OVERFLOWS else None)
    assert lane.client.metrics.model_calls == 1

    if name in OVERFLOWS:
        await lane.ask(history(200))
        assert lane.server.calls == len(sizes) + 1


async def test_one_huge_result_keeps_its_start_and_end(bench):
    lane = await bench.lane(narrow(OVERFLOWS["llama.cpp"]))
    await lane.ask(history(1, size=100_000))
    result = lane.server.requests[-1]["messages"][-1]["content"]
    assert (result[:7], result[-5:]) == ("start 0", "end 0")


async def test_a_window_that_the_instructions_nearly_fill_still_shows_what_fits(bench):
    lane = await bench.lane(lambda request: Reply("Hello.", usage=False), env={"CUSTOM_CONTEXT_WINDOW": 4096})
    messages = [{"role": "system", "content": "x" * 13_000}, *history(2, size=600)[1:]]
    await lane.ask(messages)
    assert lane.server.requests[0]["messages"] == normalise({"messages": messages})["messages"]


@pytest.mark.parametrize(("size", "warned"), [(3000, False), (10_500, True)])
async def test_the_task_is_never_shortened_without_a_warning(bench, size, warned):
    lane = await bench.lane(lambda request: "Hello.", env={"CUSTOM_CONTEXT_WINDOW": WINDOW})
    task = "t" * size
    await lane.ask([{"role": "user", "content": task}, *history(9)[2:]])
    assert (task not in lane.server.requests[0]["messages"][0]["content"]) is warned
    assert any("middle of the task" in notice.message for notice in lane.of("notice")) is warned


async def test_a_compacted_prompt_keeps_its_start_for_the_servers_cache(bench):
    lane = await bench.lane(lambda request: Reply("Hello.", usage=False), env={"CUSTOM_CONTEXT_WINDOW": 32_000})
    for steps in range(60, 66):
        await lane.ask(history(steps))
    sent = [request["messages"] for request in lane.server.requests]
    assert sent[0] != normalise({"messages": history(60)})["messages"]
    assert sum(later[: len(earlier)] == earlier for earlier, later in pairwise(sent)) >= 4


@pytest.mark.parametrize("known", [True, False], ids=["known beforehand", "learned"])
async def test_a_first_prompt_that_does_not_fit_is_unscored_with_both_numbers(bench, known):
    lane = await bench.lane(
        lambda request: OVERFLOWS["llama.cpp"](5240), env={"CUSTOM_CONTEXT_WINDOW": WINDOW} if known else {}
    )
    fault = await lane.fault([{"role": "user", "content": "x" * 20_000}])
    assert (fault.failure, fault.blame.counts, lane.server.calls) == (
        Failure.WINDOW_TOO_SMALL,
        False,
        0 if known else 1,
    )
    assert "about 5,2" in str(fault)
    assert "is 3,000 tokens" in str(fault)


async def test_a_request_that_cannot_shrink_is_not_sent_again(bench):
    lane = await bench.lane(lambda request: UNNUMBERED["no figure"](0))
    assert (await lane.fault(TASK + step(1, "ok"))).failure is Failure.CONTEXT_OVERFLOW
    assert lane.server.calls == 1


async def test_a_reply_limit_that_alone_overflows_is_lowered_and_the_prompt_kept(bench):
    refusal = (
        f"maximum context length is {WINDOW} tokens. You requested 32300 (300 in the messages, 32000 in the completion)"
    )
    lane = await bench.lane(in_turn(error(400, refusal), "Hello."))
    await lane.ask(max_tokens=32_000)
    assert lane.server.requests[1]["messages"] == TASK
    assert 2000 < lane.server.requests[1]["max_tokens"] <= 2700


async def test_a_prompt_silently_cut_to_4096_tokens_gives_one_warning_with_the_setting(bench):
    lane = await bench.lane(lambda request: Reply("Hello.", usage={"prompt_tokens": 4096, "completion_tokens": 2}))
    await lane.ask(history(7))
    assert lane.of("notice") == []
    for _ in range(2):
        await lane.ask(history(20))
    [warning] = lane.of("notice")
    assert (warning.data, "OLLAMA_CONTEXT_LENGTH" in warning.message) == ({"level": "warning"}, True)


@given(
    st.lists(st.tuples(st.integers(0, 9000), st.integers(1, 9000), st.booleans()), max_size=8), st.integers(1, 90_000)
)
def test_compaction_leaves_a_history_that_servers_accept(steps, excess):
    given = list(TASK)
    for n, (result, command, interjected) in enumerate(steps):
        given += step(n, "r" * result, "c" * command) + [{"role": "user", "content": f"Also {n}."}] * interjected
    messages = normalise({"messages": given})["messages"]
    kept = compact(messages, excess)

    calls = [call for message in kept for call in message.get("tool_calls", [])]
    assert [call["id"] for call in calls] == [message["tool_call_id"] for message in kept if message["role"] == "tool"]
    assert all("command" in json.loads(call["function"]["arguments"]) for call in calls)
    assert kept[0] == TASK[0]
    assert [m for m in messages if m["role"] == "user"][-1]["content"] in json.dumps(kept)
    assert sum(map(message_size, kept)) <= sum(map(message_size, messages))
