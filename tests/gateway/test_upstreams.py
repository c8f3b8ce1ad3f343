"""A lane's calls on Responses, on Messages and through OpenRouter, against servers that enforce the vendors' rules."""

import asyncio
import itertools
import json

import pytest

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.gateway import recovery
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Model
from arena_mcp.gateway.upstreams.http import Upstream
from arena_mcp.gateway.upstreams.trial import trial_call
from arena_mcp.settings import Provider
from tests.gateway.test_budgets import FakeRunBudget
from tests.support.gateway_lane import TASK, calls_of, until
from tests.support.model_server import Raw, Reply, call, called, error, in_turn
from tests.support.strict_servers import PRICE, MessagesServer, OpenRouterServer, ResponsesServer, event

pytestmark = pytest.mark.usefixtures("short_pauses")

SERVERS = {"messages": MessagesServer, "responses": ResponsesServer, "openrouter": OpenRouterServer}
every_api = pytest.mark.parametrize("kind", SERVERS.values(), ids=SERVERS)
native_apis = pytest.mark.parametrize("kind", [MessagesServer, ResponsesServer])
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def working(request):
    step = len(called(request))
    return Reply(f"Step {step}.", [("execute", {"command": f"echo {step}"})], reasoning=f"Thought {step}.")


@pytest.fixture
def strict(bench):
    async def open_lane(kind, script=working, *, server=None, env=None, budget=None, **limits):
        started = bench.stack.enter_context(kind(script, **server or {}))
        return await bench.lane(started, config=started.prices, env=env, budget=budget, **limits)

    return open_lane


async def converse(lane, steps, messages=TASK, result="ok"):
    """Like an agent, it keeps only the text and the calls of each reply."""
    for _ in range(steps):
        reply = await lane.ask(messages)
        kept = {name: reply[name] for name in ("role", "content", "tool_calls") if name in reply}
        results = [{"role": "tool", "tool_call_id": c["id"], "content": result} for c in reply.get("tool_calls", [])]
        messages = [*messages, kept, *(results or [{"role": "user", "content": "Go on."}])]
    return messages


def reasoning_in(request):
    text = json.dumps(request)
    return text.count('"signature"') + text.count('"encrypted_content"')


def refusals(lane):
    """OpenAI's refusal of `temperature` is how the gateway learns to leave it out."""
    return [text for text in lane.server.refusals if not text.startswith("Unsupported parameter: 'temperature'")]


def warnings(lane):
    return [e.message for e in lane.of("notice") if e.data.get("level") == "warning" and "temperature" not in e.message]


@every_api
@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "whole"])
async def test_reasoning_is_sent_back_and_the_bill_is_the_servers(strict, kind, streams):
    lane = await strict(kind)
    lane.server.streams = streams
    await converse(lane, 4)
    server, metrics = lane.server, lane.client.metrics
    assert (refusals(lane), warnings(lane), reasoning_in(server.requests[-1])) == ([], [], 3)
    assert (metrics.tokens, metrics.reasoning_tokens, metrics.model_calls) == (server.tokens, 800, 4)
    assert (metrics.cached_tokens, metrics.cache_write_tokens) == (server.total("cached"), server.total("written"))
    assert [bill.cached for bill in server.bills[1:]] == [bill.prompt for bill in server.bills[:-1]]
    assert metrics.cost_usd == pytest.approx(server.cost)
    assert sum(end.data.usage.cache_write_tokens for end in lane.of("llm_end")) == metrics.cache_write_tokens
    shown = "".join(chunk.message for chunk in lane.of("llm_chunk"))
    assert "Thought 3." in shown and "Step 3." in shown


@every_api
async def test_the_stand_ins_refuse_missing_reasoning(strict, kind):
    messages = await converse(first := await strict(kind), 1)
    first.client._sender.provider_state.forget()
    assert (await first.fault(messages)).failure is Failure.REQUEST_REFUSED


