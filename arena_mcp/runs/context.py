"""What a kind of run works with: a `Record` to read, a `Run` to conduct, a `Lane` to play."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, Unpack

from arena_mcp.domain.blame import Failure, Fault
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Details, Event, EventType, Metrics
from arena_mcp.domain.requests import Limits, Start
from arena_mcp.domain.results import LaneStatus, RunState
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import Gateway, Line, Model
from arena_mcp.runs.engine import Engine
from arena_mcp.runs.keyring import Keyring
from arena_mcp.settings import Settings
from arena_mcp.store import Attempt, RunRow, Store, draft
from arena_mcp.store.log import storable
from arena_mcp.store.purse import Purse

R = TypeVar("R", bound=Start, covariant=True)

KEYLESS_SECONDS = 10


@dataclass(frozen=True)
class Services:
    """The one of each that a manager has."""

    store: Store
    gateway: Gateway
    engine: Engine
    keyring: Keyring


class Record(Generic[R]):
    def __init__(self, store: Store, row: RunRow, request: R) -> None:
        self.store = store
        self.row = row
        self.id = row.id
        self.request = request

    async def lanes(self) -> list[LaneStatus]:
        return await self.store.lanes(self.id)

    async def events(self, *types: EventType, lane: int | None = None) -> list[Event]:
        return [event async for event in self.store.replay(self.id, lane=lane, types=types)]

    async def recall(self, name: str) -> Any:
        """What the plan or `remember` kept under this name, as JSON data, or None."""
        return await self.store.note(self.id, name)

    async def models(self) -> dict[str, Model]:
        """The models of the run's seats, by id."""
        return {name: Model.model_validate(model) for name, model in (await self.recall("models")).items()}


class Run(Record[R]):
    def __init__(self, services: Services, row: RunRow, request: R, settings: Settings, attempt: Attempt) -> None:
        super().__init__(services.store, row, request)
        self.services = services
        self.settings = settings
        self.attempt = attempt
        self.phase: str | None = None
        self._secrets = settings.secrets

    def emit(self, type: EventType, message: str = "", /, **details: Unpack[Details]) -> None:
        self.phase = details.pop("phase", self.phase)
        self._append(type, message, phase=self.phase, **details)

    def enter(self, state: RunState, message: str) -> None:
        self.emit(EventType.RUN_STATE, message, data={"state": state})

    async def flush(self) -> None:
        """Wait until what was emitted is stored, so that reading the log shows it."""
        await self.store.log.flush(self.id)

    async def remember(self, name: str, value: Any) -> None:
        """Keep JSON data or a model where a restarted conductor and every lane can `recall` it."""
        await self.store.keep(self.attempt, name, storable(value, self._secrets))

    def require_origin(self) -> None:
        """Call before reading the user's folders or collections: on another machine, a name means something else."""
        if self.row.origin != self.services.engine.worker:
            raise ArenaError("The machine that started this run stopped before it had read the code. Start it again.")

    async def prepare_models(self) -> None:
        """Download and start what needs it, before any lane's clock runs."""
        for model in (await self.models()).values():
            await self.services.gateway.prepare(model, self.settings, self.emit)

    async def play(self, lanes: Iterable[int] | None = None) -> None:
        """Queue these lanes (default: all) in order, and return when each has its verdict."""
        await self.flush()
        unjudged = await self.store.unjudged(self.id)
        wanted = sorted(unjudged) if lanes is None else [lane for lane in lanes if lane in unjudged]
        await self.services.engine.start(self.id, wanted)

        async def all_judged() -> bool:
            return (await self.store.unjudged(self.id)).isdisjoint(wanted)

        await self.store.signals.until(self.id, all_judged, None)

    def rule(self, lane: int, judgement: Judgement) -> None:
        """Give a verdict to a lane that will not be played."""
        self._append(EventType.VERDICT, judgement.reason, lane=lane, data=judgement)

    @asynccontextmanager
    async def line(self, model: Model, clock: Clock, spent: Metrics | None = None) -> AsyncIterator[Line]:
        """A metered way to a model, under the run's limits and its total cap."""
        limits = self.request
        assert isinstance(limits, Limits)
        cap = limits.max_total_cost_usd
        purse = Purse(self.store.database, self.attempt, cap) if cap else None
        with clock.waiting():
            # A worker that lacks the key gives the lane back, since another may have it.
            patience = None if self.row.origin == self.services.engine.worker else KEYLESS_SECONDS
            self.settings = await self.services.keyring.with_key(self.settings, model.provider, self.emit, patience)
            self._secrets = self.settings.secrets
            await self.services.gateway.prepare(model, self.settings, self.emit)
        async with self.services.gateway.open(model, self.settings, limits, self.emit, clock, purse, spent) as line:
            yield line

    def _append(self, type: EventType, message: str, **fields: Any) -> None:
        self.store.log.append(self.attempt, draft(type, message, secrets=self._secrets, **fields))


