"""How any run begins, is worked on and ends, whatever its kind."""

import asyncio
import logging
import secrets
import time
from typing import Any

from arena_mcp import __version__
from arena_mcp.catalog import without_credentials
from arena_mcp.domain.blame import Failure, Fault
from arena_mcp.domain.errors import ArenaError, Trouble
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import AddChallenges, RunKind, Start
from arena_mcp.domain.results import LaneStatus, RunState
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.runs.context import KEYLESS_SECONDS, Lane, Record, Run, Services, blamed
from arena_mcp.runs.engine import CONDUCTOR
from arena_mcp.runs.keyring import NoKey
from arena_mcp.runs.kind import Plan, kind_of
from arena_mcp.settings import Settings
from arena_mcp.store import Attempt, DatabaseTrouble, RunRow, Store, draft
from arena_mcp.store.log import storable

logger = logging.getLogger(__name__)

PRIVATE_SECONDS = 24 * 3600
MAX_ATTEMPTS = 30
"""Work that takes its worker down every time must not do so for ever."""


class Lifecycle:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self.attempts: set[Attempt] = set()
        """Those under way on this machine."""
        self.given_back: set[tuple[str, int]] = set()
        """Lanes that, for a while, only other workers should start again."""

    async def begin(self, kind: RunKind, request: Start, settings: Settings) -> RunRow:
        if request.request_id and (known := await self._store.requested(request.request_id)):
            return known
        plan = await kind_of(kind).plan(request, settings, self._services.gateway)
        await self._refuse_if_full(plan, settings)
        row = RunRow(
            id=f"{kind}-{secrets.token_hex(5)}",
            request_id=request.request_id,
            kind=kind,
            label=request.label,
            challenge=plan.subject,
            version=__version__,
            origin=self._services.engine.worker,
            created_at=time.time(),
            expires_at=time.time() + PRIVATE_SECONDS if plan.private else None,
            isolation=plan.isolation,
        )
        seats = [
            LaneStatus(
                lane=n, agent=s.agent, model=s.model.id if s.model else None, challenge=s.challenge, repeat=s.repeat
            )
            for n, s in enumerate(plan.seats, 1)
        ]
        opening = [draft(EventType.RUN_STATE, f"The {kind} is queued.", data={"state": "queued"})]
        for seat in seats:
            facts = seat.model_dump(include={"agent", "model", "challenge", "repeat"})
            opening.append(draft(EventType.LANE_ADDED, seat.entrant, lane=seat.lane, data=facts))
        if not await self._store.create(row, seats, _notes(plan, request, settings), opening):
            return await self.begin(kind, request, settings)  # a twin of this request got in first
        self._services.keyring.hold(row.id, request, settings)
        await self._services.engine.start(row.id, [CONDUCTOR])
        return row

    async def work(self, run_id: str, lane: int) -> None:
        """The body of every workflow. If it ends without a result, the janitor starts it again."""
        if (attempt := await self._store.begin(run_id, lane)) is None or (row := await self._store.run(run_id)) is None:
            return
        self.attempts.add(attempt)
        try:
            request, settings = self._services.keyring.held(run_id) or await self._restore(row)
            if lane == CONDUCTOR:
                await self._conduct(Run(self._services, row, request, settings, attempt))
            else:
                (seat,) = await self._store.lanes(run_id, only=lane)
                await self._play(Lane(self._services, row, request, settings, attempt, seat))
        except NoKey:
            self.given_back.add((run_id, lane))
            asyncio.get_running_loop().call_later(KEYLESS_SECONDS, self.given_back.discard, (run_id, lane))
        finally:
            self.attempts.discard(attempt)

    async def cancel(self, row: RunRow) -> None:
        try:
            await self._store.log.check(row.id)
        except DatabaseTrouble:
            await self._services.engine.halt(row.id)  # it cannot be recorded yet, but the spending can stop
            raise
        await self._store.log.flush(row.id)
        judged = [lane for lane in await self._store.lanes(row.id) if lane.verdict]
        kept = f" {count(len(judged), 'lane')} had been judged." if judged else ""
        cut = Judgement(verdict="unscored", reason="The run was cancelled.", failure=Failure.CANCELLED)
        await self._end(row, "cancelled", f"The {row.kind} was cancelled.{kept}", cut)
        await self._services.engine.halt(row.id)

    async def _conduct(self, run: Run[Any]) -> None:
        kind = kind_of(run.row.kind)
        try:
            _check_attempts(run.attempt)
            if run.attempt.number > 1:
                run.emit(EventType.NOTICE, "The run was interrupted and goes on from its log.")
            await kind.conduct(run)
            await run.flush()
            summary = await kind.summary(
                Record(self._store, run.row.model_copy(update={"state": "finished"}), run.request)
            )
        except (DatabaseTrouble, NoKey):
            raise
        except Exception as problem:
            error = str(problem) if isinstance(problem, ArenaError | Fault) else self._unexpected(problem)
            await run.flush()
            cut = Judgement(verdict="unscored", reason="The run could not go on.", failure=Failure.HARNESS)
            summary = f"The {run.row.kind} could not go on. {one_line(error, 400)}"
            await self._end(run.row, "error", summary, cut, run, error=error, failure=_failure_of(problem))
        else:
            cut = Judgement(verdict="unscored", reason="The run ended before this lane was needed.")
            await self._end(run.row, "finished", summary, cut, run, winner=kind.winner(await run.lanes()))

    async def _play(self, lane: Lane[Any]) -> None:
        number = lane.attempt.number
        message = "Started." if number == 1 else f"Interrupted, so starting again on a fresh fork (attempt {number})."
        lane.emit(EventType.LANE_STARTED, message, data={"attempt": number, "worker": self._services.engine.worker})
        try:
            _check_attempts(lane.attempt)
            judgement = await kind_of(lane.row.kind).play(lane)
        except (DatabaseTrouble, NoKey):
            raise
        except Fault as fault:
            judgement = blamed(fault)
        except Exception as problem:
            reason = str(problem) if isinstance(problem, ArenaError) else self._unexpected(problem)
            judgement = blamed(Fault(Failure.HARNESS, reason))
        lane.emit(EventType.VERDICT, judgement.reason, phase="done", metrics=lane.metrics, data=judgement.model_dump())
        await lane.flush()

    async def _end(
        self, row: RunRow, state: RunState, summary: str, unjudged: Judgement, by: Run[Any] | None = None, **data: Any
    ) -> None:
        keys = by.settings.secrets if by else ()
        ending = draft(EventType.RUN_STATE, summary, secrets=keys, data={"state": state, **data})
        await self._store.end(row.id, ending, unjudged, by.attempt if by else None)
        self._services.keyring.release(row.id)

    async def _restore(self, row: RunRow) -> tuple[Start, Settings]:
        record = await open_record(self._store, row)
        return record.request, self._services.keyring.restore(row, await record.recall("settings"))

    async def _refuse_if_full(self, plan: Plan, settings: Settings) -> None:
        backlog = await self._store.backlog()
        if backlog + len(plan.seats) > settings.max_queued_lanes:
            raise ArenaError(
                f"This run has {count(len(plan.seats), 'lane')} and {backlog:,} are waiting, over the limit of "
                f"{settings.max_queued_lanes:,}. Start a smaller run, wait, or raise ARENA_MAX_QUEUED_LANES."
            )

    def _unexpected(self, problem: Exception) -> str:
        if isinstance(problem, OSError) and problem.strerror:
            return f"The machine refused: {problem}. If the disk is full, free some space (`arena prune` helps)."
        logger.error("Unexpected error", exc_info=problem)
        log = self._services.keyring.own.home / "manager.log"
        return f"Arena hit an error of its own ({one_line(repr(problem), 200)}). Please report it, with {log}."


