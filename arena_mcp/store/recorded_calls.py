"""The model calls that a lane replays if it is interrupted. They are notes, kept until the lane has its verdict.

Events leave out what only the provider can read, such as signed thinking, so the log alone would not be enough.
"""

import itertools
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import sqlalchemy as sa

from arena_mcp.store.database import Database, DatabaseUnavailable
from arena_mcp.store.log import Attempt, may_write, open_run, storable
from arena_mcp.store.store import Store
from arena_mcp.store.tables import notes

PREFIX = "call:"


async def forget_calls(database: Database, run_id: str) -> None:
    """For a run that was ended before its lanes were."""
    delete = notes.delete().where(notes.c.run_id == run_id, notes.c.name.startswith(PREFIX))
    with suppress(DatabaseUnavailable):  # They are deleted with the run in any case.
        await database.run_long_write(lambda connection: connection.execute(delete))


class StoredCalls:
    """It waits out a database that is away, since an error here would pass for the agent's own."""

    def __init__(self, store: Store, attempt: Attempt, secrets: Callable[[], Iterable[str]]) -> None:
        self._store = store
        self._attempt = attempt
        self._secrets = secrets
        self._prefix = f"{PREFIX}{attempt.lane}:"
        self._numbers = itertools.count(1)
        self._may_have_any = attempt.number > 1

    async def load(self) -> list[dict[str, Any]]:
        if self._attempt.number == 1:
            return []
        query = sa.select(notes.c.value).where(self._of_lane).order_by(notes.c.name)
        values = await self._store.database.persist(lambda connection: connection.scalars(query).all())
        return [json.loads(value) for value in values]

    async def save(self, call: dict[str, Any]) -> None:
        name = f"{self._prefix}{self._attempt.number:03}:{next(self._numbers):07}"
        self._may_have_any = True
        # The event with the call's cost goes first, or a crash in between would make the call look free.
        await self._store.log.flush(self._attempt.run_id)
        with suppress(sa.exc.IntegrityError):  # A commit succeeded, and its answer was lost.
            await self._store.database.persist(partial(self._insert, name, storable(call, self._secrets())))

    async def forget(self) -> None:
        if self._may_have_any:
            with suppress(DatabaseUnavailable):  # They are deleted with the run in any case.
                await self._store.database.run(self._delete)

    @property
    def _of_lane(self) -> sa.ColumnElement[bool]:
        return sa.and_(notes.c.run_id == self._attempt.run_id, notes.c.name.startswith(self._prefix))

    def _insert(self, name: str, value: str, connection: sa.Connection) -> None:
        if open_run(connection, self._attempt.run_id) is not None and may_write(connection, self._attempt):
            connection.execute(notes.insert(), {"run_id": self._attempt.run_id, "name": name, "value": value})

    def _delete(self, connection: sa.Connection) -> None:
        if may_write(connection, self._attempt):
            connection.execute(notes.delete().where(self._of_lane))
