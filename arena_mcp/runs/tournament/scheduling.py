"""Which of a tournament's lanes run when. They start in groups, one per challenge, a few groups at a time."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil

from arena_mcp.catalog import Catalog
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.errors import ArenaError, cause_of
from arena_mcp.domain.event_data import WARNING, ProgressData
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import StartTournament
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.text import count
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.runs.lane import unjudged_verdict
from arena_mcp.runs.preparation import prepare_challenge
from arena_mcp.runs.run import Run
from arena_mcp.runs.tournament.abort_rule import abort_reason
from arena_mcp.stats import Play, play_of, was_played
from arena_mcp.store import DatabaseUnavailable

MIN_GROUPS = 2
"""One group may always start beside the one before, so that a slow lane does not leave everything idle."""


@dataclass(frozen=True)
class ChallengeGroup:
    challenge: str
    lanes: list[int]
    """In the order of play."""


def challenge_groups(lanes: Sequence[LaneStatus], entrants: int) -> list[ChallengeGroup]:
    """Entrants take turns to go first, so that neither drift nor a budget that runs out favours one of them."""
    repeats = [lanes[first : first + entrants] for first in range(0, len(lanes), entrants)]
    rotated = [repeat[(shift + place) % entrants] for shift, repeat in enumerate(repeats) for place in range(entrants)]
    return [
        ChallengeGroup(name or "", [it.lane for it in own])
        for name, own in groupby(rotated, lambda lane: lane.challenge)
    ]


def entrant_of(lane: LaneStatus, request: StartTournament) -> str:
    """As the user wrote it. Lanes are numbered by challenge, then repeat, then entrant."""
    return request.agents[(lane.lane - 1) % len(request.agents)]


class TournamentScheduler:
    """Knows nothing that is not in the log, so a new one carries on after a crash."""

    def __init__(self, run: Run[StartTournament], lanes: Sequence[LaneStatus], lanes_at_once: int) -> None:
        self._run = run
        self._lanes_at_once = lanes_at_once
        self._lanes = {lane.lane: lane for lane in lanes}
        self._judged = {lane.lane: lane for lane in lanes if lane.verdict}
        self._running: list[ChallengeGroup] = []
        self._stopped: LaneFailure | None = None
        self._began = awake_time()
        self._judged_before = len(self._judged)

    async def start(self, group: ChallengeGroup) -> None:
        """Waits until few enough lanes are running. A group that cannot be run is unscored for everyone."""
        await self._until(lambda: len(self._running) < MIN_GROUPS or len(self._waiting()) < self._lanes_at_once)
        if lanes := [lane for lane in group.lanes if lane not in self._judged]:
            if ending := self._out_of_money() or self._abort_reason(group) or await self._prepare(group.challenge):
                for lane in lanes:
                    self._run.skip_lane(lane, unjudged_verdict(ending))
                await self._run.flush()
            else:
                await self._run.services.queue_lanes(self._run.id, lanes)
            self._running.append(group)

    def drop(self, group: ChallengeGroup, dropped: Collection[str]) -> None:
        """Skips the group's lanes of the entrants that play no more."""
        skipped = Judgement(verdict="unscored", reason="Not played: this entrant was shown to solve less than another.")
        for number in group.lanes:
            if number not in self._judged and entrant_of(self._lanes[number], self._run.request) in dropped:
                self._run.skip_lane(number, skipped)
                self._judged[number] = self._lanes[number].model_copy(update={"verdict": "unscored"})

    async def plays(self, group: ChallengeGroup) -> list[Play]:
        await self._until(lambda: group not in self._running)
        lanes = [self._judged[lane] for lane in sorted(group.lanes)]
        return [play_of(lane, entrant_of(lane, self._run.request)) for lane in lanes if was_played(lane)]

    async def finish(self) -> None:
        await self._until(lambda: not self._running)

    async def _prepare(self, challenge: str) -> LaneFailure | None:
        try:
            await prepare_challenge(self._run, lambda: Catalog(self._run.settings).check(challenge), name=challenge)
        except DatabaseUnavailable:
            raise
        except (ArenaError, LaneFailure, OSError) as problem:
            cause = f"{cause_of(problem)}." if isinstance(problem, OSError) else problem
            reason = f"{challenge} could not be prepared, so it is unscored for everyone. {cause}"
            self._run.emit(EventType.NOTICE, reason.partition("\n")[0], data=WARNING)
            return LaneFailure(problem.failure if isinstance(problem, LaneFailure) else Failure.HARNESS, reason)
        return None

    def _out_of_money(self) -> LaneFailure | None:
        if any(lane.failure is Failure.RUN_BUDGET for lane in self._judged.values()):
            return LaneFailure(
                Failure.RUN_BUDGET, "The run had spent its budget. Raise max_total_cost_usd to play them all."
            )
        return None

    def _abort_reason(self, group: ChallengeGroup) -> LaneFailure | None:
        at_once = max(MIN_GROUPS, ceil(self._lanes_at_once / len(group.lanes)))
        # A kept lane says nothing about whether a model works today.
        own = {number: lane for number, lane in self._judged.items() if not lane.kept_from}
        self._stopped = self._stopped or abort_reason(self._run.request.agents, own, at_once)
        return self._stopped

    def _waiting(self) -> set[int]:
        return {lane for group in self._running for lane in group.lanes if lane not in self._judged}

    async def _until(self, ready: Callable[[], bool]) -> None:
        store, run_id = self._run.store, self._run.id

        async def look() -> bool:
            if fresh := self._waiting() - await store.unjudged(run_id):
                self._judged |= {status.lane: status for lane in fresh for status in await store.lanes(run_id, lane)}
                self._running = [group for group in self._running if not self._judged.keys() >= set(group.lanes)]
                self._show_progress()
            return ready()

        await store.signals.until(run_id, look, None)

    def _show_progress(self) -> None:
        done, pace = len(self._judged), (awake_time() - self._began) / (len(self._judged) - self._judged_before)
        left = round(pace * (len(self._lanes) - done), 1)
        progress = ProgressData(what="Lanes judged", done=done, total=len(self._lanes), unit="lanes", seconds_left=left)
        self._run.emit(EventType.PROGRESS, f"{done} of {count(len(self._lanes), 'lane')} judged.", data=progress)
