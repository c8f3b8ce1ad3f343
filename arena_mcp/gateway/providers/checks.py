"""Checks the providers for `check_setup`."""

import asyncio
import time
from dataclasses import dataclass

from arena_mcp.domain.blame import Failure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.results import ModelPrice, Problem, ProviderCheck
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Model, Usage
from arena_mcp.gateway.providers.addresses import with_api_root
from arena_mcp.gateway.providers.advice import advise, fix
from arena_mcp.gateway.providers.choice import AUTO_DETECTED, ModelResolver, ProviderUnusable
from arena_mcp.gateway.providers.discovery import HOSTED, ServerInfo
from arena_mcp.gateway.providers.prices import find_price_function
from arena_mcp.gateway.redaction import redact
from arena_mcp.gateway.repairs.text_calls import find_calls
from arena_mcp.gateway.upstreams.http import holds_credentials
from arena_mcp.gateway.upstreams.trial import TRIAL_REQUEST, trial_call
from arena_mcp.settings import Provider, Settings

MODELS_SHOWN = 20
SMALL_WINDOW = 4096
TRIAL_SECONDS = 20
"""Includes the time that a local server takes to load the model."""
READ_TIMEOUT = 300
TRIAL_VALID_SECONDS = 3600


@dataclass(frozen=True)
class PassedTrial:
    time: float
    check: ProviderCheck


PassedTrials = dict[tuple[str | None, ...], PassedTrial]
"""By the settings that were tried. A trial call costs money, and every form in the dashboard checks the setup."""


async def check_providers(resolver: ModelResolver, passed: PassedTrials) -> tuple[list[ProviderCheck], list[Problem]]:
    """The providers that are set up or answering, and the problems of those that the user means to use."""
    inspections = {name: _Inspection(resolver, provider) for name, provider in resolver.settings.providers.items()}
    await asyncio.gather(*(inspection.run() for inspection in inspections.values()))
    answering = [name for name in AUTO_DETECTED if inspections[name].check.reachable]
    usable = [name for name in answering if inspections[name].model]
    default = inspections[resolver.settings.provider or [*usable, *answering, "embedded"][0]]
    default.check.default = True
    await default.try_model(passed)
    listed = [inspection for inspection in inspections.values() if inspection.is_listed]
    return [each.check for each in listed], [each.problem for each in listed if each.problem and each.is_wanted]


