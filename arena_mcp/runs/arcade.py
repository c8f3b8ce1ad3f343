"""An arcade game: models play the same generated puzzles side by side, one lane each."""

import asyncio
import secrets
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from arena_mcp.arcade import GradedAnswer, find_game, play_round, series
from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.event_data import AttemptData, PuzzleData, TestResultData
from arena_mcp.domain.events import AttemptEvent, EventType
from arena_mcp.domain.evidence.arcade import ArcadeScore, round_id
from arena_mcp.domain.requests import StartArcade
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.text import count, listed
from arena_mcp.domain.verdicts import Judgement, TestNote, TestSummary, Verdict
from arena_mcp.gateway import Gateway, Model, ModelClient
from arena_mcp.runs.entrants import fit_default_limits
from arena_mcp.runs.kind import Entrant, Kind, Plan
from arena_mcp.runs.lane import Lane, unjudged_verdict
from arena_mcp.runs.run import Run, StoredRun
from arena_mcp.settings import Settings

AGENT = "arcade"
MAX_NAMED = 4


class Arcade(Kind[StartArcade]):
    request = StartArcade

    async def plan(self, request: StartArcade, settings: Settings, gateway: Gateway) -> Plan:
        request.game = find_game(request.game)
        requested: list[str | None] = [*request.models] or [None]
        models = await asyncio.gather(*(gateway.resolve(settings, name, request) for name in requested))
        fill_defaults(request, models)
        return Plan(request.game, [Entrant(AGENT, model, request.game, effort=request.effort) for model in models])

    async def coordinate(self, run: Run[StartArcade]) -> None:
        run.set_state("preparing", f"Generating {_puzzles(run.request)}.")
        await run.prepare_models()
        run.set_state("running", "The game is on.")
        await run.queue_lanes_and_wait()

    async def work_on_lane(self, lane: Lane[StartArcade]) -> Judgement:
        player = _Player(lane)
        async with lane.model_client() as client:
            assert client
            ending = await lane.on_the_clock(player.play(client), client)
        return player.judgement(ending)

    async def summary(self, run: StoredRun[StartArcade]) -> str:
        lanes, notes = await run.lanes(), {model.note for model in (await run.models()).values() if model.note}
        if run.row.state != "finished":
            players = listed([lane.model or AGENT for lane in lanes])
            return " ".join([f"Playing {_puzzles(run.request)}: {players}.", *notes])
        unscored = [lane.reason or "" for lane in lanes if lane.verdict == "unscored"]
        ranked = sorted(lanes, key=lambda lane: (-(lane.tests_passed or 0), lane.verdict == "unscored", lane.seconds))
        results = listed([_result(lane) for lane in ranked], MAX_NAMED)
        return " ".join([f"Of {_puzzles(run.request)}, {results}.", *unscored[:1], *notes])

    async def report(self, run: StoredRun[StartArcade]) -> dict[str, Any]:
        attempts: dict[int | None, list[AttemptData]] = {}
        for event in await run.events(EventType.LANE_STARTED, EventType.ATTEMPT):
            if isinstance(event, AttemptEvent):
                attempts[event.lane].append(event.data)
            else:
                attempts[event.lane] = []
        return {
            **run.request.model_dump(include={"game", "difficulty", "seed", "rounds", "max_attempts", "vision"}),
            "scores": [_score(lane, attempts.get(lane.lane, [])).model_dump() for lane in await run.lanes()],
            "lanes": await run.lane_reports(),
        }


