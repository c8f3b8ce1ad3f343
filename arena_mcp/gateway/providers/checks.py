"""The providers' part of `check_setup`."""

import asyncio
from contextlib import suppress
from typing import Literal

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.results import Problem, ProviderCheck
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Model
from arena_mcp.gateway.providers.advice import fix
from arena_mcp.gateway.providers.choice import UNASKED, Chooser, Unusable
from arena_mcp.gateway.providers.discovery import HOSTED, Survey
from arena_mcp.gateway.redaction import redact
from arena_mcp.gateway.repairs.text_calls import find_calls
from arena_mcp.gateway.upstreams.http import holds_credentials
from arena_mcp.gateway.upstreams.stream_parser import StreamParser
from arena_mcp.settings import Provider

MODELS_SHOWN = 20
SMALL_WINDOW = 4096
TRIAL_SECONDS = 8
TRIAL = {
    "messages": [{"role": "user", "content": "Call the ping tool."}],
    "tools": [{"type": "function", "function": {"name": "ping", "parameters": {"type": "object", "properties": {}}}}],
    "max_tokens": 64,
}


async def check_providers(chooser: Chooser) -> tuple[list[ProviderCheck], list[Problem]]:
    """A provider that the user neither uses nor set up gets its `fix`, but is no problem."""
    providers = list(chooser.settings.providers.values())
    findings = await asyncio.gather(*(_check(chooser, provider) for provider in providers))
    checks = {check.name: check for check, _ in findings}
    answering = [name for name in UNASKED if checks[name].reachable]
    usable = [name for name in answering if checks[name].model]
    checks[chooser.settings.provider or [*usable, *answering, "embedded"][0]].default = True
    problems = [
        problem
        for provider, (check, problem) in zip(providers, findings, strict=True)
        if problem and (check.default or provider.api_key or provider.model)
    ]
    return list(checks.values()), problems


async def _check(chooser: Chooser, provider: Provider) -> tuple[ProviderCheck, Problem | None]:
    settings = chooser.settings
    shown_url = None if holds_credentials(provider.base_url) else provider.base_url
    check = ProviderCheck(name=provider.name, base_url=shown_url, configured=provider.configured)
    if provider.name == "embedded":
        return check, _check_embedded(chooser, check)
    try:
        found = await chooser.ask(provider)
        check.reachable = True
        check.models = [redact(name, settings.secrets) for name in found.chat_models[:MODELS_SHOWN]]
        model = await chooser.pick(provider, found)
    except Unusable as refusal:
        check.reachable, check.fix = check.reachable or refusal.reachable, refusal.problem.fix
        # A key that is in the environment for other programs, with no model chosen, is nothing to mend.
        idle = provider.name in HOSTED and check.models and not provider.model and settings.provider != provider.name
        return check, None if idle else refusal.problem
    check.base_url, check.model, check.window, check.tools = model.base_url, model.name, model.window, model.tools
    if model.tools == "unknown" and provider.name == settings.provider and provider.name not in HOSTED:
        check.tools = await _try_tools(found, model)
    if model.window and model.window <= SMALL_WINDOW:
        effect = "cuts longer prompts without a word" if found.running is not None else "is too small for most agents"
        check.fix = fix(Cause.OVERFLOW, provider, model.name)
        return check, Problem(
            problem=f"{model.id} has a window of {model.window:,} tokens, which {effect}.", fix=check.fix
        )
    if found.running is not None and not model.window:
        check.fix = f"Ollama may cut prompts to {SMALL_WINDOW:,} tokens. {fix(Cause.OVERFLOW, provider, model.name)}"
    return check, None


def _check_embedded(chooser: Chooser, check: ProviderCheck) -> Problem | None:
    from arena_mcp.gateway.embedded import is_downloaded

    try:
        check.model = chooser.embedded().name
    except ArenaError as error:
        check.fix = "Correct EMBEDDED_MODEL, or unset it to use the default."
        return Problem(problem=str(error), fix=check.fix)
    if is_downloaded(chooser.settings, check.model):
        check.models = [check.model]
    else:
        check.fix = "It is downloaded on first use."
    return None


async def _try_tools(found: Survey, model: Model) -> Literal["native", "prompted", "unknown"]:
    """One short call, made only to the chosen provider, and only where its server does not say."""
    assembly = StreamParser()
    with suppress(TimeoutError):
        try:
            async with asyncio.timeout(TRIAL_SECONDS):
                await found.server.complete(found.base_url, TRIAL | {"model": model.name}, TRIAL_SECONDS, assembly)
        except ProviderError as setback:
            return "prompted" if setback.cause is Cause.NO_TOOLS else "unknown"
    return "native" if assembly.reply.calls or find_calls(assembly.reply.text, {"ping": {}}) else "unknown"