async def open_record(store: Store, row: RunRow) -> Record[Any]:
    stored = await store.note(row.id, "request")
    if stored is None:
        raise ArenaError(f'The run "{row.id}" has just been deleted. list_races shows those that remain.')
    return Record(store, row, kind_of(row.kind).request.model_validate(stored))


def _failure_of(problem: Exception) -> Failure | None:
    """None for a refusal, which the user mends by asking differently."""
    if isinstance(problem, Fault):
        return problem.failure
    return None if isinstance(problem, ArenaError) and not isinstance(problem, Trouble) else Failure.HARNESS


def _check_attempts(attempt: Attempt) -> None:
    if attempt.number > MAX_ATTEMPTS:
        raise Fault(
            Failure.HARNESS, f"It was interrupted {MAX_ATTEMPTS} times. See its log, and manager.log in the home."
        )


def _notes(plan: Plan, request: Start, settings: Settings) -> dict[str, str]:
    asked = request.model_dump(mode="json")
    for name in ("challenge", "source") if isinstance(request, AddChallenges) else ("challenge",):
        if asked.get(name):
            asked[name] = without_credentials(asked[name])
    if "challenges" in asked:
        asked["challenges"] = list(map(without_credentials, asked["challenges"]))
    notes = plan.notes | {
        "request": asked,
        "settings": settings.model_dump(mode="json", exclude={"agents"}),  # an agent's `env` may hold anything
        "models": {seat.model.id: seat.model for seat in plan.seats if seat.model} | plan.notes.get("models", {}),
    }
    return {name: storable(value, settings.secrets) for name, value in notes.items()}
