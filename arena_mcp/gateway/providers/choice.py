"""Resolves the model that a user named, or the default, to one model on one server."""

import asyncio
from dataclasses import dataclass, replace

from arena_mcp.domain.errors import ArenaError, did_you_mean
from arena_mcp.domain.results import Problem
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Model, split_model
from arena_mcp.gateway.providers.addresses import with_api_root
from arena_mcp.gateway.providers.advice import advise, fix
from arena_mcp.gateway.providers.discovery import HOSTED, ServerInfo, inspect_server
from arena_mcp.gateway.providers.ollama import LOAD_SECONDS, load_model
from arena_mcp.gateway.redaction import redact
from arena_mcp.gateway.upstreams.http import Server, Upstream, api_roots, holds_credentials
from arena_mcp.settings import Provider, Settings

AUTO_DETECTED = {"lmstudio": "LM Studio", "ollama": "Ollama"}
"""Tried in this order if no provider is named. All of them are free."""


class ProviderUnusable(ArenaError):
    def __init__(self, problem: str, fix: str, *, reachable: bool | None = None) -> None:
        super().__init__(f"{problem} {fix}")
        self.problem, self.reachable = Problem(problem=problem, fix=fix), reachable


@dataclass
class ModelResolver:
    upstream: Upstream
    settings: Settings

    async def choose(self, wanted: str | None) -> Model:
        named, name = split_model(wanted or "", self.settings.providers)
        if not (named := named or self.settings.provider):
            return await self._first_that_answers(name)
        provider = with_api_root(self.settings.providers[named])
        return self.embedded(name) if named == "embedded" else await self.pick(provider, await self.ask(provider), name)

    def server(self, provider: Provider) -> Server:
        url = api_roots(provider.base_url or "")[0]
        server = self.upstream.server(
            url, provider.api_key, self.settings.environ, anthropic=provider.name == "anthropic"
        )
        if provider.name == "azure" and (bearer := server.headers.get("authorization")):
            return replace(server, headers={**server.headers, "api-key": bearer.removeprefix("Bearer ")})
        return server

    async def ask(self, provider: Provider) -> ServerInfo:
        if not provider.base_url:
            example = "https://NAME.openai.azure.com" if provider.name == "azure" else "http://localhost:8080/v1"
            raise ProviderUnusable(
                f"{provider.name} has no address.", f"Set {provider.variable('base_url')}, such as {example}."
            )
        if holds_credentials(provider.base_url):
            problem = (
                f"{provider.variable('base_url')} contains a password or a query string, which would appear in results."
            )
            raise ProviderUnusable(
                problem, f"Remove it from the URL, and put any key in {provider.variable('api_key')}."
            )
        if provider.name in HOSTED and not provider.api_key:
            where = "in the environment or in config.toml"
            raise ProviderUnusable(f"{provider.name} needs a key.", f"Set {provider.variable('api_key')} {where}.")
        try:
            return await inspect_server(self.server(provider), provider)
        except ProviderError as error:
            reachable = error.cause is Cause.BAD_KEY
            if error.cause is Cause.SILENT:
                error.cause = Cause.UNREACHABLE
            advice = advise(error, provider, secrets=self.settings.secrets)
            raise ProviderUnusable(advice.problem, advice.fix, reachable=reachable) from None

    async def pick(self, provider: Provider, found: ServerInfo, name: str = "") -> Model:
        name, names = name or self._configured(provider), found.chat_models
        has = f" It has {', '.join(names[:8])}{', …' * (len(names) > 8)}." if names else ""
        has = redact(has, self.settings.secrets)
        if not name and found.listed is None:
            problem = f"The {provider.name} server at {provider.base_url} lists no models."
            raise ProviderUnusable(
                problem, f"Set {provider.variable('model')}, or correct {provider.variable('base_url')}."
            )
        if not name and not names:
            problem = (
                f"{provider.name} has no chat model." if found.complete else f"No {provider.name} model is chosen."
            )
            raise ProviderUnusable(problem, fix(Cause.NO_MODEL, provider), reachable=True)
        if not name and provider.name in HOSTED and len(names) > 1:
            raise ProviderUnusable(
                f"No {provider.name} model is chosen.{has}", fix(Cause.NO_MODEL, provider), reachable=True
            )
        if not (served := found.find(name or names[0])):
            problem = f'{provider.name} has no model "{name}".{did_you_mean(name, names[:2000])}{has}'
            raise ProviderUnusable(problem, fix(Cause.NO_MODEL, provider, name), reachable=True)
        model = await found.describe(provider, served)
        limit_is_set = provider.variable("concurrency") in self.settings.sources
        return model.model_copy(update={"concurrency": None}) if limit_is_set else model

    async def load(self, model: Model, seconds: float = LOAD_SECONDS) -> Model:
        """Loads an Ollama model to learn its window. The user's setting can make the window smaller, but not larger."""
        provider = self.settings.providers[model.provider]
        loaded = await load_model(self.server(provider), model, seconds)
        window = min(filter(None, (loaded.window, provider.context_window)), default=None)
        return loaded.model_copy(update={"window": window})

    def embedded(self, name: str = "") -> Model:
        from arena_mcp.gateway.embedded import DEFAULT_MODEL, locate_model

        provider = self.settings.providers["embedded"]
        name = name or self._configured(provider) or DEFAULT_MODEL
        locate_model(self.settings, name)
        return Model(provider="embedded", name=name)

    def _configured(self, provider: Provider) -> str:
        return split_model(provider.model or "", [provider.name])[1]

    async def _first_that_answers(self, name: str) -> Model:
        attempts = [asyncio.create_task(self._try(self.settings.providers[each], name)) for each in AUTO_DETECTED]
        refusals: list[ProviderUnusable] = []
        try:
            for title, attempt in zip(AUTO_DETECTED.values(), attempts, strict=True):
                if isinstance(outcome := await attempt, Model):
                    return outcome.model_copy(update={"note": f"AI_PROVIDER is not set and {title} answered."})
                refusals.append(outcome)
        finally:
            for attempt in attempts:
                attempt.cancel()
        # The user most likely means the server that answered, so report its problem instead of downloading a model.
        if refusal := next((refusal for refusal in refusals if refusal.reachable), None):
            raise ProviderUnusable(refusal.problem.problem, f"{refusal.problem.fix} Or set AI_PROVIDER=embedded.")
        if name and "/" not in name and not name.lower().endswith(".gguf"):
            raise ProviderUnusable(
                f'No provider is set for the model "{name}", and neither LM Studio nor Ollama answered.',
                f"Start one of them, or name the provider, as in openai:{name}.",
            )
        note = "AI_PROVIDER is not set and neither LM Studio nor Ollama answered, so the embedded model runs here."
        return self.embedded(name).model_copy(update={"note": note})

    async def _try(self, provider: Provider, name: str) -> Model | ProviderUnusable:
        try:
            found = await self.ask(provider)
            # LM Studio and Ollama always list their models. With no list, another program is using the port.
            return await self.pick(provider, found, name if found.listed is not None else "")
        except ProviderUnusable as refusal:
            return refusal