@every_api
async def test_turns_without_calls_keep_their_own_reasoning_in_each_subagent(strict, kind):
    lane = await strict(kind, lambda request: Reply("Same.", reasoning=request["messages"][0]["content"]))
    talks = [await converse(lane, 1, [{"role": "user", "content": name}]) for name in ("Ann", "Bob")]
    for talk, name, other in zip(talks, ("Ann", "Bob"), ("Bob", "Ann"), strict=True):
        await converse(lane, 2, talk)
        sent = lane.server.requests[-1]
        assert (reasoning_in(sent), json.dumps(sent).count(name), other in json.dumps(sent)) == (2, 3, False)
    assert refusals(lane) == []


@every_api
@pytest.mark.parametrize(
    "flawed",
    [
        call("Execute", cmd="ls"),
        Reply('So: {"name": "execute", "arguments": {"command": "ls"}}'),
        Reply(calls=[("execute", "{")]),
    ],
    ids=["misnamed", "in the text", "unreadable"],
)
async def test_reasoning_survives_a_repair(strict, kind, flawed):
    lane = await strict(kind, in_turn(flawed, working))
    await converse(lane, 3)
    assert lane.repairs
    assert (refusals(lane), warnings(lane), reasoning_in(lane.server.requests[-1])) == ([], [], 2)
    assert "Execute" not in json.dumps(lane.server.requests[-1])
    assert lane.server.bills[-1].cached == lane.server.bills[-2].prompt


@native_apis
async def test_compaction_sends_no_invalid_reasoning(strict, kind):
    lane = await strict(kind, env={f"{kind.provider.upper()}_CONTEXT_WINDOW": 6000}, server={"thinking_tokens": 5})
    await converse(lane, 12, result="line\n" * 500)
    assert any("outgrew" in notice.message for notice in lane.of("notice"))
    assert (refusals(lane), warnings(lane)) == ([], [])
    assert any(reasoning_in(request) for request in lane.server.requests[-4:])


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (MessagesServer, "Invalid `signature` in `thinking` block"),
        (ResponsesServer, "The encrypted content x could not be read"),
        (ResponsesServer, "Item 'rs_1' of type 'reasoning' was provided without its required following item."),
    ],
)
async def test_a_lane_continues_if_its_reasoning_is_refused(strict, kind, text):
    lane = await strict(kind, in_turn(working, error(400, text), working))
    messages = await converse(lane, 1)
    lane.server.check = lambda request: [("user", {})] if kind is MessagesServer else []
    await converse(lane, 1, messages)
    assert [reasoning_in(request) for request in lane.server.requests[-2:]] == [1, 0]
    assert "continues without it" in warnings(lane)[0]


async def test_a_paused_turn_is_continued(strict):
    lane = await strict(MessagesServer, in_turn(Reply("First, ", finish="pause_turn"), working))
    messages = await converse(lane, 2)
    assert messages[2]["content"] == "First, Step 0."
    assert (refusals(lane), reasoning_in(lane.server.requests[-1])) == ([], 2)
    assert (lane.client.metrics.model_calls, lane.client.metrics.tokens) == (3, lane.server.tokens)


@pytest.mark.parametrize(("kind", "finish"), [(MessagesServer, "refusal"), (ResponsesServer, "content_filter")])
async def test_a_refusal_is_paid_for_and_unscored(strict, kind, finish):
    lane = await strict(kind, lambda request: Reply("I", finish=finish))
    fault = await lane.fault()
    assert (fault.failure, "content filter" in str(fault)) == (Failure.REQUEST_REFUSED, True)
    assert lane.client.metrics.tokens == lane.server.tokens


@native_apis
async def test_a_call_in_a_reply_that_was_cut_off_is_not_run(strict, kind):
    lane = await strict(kind, in_turn(Reply(calls=[("execute", {"command": "rm"})], finish="length"), working))
    assert (calls_of(await lane.ask()), lane.repairs) == ([("execute", {"command": "echo 0"})], ["cut_off"])


