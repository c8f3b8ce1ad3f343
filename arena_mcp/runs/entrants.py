"""From `agent@model` to an `Entrant`, and back to words."""

import asyncio
from collections.abc import Iterable, Sequence

from arena_mcp.agents import list_agents
from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.results import LaneStatus
from arena_mcp.gateway import Gateway, Model
from arena_mcp.runs.kind import Entrant
from arena_mcp.settings import Settings


async def resolve_entrants(
    written: Sequence[str], model: str | None, limits: Limits, settings: Settings, gateway: Gateway
) -> list[Entrant]:
    """In the order given. Refuses an unknown agent, and a model that cannot be reached."""
    agents = {agent.name: agent for agent in list_agents(settings)}
    requested = []
    for entrant in written:
        name, _, own_model = (part.strip() for part in entrant.partition("@"))
        if name.lower() not in agents:
            raise unknown("agent", name, agents, f"The agents are {', '.join(agents)}; write `agent` or `agent@model`.")
        if not agents[name.lower()].available:
            raise ArenaError(agents[name.lower()].description)
        requested.append((agents[name.lower()], own_model or model))
    names = list(dict.fromkeys(wanted for agent, wanted in requested if agent.uses_model))
    models = dict(zip(names, await asyncio.gather(*(gateway.resolve(settings, n, limits) for n in names)), strict=True))
    return [Entrant(agent.name, models[wanted] if agent.uses_model else None) for agent, wanted in requested]


def destination(models: Iterable[Model]) -> str:
    """Who receives the user's code, and why that provider if the user did not choose it."""
    chosen = list(models)
    places = dict.fromkeys(
        "the embedded model, on this machine"
        if model.provider == "embedded"
        else f"{model.provider} ({model.base_url})"
        for model in chosen
    )
    if not places:
        return "No model receives the code."
    return " ".join([f"The code goes to {listed(list(places))}.", *dict.fromkeys(m.note for m in chosen if m.note)])


def names(lanes: Sequence[LaneStatus]) -> dict[int, str]:
    """The shortest name that tells each lane from the others."""
    several_models = len({lane.model for lane in lanes if lane.model}) > 1
    plain = [lane.entrant if several_models else lane.agent for lane in lanes]
    return {
        lane.lane: name if plain.count(name) == 1 else f"{name} (lane {lane.lane})"
        for lane, name in zip(lanes, plain, strict=True)
    }


def listed(words: Sequence[str], most: int = 4) -> str:
    shown = [*words[: most - 1], f"{len(words) - most + 1} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
