"""Races on Ollama itself, whose log shows what the model was really given."""

import pytest

from arena_mcp.domain.requests import Limits
from arena_mcp.gateway.embedded import locate_model
from tests.support.environment import load_settings
from tests.support.gateway_lane import step
from tests.support.model_server import TRIAL
from tests.support.ollama import MODEL, cold_ollama
from tests.support.races import challenge_folder
from tests.support.tools import CACHE

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

WINDOW = 2560
TASK = "Make the function double its argument."
# Digits are a token each, four times what the gateway first assumes, so its estimate says that these fit.
DIGITS = "1234567890" * 270
ROUTES = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}


@pytest.fixture
async def ollama(bench, tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    settings = load_settings(CACHE / "gateway-home")
    if not locate_model(settings, name).file():
        model = await bench.gateway.resolve(settings, f"embedded:{name}", Limits())
        await bench.gateway.prepare(model, settings, lambda *_, **__: None)
    with cold_ollama(tmp_path / "ollama", locate_model(settings, name).file(), WINDOW) as server:
        yield server


def using(ollama, api):
    return {"AI_PROVIDER": "ollama", "OLLAMA_BASE_URL": "", "OLLAMA_HOST": ollama.host, "OLLAMA_API": api}


@pytest.mark.parametrize("api", ROUTES)
async def test_a_cold_ollama_never_runs_a_prompt_without_its_task(arena, bench, ollama, tmp_path, api):
    env = using(ollama, api)

    async def race(name, instructions):
        challenge = challenge_folder(tmp_path / name, instructions=instructions)
        arguments = {"challenge": challenge, "agents": ["langgraph"], "max_model_calls": 1}
        return (await arena.finish("start_race", arguments, env=env))["lanes"][0]

    def prompts():
        return [prompt for prompt in ollama.prompts if TRIAL.decode() not in prompt]

    assert ollama.ask("/api/ps") == {"models": []}
    too_long = await race("long", f"{TASK} {DIGITS}")
    assert (too_long["verdict"], too_long["failure"], prompts()) == ("unscored", "window_too_small", [])
    assert f"is {WINDOW:,} tokens" in too_long["reason"]
    assert "OLLAMA_CONTEXT_LENGTH" in too_long["reason"]

    fits = await race("short", TASK)
    assert (fits["verdict"], fits["model_calls"], fits["tokens_estimated"]) == ("failed", 1, False)

    lane = await bench.lane(bench.server(), env=env)
    assert lane.client.window == WINDOW
    outgrown = [{"role": "user", "content": TASK}, *step(1, DIGITS), *step(2, "The last result.")]
    await lane.client.complete({"messages": outgrown, "max_tokens": 4})
    assert "outgrew the context window" in lane.of("notice")[-1].message
    assert "The last result." in ollama.prompts[-1]

    assert [TASK in prompt for prompt in prompts()] == [True, True]
    log = ollama.log.read_text(errors="replace")
    assert "truncating input prompt" not in log
    assert [name for name, route in ROUTES.items() if f'"{route}"' in log] == [api]


async def test_ollama_drops_the_task_when_called_directly_and_the_setup_check_reports_its_window(bench, ollama):
    checks, problems = await bench.gateway.check(bench.settings(**using(ollama, "auto")))
    [check] = [check for check in checks if check.default]
    assert (check.window, check.tools, check.trial) == (WINDOW, "prompted", "passed")
    assert ["OLLAMA_CONTEXT_LENGTH" in problem.fix for problem in problems] == [True]

    said = [("user", TASK), ("assistant", DIGITS), ("user", "Go on.")]
    messages = [{"role": role, "content": content} for role, content in said]
    assert "choices" in ollama.ask("/v1/chat/completions", {"model": MODEL, "messages": messages, "max_tokens": 1})
    assert TASK not in ollama.prompts[-1]
