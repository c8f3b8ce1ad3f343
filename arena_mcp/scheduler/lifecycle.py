"""How any run begins, is worked on and ends, whatever its kind."""

import asyncio
import logging
import secrets
import time
from collections import Counter
from typing import Any

from arena_mcp import __version__
from arena_mcp.catalog import without_credentials
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.errors import ArenaError, InternalError, cause_of
from arena_mcp.domain.event_data import RunState, RunStateData
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import AddChallenges, Limits, RunKind, Start, StartTournament
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.runs import notes
from arena_mcp.runs.copies import holding_copies
from arena_mcp.runs.credentials import KEY_WAIT_SECONDS, MissingKey
from arena_mcp.runs.entrants import fit_default_limits
from arena_mcp.runs.kind import Plan
from arena_mcp.runs.lane import Lane, unjudged_verdict
from arena_mcp.runs.registry import KINDS, load_run
from arena_mcp.runs.run import Run, Services, StoredRun, refuse_if_full
from arena_mcp.runs.tournament.extension import plan_extension
from arena_mcp.scheduler.queue import COORDINATOR, WorkQueue
from arena_mcp.settings import Settings
from arena_mcp.store import Attempt, DatabaseUnavailable, RunRow, new_event
from arena_mcp.store.log import lane_added, storable
from arena_mcp.store.recorded_calls import forget_calls

logger = logging.getLogger(__name__)

PRIVATE_SECONDS = 24 * 3600
MAX_ATTEMPTS = 30
"""Work that takes its worker down every time must not do so for ever."""


