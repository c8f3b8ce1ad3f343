"""The cached statuses of lanes that were judged before Arena recorded causes and patch sizes."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from arena_mcp.domain.results import LaneStatus
from arena_mcp.store.database import Database
from arena_mcp.store.log import lane_row
from arena_mcp.store.tables import lanes, notes, runs

COMPLETED = {"run_id": "", "name": "older_lanes_completed", "value": "true"}
"""A note that belongs to no run."""


async def are_completed(database: Database) -> bool:
    query = notes.select().filter_by(**COMPLETED)
    return await database.run(lambda connection: connection.execute(query).first()) is not None


async def mark_completed(database: Database) -> None:
    with suppress(sa.exc.IntegrityError):  # Another worker was first.
        await database.run(lambda connection: connection.execute(notes.insert(), COMPLETED))


async def find(database: Database) -> dict[str, list[LaneStatus]]:
    """By run. Every lane that is scored today has a cause or a size."""
    query = (
        sa.select(lanes.c.run_id, lanes.c.status)
        .join(runs, runs.c.id == lanes.c.run_id)
        .where(runs.c.kind.in_(["race", "tournament"]), lanes.c.verdict.in_(["solved", "failed", "suspect"]))
        .where(~lanes.c.status.contains('"cause":'), ~lanes.c.status.contains('"files_changed":'))
    )
    found = defaultdict(list)
    for row in await database.run(lambda connection: connection.execute(query).all(), long_read=True):
        found[row.run_id].append(LaneStatus.model_validate_json(row.status))
    return found


async def replace(database: Database, run_id: str, statuses: Sequence[LaneStatus]) -> None:
    update = lanes.update().where(lanes.c.run_id == run_id, lanes.c.lane == sa.bindparam("which"))
    rows = [{"which": status.lane, **lane_row(status)} for status in statuses]
    await database.run(lambda connection: connection.execute(update, rows))
