"""A run: `StoredRun` reads one from the database, and `Run` is one attempt at working on it."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import Metrics, PatchData, RunState, RunStateData
from arena_mcp.domain.events import (
    Details,
    Emit,
    Event,
    EventType,
    EvidenceEvent,
    LaneStartedEvent,
    PatchEvent,
    VerdictEvent,
)
from arena_mcp.domain.requests import Limits, Start
from arena_mcp.domain.results import LaneReport, LaneStatus
from arena_mcp.domain.text import count
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import Gateway, Model, ModelClient
from arena_mcp.runs import notes
from arena_mcp.runs.credentials import KEY_WAIT_SECONDS, RunCredentials
from arena_mcp.runs.notes import Note
from arena_mcp.runs.unsplit_patches import may_hold_left_out_changes, split_stored_patch
from arena_mcp.sandbox.trees import off_loop
from arena_mcp.settings import Settings
from arena_mcp.store import Attempt, RunRow, Store, new_event
from arena_mcp.store.log import storable
from arena_mcp.store.recorded_calls import StoredCalls
from arena_mcp.store.run_budget import StoredRunBudget

R = TypeVar("R", bound=Start, covariant=True)
T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    """What all runs of one manager share."""

    store: Store
    gateway: Gateway
    credentials: RunCredentials
    worker: str
    """This manager's id among those that share the database."""
    queue_lanes: Callable[[str, Iterable[int]], Awaitable[None]]


class StoredRun(Generic[R]):
    def __init__(self, store: Store, row: RunRow, request: R) -> None:
        self.store = store
        self.row = row
        self.id = row.id
        self.request = request

    async def lanes(self) -> list[LaneStatus]:
        return await self.store.lanes(self.id)

    async def events(self, *types: EventType, lane: int | None = None) -> list[Event]:
        return [event async for event in self.store.replay(self.id, lane=lane, types=types)]

    async def evidence(self, kind: type[T]) -> list[T]:
        events = await self.events(EventType.EVIDENCE)
        return [event.data for event in events if isinstance(event, EvidenceEvent) and isinstance(event.data, kind)]

    async def lane_reports(self) -> list[LaneReport]:
        """The patch and the verdict of each lane's latest attempt."""
        patches = defaultdict[int, PatchData](PatchData)
        judgements: dict[int, Judgement] = {}
        for event in await self.events(EventType.LANE_STARTED, EventType.PATCH, EventType.VERDICT):
            match event:
                case LaneStartedEvent(lane=int(lane)):
                    patches[lane] = PatchData()
                case PatchEvent(lane=int(lane)):
                    patches[lane] = event.data
                case VerdictEvent(lane=int(lane)):
                    judgements[lane] = event.data
        reports = [LaneReport.of(s, patches[s.lane].patch, judgements.get(s.lane)) for s in await self.lanes()]
        for report in reports:
            report.left_out_patch = patches[report.lane].left_out_patch or ""
            if not report.left_out_patch and may_hold_left_out_changes(report):
                await self._split_patch(report)
        return reports

    async def _split_patch(self, report: LaneReport) -> None:
        name = report.challenge or "" if self.row.kind == "tournament" else ""
        challenge = await self.find_note(notes.challenge(name))
        expected = await self.find_note(notes.expected_tests(name))
        if challenge and expected and challenge.repo.is_dir():
            await off_loop(split_stored_patch, report, challenge, expected)

    async def lane_report(self, lane: int) -> LaneReport:
        """For a lane that the run is known to have. Its `patch` is the one for a user to take."""
        return (await self.lane_reports())[lane - 1]

    async def find_note(self, note: Note[T]) -> T | None:
        stored = await self.store.note(self.id, note.key)
        return None if stored is None else note.parse(stored)

    async def note(self, note: Note[T]) -> T:
        """A note that the run is known to have."""
        if (value := await self.find_note(note)) is None:
            raise just_deleted(self.id)
        return value

    async def models(self) -> dict[str, Model]:
        return await self.note(notes.MODELS)


