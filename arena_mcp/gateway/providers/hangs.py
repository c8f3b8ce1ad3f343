"""Notices, before a run's lanes start, a server that lists its models but answers no call."""

import asyncio
import math
from collections.abc import Iterable

from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.requests import Limits
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Json, Model, Usage
from arena_mcp.gateway.providers.advice import advise
from arena_mcp.gateway.providers.choice import ModelResolver
from arena_mcp.gateway.providers.prices import find_price_function
from arena_mcp.gateway.upstreams.http import is_local
from arena_mcp.gateway.upstreams.trial import trial_call

GREETING: Json = {"messages": [{"role": "user", "content": "Answer OK if you are ready."}], "max_tokens": 16}
ANSWER_SECONDS = 45
LOADING_SECONDS = 180
MAX_SILENT_MODELS = 2
"""After this many, the server itself is taken to hang, so that its other models need not each be waited for."""
NOTICEABLE_SECONDS = 3


async def silent_models(resolver: ModelResolver, models: Iterable[Model], limits: Limits, emit: Emit) -> dict[str, str]:
    """The problem with each of one server's models that does not answer, by id.

    It stops at the first that answers, since a local server may have to unload one model to try the next.
    """
    problems: dict[str, str] = {}
    free = [model for model in models if await _is_free(model, resolver)]
    for model in free:
        if not (problem := await _try(resolver, model, _timeout(model, limits), emit)):
            break
        problems[model.id] = problem
        if len(problems) == MAX_SILENT_MODELS:
            return {each.id: problem for each in free} | problems
    return problems


async def _is_free(model: Model, resolver: ModelResolver) -> bool:
    """The trial is not metered. A remote server may charge for it even if its price is unknown."""
    if not is_local(model.base_url or ""):
        return False
    price = await find_price_function(model, resolver.settings)
    return not (price and price(Usage(prompt=1, completion=1)))


def _timeout(model: Model, limits: Limits) -> float:
    """The default limit for a lane allows for reading a long prompt, which the trial does not have."""
    if limits.request_timeout_seconds != Limits().request_timeout_seconds:
        return limits.request_timeout_seconds
    return LOADING_SECONDS if model.loads_at_first_call else ANSWER_SECONDS


async def _try(resolver: ModelResolver, model: Model, timeout: float, emit: Emit) -> str | None:
    provider = resolver.settings.providers[model.provider].model_copy(update={"base_url": model.base_url})
    waiting = f"Waiting for {model.id} to answer a trial call. Its server may be loading it."
    notice = asyncio.get_running_loop().call_later(NOTICEABLE_SECONDS, emit, EventType.NOTICE, waiting)
    answering = asyncio.Event()
    try:
        if model.ollama:
            await resolver.load(model)
        async with asyncio.timeout(timeout):
            await trial_call(resolver.server(provider), provider, model, math.inf, GREETING, answering.set)
    except TimeoutError:
        if answering.is_set():  # It is slow, or it ignores `max_tokens`.
            return None
        error = ProviderError(Cause.SILENT, f"{model.name} did not answer a trial call in {timeout:g} s")
        advice = advise(error, provider, model.name, resolver.settings.secrets)
        return f"{advice.problem} {advice.fix}"
    except ProviderError:
        pass  # A lane gets the same error just as quickly, and knows when to try again.
    finally:
        notice.cancel()
    return None
