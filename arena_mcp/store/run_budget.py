"""A run's total money cap, kept in the database so that it holds across restarts and workers."""

import asyncio
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.results import LaneStatus
from arena_mcp.store.database import Database
from arena_mcp.store.log import Attempt, open_run
from arena_mcp.store.tables import attempts, lanes

CRUMB = 1e-12
"""What sums of floats leave behind."""


class Balance(NamedTuple):
    reserved_usd: float
    spent_usd: float


def cost_in_flight(connection: sa.Connection, run_id: str, lane: int) -> float:
    """What an interrupted attempt may be billed for beyond what it recorded: one average call, if any was under way.

    Its reservation assumes the longest reply allowed, and so is many times the likely bill.
    """
    reserved = sa.select(attempts.c.reserved_usd).where(attempts.c.run_id == run_id, attempts.c.lane == lane)
    status = sa.select(lanes.c.status).where(lanes.c.run_id == run_id, lanes.c.lane == lane)
    if not (most := connection.scalar(reserved)) or not (stored := connection.scalar(status)):
        return 0.0
    used = LaneStatus.model_validate_json(stored)
    return min(float(most), (used.cost_usd or 0.0) / max(used.model_calls, 1))


class StoredRunBudget:
    """It waits out a database that is away, since an error here would pass for the agent's own."""

    def __init__(self, database: Database, attempt: Attempt, cap_usd: float) -> None:
        self._database = database
        self._attempt = attempt
        self._cap = cap_usd
        self._turn = asyncio.Lock()
        self._balance: Balance | None = None

    async def reserve(self, usd: float) -> None:
        """Set aside a call's worst case, waiting if only other calls in flight stand in the way."""
        while not await self._change(usd, 0):
            await asyncio.sleep(0.05)

    async def settle(self, reserved: float, spent: float) -> None:
        await asyncio.shield(self._change(-reserved, spent))

    async def remaining(self) -> float:
        spent, _ = await self._database.persist(self._totals)
        return max(0.0, self._cap - spent)

    async def _change(self, reserved: float, spent: float) -> bool:
        """The row is set, not added to, so a write whose answer was lost can be made again."""
        async with self._turn:
            before = self._balance or await self._database.persist(self._read)
            after = Balance(before.reserved_usd + reserved, before.spent_usd + spent)
            done = await self._database.persist(partial(self._write, before, after))
            self._balance = after if done else before
            return done

    def _read(self, connection: sa.Connection) -> Balance:
        row = connection.execute(sa.select(attempts.c.reserved_usd, attempts.c.spent_usd).where(self._mine)).first()
        return Balance(*row) if row else Balance(0, 0)

    def _write(self, before: Balance, after: Balance, connection: sa.Connection) -> bool:
        if (wanted := after.reserved_usd - before.reserved_usd) > 0:
            open_run(connection, self._attempt.run_id)
            spent, reserved = self._totals(connection)
            if spent + wanted > self._cap + CRUMB:
                raise LaneFailure(
                    Failure.RUN_BUDGET,
                    f"The run has spent ${spent:.4f} of its ${self._cap:g}, too much for another call. "
                    "Raise max_total_cost_usd to let every lane finish.",
                )
            others = reserved - self._read(connection).reserved_usd
            if spent + others + after.reserved_usd > self._cap + CRUMB:
                return False
        connection.execute(attempts.update().where(self._mine), after._asdict())
        return True

    @property
    def _mine(self) -> sa.ColumnElement[bool]:
        attempt = self._attempt
        return sa.and_(
            attempts.c.run_id == attempt.run_id, attempts.c.lane == attempt.lane, attempts.c.number == attempt.number
        )

    def _totals(self, connection: sa.Connection) -> tuple[float, float]:
        """Spent and reserved. What a judged lane still has reserved will never be settled, so it counts as spent."""
        same_lane = (lanes.c.run_id == attempts.c.run_id) & (lanes.c.lane == attempts.c.lane)
        live = sa.case((lanes.c.verdict.is_(None), attempts.c.reserved_usd), else_=0.0)
        query = sa.select(sa.func.sum(attempts.c.spent_usd + attempts.c.reserved_usd - live), sa.func.sum(live))
        query = query.select_from(attempts.outerjoin(lanes, same_lane)).where(attempts.c.run_id == self._attempt.run_id)
        spent, reserved = connection.execute(query).one()
        return spent or 0.0, reserved or 0.0