FAILED = {"status": "failed", "error": {"code": "server_error", "message": "Try again."}}


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        (MessagesServer, error(529, "Overloaded", type="overloaded_error")),
        (MessagesServer, Raw([event("ping"), event("error", error={"type": "overloaded_error", "message": "Busy"})])),
        (MessagesServer, Reply("Half", mangle=lambda events: events[:-2])),
        (ResponsesServer, Raw([event("response.failed", response=FAILED)])),
        (ResponsesServer, Raw([event("error", code="rate_limit_exceeded", message="Slow down.")])),
        (ResponsesServer, Reply(calls=[("execute", {"command": "rm"})], mangle=lambda events: events[:-1])),
    ],
)
async def test_a_temporary_fault_in_a_stream_is_retried(strict, kind, fault):
    lane = await strict(kind, in_turn(fault, "Whole."), max_model_calls=1)
    assert (await lane.ask())["content"] == "Whole."


async def test_an_overloaded_provider_is_waited_for_as_long_as_a_rate_limit(strict, monkeypatch):
    monkeypatch.setattr(recovery, "OUTAGE_SECONDS", 0)
    busy = error(529, "Overloaded", type="overloaded_error")
    lane = await strict(MessagesServer, in_turn(*[busy] * 8, "Whole.", busy))
    assert (await lane.ask())["content"] == "Whole."
    assert ((await lane.fault()).failure, lane.server.calls) == (Failure.OUTAGE, 18)


@pytest.mark.parametrize(
    ("kind", "sent"),
    [
        (MessagesServer, {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}),
        (ResponsesServer, {"type": "input_image", "image_url": "data:image/png;base64,AAAA", "detail": "auto"}),
    ],
)
async def test_images_are_translated(strict, kind, sent):
    lane = await strict(kind)
    await lane.ask([{"role": "user", "content": [{"type": "text", "text": "Look."}, PICTURE]}])
    request = lane.server.requests[-1]
    assert (request.get("messages") or request["input"])[0]["content"][1] == sent


async def test_messages_has_its_own_headers_and_room_to_think(strict):
    lane = await strict(MessagesServer, effort="high")
    await lane.ask(max_tokens=500)
    request, headers = lane.server.requests[0], lane.server.visits[-1][2]
    assert (headers["x-api-key"], headers["anthropic-version"]) == (lane.server.key, "2023-06-01")
    assert (request["max_tokens"], request["thinking"]["type"]) == (32_000, "adaptive")


async def test_a_temperature_that_claude_cannot_take_is_reported(strict):
    await (lane := await strict(MessagesServer, temperature=0.7)).ask()
    assert (lane.server.refusals, "refuses `temperature`" in lane.of("notice")[0].message) == ([], True)


async def test_the_reply_limit_is_lowered_to_claudes_own(strict):
    refusal = error(
        400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for this model"
    )
    await (lane := await strict(MessagesServer, in_turn(refusal, working))).ask()
    assert [request["max_tokens"] for request in lane.server.requests] == [32_000, 8192]


async def test_responses_keeps_one_cache_key_and_optional_arguments(strict):
    await converse(lane := await strict(ResponsesServer), 2)
    assert len({request["prompt_cache_key"] for request in lane.server.requests}) == 1
    assert {tool["strict"] for tool in lane.server.requests[-1]["tools"]} == {False}


@every_api
@pytest.mark.parametrize("effort", [None, "none", "low", "medium", "high", "max"])
async def test_effort_reaches_each_api(strict, kind, effort):
    await converse(lane := await strict(kind, effort=effort), 2)
    assert (lane.server.effort(lane.server.requests[-1]), refusals(lane), warnings(lane)) == (effort, [], [])


@every_api
@pytest.mark.parametrize(("asked", "used"), [("max", "high"), ("none", "low")])
async def test_a_refused_effort_becomes_the_nearest_with_a_warning_in_every_lane(bench, strict, kind, asked, used):
    first = await strict(kind, effort=asked)
    first.server.efforts = ["low", "medium", "high"]
    await first.ask()
    second = await bench.lane(first.server, effort=asked, config=first.server.prices)
    await second.ask()
    assert (first.server.effort(first.server.requests[-1]), len(refusals(first))) == (used, 1)
    assert (
        warnings(first)
        == warnings(second)
        == [f"{first.client.model.id} does not take the effort {asked}, so {used} is used."]
    )


