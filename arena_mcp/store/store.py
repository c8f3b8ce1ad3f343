"""Runs as the database holds them."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel

from arena_mcp.domain.blame import Failure
from arena_mcp.domain.event_data import RunState
from arena_mcp.domain.events import AnyEvent, Event, EventType, parse_event
from arena_mcp.domain.requests import RunKind
from arena_mcp.domain.results import ENDED, LaneStatus
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.store.database import Database, DatabaseUnavailable
from arena_mcp.store.kept_lanes import KeptLanes, copy_into, each_once
from arena_mcp.store.log import Attempt, EventLog, lane_added, lane_row, may_write, new_event, open_run, store_events
from arena_mcp.store.run_budget import cost_in_flight
from arena_mcp.store.signals import Signals
from arena_mcp.store.tables import attempts, challenge_archives, events, lanes, notes, runs

ACTIVE = runs.c.state.in_(["queued", "preparing", "running"])
OTHER_WORKERS_POLL_SECONDS = 0.05


class RunRow(BaseModel):
    id: str
    number: int = 0
    request_id: str | None = None
    kind: RunKind
    label: str | None = None
    challenge: str | None = None
    version: str
    origin: str
    created_at: float
    expires_at: float | None = None
    last_seq: int = 0
    state: RunState = "queued"
    summary: str | None = None
    """Set once the run has ended."""
    error: str | None = None
    failure: Failure | None = None
    winner: int | None = None
    isolation: str | None = None
    progress: str | None = None

    @property
    def ended(self) -> bool:
        return self.state in ENDED


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.signals = Signals()
        self.log = EventLog(database, self.signals)

    async def create(
        self,
        run: RunRow,
        statuses: Sequence[LaneStatus],
        kept: Mapping[str, str],
        opening: Sequence[Event],
        kept_lanes: KeptLanes | None = None,
    ) -> bool:
        """Store a new run with its lanes, notes and first events. False if its `request_id` is taken."""

        def work(connection: sa.Connection) -> None:
            connection.execute(runs.insert(), run.model_dump(exclude={"number"}))
            connection.execute(notes.insert(), [{"run_id": run.id, "name": k, "value": v} for k, v in kept.items()])
            store_events(connection, run.id, 0, opening)
            _insert_lanes(connection, run.id, statuses)
            if kept_lanes:
                copy_into(connection, run.id, len(opening), kept_lanes)

        try:
            await (self.database.run_long_write(work) if kept_lanes else self.database.run(work))
        except sa.exc.IntegrityError:
            return False
        return True

    async def add_lanes(self, by: Attempt, statuses: Sequence[LaneStatus]) -> None:
        """For a run that learns its lanes only after it has started."""

        def work(connection: sa.Connection) -> None:
            if (last_seq := open_run(connection, by.run_id)) is not None and may_write(connection, by):
                store_events(connection, by.run_id, last_seq, list(map(lane_added, statuses)))
                _insert_lanes(connection, by.run_id, statuses)

        await self.database.run(work)
        self.signals.fire(by.run_id, milestone=True)

    async def begin(self, run_id: str, lane: int) -> Attempt | None:
        """Supersede any earlier attempt. None if there is nothing left to do."""
        this = (attempts.c.run_id == run_id) & (attempts.c.lane == lane)

        def work(connection: sa.Connection) -> Attempt | None:
            verdict = sa.select(lanes.c.verdict).where(lanes.c.run_id == run_id, lanes.c.lane == lane)
            if open_run(connection, run_id) is None or connection.scalar(verdict):
                return None
            spent = attempts.c.spent_usd + cost_in_flight(connection, run_id, lane)
            later = attempts.update().where(this).values(number=attempts.c.number + 1, spent_usd=spent, reserved_usd=0)
            if connection.execute(later).rowcount:
                return Attempt(run_id, lane, connection.execute(sa.select(attempts.c.number).where(this)).scalar_one())
            first = {"run_id": run_id, "lane": lane, "number": 1, "spent_usd": 0, "reserved_usd": 0}
            connection.execute(attempts.insert(), first)
            return Attempt(run_id, lane, 1)

        return await self.database.run(work)

    async def superseded(self, held: Collection[Attempt]) -> set[Attempt]:
        """Those of the attempts that may no longer write."""
        live = sa.select(attempts.c.run_id, attempts.c.lane, attempts.c.number).join(
            runs, runs.c.id == attempts.c.run_id
        )
        rows = await self._all(live.where(ACTIVE, runs.c.id.in_({attempt.run_id for attempt in held})))
        return set(held) - {Attempt(*row) for row in rows}

    async def end(self, run_id: str, ending: Event, unjudged: Judgement, by: Attempt | None = None) -> None:
        """Close the log with `ending`, first giving `unjudged` to each lane that has no verdict."""

        def work(connection: sa.Connection) -> None:
            if (last_seq := open_run(connection, run_id)) is None or (by and not may_write(connection, by)):
                return
            waiting = sa.select(lanes.c.lane).where(lanes.c.run_id == run_id, lanes.c.verdict.is_(None))
            verdicts = [
                new_event(EventType.VERDICT, unjudged.reason, lane=lane, data=unjudged, at=ending.at)
                for lane in connection.scalars(waiting.order_by(lanes.c.lane))
            ]
            store_events(connection, run_id, last_seq, [*verdicts, ending])

        await self.database.run(work)
        self.signals.fire(run_id, milestone=True)

    async def delete(self, run_id: str) -> None:
        """Fragments stay in SQLite's files until `Database.scrub`."""

        def work(connection: sa.Connection) -> None:
            connection.execute(runs.delete().where(runs.c.id == run_id))
            for table in (events, lanes, attempts, notes, challenge_archives):
                connection.execute(table.delete().where(table.c.run_id == run_id))

        await self.database.run_long_write(work)
        self.signals.fire(run_id, milestone=True)

    async def run(self, run_id: str) -> RunRow | None:
        return next(iter(await self._runs(runs.select().where(runs.c.id == run_id))), None)

    async def requested(self, request_id: str) -> RunRow | None:
        return next(iter(await self._runs(runs.select().where(runs.c.request_id == request_id))), None)

    async def active(self) -> list[RunRow]:
        return await self._runs(runs.select().where(ACTIVE))

    async def expired(self) -> list[RunRow]:
        return await self._runs(runs.select().where(runs.c.expires_at < time.time()))

    async def private(self, origin: str) -> list[RunRow]:
        """The private runs that were started on this worker, newest first. A database may be shared with others."""
        query = runs.select().where(runs.c.expires_at > time.time(), runs.c.origin == origin)
        return await self._runs(query.order_by(runs.c.number.desc()))

    async def history(self, *, before: int = 0, limit: int | None = None, **equal: str | None) -> list[RunRow]:
        """Runs that are not private, newest first. `equal` may give kind, challenge and label."""
        # Written so that the planner walks the runs in order rather than this column's index.
        public = sa.func.coalesce(runs.c.expires_at, 0) == 0
        query = runs.select().where(public, *(runs.c[name] == value for name, value in equal.items() if value))
        query = query.where(runs.c.number < before) if before else query
        return await self._runs(query.order_by(runs.c.number.desc()).limit(limit))

    async def lanes(self, run_id: str, only: int | None = None) -> list[LaneStatus]:
        query = sa.select(lanes.c.status).where(lanes.c.run_id == run_id).order_by(lanes.c.lane)
        rows = await self._all(query if only is None else query.where(lanes.c.lane == only))
        return [LaneStatus.model_validate_json(row.status) for row in rows]

    async def unjudged(self, run_id: str) -> set[int]:
        rows = await self._all(sa.select(lanes.c.lane).where(lanes.c.run_id == run_id, lanes.c.verdict.is_(None)))
        return {row.lane for row in rows}

    async def backlog(self) -> int:
        """Lanes of all runs that still need a verdict."""
        waiting = lanes.c.run_id.in_(sa.select(runs.c.id).where(ACTIVE)) & lanes.c.verdict.is_(None)
        return int((await self._all(sa.select(sa.func.count()).select_from(lanes).where(waiting)))[0][0])

    async def judged_lanes(self, kinds: Collection[str]) -> list[tuple[str, LaneStatus]]:
        """The run's id and the status of every lane with a verdict, in runs of these kinds that are not private.

        A lane that extensions kept is given once, with the oldest run that still has it.
        """
        query = sa.select(lanes.c.run_id, lanes.c.status).join(runs, runs.c.id == lanes.c.run_id)
        query = query.where(runs.c.kind.in_(kinds), runs.c.expires_at.is_(None), lanes.c.verdict.is_not(None))

        def work(connection: sa.Connection) -> list[tuple[str, LaneStatus]]:
            rows = connection.execute(query.order_by(runs.c.number, lanes.c.lane))
            return each_once((row.run_id, LaneStatus.model_validate_json(row.status)) for row in rows)

        return await self.database.run(work, long_read=True)

    async def events(
        self, run_id: str, *, after: int = 0, limit: int, lane: int | None = None, types: Collection[str] = ()
    ) -> list[Event]:
        """For passing on to a client: `data` is left as it was stored."""
        return [Event.model_validate_json(body) for body in await self._event_bodies(run_id, after, limit, lane, types)]

    async def replay(
        self, run_id: str, *, lane: int | None = None, types: Collection[str] = ()
    ) -> AsyncIterator[AnyEvent]:
        """Every such event, typed. They are read a batch at a time, so that a long log never holds up the loop."""
        after = 0
        while batch := [parse_event(body) for body in await self._event_bodies(run_id, after, 1000, lane, types)]:
            for event in batch:
                yield event
            after = batch[-1].seq
            await asyncio.sleep(0)

    async def note(self, run_id: str, name: str) -> Any:
        rows = await self._all(sa.select(notes.c.value).where(notes.c.run_id == run_id, notes.c.name == name))
        return json.loads(rows[0].value) if rows else None

    async def keep(self, attempt: Attempt, name: str, value: str) -> None:
        def work(connection: sa.Connection) -> None:
            if open_run(connection, attempt.run_id) is not None and may_write(connection, attempt):
                connection.execute(notes.delete().where(notes.c.run_id == attempt.run_id, notes.c.name == name))
                connection.execute(notes.insert(), {"run_id": attempt.run_id, "name": name, "value": value})

        await self.database.run(work)

    async def follow_other_workers(self) -> None:
        """Pass on, for as long as this runs, the changes that other machines make to watched runs."""
        seen: dict[str, int] = {}
        while True:
            await asyncio.sleep(OTHER_WORKERS_POLL_SECONDS)
            if watched := self.signals.watched:
                with suppress(DatabaseUnavailable):
                    rows = await self._all(sa.select(runs.c.id, runs.c.last_seq).where(runs.c.id.in_(watched)))
                    before, seen = seen, {row.id: row.last_seq for row in rows}
                    for run_id in watched:
                        if before.get(run_id) != seen.get(run_id):
                            self.signals.fire(run_id, milestone=True)

    async def _event_bodies(
        self, run_id: str, after: int, limit: int, lane: int | None, types: Collection[str]
    ) -> list[str]:
        query = sa.select(events.c.body).where(events.c.run_id == run_id, events.c.seq > after)
        query = query.where(events.c.lane == lane) if lane else query
        query = query.where(events.c.type.in_(list(map(str, types)))) if types else query
        return [row.body for row in await self._all(query.order_by(events.c.seq).limit(limit))]

    async def _runs(self, query: sa.Executable) -> list[RunRow]:
        return [RunRow.model_validate(row._asdict()) for row in await self._all(query)]

    async def _all(self, query: sa.Executable) -> Sequence[sa.Row[*tuple[Any, ...]]]:
        return await self.database.run(lambda connection: connection.execute(query).all())


def _insert_lanes(connection: sa.Connection, run_id: str, statuses: Sequence[LaneStatus]) -> None:
    if statuses:
        connection.execute(lanes.insert(), [{"run_id": run_id, "lane": s.lane, **lane_row(s)} for s in statuses])
