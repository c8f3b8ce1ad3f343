import json
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from arena_mcp.gateway.providers import checks
from tests.support.environment import DEAD_URL
from tests.support.model_server import Raw, Reply, call, error, in_turn, offered

KEY = "sk-test-0123456789abcdef"
RUNNING = {"models": [{"name": "qwen3:8b", "context_length": 4096}]}


async def check(bench, **env):
    checks, problems = await bench.gateway.check(bench.settings(**env))
    return {check.name: check for check in checks}, [f"{problem.problem} {problem.fix}" for problem in problems]


async def test_a_fresh_machine_has_no_problem_and_no_paid_provider_is_contacted(bench):
    paid = bench.server()
    checks, problems = await check(bench, OPENAI_BASE_URL=paid.url)
    assert (problems, paid.visits, "openai" in checks) == ([], [], False)
    assert [name for name, found in checks.items() if found.default] == ["embedded"]
    assert "lms server start" in checks["lmstudio"].fix
    assert "ollama serve" in checks["ollama"].fix


async def test_each_problem_comes_with_its_fix(bench):
    running, guarded = (
        bench.server(models=["qwen3:8b"], pages={"/api/ps": RUNNING}).url,
        bench.server(key="another-key").url,
    )
    cases = {
        "lms server start": {"AI_PROVIDER": "lmstudio"},
        "ollama serve": {"AI_PROVIDER": "ollama", "OLLAMA_BASE_URL": DEAD_URL},
        "ollama pull phi": {"OLLAMA_BASE_URL": running, "OLLAMA_MODEL": "phi"},
        "OLLAMA_CONTEXT_LENGTH": {"OLLAMA_BASE_URL": running},
        "NEBIUS_API_KEY": {"NEBIUS_BASE_URL": guarded, "NEBIUS_API_KEY": KEY},
        "lms get": {"AI_PROVIDER": "lmstudio", "LMSTUDIO_BASE_URL": bench.server(models=[]).url},
    }
    for fix, env in cases.items():
        [problem] = (await check(bench, **env))[1]
        assert fix in problem
        assert KEY not in problem


@pytest.mark.parametrize(
    ("reply", "tools"),
    [
        (call("ping"), "native"),
        (error(400, "It does not support tools"), "prompted"),
        (error(400, "Unsupported parameter: max_tokens"), "unknown"),
        (Reply(reasoning="Let me think", finish="length"), "unknown"),
    ],
)
async def test_a_trial_call_shows_whether_tools_work_and_adapts_as_a_lane_would(bench, reply, tools):
    found, problems = await check(bench, **bench.server(in_turn(reply, "Hello.")).environ)
    custom = found["custom"]
    assert (custom.tools, custom.models, custom.trial, problems) == (tools, ["scripted"], "passed", [])


def hosted(name, server, **more):
    values = {"BASE_URL": server.url, "API_KEY": KEY, "MODEL": "gpt-4o", **more}
    return {f"{name.upper()}_{field}": value for field, value in values.items()}


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (error(401, f"Invalid API Key {KEY}"), "OPENAI_API_KEY"),
        (error(429, "You exceeded your quota.", code="insufficient_quota"), "Add credit"),
        (error(400, "Function tools are not supported here. Use /v1/responses."), "OPENAI_API=responses"),
        (error(400, "Your organization must be verified."), "must be verified"),
        (Raw("", 500), "HTTP 500"),
    ],
)
async def test_a_refused_trial_call_is_a_problem(bench, refusal, advice):
    server = bench.server(lambda request: refusal, models=["gpt-4o"])
    found, [problem] = await check(bench, AI_PROVIDER="openai", **hosted("openai", server, API="chat"))
    assert (found["openai"].trial, advice in problem, KEY in problem) == ("failed", True, False)
    assert offered(server.requests[0]) == ["ping"]


@pytest.mark.parametrize(("name", "route"), [("openai", "/v1/responses"), ("anthropic", "/v1/messages")])
async def test_only_the_default_provider_is_tried_and_on_the_api_that_a_race_would_use(bench, name, route):
    server = bench.server(models=["gpt-4o"], pages={route: error(403, "Not in your region.")})
    other = bench.server(models=["gpt-4o"])
    _, [problem] = await check(bench, AI_PROVIDER=name, **hosted(name, server), **hosted("aisa", other))
    assert ("Not in your region" in problem, server.calls, other.calls) == (True, 0, 0)


async def test_a_trial_call_that_times_out_is_neither_passed_nor_a_problem(bench, monkeypatch):
    monkeypatch.setattr(checks, "TRIAL_SECONDS", 0.05)
    server = bench.server(lambda request: Reply(hang=True))
    found, problems = await check(bench, **server.environ)
    assert (found["custom"].trial, problems) == ("timed_out", [])


async def test_the_setup_gives_sources_prices_and_the_other_providers_but_no_key(bench, arena):
    server = bench.server(models=["gpt-4o", "gpt-4o-mini", "unpriced"], key=KEY)
    setup = await arena.call("check_setup", env={"AI_PROVIDER": "openai", **hosted("openai", server, API="chat")})
    listed = {provider["name"]: provider for provider in setup["providers"]}

    assert listed["openai"]["trial"] == "passed"
    assert listed["openai"]["prices"] == {
        "gpt-4o": {"input": 2.5, "cached": 1.25, "output": 10},
        "gpt-4o-mini": {"input": 0.15, "cached": 0.075, "output": 0.6},
    }
    assert {"anthropic", "gemini", "azure"} <= set(setup["other_providers"]) - listed.keys()
    assert (setup["sources"]["OPENAI_API_KEY"], setup["config_file"]) == ("environment", f"{arena.home}/config.toml")
    assert KEY not in json.dumps(setup)


async def test_the_setup_is_not_ready_after_a_refused_trial_call(bench, arena):
    setup = await arena.call("check_setup", env=bench.server(lambda request: error(401, "Invalid API Key")).environ)
    assert (setup["ok"], "Ready" in setup["summary"]) == (False, False)


async def test_a_passed_trial_call_is_reused_until_the_settings_change_or_it_is_old(bench, monkeypatch):
    server, other = (bench.server(lambda request: call("ping"), models=["one", "two"]) for _ in range(2))
    first, _ = await check(bench, **server.environ)
    assert ((await check(bench, **server.environ))[0], first["custom"].tools, server.calls) == (first, "native", 1)
    for change in ({"CUSTOM_MODEL": "two"}, {"CUSTOM_API_KEY": KEY}, {"CUSTOM_BASE_URL": other.url}):
        await check(bench, **server.environ | change)
    assert (server.calls, other.calls) == (3, 1)
    monkeypatch.setattr(checks, "TRIAL_VALID_SECONDS", 0)
    await check(bench, **server.environ)
    assert server.calls == 4


async def test_a_trial_call_is_repeated_after_a_refusal_of_it_or_of_a_lane(bench):
    no_credit = error(429, "You exceeded your quota.", code="insufficient_quota")
    server = bench.server(in_turn(no_credit, "Hello.", no_credit))

    async def trial():
        return (await check(bench, **server.environ))[0]["custom"].trial

    assert [await trial() for _ in range(3)] == ["failed", "passed", "passed"]
    async with AsyncExitStack() as stack:
        await (await replace(bench, stack=stack).lane(server)).fault()
    assert await trial() == "failed"


async def test_a_model_that_reasons_past_the_trials_short_limit_has_answered(bench):
    too_short = error(400, "Could not finish the message because max_tokens or model output limit was reached.")
    found, problems = await check(bench, **bench.server(lambda request: too_short).environ)
    assert (found["custom"].trial, problems) == ("passed", [])
