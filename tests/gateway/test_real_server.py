"""Streaming, metering and overflow against llama.cpp itself, serving a model too small to do anything else."""

import pytest

from arena_mcp.domain.blame import Failure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.requests import Limits
from arena_mcp.gateway.embedded import Embedded
from tests.support.environment import load_settings
from tests.support.gateway_lane import TASK, Lane, step
from tests.support.tools import CACHE

pytestmark = pytest.mark.slow

WINDOW = 768
# Digits are a token each, four times what the gateway first assumes, so only the server can notice these overflows.
DIGITS = "1234567890" * 120


async def test_streaming_prompted_tools_and_overflow_on_the_embedded_server(bench):
    env = {"EMBEDDED_MODEL": "HuggingFaceTB/SmolLM2-135M-Instruct", "EMBEDDED_CONTEXT_WINDOW": WINDOW}
    settings = load_settings(CACHE / "gateway-home", AI_PROVIDER="embedded", **env)
    limits = Limits(temperature=0)
    model = await bench.gateway.resolve(settings, None, limits)

    async def open_lane():
        lane = Lane(None, Clock())
        await bench.gateway.prepare(model, settings, lane.emit)
        opened = bench.gateway.open(model, settings, limits, lane.emit, lane.clock)
        lane.client = await bench.stack.enter_async_context(opened)
        return lane

    talker = await open_lane()
    assert (talker.client.window, talker.client.model.tools) == (WINDOW, "prompted")
    for _ in range(2):
        await talker.ask([{"role": "user", "content": "Describe the sea."}], tools=[], max_tokens=12)
    assert "".join(e.message for e in talker.of("llm_chunk")) == "".join(e.message for e in talker.of("llm_end"))
    metrics = talker.client.metrics
    assert (metrics.completion_tokens, metrics.tokens_estimated, metrics.cached_tokens > 0) == (24, False, True)

    crowded = await open_lane()
    await crowded.ask(TASK + step(1, DIGITS) + step(2, "ok"), tools=[], max_tokens=4)
    assert "outgrew the context window" in crowded.of("notice")[-1].message
    assert crowded.client.metrics.model_calls == 1
    assert 0 < crowded.client.metrics.prompt_tokens < WINDOW

    fault = await (await open_lane()).fault([{"role": "user", "content": DIGITS}], tools=[])
    assert fault.failure is Failure.WINDOW_TOO_SMALL
    assert "needs about 1,2" in str(fault)
    assert f"is {WINDOW} tokens" in str(fault)

    schema = {"type": "object", "properties": {"colour": {"enum": ["red", "blue"]}}, "required": ["colour"]}
    paint = {"type": "function", "function": {"name": "paint", "parameters": schema}}
    answer = await (await open_lane()).ask(tools=[paint], tool_choice="required", max_tokens=60)
    assert answer["tool_calls"][0]["function"]["name"] == "paint"


async def test_a_wrong_key_is_refused_before_a_race(bench):
    name, embedded = "HuggingFaceTB/SmolLM2-135M-Instruct", Embedded()
    bench.stack.push_async_callback(embedded.aclose)
    settings = load_settings(CACHE / "gateway-home", EMBEDDED_CONTEXT_WINDOW=WINDOW)
    endpoint = await embedded.endpoint(settings, name, lambda *_, **__: None)
    env = {"AI_PROVIDER": "custom", "CUSTOM_BASE_URL": endpoint.base_url}

    assert (await bench.resolve(**env, CUSTOM_API_KEY=endpoint.api_key)).concurrency == 1
    with pytest.raises(ArenaError, match="CUSTOM_API_KEY"):
        await bench.resolve(**env, CUSTOM_API_KEY="a-wrong-key")