@dataclass
class _Player:
    lane: Lane[StartArcade]
    rounds: list[list[GradedAnswer]] = field(default_factory=list)
    """The attempts at each puzzle so far."""
    finished: int = 0

    async def play(self, client: ModelClient) -> None:
        request, emit = self.lane.run.request, self.lane.emit
        # An empty reply costs an attempt. The gateway would otherwise end the lane, and every later round with it.
        complete = partial(client.complete, accept_empty=True)
        puzzles = series(request.game, request.difficulty, request.seed or 0)
        facts = request.model_dump(include={"game", "difficulty", "seed", "rounds", "vision"})
        for number in range(1, request.rounds + 1):
            with self.lane.clock.waiting():
                puzzle = await asyncio.to_thread(next, puzzles)
            self.rounds.append([])
            data = PuzzleData(**facts, round=number, **puzzle.board())
            emit(EventType.PUZZLE, puzzle.text(), phase=f"round {number}", data=data)
            await play_round(puzzle, complete, self._record, attempts=request.max_attempts, vision=request.vision)
            self.finished = number
            tally = TestResultData(stage="lane", passed=self._tests(number).passed, total=number)
            emit(EventType.TEST_RESULT, f"Solved {tally.passed} of {number} so far.", data=tally)

    def judgement(self, ending: LaneFailure | None) -> Judgement:
        if ending and not ending.blame.counts:
            # The round that was cut off is no fault of the model's, but those before it were played fairly.
            return unjudged_verdict(ending).model_copy(update={"tests": self._tests(self.finished)})
        tests = self._tests(len(self.rounds))
        outcomes = Counter(attempt.outcome for attempts in self.rounds for attempt in attempts)
        reason = (
            f"Solved {tests.passed} of {count(self.lane.run.request.rounds, 'puzzle')}, "
            f"with {count(outcomes['wrong'], 'wrong answer')} and {outcomes['unreadable']} unreadable."
        )
        verdict: Verdict = "solved" if tests.passed == self.lane.run.request.rounds else "failed"
        if ending:
            reason += f" The lane was stopped early: {ending}"
        return Judgement(verdict=verdict, reason=reason, failure=ending.failure if ending else None, tests=tests)

    def _record(self, attempt: GradedAnswer) -> None:
        self.rounds[-1].append(attempt)
        data = AttemptData(round=len(self.rounds), attempt=len(self.rounds[-1]), **attempt.model_dump())
        self.lane.emit(EventType.ATTEMPT, attempt.message, data=data)

    def _tests(self, rounds: int) -> TestSummary:
        lost = [
            TestNote(id=round_id(number), outcome=attempts[-1].outcome if attempts else "unanswered")
            for number, attempts in enumerate(self.rounds[:rounds], 1)
            if not attempts or attempts[-1].outcome != "correct"
        ]
        return TestSummary(passed=rounds - len(lost), total=rounds, runner=AGENT, failed=lost)


def fill_defaults(request: StartArcade, models: list[Model]) -> None:
    """Fill in what was left open. The request is stored after this, so it alone repeats the run."""
    if request.seed is None:
        request.seed = secrets.randbelow(2**32)
    # The defaults are sized for one challenge, and must not cut a long game short.
    given = set(request.model_fields_set)
    fit_default_limits(request, models)
    if "max_model_calls" not in given:
        request.max_model_calls += request.rounds * request.max_attempts
    if "timeout_seconds" not in given:
        request.timeout_seconds *= request.rounds


def _puzzles(request: StartArcade) -> str:
    noun = f"{request.difficulty} {request.game} puzzle"
    return f"{count(request.rounds, noun)}{' in pictures' * request.vision} (seed {request.seed})"


def _result(lane: LaneStatus) -> str:
    solved = f"{lane.model} solved {lane.tests_passed or 0}"
    if lane.verdict != "unscored":
        return solved
    return (
        f"{solved} of the {lane.tests_total} that it could finish"
        if lane.tests_total
        else f"{lane.model} went unscored"
    )


def _score(lane: LaneStatus, attempts: list[AttemptData]) -> ArcadeScore:
    outcomes = Counter(attempt.outcome for attempt in attempts)
    return ArcadeScore(
        lane=lane.lane,
        model=lane.model,
        solved=lane.tests_passed or 0,
        played=lane.tests_total or 0,
        first_try=sum(attempt.outcome == "correct" and attempt.attempt == 1 for attempt in attempts),
        wrong=outcomes["wrong"],
        unreadable=outcomes["unreadable"],
        broken_rules=dict(Counter(a.rule or "" for a in attempts if a.outcome == "wrong").most_common()),
    )
