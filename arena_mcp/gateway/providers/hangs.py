"""Notices, before a run's lanes start, a server that lists its models but answers no call."""

import asyncio
from collections.abc import Iterable

from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.requests import Limits
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Json, Model, Usage
from arena_mcp.gateway.providers.advice import advise
from arena_mcp.gateway.providers.choice import ModelResolver
from arena_mcp.gateway.providers.discovery import HOSTED
from arena_mcp.gateway.providers.prices import find_price_function
from arena_mcp.gateway.upstreams.http import is_local
from arena_mcp.gateway.upstreams.trial import trial_call

GREETING: Json = {"messages": [{"role": "user", "content": "Answer OK if you are ready."}], "max_tokens": 16}
ANSWER_SECONDS = 45
LOADING_SECONDS = 180
"""For LM Studio, which loads a model at its first call and sends nothing until it has."""
NOTICEABLE_SECONDS = 3


async def silent_models(resolver: ModelResolver, models: Iterable[Model], limits: Limits, emit: Emit) -> dict[str, str]:
    """The problem with each of one server's models that does not answer, by id.

    It stops at the first that answers, since a local server may have to unload one model to try the next.
    """
    problems = {}
    for model in models:
        if not await _is_free(model, resolver):
            continue
        if not (problem := await _try(resolver, model, _timeout(model, limits), emit)):
            break
        problems[model.id] = problem
    return problems


async def _is_free(model: Model, resolver: ModelResolver) -> bool:
    """The trial is in no lane and so on no bill. A vendor's free models often allow only a few calls per day."""
    if model.provider in HOSTED and not is_local(model.base_url or ""):
        return False
    price = await find_price_function(model, resolver.settings)
    return not (price and price(Usage(prompt=1, completion=1)))


def _timeout(model: Model, limits: Limits) -> float:
    """The default limit for a lane allows for reading a long prompt, which the trial does not have."""
    if limits.request_timeout_seconds != Limits().request_timeout_seconds:
        return limits.request_timeout_seconds
    return LOADING_SECONDS if model.provider == "lmstudio" else ANSWER_SECONDS


async def _try(resolver: ModelResolver, model: Model, timeout: float, emit: Emit) -> str | None:
    provider = resolver.settings.providers[model.provider].model_copy(update={"base_url": model.base_url})
    waiting = f"Waiting for {model.id} to answer a trial call. Its server may be loading it."
    notice = asyncio.get_running_loop().call_later(NOTICEABLE_SECONDS, emit, EventType.NOTICE, waiting)
    try:
        if model.ollama:
            await resolver.load(model)
        async with asyncio.timeout(timeout):
            await trial_call(resolver.server(provider), provider, model, 2 * timeout, GREETING)
    except TimeoutError:
        error = ProviderError(Cause.SILENT, f"{model.name} did not answer a trial call in {timeout:g} s")
        advice = advise(error, provider, model.name, resolver.settings.secrets)
        return f"{advice.problem} {advice.fix}"
    except ProviderError:
        pass  # A lane gets the same error just as quickly, and knows when to try again.
    finally:
        notice.cancel()
    return None
