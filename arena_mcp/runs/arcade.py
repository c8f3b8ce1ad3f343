"""An arcade game: models play the same generated puzzles side by side, a lane each."""

import asyncio
import secrets
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic import BaseModel

from arena_mcp.arcade import Attempt, find_game, play_round, series
from arena_mcp.domain.blame import Fault
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import StartArcade
from arena_mcp.domain.results import LaneStatus, Report
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Judgement, TestNote, TestSummary, Verdict
from arena_mcp.gateway import Gateway, Line
from arena_mcp.runs.context import Lane, Record, Run, blamed
from arena_mcp.runs.entrants import listed
from arena_mcp.runs.kind import Kind, Plan, Seat
from arena_mcp.runs.reports import heading, lane_reports, table
from arena_mcp.settings import Settings

AGENT = "arcade"
MAX_NAMED = 4


class Score(BaseModel):
    """One lane's line in the report. `wrong` and `unreadable` count attempts."""

    lane: int
    model: str | None
    solved: int
    played: int
    first_try: int
    wrong: int
    unreadable: int
    broken_rules: dict[str, int]


class Arcade(Kind[StartArcade]):
    request = StartArcade

    async def plan(self, request: StartArcade, settings: Settings, gateway: Gateway) -> Plan:
        _settle(request)
        wishes: list[str | None] = [*request.models] or [None]
        models = await asyncio.gather(*(gateway.resolve(settings, wish, request) for wish in wishes))
        return Plan(request.game, [Seat(AGENT, model, request.game) for model in models])

    async def conduct(self, run: Run[StartArcade]) -> None:
        run.enter("preparing", f"Dealing {_puzzles(run.request)}.")
        await run.prepare_models()
        run.enter("running", "The game is on.")
        await run.play()

    async def play(self, lane: Lane[StartArcade]) -> Judgement:
        player = _Player(lane)
        async with lane.model() as line:
            assert line
            ending = await lane.work(player.play(line), line)
        return player.judgement(ending)

    async def summary(self, record: Record[StartArcade]) -> str:
        lanes, notes = await record.lanes(), {model.note for model in (await record.models()).values() if model.note}
        if record.row.state != "finished":
            players = listed([lane.model or AGENT for lane in lanes])
            return " ".join([f"Playing {_puzzles(record.request)}: {players}.", *notes])
        unscored = [one_line(lane.reason or "", 250) for lane in lanes if lane.verdict == "unscored"]
        ranked = sorted(lanes, key=lambda lane: (lane.verdict == "unscored", -(lane.tests_passed or 0), lane.seconds))
        results = listed([_result(lane) for lane in ranked], MAX_NAMED)
        return " ".join([f"Of {_puzzles(record.request)}, {results}.", *unscored[:1], *notes])

    async def report(self, record: Record[StartArcade]) -> dict[str, Any]:
        attempts: dict[int | None, list[dict[str, Any]]] = {}
        for event in await record.events(EventType.LANE_STARTED, EventType.ATTEMPT):
            if event.type is EventType.LANE_STARTED:
                attempts[event.lane] = []
            else:
                attempts[event.lane].append(event.data)
        return {
            **record.request.model_dump(include={"game", "difficulty", "seed", "rounds", "max_attempts", "vision"}),
            "scores": [_score(lane, attempts.get(lane.lane, [])).model_dump() for lane in await record.lanes()],
            "lanes": await lane_reports(record),
        }

    def markdown(self, report: Report) -> str:
        header = ("Lane", "Model", "Verdict", "Solved", "First try", "Wrong", "Unreadable", "Rules broken", "Reason")
        rows = [
            (
                *(score.lane, score.model, lane.verdict or "not yet", f"{score.solved}/{score.played}"),
                *(score.first_try, score.wrong, score.unreadable),
                ", ".join(f"{rule} ×{times}" for rule, times in score.broken_rules.items()),
                lane.reason or "",
            )
            for lane, score in zip(report.lanes, map(Score.model_validate, dict(report)["scores"]), strict=True)
        ]
        return f"{heading(report)}\n\n{table(header, rows)}\n"