async def test_an_older_claude_gets_its_effort_as_a_thinking_budget(strict):
    refused = ["adaptive thinking is not supported on this model", "This model does not support the effort parameter."]
    lane = await strict(MessagesServer, in_turn(*(error(400, text) for text in refused), working), effort="medium")
    await lane.ask()
    sent = lane.server.requests[-1]
    assert (sent["thinking"], "output_config" in sent) == ({"type": "enabled", "budget_tokens": 8192}, False)


@pytest.mark.parametrize(
    "refusal",
    ["Unrecognized request argument supplied: reasoning_effort", '"scripted" does not support thinking', None],
)
async def test_an_effort_that_a_chat_server_refuses_or_ignores_is_reported(bench, refusal):
    lane = await bench.lane(
        lambda r: error(400, refusal) if refusal and "reasoning_effort" in r else "Hi.", effort="high"
    )
    await lane.ask()
    assert (lane.server.requests[0]["reasoning_effort"], lane.server.calls) == ("high", 2 if refusal else 1)
    assert ["effort high" in warning for warning in warnings(lane)] == [True]


def provider_env(name, server, **values):
    values = {"BASE_URL": server.url, "API_KEY": server.key or "k", "MODEL": server.models[0]} | values
    return {"AI_PROVIDER": name} | {f"{name.upper()}_{field}": value for field, value in values.items()}


FREE = "[prices.scripted]\ninput = 0\noutput = 0"


@pytest.mark.parametrize("name", ["openai", "anthropic"])
@pytest.mark.parametrize(
    "answer", [error(404, "No route"), Raw("", 405), Raw("", 501), Raw({"error": "Unexpected endpoint"})]
)
async def test_a_server_without_the_native_route_is_called_through_chat_completions(bench, name, answer):
    server = bench.server(working, pages={"/v1/responses": answer, "/v1/messages": answer})
    await converse(lane := await bench.lane(server, env=provider_env(name, server), config=FREE), 2)
    assert [path for method, path, _ in server.visits if method == "POST"][1:] == ["/v1/chat/completions"] * 2
    assert "so the Chat Completions API is used" in lane.of("notice")[0].message


async def test_an_api_that_the_user_set_is_never_replaced(bench):
    server = bench.server()
    lane = await bench.lane(server, env={"CUSTOM_API": "messages"})
    assert ((await lane.fault()).failure, server.calls) == (Failure.REQUEST_REFUSED, 0)
    server = bench.stack.enter_context(ResponsesServer())
    lane = await bench.lane(server, env=provider_env("custom", server, API="chat"))
    assert "Set CUSTOM_API=responses" in str(await lane.fault())


@pytest.mark.parametrize(
    "refusal", [None, error(404, "This model is only supported in v1/responses.")], ids=["400", "404"]
)
async def test_a_model_that_needs_responses_is_moved_there(bench, refusal):
    server = bench.stack.enter_context(ResponsesServer(working))
    server.pages |= {"/v1/chat/completions": refusal} if refusal else {}
    await converse(lane := await bench.lane(server, env=provider_env("custom", server)), 2)
    assert (reasoning_in(server.requests[-1]), lane.client.metrics.tokens) == (1, server.tokens)


async def test_a_trial_call_has_the_same_fallbacks(bench):
    upstream = Upstream()
    bench.stack.push_async_callback(upstream.aclose)

    async def trial(server, api, key=None):
        model = Model(provider="custom", name="claude", base_url=server.url, api=api)
        return await trial_call(upstream.server(server.url, key or server.key, {}), Provider(name="custom"), model, 60)

    def ping(request):
        return call("ping")

    claude, gpt = (
        bench.stack.enter_context(kind(ping, thinking_tokens=5)) for kind in (MessagesServer, ResponsesServer)
    )
    for server, api, used in (
        (claude, "messages", "messages"),
        (gpt, "chat", "responses"),
        (bench.server(ping), "responses", "chat"),
    ):
        result = await trial(server, api)
        assert (result.api, result.reply.calls[0].name) == (used, "ping")
    with pytest.raises(ProviderError) as raised:
        await trial(claude, "messages", "wrong")
    assert raised.value.cause is Cause.BAD_KEY