class Lane(Run[R]):
    """Its events carry its number, its phase and its working time. The clock runs only inside `work`."""

    def __init__(
        self, services: Services, row: RunRow, request: R, settings: Settings, attempt: Attempt, seat: LaneStatus
    ) -> None:
        super().__init__(services, row, request, settings, attempt)
        self.seat = seat
        self.number = seat.lane
        self.phase = "starting"
        self.metrics = Metrics()
        self.clock = Clock()
        self._off_the_clock = ExitStack()
        self._off_the_clock.enter_context(self.clock.waiting())

    def emit(self, type: EventType, message: str = "", /, **details: Unpack[Details]) -> None:
        self.phase = details.pop("phase", self.phase)
        if metrics := details.get("metrics"):
            self.metrics = metrics
        seconds = round(self.clock.seconds, 3)
        self._append(type, message, lane=self.number, phase=self.phase, seconds=seconds, **details)

    @asynccontextmanager
    async def model(self) -> AsyncIterator[Line | None]:
        """A line to the seat's model, which goes on from what the lane has used. None for a seat without one."""
        if self.seat.model is None:
            yield None
            return
        spent = self.metrics if self.metrics.model_calls else None
        line = None
        try:
            async with self.line((await self.models())[self.seat.model], self.clock, spent) as line:
                yield line
        finally:
            if line:  # closing it counts the calls that were cut off
                self.metrics = line.metrics

    async def work(self, job: Coroutine[Any, Any, object], line: Line | None) -> Fault | None:
        """Run the entrant's part on the clock. Returns what ended it early, if anything did."""
        assert isinstance(self.request, Limits)
        self._off_the_clock.close()
        try:
            return await within_limits(self.clock, self.request.timeout_seconds, job, line)
        finally:
            self._off_the_clock.enter_context(self.clock.waiting())


async def within_limits(
    clock: Clock, limit: float, job: Coroutine[Any, Any, object], line: Line | None
) -> Fault | None:
    """Returns what ended the job early: its time, its line to the model, or a fault of its own."""
    working = asyncio.create_task(job)
    tasks = [working, *([asyncio.create_task(line.ended.wait())] if line else [])]
    try:
        while not any(task.done() for task in tasks) and (left := limit - clock.seconds) > 0:
            await asyncio.wait(tasks, timeout=max(left, 0.01), return_when=asyncio.FIRST_COMPLETED)
    finally:
        in_time = working.done()
        for task in tasks:
            task.cancel()
        with clock.waiting():
            await asyncio.gather(*tasks, return_exceptions=True)
    if line and line.fault:
        return line.fault
    if not in_time and line and (outage := line.stalled(limit)):
        return outage
    if not in_time:
        return Fault(Failure.OUT_OF_TIME, f"It used its {limit:g} seconds (timeout_seconds).")
    try:
        working.result()
    except Fault as fault:
        return fault
    return None


def blamed(fault: Fault) -> Judgement:
    """The verdict on a lane that a fault ended with nothing to judge."""
    return Judgement(verdict="failed" if fault.blame.counts else "unscored", reason=str(fault), failure=fault.failure)
