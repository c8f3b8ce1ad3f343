"""What workers on a shared database know of each other: who is alive, and who is next at a model server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import sqlalchemy as sa

from arena_mcp.store.database import Database, DatabaseUnavailable, lock
from arena_mcp.store.tables import tickets, workers

# Machines' clocks differ, so only the database's is used.
NOW = sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)


class WorkerRegistry:
    def __init__(self, database: Database, worker: str) -> None:
        self._database = database
        self._worker = worker
        self._held: set[int] = set()
        self._lock = asyncio.Lock()

    async def heartbeat(self, timeout: float) -> list[str]:
        """Say that this worker lives, and name those that have not said so for `timeout` seconds."""
        async with self._lock:
            return await self._database.run(partial(self._heartbeat, timeout, list(self._held)))

    async def remove(self, dead: list[str], timeout: float) -> None:
        """Forget workers whose lanes have moved, unless they have woken since."""

        def work(connection: sa.Connection) -> None:
            connection.execute(workers.delete().where(workers.c.id.in_(dead), workers.c.seen_at < NOW - timeout))
            connection.execute(tickets.delete().where(tickets.c.worker.not_in(sa.select(workers.c.id))))

        await self._database.run(work)

    async def leave(self) -> None:
        """Let the others take over at once."""
        await self._database.run(
            lambda c: c.execute(workers.update().where(workers.c.id == self._worker), {"seen_at": 0})
        )

    @asynccontextmanager
    async def hold(self, key: str, limit: int) -> AsyncIterator[None]:
        """One of the server's `limit` slots, first come, first served."""
        number = await self._ticket(key)
        try:
            while (place := await self._place(key, number)) is None or place >= limit:
                if place is None:  # it was presumed dead while paused, so it queues again
                    self._held.discard(number)
                    number = await self._ticket(key)
                await asyncio.sleep(0.03)
            yield
        finally:
            self._held.discard(number)
            with suppress(DatabaseUnavailable):  # the next heartbeat clears it
                await self._database.run(lambda c: c.execute(tickets.delete().where(tickets.c.number == number)))

    async def _ticket(self, key: str) -> int:
        def work(connection: sa.Connection) -> int:
            lock(connection, key)  # so that tickets become visible in the order of their numbers
            insert = tickets.insert().values(server=key, worker=self._worker).returning(tickets.c.number)
            return int(connection.execute(insert).scalar_one())

        while True:
            with suppress(DatabaseUnavailable):
                async with self._lock:
                    self._held.add(number := await self._database.run(work))
                return number
            await asyncio.sleep(1)

    async def _place(self, key: str, number: int) -> int | None:
        query = sa.select(tickets.c.number).where(tickets.c.server == key, tickets.c.number <= number)
        try:
            ahead = await self._database.run(lambda connection: connection.scalars(query).all())
        except DatabaseUnavailable:
            return None
        return len(ahead) - 1 if number in ahead else None

    def _heartbeat(self, timeout: float, held: list[int], connection: sa.Connection) -> list[str]:
        if not connection.execute(workers.update().where(workers.c.id == self._worker).values(seen_at=NOW)).rowcount:
            connection.execute(workers.insert().values(id=self._worker, seen_at=NOW))
        connection.execute(tickets.delete().where(tickets.c.worker == self._worker, tickets.c.number.not_in(held)))
        return list(connection.scalars(sa.select(workers.c.id).where(workers.c.seen_at < NOW - timeout)))