async def exhaust(lane):
    with pytest.raises(LaneFailure) as raised:
        await converse(lane, 100, result="line\n" * 400)
    return raised.value.failure


@pytest.mark.parametrize(
    ("kind", "server"),
    [*((kind, {}) for kind in SERVERS.values()), (OpenRouterServer, {"own_key": True})],
    ids=[*SERVERS, "own key"],
)
@pytest.mark.parametrize("cap", ["max_cost_usd", "max_tokens", "run"])
async def test_caps_hold_when_the_model_reasons_at_length_and_the_cache_always_misses(strict, kind, server, cap):
    def expiring(request):
        lane.server._cache.clear()
        return working(request)

    limits = {"max_cost_usd": {cap: 0.5}, "max_tokens": {cap: 60_000}, "run": {"budget": FakeRunBudget(0.5)}}[cap]
    lane = await strict(kind, expiring, server=server, **limits)
    lane.server.thinking_tokens = 4000
    assert await exhaust(lane) is (Failure.RUN_BUDGET if cap == "run" else Failure.OUT_OF_BUDGET)
    used, most = (lane.server.tokens, 60_000) if cap == "max_tokens" else (lane.server.cost, 0.5)
    assert most / 2 < used <= most
    assert lane.client.metrics.cost_usd == pytest.approx(lane.server.cost)


@every_api
@pytest.mark.parametrize("cap", ["max_cost_usd", "max_tokens", "run"])
@pytest.mark.parametrize("kept", [1, -4], ids=["while reasoning", "while writing"])
async def test_caps_hold_when_streams_drop_before_their_usage(strict, kind, cap, kept):
    turns = itertools.count()

    def dropping(request):
        lane.server._cache.clear()
        events_sent = kept + (kept > 0 and kind is OpenRouterServer)
        drop = (lambda events: Raw(events[:events_sent], drop=True)) if next(turns) % 2 else None
        return Reply(**vars(working(request)) | {"mangle": drop})

    limits = {"max_cost_usd": {cap: 0.8}, "max_tokens": {cap: 90_000}, "run": {"budget": FakeRunBudget(0.8)}}[cap]
    lane = await strict(kind, dropping, server={"thinking_tokens": 4000}, **limits)
    assert await exhaust(lane) is (Failure.RUN_BUDGET if cap == "run" else Failure.OUTAGE)
    used, most = (lane.server.tokens, 90_000) if cap == "max_tokens" else (lane.server.cost, 0.8)
    assert most / 2 < used <= most


async def test_one_dropped_stream_does_not_excuse_a_lane_that_uses_up_its_budget(strict):
    dropped = Reply("Half", mangle=lambda events: events[:-1])
    lane = await strict(ResponsesServer, in_turn(working, dropped, working), max_tokens=30_000)
    assert (await exhaust(lane), lane.client.metrics.tokens_estimated) == (Failure.OUT_OF_BUDGET, False)


async def test_a_first_call_that_goes_silent_is_charged_for_its_time(strict):
    budget = FakeRunBudget(10)
    lane = await strict(MessagesServer, lambda r: Reply(hang=True), budget=budget, request_timeout_seconds=0.1)
    await lane.fault()
    assert budget.spent > 5 * 10 * PRICE["output"] / 1e6 + 5 * 150 * PRICE["cache_write"] / 1e6
    assert lane.client.metrics.cost_usd == 0


async def test_a_cancelled_messages_call_counts_what_it_had_written(bench):
    opening = event("message_start", message={"usage": {"input_tokens": 90, "output_tokens": 1}})
    text = event("content_block_start", index=0, content_block={"type": "text", "text": "word " * 800})
    server = bench.server(pages={"/v1/messages": Raw([opening, text, *[event("ping")] * 3000], pause=0.01)})
    lane = await bench.lane(server, env={"CUSTOM_API": "messages"})
    asking = asyncio.create_task(lane.ask())
    await until(lambda: lane.of("llm_chunk"))
    asking.cancel()
    await until(lambda: lane.of("llm_end"))
    assert (lane.client.metrics.tokens, lane.client.metrics.tokens_estimated) == (1090, True)