class Lifecycle:
    def __init__(self, services: Services, queue: WorkQueue) -> None:
        self.queue = queue
        self.services = services
        self._store = services.store
        self.attempts: set[Attempt] = set()
        """Those under way on this machine."""
        self.given_back: set[tuple[str, int]] = set()
        """Lanes that, for a while, only other workers should start again."""
        self._cancelling: Counter[str] = Counter()
        """Runs whose work is stopping, and must not start again before they are closed."""

    async def plan(self, kind: RunKind, request: Start, settings: Settings) -> Plan:
        """Checks the request, and stores and spends nothing."""
        if isinstance(request, StartTournament) and request.extend:
            return await plan_extension(request, settings, self.services.gateway, self._store)
        plan = await KINDS[kind].plan(request, settings, self.services.gateway)
        if isinstance(limits := plan.request or request, Limits):
            fit_default_limits(limits, plan.models)
        return plan

    async def start(self, kind: RunKind, request: Start, settings: Settings) -> RunRow:
        if request.request_id and (known := await self._store.requested(request.request_id)):
            if known.kind != kind:
                raise ArenaError(
                    f'The request_id "{request.request_id}" already started {known.id}, which is another kind of run. '
                    "Give each run a request_id of its own."
                )
            return known
        plan = await self.plan(kind, request, settings)
        request, lanes = plan.request or request, plan.lanes()
        await refuse_if_full(self._store, sum(not lane.kept_from for lane in lanes), settings)
        row = RunRow(
            id=f"{kind}-{secrets.token_hex(5)}",
            request_id=request.request_id,
            kind=kind,
            label=request.label,
            challenge=plan.subject,
            version=__version__,
            origin=self.services.worker,
            created_at=time.time(),
            expires_at=time.time() + PRIVATE_SECONDS if plan.private else None,
            isolation=plan.isolation,
        )
        queued = new_event(EventType.RUN_STATE, f"The {kind} is queued.", data=RunStateData(state="queued"))
        opening = [queued, *map(lane_added, lanes)]
        if not await self._store.create(row, lanes, _notes(plan, request, settings), opening, plan.kept):
            return await self.start(kind, request, settings)  # the same request was stored a moment ago
        self.services.credentials.hold(row.id, request, settings)
        await self.queue.start(row.id, [COORDINATOR])
        return row

    async def work(self, run_id: str, lane: int) -> None:
        """The body of every workflow. If it ends without a result, the reconciler starts it again."""
        if self._cancelling[run_id]:
            return
        if (attempt := await self._store.begin(run_id, lane)) is None or (row := await self._store.run(run_id)) is None:
            return
        self.attempts.add(attempt)
        try:
            request, settings = self.services.credentials.held(run_id) or await self._restore(row)
            run = Run(self.services, row, request, settings, attempt)
            if lane == COORDINATOR:
                await self._coordinate(run)
            else:
                (status,) = await run.store.lanes(run_id, only=lane)
                await self._work_on_lane(Lane(run, status))
        except MissingKey:
            self.given_back.add((run_id, lane))
            asyncio.get_running_loop().call_later(KEY_WAIT_SECONDS, self.given_back.discard, (run_id, lane))
        finally:
            self.attempts.discard(attempt)

    async def cancel(self, row: RunRow) -> None:
        """The work stops before the log is closed, so that each lane can still record its time and its last call."""
        self._cancelling[row.id] += 1
        try:
            await self.queue.stop(row.id)
            await self._record_cancellation(row)
        finally:
            self._cancelling -= Counter([row.id])

    async def _record_cancellation(self, row: RunRow) -> None:
        await self._store.log.check(row.id)
        await self._store.log.flush(row.id)
        judged = [lane for lane in await self._store.lanes(row.id) if lane.verdict]
        kept = f" {count(len(judged), 'lane')} had been judged." if judged else ""
        unjudged = Judgement(verdict="unscored", reason="The run was cancelled.", failure=Failure.CANCELLED)
        summary = f"The {row.kind} was cancelled.{kept} {KINDS[row.kind].how_to_continue(row.id)}"
        await self._end(row, "cancelled", summary.strip(), unjudged)
        await forget_calls(self._store.database, row.id)

    async def _coordinate(self, run: Run[Any]) -> None:
        kind = KINDS[run.row.kind]
        try:
            _check_attempts(run.attempt)
            if run.attempt.number > 1:
                run.emit(EventType.NOTICE, "The run was interrupted and goes on from its log.")
            async with holding_copies(self._store, run.id, run.settings):
                await kind.coordinate(run)
            await run.flush()
            summary = await kind.summary(
                StoredRun(self._store, run.row.model_copy(update={"state": "finished"}), run.request)
            )
        except (DatabaseUnavailable, MissingKey):
            raise
        except Exception as problem:
            error = str(problem) if isinstance(problem, ArenaError | LaneFailure) else self._unexpected(problem)
            await run.flush()
            unjudged = Judgement(verdict="unscored", reason="The run could not go on.", failure=Failure.HARNESS)
            headline = len(error.partition("\n")[0])  # It ends with the advice, which must not be cut off.
            summary = f"The {run.row.kind} could not go on. {one_line(error, min(max(400, headline + 1), 900))}"
            if _failure_of(problem):
                summary = f"{summary} {kind.how_to_continue(run.id)}".strip()
            await self._end(run.row, "error", summary, unjudged, run, error=error, failure=_failure_of(problem))
        else:
            unjudged = Judgement(verdict="unscored", reason="The run ended before this lane was needed.")
            await self._end(run.row, "finished", summary, unjudged, run, winner=kind.winner(await run.lanes()))

    async def _work_on_lane(self, lane: Lane[Any]) -> None:
        lane.start()
        try:
            _check_attempts(lane.run.attempt)
            judgement = await KINDS[lane.run.row.kind].work_on_lane(lane)
        except (DatabaseUnavailable, MissingKey):
            raise
        except asyncio.CancelledError:
            if self._cancelling[lane.run.id]:
                lane.emit(EventType.PHASE, "Stopped.", phase="cancelled", metrics=lane.metrics)
            raise
        except LaneFailure as ending:
            judgement = unjudged_verdict(ending)
        except Exception as problem:
            reason = str(problem) if isinstance(problem, ArenaError) else self._unexpected(problem)
            judgement = unjudged_verdict(LaneFailure(Failure.HARNESS, reason))
        await lane.finish(judgement)

    async def _end(
        self, row: RunRow, state: RunState, summary: str, unjudged: Judgement, by: Run[Any] | None = None, **data: Any
    ) -> None:
        keys = by.settings.secrets if by else ()
        ending = new_event(EventType.RUN_STATE, summary, secrets=keys, data=RunStateData(state=state, **data))
        await self._store.end(row.id, ending, unjudged, by.attempt if by else None)
        self.services.credentials.release(row.id)

    async def _restore(self, row: RunRow) -> tuple[Start, Settings]:
        run = await load_run(self._store, row)
        return run.request, self.services.credentials.restore(row, await run.note(notes.SETTINGS))

    def _unexpected(self, problem: Exception) -> str:
        if isinstance(problem, OSError) and problem.strerror:
            return (
                f"The machine refused: {cause_of(problem)}. If the disk is full, free some space (`arena prune` helps)."
            )
        logger.error("Unexpected error", exc_info=problem)
        log = self.services.credentials.own.home / "manager.log"
        return f"Arena hit an error of its own. Please report it, with {log}."


def _failure_of(problem: Exception) -> Failure | None:
    """None for a refusal, which the user fixes by asking differently."""
    if isinstance(problem, LaneFailure):
        return problem.failure
    return None if isinstance(problem, ArenaError) and not isinstance(problem, InternalError) else Failure.HARNESS


def _check_attempts(attempt: Attempt) -> None:
    if attempt.number > MAX_ATTEMPTS:
        raise LaneFailure(
            Failure.HARNESS, f"It was interrupted {MAX_ATTEMPTS} times. See its log, and manager.log in the home."
        )


def _notes(plan: Plan, request: Start, settings: Settings) -> dict[str, str]:
    asked = request.model_dump(mode="json")
    for name in ("challenge", "source") if isinstance(request, AddChallenges) else ("challenge",):
        if asked.get(name):
            asked[name] = without_credentials(asked[name])
    if "challenges" in asked:
        asked["challenges"] = list(map(without_credentials, asked["challenges"]))
    values: dict[notes.Note[Any], object] = {
        **plan.notes,
        notes.request(type(request)): asked,
        notes.SETTINGS: settings.model_dump(mode="json", exclude={"agents"}),  # an agent's `env` may hold anything
        notes.MODELS: {model.id: model for model in plan.models},
    }
    return {note.key: storable(value, settings.secrets) for note, value in values.items()}
