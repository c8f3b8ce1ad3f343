"""Finds the price of a model's tokens."""

import asyncio
from collections.abc import Callable
from functools import partial

from arena_mcp.gateway.model import Model, Usage
from arena_mcp.gateway.upstreams.http import is_local
from arena_mcp.settings import Price, Settings

PriceFunction = Callable[[Usage], float]

# Provider ids in genai-prices. Any other remote server is looked up by its URL.
CATALOGUED = {name: name for name in ("openai", "anthropic", "openrouter", "azure")} | {"gemini": "google"}
# What Anthropic and OpenAI charge for a cache write, as a multiple of the input price. Used for a price that omits it.
CACHE_WRITE_FACTOR = 1.25
LONG_CACHE_WRITE_FACTOR = 2


async def find_price_function(model: Model, settings: Settings) -> PriceFunction | None:
    """Uses the user's price, or else the genai-prices catalogue's, or else the one in the server's list of models."""
    prices = {name.strip().lower(): price for name, price in settings.prices.items()}
    if price := prices.get(model.id.lower()) or prices.get(model.name.lower()):
        return partial(_cost, price)
    price_function = None
    # The catalogue takes a second to load, so skip it for local servers.
    if model.provider in CATALOGUED or (model.base_url and not is_local(model.base_url)):
        price_function = await asyncio.to_thread(_catalogued, model)
    price_function = price_function or (partial(_cost, model.listed_price) if model.listed_price else None)
    return price_function and partial(_billed_or, price_function)


def _cost(price: Price, usage: Usage) -> float:
    cached, written, written_long = _cache_tokens(usage)
    write_price = price.input * CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write
    return (
        (usage.prompt - cached - written) * price.input
        + cached * (price.input if price.cached is None else price.cached)
        + (written - written_long) * write_price
        + written_long * max(write_price, price.input * LONG_CACHE_WRITE_FACTOR)
        + usage.completion * price.output
    ) / 1e6


def _cache_tokens(usage: Usage) -> tuple[int, int, int]:
    """The tokens read, written, and written for longer, limited so that they never add up to more than the prompt."""
    cached = min(usage.cached, usage.prompt)
    written = min(usage.cache_write, usage.prompt - cached)
    return cached, written, min(usage.long_cache_write, written)


def _billed_or(price_function: PriceFunction, usage: Usage) -> float:
    return price_function(usage) if usage.cost is None else usage.cost


def _catalogued(model: Model) -> PriceFunction | None:
    import genai_prices

    def cost(usage: Usage) -> float:
        cached, written, written_long = _cache_tokens(usage)
        tokens = genai_prices.Usage(
            input_tokens=usage.prompt,
            output_tokens=usage.completion,
            cache_read_tokens=cached,
            cache_write_tokens=written,
            cache_write_1h_tokens=written_long,
        )
        if model.provider in CATALOGUED:
            return float(
                genai_prices.calc_price(
                    tokens, model.base_model or model.name, provider_id=CATALOGUED[model.provider]
                ).total_price
            )
        return float(genai_prices.calc_price(tokens, model.name, provider_api_url=model.base_url).total_price)

    try:
        # The catalogue reports a price of zero for models whose price it does not know.
        return cost if cost(Usage(1000, 1000)) else None
    except LookupError:
        return None
