"""A tournament's heats, one a challenge, and the marshal who keeps a few of them running."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil

from arena_mcp.catalog import Catalog
from arena_mcp.domain.blame import Failure, Fault
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import StartTournament
from arena_mcp.domain.results import LaneStatus, Progress
from arena_mcp.domain.text import count, one_line
from arena_mcp.runs.context import Run, blamed
from arena_mcp.runs.stoppage import stoppage
from arena_mcp.runs.track import prepare_track
from arena_mcp.stats import Outcome, Play, outcomes
from arena_mcp.store import DatabaseTrouble

FEWEST_HEATS = 2
"""One heat may always start beside the one before, so that a slow lane does not leave everything idle."""


@dataclass(frozen=True)
class Heat:
    challenge: str
    lanes: list[int]
    """In the order of play."""


def heats(lanes: Sequence[LaneStatus], entrants: int) -> list[Heat]:
    """Entrants take turns to go first, so that neither drift nor a budget that runs out favours one of them."""
    groups = [lanes[first : first + entrants] for first in range(0, len(lanes), entrants)]
    rotated = [group[(turn + place) % entrants] for turn, group in enumerate(groups) for place in range(entrants)]
    return [Heat(name or "", [it.lane for it in own]) for name, own in groupby(rotated, lambda lane: lane.challenge)]


def entrant_of(lane: LaneStatus, request: StartTournament) -> str:
    """As the user wrote it. Lanes are numbered by challenge, then repeat, then entrant."""
    return request.agents[(lane.lane - 1) % len(request.agents)]


def play_of(lane: LaneStatus, entrant: str) -> Play:
    solved = None if lane.verdict == "unscored" else lane.verdict == "solved"
    # A lane that called no model cost nothing, which is not the same as having no price.
    cost = lane.cost_usd if lane.model_calls else 0.0
    return Play(entrant, lane.challenge or "", solved, lane.tokens, cost, lane.seconds, lane.lane)


def was_played(lane: LaneStatus) -> bool:
    """False until it has a verdict, and for a lane that an early stop made unnecessary."""
    return lane.verdict is not None and not (lane.verdict == "unscored" and lane.failure is None)


class Marshal:
    """Knows nothing that is not in the log, so a new one carries on after a crash."""

    def __init__(self, run: Run[StartTournament], lanes: Sequence[LaneStatus], width: int) -> None:
        self._run = run
        self._width = width
        self._total = len(lanes)
        self._judged = {lane.lane: lane for lane in lanes if lane.verdict}
        self._running: list[Heat] = []
        self._stopped: Fault | None = None
        self._began = time.monotonic()
        self._judged_before = len(self._judged)

    async def start(self, heat: Heat) -> None:
        """Once there is room. A heat that cannot be played is unscored for everyone, and the tournament goes on."""
        await self._until(lambda: len(self._running) < FEWEST_HEATS or len(self._waiting()) < self._width)
        if lanes := [lane for lane in heat.lanes if lane not in self._judged]:
            if fault := self._out_of_money() or self._stoppage(heat) or await self._prepare(heat.challenge):
                for lane in lanes:
                    self._run.rule(lane, blamed(fault))
                await self._run.flush()
            else:
                await self._run.services.engine.start(self._run.id, lanes)
            self._running.append(heat)

    async def outcome(self, heat: Heat) -> Outcome:
        await self._until(lambda: heat not in self._running)
        lanes = [self._judged[lane] for lane in sorted(heat.lanes)]
        return outcomes(play_of(lane, entrant_of(lane, self._run.request)) for lane in lanes)[0]

    async def finish(self) -> None:
        await self._until(lambda: not self._running)

    async def _prepare(self, challenge: str) -> Fault | None:
        try:
            await prepare_track(self._run, lambda: Catalog(self._run.settings).check(challenge), name=challenge)
        except DatabaseTrouble:
            raise
        except (ArenaError, Fault, OSError) as problem:
            reason = f"{challenge} could not be prepared, so it is unscored for everyone. {problem}"
            self._run.emit(EventType.NOTICE, one_line(reason, 600), data={"level": "warning"})
            return Fault(problem.failure if isinstance(problem, Fault) else Failure.HARNESS, reason)
        return None

    def _out_of_money(self) -> Fault | None:
        if any(lane.failure is Failure.RUN_BUDGET for lane in self._judged.values()):
            return Fault(Failure.RUN_BUDGET, "The run had spent its budget. Raise max_total_cost_usd to play them all.")
        return None

    def _stoppage(self, heat: Heat) -> Fault | None:
        at_once = max(FEWEST_HEATS, ceil(self._width / len(heat.lanes)))
        self._stopped = self._stopped or stoppage(self._run.request.agents, self._judged, at_once)
        return self._stopped

    def _waiting(self) -> set[int]:
        return {lane for heat in self._running for lane in heat.lanes if lane not in self._judged}

    async def _until(self, ready: Callable[[], bool]) -> None:
        store, run_id = self._run.store, self._run.id

        async def look() -> bool:
            if fresh := self._waiting() - await store.unjudged(run_id):
                self._judged |= {status.lane: status for lane in fresh for status in await store.lanes(run_id, lane)}
                self._running = [heat for heat in self._running if not self._judged.keys() >= set(heat.lanes)]
                self._show_progress()
            return ready()

        await store.signals.until(run_id, look, None)

    def _show_progress(self) -> None:
        done, pace = len(self._judged), (time.monotonic() - self._began) / (len(self._judged) - self._judged_before)
        left = round(pace * (self._total - done), 1)
        progress = Progress(what="Lanes judged", done=done, total=self._total, unit="lanes", seconds_left=left)
        self._run.emit(
            EventType.PROGRESS, f"{done} of {count(self._total, 'lane')} judged.", data=progress.model_dump()
        )