async def test_a_cache_write_costs_a_quarter_more_unless_a_price_says_otherwise(bench):
    server = bench.stack.enter_context(MessagesServer(working, models=["claude-sonnet-4-5"]))
    rates = "[prices.claude-sonnet-4-5]\ninput = 3\noutput = 15\ncached = 0.3\n"
    for number, (config, rate) in enumerate((("", 3.75), (rates, 3.75), (f"{rates}cache_write = 5", 5))):
        lane = await bench.lane(server, config=config)
        await lane.ask([{"role": "user", "content": f"Task {number}."}])
        bill = server.bills[-1]
        assert lane.client.metrics.cost_usd == pytest.approx(
            bill.cost + bill.written * (rate - PRICE["cache_write"]) / 1e6
        )


async def test_thinking_that_is_only_in_the_total_is_counted_and_capped(bench):
    usage = {"prompt_tokens": 300, "completion_tokens": 20, "total_tokens": 5320}
    for limit in ({"max_tokens": 14_000}, {"max_cost_usd": 0.014}):
        server = bench.server(lambda request: Reply(**vars(working(request)) | {"usage": usage}))
        lane = await bench.lane(server, config="[prices.scripted]\ninput = 1\noutput = 1", **limit)
        with pytest.raises(LaneFailure, match="budget"):
            await converse(lane, 10)
        metrics = lane.client.metrics
        assert (server.calls, metrics.tokens, metrics.reasoning_tokens, metrics.cost_usd) == (
            2,
            10_640,
            10_000,
            0.01064,
        )


async def test_mistral_gets_no_user_message_after_a_tool_result_and_its_thinking_is_read(bench):
    def mistral(request):
        if "tool user" in " ".join(message["role"] for message in request["messages"]):
            return error(400, "Unexpected role 'user' after role 'tool'")
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
        return Raw({"choices": [{"message": {"content": [thinking, {"type": "text", "text": "Done."}]}}]})

    lane = await bench.lane(in_turn(working, mistral))
    reply = await lane.ask([*await converse(lane, 1), {"role": "user", "content": "Now finish."}])
    assert (reply["content"], reply["reasoning_content"]) == ("Done.", "Hm.")


@pytest.mark.parametrize(
    "ending", [{"finish_reason": "network_error"}, {"finish_reason": "stop", "native_finish_reason": "network_error"}]
)
async def test_a_network_error_as_the_finish_reason_is_an_outage_and_its_tokens_count(bench, ending):
    chunk = {
        "choices": [{"delta": {"content": "Half"}} | ending],
        "usage": {"prompt_tokens": 90, "completion_tokens": 10},
    }
    lane = await bench.lane(lambda request: Raw([chunk, "data: [DONE]\n\n"]))
    assert (await lane.fault()).failure is Failure.OUTAGE
    assert (lane.client.metrics.tokens, lane.client.metrics.model_calls) == (100 * lane.server.calls, 0)


@pytest.mark.parametrize("window", [None, 8000])
@pytest.mark.parametrize(
    "usage", [False, {"prompt_tokens": 9000, "completion_tokens": 0}, {"prompt_tokens": 1, "completion_tokens": 1}]
)
async def test_an_overflow_sent_as_an_empty_reply_is_compacted_or_unscored(bench, usage, window):
    def small(request):
        return Reply("", usage=usage) if len(json.dumps(request)) > 20_000 else working(request)

    env = {"CUSTOM_CONTEXT_WINDOW": window} if window else {}
    await converse(lane := await bench.lane(small, env=env), 8, result="line\n" * 600)
    assert lane.repairs == []
    fault = await (await bench.lane(small, env=env)).fault([{"role": "user", "content": "word " * 5000}])
    assert not fault.blame.counts


