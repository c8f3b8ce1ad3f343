import tempfile
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
import pytest

from arena_mcp.domain.clock import Clock
from arena_mcp.domain.requests import Limits
from arena_mcp.gateway import Gateway, recovery
from arena_mcp.gateway.endpoints import server as serving
from arena_mcp.gateway.providers import checks, discovery
from tests.support.environment import load_settings
from tests.support.gateway_lane import Lane
from tests.support.model_server import ModelServer, does_nothing


@dataclass
class Bench:
    """A gateway with the model servers and lanes that a test creates for it."""

    home: object
    stack: AsyncExitStack
    gateway: Gateway = field(default_factory=Gateway)

    def server(self, script=does_nothing, **options):
        return self.stack.enter_context(ModelServer(script, **options))

    def settings(self, config="", **env):
        self.home.mkdir(exist_ok=True)
        (self.home / "config.toml").write_text(config)
        return load_settings(self.home, **env)

    async def resolve(self, model=None, config="", **env):
        return await self.gateway.resolve(self.settings(config, **env), model, Limits())

    async def lane(self, server, *, env=None, config="", budget=None, spent=None, calls=None, **limits):
        """`server` is a ModelServer, or a script to start one with. With `calls`, `spent` is an earlier attempt's."""
        server = server if isinstance(server, ModelServer) else self.server(server)
        settings, limits = self.settings(config, **server.environ | (env or {})), Limits(**limits)
        model, lane = await self.gateway.resolve(settings, None, limits), Lane(server, Clock())
        resuming = {"calls": calls, "interrupted": spent} if calls else {}
        opened = self.gateway.open(model, settings, limits, lane.emit, lane.clock, budget, spent, **resuming)
        lane.client = await self.stack.enter_async_context(opened)
        return lane


@pytest.fixture
async def bench(home, monkeypatch):
    # On a busy machine, a test's server may need longer than the usual timeouts.
    monkeypatch.setattr(discovery, "ANSWER_SECONDS", 60)
    monkeypatch.setattr(checks, "TRIAL_SECONDS", 60)
    monkeypatch.setattr(recovery, "OUTAGE_SECONDS", 120)
    async with AsyncExitStack() as stack:
        bench = Bench(home, stack)
        stack.push_async_callback(bench.gateway.aclose)
        yield bench


@pytest.fixture
def short_pauses(monkeypatch):
    for failure, pauses in recovery.PAUSES.items():
        monkeypatch.setitem(recovery.PAUSES, failure, tuple(pause / 1000 for pause in pauses))
    monkeypatch.setattr(recovery, "LONGEST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(recovery, "LONG_WAIT_PAUSE_SECONDS", 0.01)


@pytest.fixture
def served(bench):
    """Opens a lane and serves its model to the vendors' own clients, as for an outside agent."""
    import anthropic
    import openai

    async def serve(script, **limits):
        lane = await bench.lane(script, **limits)
        socket = Path(bench.stack.enter_context(tempfile.TemporaryDirectory())) / "s"
        await bench.stack.enter_async_context(serving.serve(lane.client, socket))
        transport = httpx2.AsyncHTTPTransport(uds=str(socket), verify=False)
        lane.http = httpx2.AsyncClient(transport=transport, base_url="http://gateway", timeout=60)
        bench.stack.push_async_callback(lane.http.aclose)
        lane.openai = openai.AsyncOpenAI(base_url="http://gateway/v1", api_key="none", http_client=lane.http)
        lane.claude = anthropic.AsyncAnthropic(base_url="http://gateway", api_key="none", http_client=lane.http)
        return lane

    return serve
