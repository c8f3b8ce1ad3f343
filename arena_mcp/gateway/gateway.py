"""The manager's one gateway: it finds models and opens a line to one for each lane."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING

from arena_mcp.domain.blame import Failure, Fault
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Emit, Metrics
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.results import Problem, ProviderCheck
from arena_mcp.gateway.advice import advise, fix
from arena_mcp.gateway.checkup import check_providers
from arena_mcp.gateway.choice import Chooser
from arena_mcp.gateway.discovery import survey
from arena_mcp.gateway.line import Line
from arena_mcp.gateway.link import Address, Link, Shared
from arena_mcp.gateway.meter import Meter, Purse
from arena_mcp.gateway.model import Model
from arena_mcp.gateway.prices import find_tariff
from arena_mcp.gateway.setbacks import Cause, Setback
from arena_mcp.gateway.turns import Slots
from arena_mcp.gateway.upstream import Upstream
from arena_mcp.settings import Provider, Settings

if TYPE_CHECKING:
    from arena_mcp.gateway.embedded import Embedded

# It shares its cores with every lane and judge, so it can be slow to answer while quite healthy.
EMBEDDED_SECONDS = 60


class Gateway:
    def __init__(self, slots: Slots | None = None) -> None:
        self._upstream = Upstream()
        self._shared = Shared(slots)
        self._embedded: Embedded | None = None

    async def resolve(self, settings: Settings, model: str | None, limits: Limits) -> Model:
        """Quick: it asks the server what it has, and makes no model call."""
        chosen = await Chooser(self._upstream, settings).choose(model)
        if (limits.max_cost_usd or limits.max_total_cost_usd) and not await find_tariff(chosen, settings):
            raise ArenaError(
                f"A money limit needs a price, and none is known for {chosen.id}. In {settings.home / 'config.toml'}, "
                f'add [prices."{chosen.id}"] with `input` and `output` in dollars per million tokens.'
            )
        return chosen

    async def prepare(self, model: Model, settings: Settings, emit: Emit) -> None:
        """The slow part, before any lane's clock starts."""
        if model.provider == "embedded":
            await self._locate(model, settings, emit)

    @asynccontextmanager
    async def open(
        self,
        model: Model,
        settings: Settings,
        limits: Limits,
        emit: Emit,
        clock: Clock,
        purse: Purse | None = None,
        spent: Metrics | None = None,
    ) -> AsyncIterator[Line]:
        with clock.waiting():
            if model.provider == "embedded":
                model = await self._describe_embedded(model, settings, emit)
            meter = Meter(limits, await find_tariff(model, settings), purse, spent)
        locate = partial(self._locate, model, settings, emit)
        provider = _provider(model, settings)
        line = Line(Link(model, provider, limits, settings.secrets, emit, clock, meter, locate, self._shared))
        try:
            yield line
        finally:
            await line.aclose()

    async def check(self, settings: Settings) -> tuple[list[ProviderCheck], list[Problem]]:
        return await check_providers(Chooser(self._upstream, settings))

    async def aclose(self) -> None:
        await self._upstream.aclose()
        if self._embedded:
            await self._embedded.aclose()

    async def _locate(self, model: Model, settings: Settings, emit: Emit) -> Address:
        """Asked before every attempt, which is what restarts an embedded server that has died."""
        if model.provider != "embedded":
            provider = _provider(model, settings)
            return Address(Chooser(self._upstream, settings).server(provider), model.base_url or "")
        from arena_mcp.gateway.embedded import Embedded

        self._embedded = self._embedded or Embedded()
        endpoint = await self._embedded.endpoint(settings, model.name, emit)
        return Address(self._upstream.server(endpoint.base_url, endpoint.api_key, {}), endpoint.base_url)

    async def _describe_embedded(self, model: Model, settings: Settings, emit: Emit) -> Model:
        """Its window and chat template are known only once it runs."""
        provider = settings.providers["embedded"]
        try:
            server, base_url = await self._locate(model, settings, emit)
            found = await survey(server, provider.model_copy(update={"base_url": base_url}), EMBEDDED_SECONDS)
        except ArenaError as error:
            raise Fault(Failure.OUTAGE, str(error)) from None
        except Setback as setback:
            told = advise(setback, provider, model.name)
            raise Fault(setback.failure, f"{told.problem} {told.fix}") from None
        if not found.props:
            raise Fault(Failure.OUTAGE, f"The embedded server is not answering. {fix(Cause.UNREACHABLE, provider)}")
        described = await found.describe(provider, model.name)
        return described.model_copy(update={"base_url": None, "note": model.note})


def _provider(model: Model, settings: Settings) -> Provider:
    return settings.providers[model.provider].model_copy(update={"base_url": model.base_url})
