"""What particular providers do, against local servers that imitate them."""

import asyncio
import json

import pytest

from arena_mcp.domain.blame import Failure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway.errors import Cause, read_error
from arena_mcp.gateway.providers.addresses import with_api_root
from arena_mcp.gateway.upstreams.http import Server
from arena_mcp.settings import Provider
from tests.support.gateway_lane import TASK, step
from tests.support.model_server import Raw, Reply, error, in_turn

KEY = "sk-test-0123456789abcdef"
AZURE, GOOGLE = "https://team.openai.azure.com", "https://generativelanguage.googleapis.com"
FREE = "[prices.scripted]\ninput = 0\noutput = 0"
ANSWER = {
    "choices": [{"message": {"content": "Hello."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 1000, "completion_tokens": 100},
}


def using(name, url, model, **more):
    values = {"BASE_URL": url, "API_KEY": KEY, "MODEL": model, **more}
    return {"AI_PROVIDER": name} | {f"{name.upper()}_{field}": value for field, value in values.items()}


@pytest.mark.parametrize(
    ("name", "pasted", "root", "model"),
    [
        ("azure", AZURE, f"{AZURE}/openai/v1", None),
        ("azure", f'"{AZURE}/"', f"{AZURE}/openai/v1", None),
        ("azure", f"{AZURE}/openai/v1/", f"{AZURE}/openai/v1", None),
        ("azure", f"{AZURE}/openai/responses?api-version=2025-04-01-preview", f"{AZURE}/openai/v1", None),
        ("azure", f"{AZURE}/openai/deployments/a/chat/completions?api-version=2025-01-01", f"{AZURE}/openai/v1", "a"),
        ("azure", f"{AZURE}/api/projects/team", f"{AZURE}/openai/v1", None),
        ("azure", "https://proxy.example/eu/openai", "https://proxy.example/eu/openai/v1", None),
        ("azure", f"{AZURE}/openai?api-key=secret", f"{AZURE}/openai?api-key=secret", None),
        ("gemini", GOOGLE, f"{GOOGLE}/v1beta/openai", None),
        ("gemini", f"{GOOGLE}/v1beta/openai/", f"{GOOGLE}/v1beta/openai", None),
        ("gemini", f"{GOOGLE}/v1beta/models/gemini-2.5-pro:generateContent", f"{GOOGLE}/v1beta/openai", None),
        ("gemini", "https://proxy.example/v1", "https://proxy.example/v1", None),
    ],
)
def test_an_address_from_a_vendors_console_leads_to_its_api(name, pasted, root, model):
    found = with_api_root(Provider(name=name, base_url=pasted))
    assert (found.base_url, found.model) == (root, model)


def azure(bench, deployments):
    pages = {"/openai/v1/models": {"data": [{"id": "gpt-4o"}]}, "/openai/v1/chat/completions": ANSWER}
    return bench.server(key=KEY, pages=pages | {"/openai/deployments": deployments})


async def test_an_azure_deployment_is_called_by_its_name_and_priced_as_its_model(bench):
    server = azure(bench, {"data": [{"id": "team-coder", "object": "deployment", "model": "gpt-4o"}]})
    env = {"AI_PROVIDER": "azure", "AZURE_BASE_URL": "", "AZURE_OPENAI_API_KEY": KEY}
    env["AZURE_OPENAI_ENDPOINT"] = f"{server.origin}/openai/deployments/team-coder/chat/completions?api-version=1"
    lane = await bench.lane(server, env=env, max_cost_usd=1)
    await lane.ask()
    assert (lane.client.model.id, lane.client.metrics.cost_usd) == ("azure:team-coder", 0.0035)
    assert {headers["api-key"] for _, _, headers in server.visits} == {KEY}


async def test_azure_accepts_any_deployment_name_if_it_lists_none_but_a_cost_limit_needs_its_price(bench):
    server = azure(bench, error(404, "Resource not found"))
    env = using("azure", server.origin, "team-coder")
    assert (await (await bench.lane(server, env=env)).ask())["content"] == "Hello."
    with pytest.raises(ArenaError, match=r'prices\."azure:team-coder"'):
        await bench.lane(server, env=env, max_cost_usd=1)
    with pytest.raises(ArenaError, match="one of your deployments"):
        await bench.resolve(**env | {"AZURE_MODEL": ""})


@pytest.mark.parametrize("typed", ["gemini-2.5-flash", "models/gemini-2.5-flash"])
async def test_a_gemini_model_is_found_and_priced_and_its_cost_limit_holds(bench, typed):
    listed = {"data": [{"id": "models/gemini-2.5-flash"}, {"id": "models/gemini-embedding-001"}]}
    server = bench.server(key=KEY, pages={"/v1beta/openai/models": listed, "/v1beta/openai/chat/completions": ANSWER})
    lane = await bench.lane(server, env=using("gemini", server.origin, typed), max_cost_usd=0.0008)
    await lane.ask()
    assert (lane.client.model.id, lane.client.metrics.cost_usd) == ("gemini:gemini-2.5-flash", 0.00055)
    assert (await lane.fault()).failure is Failure.OUT_OF_BUDGET


def ending(**reasons):
    usage = {"prompt_tokens": 900, "completion_tokens": 0, "total_tokens": 950 if len(reasons) > 1 else 900}
    return Raw([{"choices": [{"delta": {}, **reasons}]}, {"choices": [], "usage": usage}, "data: [DONE]\n\n"])


@pytest.mark.parametrize(
    ("provider", "reply", "repair"),
    [
        ("gemini", ending(finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL"), "malformed_call"),
        ("openrouter", ending(finish_reason="error", native_finish_reason="MALFORMED_FUNCTION_CALL"), "malformed_call"),
        ("gemini", ending(finish_reason="stop"), "empty_reply"),
    ],
)
async def test_geminis_own_slips_are_corrected_and_not_taken_for_an_overflow_or_outage(bench, provider, reply, repair):
    server, messages = bench.server(in_turn(reply, "Hello.")), TASK + step(1, "line\n" * 500) + step(2, "ok")
    lane = await bench.lane(server, env=using(provider, server.url, "scripted"), config=FREE)
    await lane.ask(messages)
    assert (lane.repairs, lane.client.metrics.model_calls, lane.client.metrics.tokens_estimated) == ([repair], 2, False)
    assert server.requests[1]["messages"][:-2] == server.requests[0]["messages"]


async def test_geminis_content_filter_is_recognized_with_its_reason(bench):
    lane = await bench.lane(lambda request: ending(finish_reason="content_filter: RECITATION"))
    fault = await lane.fault()
    assert (fault.failure, "content filter" in str(fault), lane.server.calls) == (Failure.REQUEST_REFUSED, True, 1)


def google(status, message, **fields):
    return status, [{"error": {"code": status, "message": message, **fields}}]


def routed(raw):
    metadata = {"raw": raw, "provider_name": "Anthropic"}
    return 400, {"error": {"code": 400, "message": "Provider returned error", "metadata": metadata}}


TOO_LARGE = "Request too large for model `m` in organization `o` on tokens per minute (TPM): Limit 6000, Requested 9000"
TOO_LONG = "prompt is too long: 9000 tokens > 8000 maximum"


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        (routed(json.dumps({"error": {"message": TOO_LONG}})), {"detail": f"HTTP 400: Anthropic: {TOO_LONG}"}),
        (routed({"error": {"message": TOO_LONG}}), {"cause": Cause.OVERFLOW, "window": 8000, "needed": 9000}),
        (routed("Plain words."), {"cause": Cause.REFUSED, "detail": "HTTP 400: Anthropic: Plain words."}),
        (routed('{"error": {"message": "No.", "param": "seed"}}'), {"parameter": "seed"}),
        (google(400, "Please pass a valid API key"), {"cause": Cause.BAD_KEY}),
        (google(404, "models/x is not found for API version v1main"), {"cause": Cause.NO_MODEL}),
        (google(429, "Wait.", details=[{"retryDelay": "23s"}]), {"wait": 23, "detail": "HTTP 429: Wait."}),
        (google(429, "Quota exceeded for metric: free_tier_requests, limit: 0"), {"cause": Cause.OVER_QUOTA}),
        (google(429, "Quota exceeded for metric: free_tier_requests, limit: 10"), {"cause": Cause.RATE_LIMIT}),
        (
            google(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8000)."),
            {"cause": Cause.OVERFLOW, "window": 8000, "needed": 9000},
        ),
        (google(404, "This model models/x is no longer available to new users."), {"cause": Cause.NO_MODEL}),
        (google(503, "The model is overloaded. Please try again later."), {"cause": Cause.OVERLOADED}),
        ((404, {"error": {"type": "not_found_error", "message": "model: claude-x"}}), {"cause": Cause.NO_MODEL}),
        ((404, {"error": {"message": "No endpoints found matching your data policy"}}), {"cause": Cause.REFUSED}),
        ((404, {"error": {"code": "DeploymentNotFound", "message": "No."}}), {"cause": Cause.NO_MODEL}),
        ((500, {"error": {"message": "no user query found in messages"}}), {"cause": Cause.OVERFLOW}),
        ((400, {"error": "the prompt is longer than the context length"}), {"cause": Cause.OVERFLOW}),
        ((400, {"error": "the input length exceeds the context length"}), {"cause": Cause.OVERFLOW}),
    ],
)
def test_a_vendors_error_is_understood(response, expected):
    found = read_error(*response)
    assert {name: getattr(found, name) for name in expected} == expected


async def test_a_parameter_refused_behind_openrouter_is_left_out(bench):
    status, body = routed('{"error": {"message": "`temperature` is deprecated for this model."}}')
    lane = await bench.lane(in_turn(Raw(body, status), "Hello."))
    await lane.ask()
    assert ["temperature" in request for request in lane.server.requests] == [True, False]


@pytest.mark.parametrize("status", [413, 429], ids=["groq", "openai"])
async def test_a_request_larger_than_the_rate_limit_is_not_retried_or_blamed_on_the_model(bench, status):
    lane = await bench.lane(lambda request: error(status, TOO_LARGE, {"retry-after": "30"}, code="rate_limit_exceeded"))
    fault = await lane.fault(TASK + step(1, "ok"))
    assert (fault.blame.counts, lane.server.calls) == (False, 1)
    assert "Limit 6000" in str(fault)
    assert "CUSTOM_CONTEXT_WINDOW" in str(fault)


async def test_llama_cpp_refuses_a_wrong_key_before_the_race_although_it_lists_its_models(bench):
    refusal = error(401, "Invalid API Key", type="authentication_error")
    server = bench.server(models=[{"id": "coder", "owned_by": "llamacpp"}], pages={"/props": refusal})
    with pytest.raises(ArenaError, match=r"refused the key.*CUSTOM_API_KEY"):
        await bench.resolve(**server.environ, CUSTOM_API_KEY=KEY)


async def test_a_proxy_that_forbids_unknown_routes_is_not_taken_for_a_wrong_key(bench):
    assert (await bench.resolve(**bench.server(pages={"/props": error(403, "Forbidden")}).environ)).name == "scripted"


def featherless(bench, entry, **pages):
    pages["/v1/plan"] = {"concurrency": 4, "max_context_length": 16_000}
    model = {"id": "big/coder", "context_length": 32_000, **entry}
    return bench.server(lambda request: Reply("Hello.", delay=0.02), models=[model], pages=pages)


async def test_featherless_gets_no_more_calls_than_the_plan_allows(bench):
    server = featherless(bench, {"concurrency_cost": 2})
    lanes = [await bench.lane(server, env=using("featherless", server.url, "big/coder")) for _ in range(5)]
    await asyncio.gather(*(lane.ask() for lane in lanes))
    assert (lanes[0].client.model.concurrency, lanes[0].client.window) == (2, 16_000)
    assert server.most_active <= 2


async def test_featherless_is_asked_for_a_models_units_and_the_users_limit_wins(bench):
    server = featherless(bench, {}, **{"/v1/models/big/coder": {"concurrency_cost": 4}})
    assert (await bench.resolve(**using("featherless", server.url, "big/coder"))).concurrency == 1
    assert (await bench.resolve(**using("featherless", server.url, "big/coder", CONCURRENCY=3))).concurrency is None


async def test_nebius_gives_its_window_and_price_in_its_verbose_list(bench, monkeypatch):
    entry = {"id": "lab/coder", "context_length": 64_000, "pricing": {"prompt": "0.000001", "completion": "0.000004"}}
    server, asked = bench.server(models=[entry], pages={"/v1/chat/completions": ANSWER}), []
    fetch = Server.fetch
    monkeypatch.setattr(Server, "fetch", lambda self, url, *rest: asked.append(url) or fetch(self, url, *rest))
    lane = await bench.lane(server, env=using("nebius", server.url, "lab/coder"), max_cost_usd=1)
    await lane.ask()
    assert asked == [f"{server.url}/models?verbose=true"]
    assert (lane.client.window, lane.client.metrics.cost_usd) == (64_000, 0.0014)


def cold_ollama(bench, window):
    loaded = []

    def load(body):
        loaded.append({"name": body["model"], "context_length": window})
        return {"done_reason": "load"}

    pages = {"/api/ps": lambda body: {"models": loaded}, "/api/generate": load, "/api/show": {}}
    return bench.server(pages=pages), loaded


@pytest.mark.parametrize(("setting", "window"), [("", 4096), (2000, 2000), (32_000, 4096)])
async def test_a_cold_ollama_is_loaded_when_a_lane_opens_and_its_window_is_the_most_allowed(bench, setting, window):
    server, loaded = cold_ollama(bench, 4096)
    env = {"AI_PROVIDER": "ollama", "OLLAMA_BASE_URL": "", "OLLAMA_HOST": server.origin.removeprefix("http://")}
    env["OLLAMA_CONTEXT_WINDOW"] = setting
    await bench.resolve(**env)
    assert loaded == []
    assert (await bench.lane(server, env=env)).client.window == window


async def test_an_ollama_too_old_to_render_prompts_is_asked_once_and_its_truncation_is_reported(bench):
    server, _ = cold_ollama(bench, 8192)
    server.pages["/api/chat"] = {"message": {"content": "I"}}
    server.script = lambda request: Reply("Hello.", usage={"prompt_tokens": 8192, "completion_tokens": 2})
    lane = await bench.lane(server)
    for _ in range(2):
        await lane.ask([{"role": "user", "content": "x" * 37_000}])
    assert [path for _, path, _ in server.visits].count("/api/chat") == 1
    assert any("read only 8,192 tokens" in notice.message for notice in lane.of("notice"))