@pytest.mark.parametrize("running_total", [False, True])
async def test_a_reply_that_ends_with_its_usage_needs_no_finish_reason(bench, running_total):
    usage = {"usage": {"prompt_tokens": 90, "completion_tokens": 10}}
    first = {"choices": [{"delta": {"content": "First."}}]} | (usage if running_total else {})
    lane = await bench.lane(in_turn(Raw([first, {"choices": []} | usage]), "Second."))
    assert (await lane.ask())["content"] == ("Second." if running_total else "First.")


async def test_a_model_is_told_that_its_call_was_inside_its_reasoning(bench):
    misplaced = Reply(reasoning='<tool_call>{"name": "execute", "arguments": {"command": "rm"}}</tool_call>')
    lane = await bench.lane(in_turn(misplaced, "Done."))
    assert calls_of(await lane.ask()) == []
    assert "inside your reasoning" in lane.server.requests[1]["messages"][-1]["content"]


def mistral_reply(request):
    if "tool user" in " ".join(message["role"] for message in request["messages"]):
        return error(400, "Unexpected role 'user' after role 'tool'")
    thinking = {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm. " * 300}]}]}
    return billed(request, lambda chunks: [{"choices": [{"delta": thinking}]}, *chunks], **vars(working(request)))


def billed(request, change=None, **reply):
    """Uses 300 tokens, or as many as it is allowed."""
    most = min(request["max_tokens"], 300)
    usage = {"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": most}
    return Reply(**reply | {"usage": usage, "mangle": change} | ({"finish": "length"} if most < 300 else {}))


def network_error(chunks):
    return [*chunks[:-3], chunks[-2] | {"choices": [{"delta": {}, "finish_reason": "network_error"}]}]


def empty_when_long(request):
    if len(json.dumps(request)) > 6000:
        return Reply("", usage={"prompt_tokens": len(json.dumps(request)) // 4, "completion_tokens": 0})
    return billed(request, **vars(working(request)))


MISPLACED = '<tool_call>{"name": "execute", "arguments": {"command": "rm"}}</tool_call>'
ODD_REPLIES = {
    "mistral": mistral_reply,
    "network error": lambda request: billed(request, network_error, text="Half"),
    "empty overflow": empty_when_long,
    "no finish reason": lambda request: billed(request, lambda chunks: [*chunks[:-3], chunks[-2]], text="Hello."),
    "call in reasoning": lambda request: billed(request, reasoning=MISPLACED),
}


@pytest.mark.parametrize("odd", ODD_REPLIES.values(), ids=ODD_REPLIES)
@pytest.mark.parametrize("cap", ["max_cost_usd", "max_tokens", "run"])
async def test_caps_hold_when_every_other_reply_is_odd(bench, odd, cap):
    scripts = itertools.cycle([odd, odd if odd is mistral_reply else lambda r: billed(r, **vars(working(r)))])
    limits = {"max_cost_usd": {cap: 0.02}, "max_tokens": {cap: 20_000}, "run": {"budget": FakeRunBudget(0.02)}}[cap]
    price = "[prices.scripted]\ninput = 1\noutput = 1"
    lane, messages = await bench.lane(lambda request: next(scripts)(request), config=price, **limits), TASK
    with pytest.raises(LaneFailure, match=r"budget|cost limit|Spent"):
        for _ in range(50):
            messages = [*await converse(lane, 1, messages, "line\n" * 200), {"role": "user", "content": "Next."}]
    assert 10_000 < lane.server.tokens == lane.client.metrics.tokens <= 20_000
    assert lane.client.metrics.cost_usd == pytest.approx(lane.server.tokens / 1e6)


async def test_discovery_survives_a_connection_that_the_server_closed(bench):
    def dropping_once(page):
        answers = [Raw(page), Raw([], drop=True)]
        return lambda body: answers.pop() if len(answers) > 1 else answers[0]

    pages = {"/v1/models": {"data": [{"id": "scripted"}]}, "/props": {"default_generation_settings": {"n_ctx": 777}}}
    server = bench.server(pages={path: dropping_once(page) for path, page in pages.items()})
    assert (await bench.resolve(**server.environ)).window == 777
