"""The manager's gateway. It resolves model names and opens a model client for each lane."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import Metrics
from arena_mcp.domain.events import Emit
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.results import Problem, ProviderCheck
from arena_mcp.gateway.budget import Meter, RunBudget
from arena_mcp.gateway.client import ModelClient
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Model
from arena_mcp.gateway.providers.advice import advise, fix
from arena_mcp.gateway.providers.checks import PassedTrials, check_providers
from arena_mcp.gateway.providers.choice import ModelResolver
from arena_mcp.gateway.providers.discovery import inspect_server
from arena_mcp.gateway.providers.hangs import silent_models
from arena_mcp.gateway.providers.prices import find_price_function
from arena_mcp.gateway.replay import CallStore, Replay
from arena_mcp.gateway.sender import RequestSender, ServerTarget, SharedState
from arena_mcp.gateway.slots import Slots
from arena_mcp.gateway.upstreams.http import Upstream
from arena_mcp.settings import Provider, Settings

if TYPE_CHECKING:
    from arena_mcp.gateway.embedded import Embedded

# The embedded server shares its cores with every lane and judge, so it can be slow to answer even when healthy.
EMBEDDED_SECONDS = 60


class Gateway:
    def __init__(self, slots: Slots | None = None) -> None:
        self._upstream = Upstream()
        self._shared = SharedState(slots)
        self._embedded: Embedded | None = None
        self._passed_trials: PassedTrials = {}

    async def resolve(self, settings: Settings, model: str | None, limits: Limits) -> Model:
        """Finds the model in the server's list of models. This is quick and makes no model call."""
        chosen = await ModelResolver(self._upstream, settings).choose(model)
        if (limits.max_cost_usd or limits.max_total_cost_usd) and not await find_price_function(chosen, settings):
            raise ArenaError(
                f"A cost limit needs a price, and none is known for {chosen.id}. In {settings.home / 'config.toml'}, "
                f'add [prices."{chosen.id}"] with `input` and `output` in dollars per million tokens.'
            )
        return chosen

    async def prepare(self, model: Model, settings: Settings, emit: Emit) -> None:
        """Downloads and starts the embedded model, if it is the one chosen, before any lane's clock starts."""
        if model.provider == "embedded":
            await self._locate(model, settings, emit)

    async def find_silent(
        self, models: Iterable[Model], settings: Settings, limits: Limits, emit: Emit
    ) -> dict[str, str]:
        """Makes a trial call to each server, and returns the problem with each model that does not answer, by id."""
        by_server: dict[str, list[Model]] = {}
        for model in models:
            if model.base_url:
                by_server.setdefault(model.base_url, []).append(model)
        resolver = ModelResolver(self._upstream, settings)
        found = await asyncio.gather(*(silent_models(resolver, some, limits, emit) for some in by_server.values()))
        return {model: problem for problems in found for model, problem in problems.items()}

    @asynccontextmanager
    async def open(
        self,
        model: Model,
        settings: Settings,
        limits: Limits,
        emit: Emit,
        clock: Clock,
        budget: RunBudget | None = None,
        spent: Metrics | None = None,
        *,
        interrupted: Metrics | None = None,
        calls: CallStore | None = None,
    ) -> AsyncIterator[ModelClient]:
        """With `calls`, each reply is recorded there, and those that it already holds are replayed."""
        with clock.waiting():
            if model.provider == "embedded":
                model = await self._describe_embedded(model, settings, emit)
            elif model.ollama:
                model = await ModelResolver(self._upstream, settings).load(model)
            meter = Meter(limits, await find_price_function(model, settings), budget, spent, interrupted)
            replay = Replay(calls, await calls.load()) if calls else None
        locate = partial(self._locate, model, settings, emit)
        provider = _provider(model, settings)
        sender = RequestSender(model, provider, limits, settings.secrets, emit, clock, meter, locate, self._shared)
        client = ModelClient(sender, replay)
        try:
            yield client
        finally:
            if client.fault and not client.fault.blame.counts:
                # The provider may have stopped working since its trial call.
                self._passed_trials.clear()
            await client.aclose()

    async def check(self, settings: Settings) -> tuple[list[ProviderCheck], list[Problem]]:
        return await check_providers(ModelResolver(self._upstream, settings), self._passed_trials)

    async def aclose(self) -> None:
        await self._upstream.aclose()
        if self._embedded:
            await self._embedded.aclose()

    async def _locate(self, model: Model, settings: Settings, emit: Emit) -> ServerTarget:
        """Called before every attempt, so an embedded server that has died is restarted."""
        if model.provider != "embedded":
            provider = _provider(model, settings)
            return ServerTarget(ModelResolver(self._upstream, settings).server(provider), model.base_url or "")
        from arena_mcp.gateway.embedded import Embedded

        self._embedded = self._embedded or Embedded()
        endpoint = await self._embedded.endpoint(settings, model.name, emit)
        return ServerTarget(self._upstream.server(endpoint.base_url, endpoint.api_key, {}), endpoint.base_url)

    async def _describe_embedded(self, model: Model, settings: Settings, emit: Emit) -> Model:
        """The embedded model's context window and chat template are known only once it is running."""
        provider = settings.providers["embedded"]
        try:
            server, base_url = await self._locate(model, settings, emit)
            found = await inspect_server(server, provider.model_copy(update={"base_url": base_url}), EMBEDDED_SECONDS)
        except ArenaError as error:
            raise LaneFailure(Failure.OUTAGE, str(error)) from None
        except ProviderError as error:
            advice = advise(error, provider, model.name)
            raise LaneFailure(error.failure, f"{advice.problem} {advice.fix}") from None
        if not found.props:
            raise LaneFailure(
                Failure.OUTAGE, f"The embedded server is not answering. {fix(Cause.UNREACHABLE, provider)}"
            )
        described = await found.describe(provider, model.name)
        return described.model_copy(update={"base_url": None, "note": model.note})


def _provider(model: Model, settings: Settings) -> Provider:
    provider = settings.providers[model.provider]
    concurrency = model.concurrency or provider.concurrency
    return provider.model_copy(update={"base_url": model.base_url, "concurrency": concurrency})