@dataclass
class _Player:
    lane: Lane[StartArcade]
    rounds: list[list[Attempt]] = field(default_factory=list)
    """The attempts at each puzzle that was dealt."""

    async def play(self, line: Line) -> None:
        request, emit = self.lane.request, self.lane.emit
        # An empty reply costs an attempt. The gateway would otherwise end the lane, and every later round with it.
        complete = partial(line.complete, accept_empty=True)
        puzzles = series(request.game, request.difficulty, request.seed or 0)
        facts = request.model_dump(include={"game", "difficulty", "seed", "rounds", "vision"})
        for number in range(1, request.rounds + 1):
            with self.lane.clock.waiting():
                puzzle = await asyncio.to_thread(next, puzzles)
            self.rounds.append([])
            data = facts | {"round": number} | puzzle.board()
            emit(EventType.PUZZLE, puzzle.text(), phase=f"round {number}", data=data)
            await play_round(puzzle, complete, self._record, attempts=request.max_attempts, vision=request.vision)
            tally = {"stage": "lane", "passed": number - len(self._lost()), "total": number}
            emit(EventType.TEST_RESULT, f"Solved {tally['passed']} of {number} so far.", data=tally)

    def judgement(self, ending: Fault | None) -> Judgement:
        if ending and not ending.blame.counts:
            return blamed(ending)
        lost = self._lost()
        tests = TestSummary(passed=len(self.rounds) - len(lost), total=len(self.rounds), runner=AGENT, failed=lost)
        outcomes = Counter(attempt.outcome for attempts in self.rounds for attempt in attempts)
        reason = (
            f"Solved {tests.passed} of {count(self.lane.request.rounds, 'puzzle')}, "
            f"with {count(outcomes['wrong'], 'wrong answer')} and {outcomes['unreadable']} unreadable."
        )
        verdict: Verdict = "solved" if tests.passed == self.lane.request.rounds else "failed"
        if ending:
            reason += f" The lane was stopped early: {ending}"
        return Judgement(verdict=verdict, reason=reason, failure=ending.failure if ending else None, tests=tests)

    def _record(self, attempt: Attempt) -> None:
        self.rounds[-1].append(attempt)
        data = {"round": len(self.rounds), "attempt": len(self.rounds[-1])} | attempt.model_dump()
        self.lane.emit(EventType.ATTEMPT, attempt.message, data=data)

    def _lost(self) -> list[TestNote]:
        return [
            TestNote(id=round_id(number), outcome=attempts[-1].outcome if attempts else "unanswered")
            for number, attempts in enumerate(self.rounds, 1)
            if not attempts or attempts[-1].outcome != "correct"
        ]


def round_id(number: int) -> str:
    """How a verdict names a round that was lost."""
    return f"round {number}"


def _settle(request: StartArcade) -> None:
    """Fill in what was left open. The request is stored after this, so it alone repeats the run."""
    request.game = find_game(request.game)
    if request.seed is None:
        request.seed = secrets.randbelow(2**32)
    # The defaults are sized for one challenge, and must not cut a long game short.
    if "max_model_calls" not in request.model_fields_set:
        request.max_model_calls += request.rounds * request.max_attempts
    if "timeout_seconds" not in request.model_fields_set:
        request.timeout_seconds *= request.rounds


def _puzzles(request: StartArcade) -> str:
    noun = f"{request.difficulty} {request.game} puzzle"
    return f"{count(request.rounds, noun)}{' in pictures' * request.vision} (seed {request.seed})"


def _result(lane: LaneStatus) -> str:
    return f"{lane.model} {'went unscored' if lane.verdict == 'unscored' else f'solved {lane.tests_passed or 0}'}"


def _score(lane: LaneStatus, attempts: list[dict[str, Any]]) -> Score:
    outcomes = Counter(attempt["outcome"] for attempt in attempts)
    return Score(
        lane=lane.lane,
        model=lane.model,
        solved=lane.tests_passed or 0,
        played=lane.tests_total or 0,
        first_try=sum(attempt["outcome"] == "correct" and attempt["attempt"] == 1 for attempt in attempts),
        wrong=outcomes["wrong"],
        unreadable=outcomes["unreadable"],
        broken_rules=dict(Counter(a["rule"] for a in attempts if a["outcome"] == "wrong").most_common()),
    )