class _Inspection:
    """Fills in one provider's check, and keeps its most serious problem."""

    def __init__(self, resolver: ModelResolver, provider: Provider) -> None:
        self._resolver, self._settings, self._provider = resolver, resolver.settings, with_api_root(provider)
        shown_url = None if holds_credentials(self._provider.base_url) else self._provider.base_url
        self.check = ProviderCheck(name=provider.name, base_url=shown_url, configured=provider.configured)
        self.model: Model | None = None
        self.problem: Problem | None = None

    @property
    def is_wanted(self) -> bool:
        return self.check.default or bool(self._provider.api_key or self._provider.model)

    @property
    def is_listed(self) -> bool:
        """An address alone does not set up a provider that needs a key. The embedded model needs no setup."""
        if self._provider.name in HOSTED:
            return self.is_wanted
        return self.is_wanted or self.check.configured or bool(self.check.reachable or self.check.model)

    async def run(self) -> None:
        provider, check = self._provider, self.check
        if provider.name == "embedded":
            self._check_embedded()
            return
        try:
            found = await self._resolver.ask(provider)
        except ProviderUnusable as refusal:
            check.reachable = refusal.reachable
            self._report(refusal.problem)
            return
        names = found.chat_models[:MODELS_SHOWN]
        check.reachable, check.models = True, [redact(name, self._settings.secrets) for name in names]
        try:
            self._describe(await self._resolver.pick(provider, found))
        except ProviderUnusable as refusal:
            self._report(refusal.problem)
            # An API key with no model chosen is probably set for other programs, so it is not a problem.
            if provider.name in HOSTED and not provider.model and self._settings.provider != provider.name:
                self.problem = None
        await self._find_prices(found, [self.model.name, *names] if self.model else names)

    async def try_model(self, passed: PassedTrials) -> None:
        """Makes one short call, as a lane would. The embedded model is not started for this."""
        if not (model := self.model):
            return
        try:
            async with asyncio.timeout(TRIAL_SECONDS):
                if model.ollama:
                    self._describe(model := await self._resolver.load(model))
                await self._call_unless_passed(model, passed)
            self.check.trial = "passed"
        except TimeoutError:
            self.check.trial = "timed_out"
            self.check.fix = self.check.fix or "The model may be loading or busy. Check again in a minute."
        except ProviderError as error:
            self.check.trial = "failed"
            self._report(advise(error, self._provider, model.name, self._settings.secrets))

    async def _call_unless_passed(self, model: Model, passed: PassedTrials) -> None:
        provider = self._provider
        key = (model.id, model.base_url, provider.api_key, provider.api, provider.tools)
        if (last := passed.get(key)) and time.time() - last.time < TRIAL_VALID_SECONDS:
            self.check.api, self.check.tools = last.check.api, last.check.tools
        else:
            await self._call(model)
            passed[key] = PassedTrial(time.time(), self.check.model_copy())

    async def _call(self, model: Model) -> None:
        provider, check = self._provider, self.check
        request = {"messages": TRIAL_REQUEST["messages"]} if check.tools == "prompted" else TRIAL_REQUEST
        try:
            result = await trial_call(self._resolver.server(provider), provider, model, READ_TIMEOUT, request)
        except ProviderError as error:
            if error.cause is Cause.NO_TOOLS and provider.tools == "auto" and check.tools != "prompted":
                check.tools = "prompted"
                await self._call(model)
            # A call that was garbled or cut off by the short limit still shows that the model answers.
            elif error.failure is not Failure.UNUSABLE_OUTPUT:
                raise
        else:
            check.api = result.api
            if check.tools == "unknown" and (result.reply.calls or find_calls(result.reply.text, {"ping": {}})):
                check.tools = "native"

    def _describe(self, model: Model) -> None:
        check, self.model = self.check, model
        check.base_url, check.model, check.api = model.base_url, model.name, model.api
        check.window, check.tools, check.fix, self.problem = model.window, model.tools, None, None
        if model.window and model.window <= SMALL_WINDOW:
            problem = f"{model.id} has a window of {model.window:,} tokens, which is too small for most agents."
            self._report(Problem(problem=problem, fix=fix(Cause.OVERFLOW, self._provider, model.name)))

    def _report(self, problem: Problem) -> None:
        self.problem, self.check.fix = problem, problem.fix

    async def _find_prices(self, found: ServerInfo, names: list[str]) -> None:
        for name in dict.fromkeys(names):
            model = Model(provider=self._provider.name, name=name, base_url=found.base_url)
            model.listed_price, model.base_model = found.price(name), found.base_model(name)
            if price := await _price(model, self._settings):
                self.check.prices[redact(name, self._settings.secrets)] = price

    def _check_embedded(self) -> None:
        from arena_mcp.gateway.embedded import is_downloaded

        try:
            name = self.check.model = self._resolver.embedded().name
        except ArenaError as error:
            self._report(Problem(problem=str(error), fix="Correct EMBEDDED_MODEL, or unset it to use the default."))
            return
        if is_downloaded(self._settings, name):
            self.check.models = [name]
        else:
            self.check.fix = "The model is downloaded on first use."


async def _price(model: Model, settings: Settings) -> ModelPrice | None:
    """The rates that the meter would apply. They are taken from a short call, since long prompts can cost more."""
    if not (cost := await find_price_function(model, settings)):
        return None
    samples = {"input": Usage(prompt=1000), "output": Usage(completion=1000), "cached": Usage(prompt=1000, cached=1000)}
    return ModelPrice(**{rate: round(cost(usage) * 1000, 6) for rate, usage in samples.items()})
