"""What a model's tokens cost."""

import asyncio
from collections.abc import Callable
from functools import partial

from arena_mcp.gateway.model import Model, Usage
from arena_mcp.gateway.upstreams.http import is_local
from arena_mcp.settings import Price, Settings

PriceFunction = Callable[[Usage], float]

# genai-prices' own names. Any other remote server is looked up by its address.
CATALOGUED = {"openai": "openai", "anthropic": "anthropic", "openrouter": "openrouter"}


async def find_price_function(model: Model, settings: Settings) -> PriceFunction | None:
    """The user's price, else the catalogue's, else the one in the server's list of models."""
    prices = {name.strip().lower(): price for name, price in settings.prices.items()}
    if price := prices.get(model.id.lower()) or prices.get(model.name.lower()):
        return partial(_cost, price)
    tariff = None
    # The catalogue takes a second to load, which a local server never needs.
    if model.provider in CATALOGUED or (model.base_url and not is_local(model.base_url)):
        tariff = await asyncio.to_thread(_catalogued, model)
    tariff = tariff or (partial(_cost, model.listed_price) if model.listed_price else None)
    return tariff and partial(_billed_or, tariff)


def _cost(price: Price, usage: Usage) -> float:
    cached = min(usage.cached, usage.prompt)
    cached_price = price.input if price.cached is None else price.cached
    return ((usage.prompt - cached) * price.input + cached * cached_price + usage.completion * price.output) / 1e6


def _billed_or(tariff: PriceFunction, usage: Usage) -> float:
    return tariff(usage) if usage.cost is None else usage.cost


def _catalogued(model: Model) -> PriceFunction | None:
    import genai_prices

    def cost(usage: Usage) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.prompt, output_tokens=usage.completion, cache_read_tokens=min(usage.cached, usage.prompt)
        )
        if model.provider in CATALOGUED:
            return float(
                genai_prices.calc_price(tokens, model.name, provider_id=CATALOGUED[model.provider]).total_price
            )
        return float(genai_prices.calc_price(tokens, model.name, provider_api_url=model.base_url).total_price)

    try:
        # The catalogue also lists models whose price it does not know, and makes those free.
        return cost if cost(Usage(1000, 1000)) else None
    except LookupError:
        return None
