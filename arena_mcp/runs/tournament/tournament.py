"""A tournament: every entrant on every challenge, until there is evidence of who is better."""

import asyncio
import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from arena_mcp.catalog import Catalog
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.requests import StartTournament
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import Gateway
from arena_mcp.runs.entrants import destination, listed, resolve_entrants
from arena_mcp.runs.kind import Entrant, Kind, Plan
from arena_mcp.runs.lane import Lane, run_lane
from arena_mcp.runs.preparation import copy_challenge, install_agents, open_challenge
from arena_mcp.runs.run import Run, StoredRun
from arena_mcp.runs.tournament.conclusion import conclude, in_words
from arena_mcp.runs.tournament.scheduling import TournamentScheduler, challenge_groups
from arena_mcp.sandbox import choose_sandbox
from arena_mcp.settings import Settings
from arena_mcp.stats import while_undecided


class Tournament(Kind[StartTournament]):
    request = StartTournament

    async def plan(self, request: StartTournament, settings: Settings, gateway: Gateway) -> Plan:
        challenges = await asyncio.to_thread(Catalog(settings).expand, request.challenges)
        if request.stop_early:
            # What is played before the stop must be a fair sample, not the first collection or the oldest commits.
            challenges.sort(key=lambda challenge: hashlib.sha256(challenge.encode()).digest())
        entrants = await resolve_entrants(request.agents, request.model, request, settings, gateway)
        _refuse_duplicates(request.agents, entrants)
        lanes = await asyncio.to_thread(_one_per_lane, challenges, request.repeats, entrants)
        return Plan(one_line(", ".join(request.challenges)), lanes, (await choose_sandbox(settings)).name)

    async def coordinate(self, run: Run[StartTournament]) -> None:
        lanes, entrants = await run.lanes(), run.request.agents
        groups = challenge_groups(lanes, len(entrants))
        run.set_state("preparing", f"Preparing {count(len(lanes), 'lane')} on {count(len(groups), 'challenge')}.")
        if run.store.database.shared:  # so that another machine can go on if this one stops
            for name in dict.fromkeys(lane.challenge or "" for lane in lanes):
                with suppress(ArenaError):  # it is reported when its turn comes
                    await copy_challenge(run, partial(Catalog(run.settings).check, name), name)
        failures = await install_agents(run)
        if failures and sum(lane.agent not in failures for lane in lanes[: len(entrants)]) < 2:
            raise next(iter(failures.values()))  # There would be nothing to compare.
        await run.prepare_models()
        run.set_state("running", "The tournament is on.")
        scheduler = TournamentScheduler(run, lanes, await _lanes_at_once(run))
        if run.request.stop_early:
            async for group in while_undecided(groups, entrants, scheduler.outcome):
                await scheduler.start(group)
        else:
            for group in groups:
                await scheduler.start(group)
        await scheduler.finish()

    async def work_on_lane(self, lane: Lane[StartTournament]) -> Judgement:
        return await run_lane(lane, await open_challenge(lane.run, lane.emit, lane.status.challenge or ""))

    async def summary(self, run: StoredRun[StartTournament]) -> str:
        lanes, models = await run.lanes(), (await run.models()).values()
        if run.row.state == "finished":
            conclusion = await asyncio.to_thread(conclude, lanes, run.request, finished=True)
            return " ".join([in_words(conclusion, lanes), *{model.note for model in models if model.note}])
        judged, challenges = sum(lane.verdict is not None for lane in lanes), {lane.challenge for lane in lanes}
        return (
            f"Comparing {listed(run.request.agents)} on {count(len(challenges), 'challenge')}; "
            f"{judged:,} of {count(len(lanes), 'lane')} judged. {destination(models)}"
        )

    async def report(self, run: StoredRun[StartTournament]) -> dict[str, Any]:
        finished = run.row.state == "finished"
        conclusion = await asyncio.to_thread(conclude, await run.lanes(), run.request, finished=finished)
        return conclusion.model_dump() | {"lanes": await run.lane_reports()}

    def winner(self, lanes: list[LaneStatus]) -> None:
        """Lanes on different challenges did not race each other. The report's `best` names an entrant."""


def _one_per_lane(challenges: list[str], repeats: int, entrants: list[Entrant]) -> list[Entrant]:
    return [
        replace(entrant, challenge=challenge, repeat=repeat)
        for challenge in challenges
        for repeat in range(1, repeats + 1)
        for entrant in entrants
    ]


def _refuse_duplicates(names: list[str], entrants: list[Entrant]) -> None:
    for place, entrant in enumerate(entrants):
        if (first := entrants.index(entrant)) != place:
            raise ArenaError(
                f'"{names[first]}" and "{names[place]}" are the same entrant. Name it once; `repeats` plays it again.'
            )


async def _lanes_at_once(run: Run[StartTournament]) -> int:
    """The lanes to keep under way: enough to fill the workers and model servers, but not to shut other runs out."""
    if run.request.max_total_cost_usd:
        return 0  # when the money runs out, all that the lanes under way have spent is wasted
    reported = {model.provider: model.concurrency for model in (await run.models()).values()}
    slots = sum(limit or run.settings.providers[name].concurrency for name, limit in reported.items())
    return 2 * min(run.settings.lanes, slots or run.settings.lanes)
