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
from arena_mcp.domain.results import LaneStatus, Report
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import Gateway
from arena_mcp.runs.conclusion import conclude, conclusion_markdown, in_words
from arena_mcp.runs.context import Lane, Record, Run
from arena_mcp.runs.entrants import destination, listed, seat_entrants
from arena_mcp.runs.heats import Marshal, heats
from arena_mcp.runs.kind import Kind, Plan, Seat
from arena_mcp.runs.reports import heading, lane_reports
from arena_mcp.runs.track import drive, freeze, open_track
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
        entrants = await seat_entrants(request.agents, request.model, request, settings, gateway)
        _refuse_twins(request.agents, entrants)
        seats = await asyncio.to_thread(_seats, challenges, request.repeats, entrants)
        return Plan(one_line(", ".join(request.challenges)), seats, (await choose_sandbox(settings)).name)

    async def conduct(self, run: Run[StartTournament]) -> None:
        lanes, entrants = await run.lanes(), run.request.agents
        programme = heats(lanes, len(entrants))
        run.enter("preparing", f"Preparing {count(len(lanes), 'lane')} on {count(len(programme), 'challenge')}.")
        if run.store.database.shared:  # so that another machine can go on if this one stops
            for name in dict.fromkeys(lane.challenge or "" for lane in lanes):
                with suppress(ArenaError):  # it is reported when its turn comes
                    await freeze(run, partial(Catalog(run.settings).check, name), name)
        await run.prepare_models()
        run.enter("running", "The tournament is on.")
        marshal = Marshal(run, lanes, await _width(run))
        if run.request.stop_early:
            async for heat in while_undecided(programme, entrants, marshal.outcome):
                await marshal.start(heat)
        else:
            for heat in programme:
                await marshal.start(heat)
        await marshal.finish()

    async def play(self, lane: Lane[StartTournament]) -> Judgement:
        judgement, _ = await drive(lane, await open_track(lane, lane.seat.challenge or ""))
        return judgement

    async def summary(self, record: Record[StartTournament]) -> str:
        lanes, models = await record.lanes(), (await record.models()).values()
        if record.row.state == "finished":
            conclusion = await asyncio.to_thread(conclude, lanes, record.request, finished=True)
            return " ".join([in_words(conclusion, lanes), *{model.note for model in models if model.note}])
        judged, challenges = sum(lane.verdict is not None for lane in lanes), {lane.challenge for lane in lanes}
        return (
            f"Comparing {listed(record.request.agents)} on {count(len(challenges), 'challenge')}; "
            f"{judged:,} of {count(len(lanes), 'lane')} judged. {destination(models)}"
        )

    async def report(self, record: Record[StartTournament]) -> dict[str, Any]:
        finished = record.row.state == "finished"
        conclusion = await asyncio.to_thread(conclude, await record.lanes(), record.request, finished=finished)
        return conclusion.model_dump() | {"lanes": await lane_reports(record)}

    def markdown(self, report: Report) -> str:
        return f"{heading(report)}\n\n{conclusion_markdown(report)}\n"

    def winner(self, lanes: list[LaneStatus]) -> None:
        """Lanes on different challenges did not race each other. The report's `best` names an entrant."""


def _seats(challenges: list[str], repeats: int, entrants: list[Seat]) -> list[Seat]:
    return [
        replace(entrant, challenge=challenge, repeat=repeat)
        for challenge in challenges
        for repeat in range(1, repeats + 1)
        for entrant in entrants
    ]


def _refuse_twins(names: list[str], entrants: list[Seat]) -> None:
    for place, entrant in enumerate(entrants):
        if (first := entrants.index(entrant)) != place:
            raise ArenaError(
                f'"{names[first]}" and "{names[place]}" are the same entrant. Name it once; `repeats` plays it again.'
            )


async def _width(run: Run[StartTournament]) -> int:
    """The lanes to keep under way: enough to fill the workers and model servers, but not to shut other runs out."""
    if run.request.max_total_cost_usd:
        return 0  # when the money runs out, all that the lanes under way have spent is wasted
    providers = {model.provider for model in (await run.models()).values()}
    slots = sum(run.settings.providers[name].concurrency for name in providers)
    return 2 * min(run.settings.lanes, slots or run.settings.lanes)