class Run(StoredRun[R]):
    """Only the latest attempt can write: the store drops whatever an earlier one still sends."""

    def __init__(self, services: Services, row: RunRow, request: R, settings: Settings, attempt: Attempt) -> None:
        super().__init__(services.store, row, request)
        self.services = services
        self.settings = settings
        self.attempt = attempt
        self._phase: str | None = None
        self._budget: StoredRunBudget | None = None
        self._secrets = settings.secrets
        self.recorded_calls = StoredCalls(self.store, attempt, lambda: self._secrets)

    @property
    def limits(self) -> Limits:
        assert isinstance(self.request, Limits)
        return self.request

    def emit(self, type: EventType, message: str = "", /, **details: Unpack[Details]) -> None:
        """Log an event that belongs to no lane."""
        self._phase = details.pop("phase", self._phase)
        self.append(type, message, phase=self._phase, **details)

    def append(self, type: EventType, message: str, **fields: Any) -> None:
        self.store.log.append(self.attempt, new_event(type, message, secrets=self._secrets, **fields))

    def set_state(self, state: RunState, message: str) -> None:
        self.emit(EventType.RUN_STATE, message, data=RunStateData(state=state))

    async def flush(self) -> None:
        """Wait until what was emitted is stored, so that reading the log shows it."""
        await self.store.log.flush(self.id)

    async def save_note(self, note: Note[T], value: T) -> None:
        await self.store.keep(self.attempt, note.key, storable(value, self._secrets))

    def require_origin(self) -> None:
        """Call before reading the user's folders or collections: on another machine, a name means something else."""
        if self.row.origin != self.services.worker:
            raise ArenaError("The machine that started this run stopped before it had read the code. Start it again.")

    async def prepare_models(self) -> None:
        """Download and start the models that need it and try their servers, before any lane's clock runs."""
        lanes = await self.lanes()
        done = {lane.model for lane in lanes if lane.kept_from} - {lane.model for lane in lanes if not lane.kept_from}
        gateway, models = self.services.gateway, [m for m in (await self.models()).values() if m.id not in done]
        for model in models:
            await gateway.prepare(model, self.settings, self.emit)
        to_try = await self._on_idle_servers(models)
        if silent := await gateway.find_silent(to_try, self.settings, self.limits, self.emit):
            await self.save_note(notes.SILENT_MODELS, silent)

    async def _on_idle_servers(self, models: list[Model]) -> list[Model]:
        """A trial call skips the queue for a server. A busy one could answer it late, or unload another run's model."""
        if not models or self.attempt.number > 1:  # After an interruption, the run's own lanes may be under way.
            return []
        busy: set[str | None] = set()
        for row in await self.store.active():
            if row.id != self.id and (stored := await self.store.note(row.id, notes.MODELS.key)):
                busy |= {model.base_url for model in notes.MODELS.parse(stored).values()}
        return [model for model in models if model.base_url not in busy]

    async def queue_lanes_and_wait(self, lanes: Iterable[int] | None = None) -> None:
        """Queue these lanes (default: all) in order, for any worker, and return when each has its verdict."""
        await self.flush()
        unjudged = await self.store.unjudged(self.id)
        wanted = sorted(unjudged) if lanes is None else [lane for lane in lanes if lane in unjudged]
        await self.services.queue_lanes(self.id, wanted)

        async def all_judged() -> bool:
            return (await self.store.unjudged(self.id)).isdisjoint(wanted)

        await self.store.signals.until(self.id, all_judged, None)

    def skip_lane(self, lane: int, judgement: Judgement) -> None:
        """Give a verdict to a lane that will not be started."""
        self.append(EventType.VERDICT, judgement.reason, lane=lane, data=judgement)

    @asynccontextmanager
    async def model_client(
        self,
        model: Model,
        limits: Limits,
        clock: Clock,
        emit: Emit,
        spent: Metrics | None = None,
        *,
        interrupted: Metrics | None = None,
        resumable: bool = False,
    ) -> AsyncIterator[ModelClient]:
        """A metered client for a model, under these limits and the run's total cost cap.

        A `resumable` client records its replies, and replays those of earlier attempts.
        """
        if problem := (await self.find_note(notes.SILENT_MODELS) or {}).get(model.id):
            raise LaneFailure(Failure.OUTAGE, problem)
        gateway, cap = self.services.gateway, limits.max_total_cost_usd
        if cap and not self._budget:  # Clients that are open at once share it, since it sets the attempt's one row.
            self._budget = StoredRunBudget(self.store.database, self.attempt, cap)
        with clock.waiting():
            # A worker that lacks the key gives the lane back, since another may have it.
            timeout = None if self.row.origin == self.services.worker else KEY_WAIT_SECONDS
            self.settings = await self.services.credentials.with_key(self.settings, model.provider, emit, timeout)
            self._secrets = self.settings.secrets
            await gateway.prepare(model, self.settings, emit)
        calls = self.recorded_calls if resumable else None
        async with gateway.open(
            model, self.settings, limits, emit, clock, self._budget, spent, interrupted=interrupted, calls=calls
        ) as client:
            yield client


async def refuse_if_full(store: Store, lanes: int, settings: Settings) -> None:
    backlog = await store.backlog()
    if backlog + lanes > settings.max_queued_lanes:
        raise ArenaError(
            f"This run has {count(lanes, 'lane')} and {backlog:,} are waiting, over the limit of "
            f"{settings.max_queued_lanes:,}. Start a smaller run, wait, or raise ARENA_MAX_QUEUED_LANES."
        )


def just_deleted(run_id: str) -> ArenaError:
    return ArenaError(f'The run "{run_id}" has just been deleted. list_races shows those that remain.')
