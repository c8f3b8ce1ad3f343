"""Checks the providers for `check_setup`."""

import asyncio
from typing import Literal

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.results import Problem, ProviderCheck
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Model
from arena_mcp.gateway.providers.advice import fix
from arena_mcp.gateway.providers.choice import AUTO_DETECTED, ModelResolver, ProviderUnusable
from arena_mcp.gateway.providers.discovery import HOSTED, ServerInfo
from arena_mcp.gateway.redaction import redact
from arena_mcp.gateway.repairs.text_calls import find_calls
from arena_mcp.gateway.upstreams.http import holds_credentials
from arena_mcp.gateway.upstreams.trial import trial_call
from arena_mcp.settings import Provider

MODELS_SHOWN = 20
SMALL_WINDOW = 4096
TOOL_TEST_SECONDS = 8


async def check_providers(resolver: ModelResolver) -> tuple[list[ProviderCheck], list[Problem]]:
    """A provider that the user has not chosen or configured gets a `fix`, but is not reported as a problem."""
    providers = list(resolver.settings.providers.values())
    findings = await asyncio.gather(*(_check(resolver, provider) for provider in providers))
    checks = {check.name: check for check, _ in findings}
    answering = [name for name in AUTO_DETECTED if checks[name].reachable]
    usable = [name for name in answering if checks[name].model]
    checks[resolver.settings.provider or [*usable, *answering, "embedded"][0]].default = True
    problems = [
        problem
        for provider, (check, problem) in zip(providers, findings, strict=True)
        if problem and (check.default or provider.api_key or provider.model)
    ]
    return list(checks.values()), problems


async def _check(resolver: ModelResolver, provider: Provider) -> tuple[ProviderCheck, Problem | None]:
    settings = resolver.settings
    shown_url = None if holds_credentials(provider.base_url) else provider.base_url
    check = ProviderCheck(name=provider.name, base_url=shown_url, configured=provider.configured)
    if provider.name == "embedded":
        return check, _check_embedded(resolver, check)
    try:
        found = await resolver.ask(provider)
        check.reachable = True
        check.models = [redact(name, settings.secrets) for name in found.chat_models[:MODELS_SHOWN]]
        model = await resolver.pick(provider, found)
    except ProviderUnusable as refusal:
        check.reachable, check.fix = check.reachable or refusal.reachable, refusal.problem.fix
        # An API key with no model chosen is probably set for other programs, so it is not a problem.
        idle = provider.name in HOSTED and check.models and not provider.model and settings.provider != provider.name
        return check, None if idle else refusal.problem
    check.base_url, check.model, check.window, check.tools = model.base_url, model.name, model.window, model.tools
    if model.tools == "unknown" and provider.name == settings.provider and provider.name not in HOSTED:
        check.tools = await _try_tools(found, provider, model)
    if model.window and model.window <= SMALL_WINDOW:
        effect = (
            "means that longer prompts are silently truncated"
            if found.running is not None
            else "is too small for most agents"
        )
        check.fix = fix(Cause.OVERFLOW, provider, model.name)
        return check, Problem(
            problem=f"{model.id} has a window of {model.window:,} tokens, which {effect}.", fix=check.fix
        )
    if found.running is not None and not model.window:
        check.fix = (
            f"Ollama may truncate prompts to {SMALL_WINDOW:,} tokens. {fix(Cause.OVERFLOW, provider, model.name)}"
        )
    return check, None


def _check_embedded(resolver: ModelResolver, check: ProviderCheck) -> Problem | None:
    from arena_mcp.gateway.embedded import is_downloaded

    try:
        check.model = resolver.embedded().name
    except ArenaError as error:
        check.fix = "Correct EMBEDDED_MODEL, or unset it to use the default."
        return Problem(problem=str(error), fix=check.fix)
    if is_downloaded(resolver.settings, check.model):
        check.models = [check.model]
    else:
        check.fix = "It is downloaded on first use."
    return None


async def _try_tools(found: ServerInfo, provider: Provider, model: Model) -> Literal["native", "prompted", "unknown"]:
    """Makes one short call to test tool support. Used only for the chosen provider, if its server does not say."""
    try:
        async with asyncio.timeout(TOOL_TEST_SECONDS):
            reply = (await trial_call(found.server, provider, model, TOOL_TEST_SECONDS)).reply
    except TimeoutError:
        return "unknown"
    except ProviderError as error:
        return "prompted" if error.cause is Cause.NO_TOOLS else "unknown"
    return "native" if reply.calls or find_calls(reply.text, {"ping": {}}) else "unknown"
