"""What the dashboard's forms ask before a run starts. None of these is a tool."""

import asyncio
import os
from typing import Any

from arena_mcp.agents import define, list_agents
from arena_mcp.catalog import Catalog
from arena_mcp.catalog.git.urls import is_url
from arena_mcp.domain.details import AgentChoice, AgentChoices, ModelPreview, RunRequest
from arena_mcp.domain.requests import AddChallenges, Limits, StartArcade, StartAudit, StartRace, StartTournament
from arena_mcp.domain.results import AgentCheck
from arena_mcp.gateway import Gateway, Model
from arena_mcp.home import locate
from arena_mcp.runs import notes
from arena_mcp.runs.arcade import fill_defaults
from arena_mcp.runs.entrants import EMBEDDED_LIMITS, destination, fit_default_limits
from arena_mcp.runs.registry import load_run
from arena_mcp.runs.run import StoredRun
from arena_mcp.settings import Settings
from arena_mcp.store import RunRow, Store


def agent_choices(settings: Settings) -> AgentChoices:
    """Quick, unlike `check_setup`, so a form can wait for it."""
    agents = [AgentChoice(**dict(agent), options=_options(agent, settings)) for agent in list_agents(settings)]
    return AgentChoices(agents=agents, providers=list(settings.providers))


def _options(agent: AgentCheck, settings: Settings) -> dict[str, str | bool | None]:
    if not agent.available:
        return {}
    definition = define(agent.name, settings)
    return {"effort": definition.config.effort, **definition.options} if agent.uses_model else definition.options


async def preview_model(name: str | None, settings: Settings, gateway: Gateway) -> ModelPreview:
    """Resolves the name exactly as a run would."""
    from arena_mcp.gateway.embedded import download_notice

    model = await gateway.resolve(settings, name, Limits.parse({}))
    preview = ModelPreview(provider=model.provider, name=model.name, destination=destination([model]))
    if model.provider == "embedded":
        preview.download = download_notice(settings, model.name)
        preview.is_last_resort = not (settings.provider or name)
    return preview


async def run_request(store: Store, row: RunRow, settings: Settings) -> RunRequest:
    """A stored request has no key in it, and no login in a URL."""
    run = await load_run(store, row)
    arguments = run.request.model_dump(mode="json", exclude_defaults=True, exclude={"request_id"})
    models = await run.models()
    if isinstance(run.request, Limits):
        arguments = {name: value for name, value in arguments.items() if name not in EMBEDDED_LIMITS}
        arguments |= _chosen_limits(run.request, list(models.values()))
    if isinstance(run.request, StartTournament):
        arguments = await _tournament_arguments(run, arguments)
    elif isinstance(run.request, StartRace | StartAudit | AddChallenges):
        field = "source" if isinstance(run.request, AddChallenges) else "challenge"
        if isinstance(run.request, StartRace):
            arguments.setdefault(field, row.challenge)  # the default challenge
        if name := arguments.get(field):
            started_in = (await run.note(notes.SETTINGS)).cwd
            arguments[field] = await asyncio.to_thread(_absolute, name, settings.model_copy(update={"cwd": started_in}))
    return RunRequest(kind=row.kind, arguments=arguments, models=list(models))


def _chosen_limits(request: Limits, models: list[Model]) -> dict[str, float]:
    """Leaves out those that Arena filled in, which would not suit another model or more rounds."""
    usual = request.model_validate(request.model_dump(exclude=set(EMBEDDED_LIMITS)))
    if isinstance(usual, StartArcade):
        fill_defaults(usual, models)
    else:
        fit_default_limits(usual, models)
    return {name: getattr(request, name) for name in EMBEDDED_LIMITS if getattr(request, name) != getattr(usual, name)}


async def _tournament_arguments(run: StoredRun[StartTournament], arguments: dict[str, Any]) -> dict[str, Any]:
    """An extension stores all its entrants and challenges, but its form takes only those that it added."""
    row = await run.store.run(run.request.extend) if run.request.extend else None
    if row is None:
        return {name: value for name, value in arguments.items() if name != "extend"}
    earlier = (await load_run(run.store, row)).request
    return arguments | {
        "agents": [name for name in run.request.agents if name not in earlier.agents],
        "challenges": [name for name in run.request.challenges if name not in earlier.challenges],
    }


def _absolute(name: str, settings: Settings) -> str:
    """A path such as "." means the folder of the client that started the run, and the dashboard may have another."""
    if is_url(name) or name.strip().lower() in {entry.id.lower() for entry in Catalog(settings).entries()}:
        return name
    path = locate(name.strip(), settings.environ, settings.cwd)
    return str(path) if os.path.exists(path) else name
