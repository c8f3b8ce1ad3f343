"""A run's total money cap, kept in the database so that it holds across restarts and workers."""

import asyncio
from functools import partial

import sqlalchemy as sa

from arena_mcp.domain.blame import Failure, Fault
from arena_mcp.store.database import Database
from arena_mcp.store.log import Attempt, open_run
from arena_mcp.store.tables import attempts, lanes

CRUMB = 1e-12
"""What sums of floats leave behind."""


class Purse:
    def __init__(self, database: Database, attempt: Attempt, cap_usd: float) -> None:
        self._database = database
        self._attempt = attempt
        self._cap = cap_usd

    async def reserve(self, usd: float) -> None:
        """Set aside a call's worst case, waiting if only other calls in flight stand in the way."""
        while not await self._database.run(partial(self._reserve, usd)):
            await asyncio.sleep(0.05)

    async def settle(self, reserved: float, spent: float) -> None:
        await asyncio.shield(self._database.run(partial(self._change, -reserved, spent)))

    async def remaining(self) -> float:
        spent, _ = await self._database.run(self._totals)
        return max(0.0, self._cap - spent)

    def _reserve(self, usd: float, connection: sa.Connection) -> bool:
        open_run(connection, self._attempt.run_id)
        spent, reserved = self._totals(connection)
        if spent + usd > self._cap + CRUMB:
            raise Fault(
                Failure.RUN_BUDGET,
                f"The run has spent ${spent:.4f} of its ${self._cap:g}, too much for another call. "
                "Raise max_total_cost_usd to let every lane finish.",
            )
        fits = spent + reserved + usd <= self._cap + CRUMB
        if fits:
            self._change(usd, 0, connection)
        return fits

    def _totals(self, connection: sa.Connection) -> tuple[float, float]:
        """Spent and reserved. What a judged lane still has reserved will never be settled, so it counts as spent."""
        same_lane = (lanes.c.run_id == attempts.c.run_id) & (lanes.c.lane == attempts.c.lane)
        live = sa.case((lanes.c.verdict.is_(None), attempts.c.reserved_usd), else_=0.0)
        query = sa.select(sa.func.sum(attempts.c.spent_usd + attempts.c.reserved_usd - live), sa.func.sum(live))
        query = query.select_from(attempts.outerjoin(lanes, same_lane)).where(attempts.c.run_id == self._attempt.run_id)
        spent, reserved = connection.execute(query).one()
        return spent or 0.0, reserved or 0.0

    def _change(self, reserved: float, spent: float, connection: sa.Connection) -> None:
        run_id, lane, number = self._attempt.run_id, self._attempt.lane, self._attempt.number
        connection.execute(
            attempts.update()
            .where(attempts.c.run_id == run_id, attempts.c.lane == lane, attempts.c.number == number)
            .values(reserved_usd=attempts.c.reserved_usd + reserved, spent_usd=attempts.c.spent_usd + spent)
        )
