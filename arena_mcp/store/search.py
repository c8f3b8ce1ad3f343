"""What the `challenge` and `label` filters of the history and the leaderboard select."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from arena_mcp.domain.requests import ListRaces
from arena_mcp.domain.text import matching
from arena_mcp.store.database import Database
from arena_mcp.store.store import RunRow, Store
from arena_mcp.store.tables import lanes, runs

Groups = Mapping[str, Collection[str]]
"""The ids of the challenges in each collection."""
NO_GROUPS: Groups = {}


@dataclass(frozen=True)
class RunNames:
    number: int
    id: str
    kind: str
    label: str | None
    challenges: set[str]
    """What the run is listed under, and for a tournament each challenge that it has lanes for."""


def matching_challenges(wanted: str, played: Collection[str], groups: Groups) -> set[str]:
    """A collection stands for its challenges. An id in the catalog is exact even if nobody has played it."""
    found = matching(wanted, {*played, *groups, *(id for ids in groups.values() for id in ids)})
    return found.union(*(groups.get(name, ()) for name in found))


async def filtered_runs(store: Store, request: ListRaces, groups: Groups, limit: int) -> list[RunRow]:
    """Newest first, from the request's cursor on."""
    if not request.challenge and not request.label:
        return await store.history(before=request.cursor, limit=limit, kind=request.kind)
    everything = found = await _run_names(store.database, with_lanes=bool(request.challenge))
    if request.challenge:
        played = {name for run in everything for name in run.challenges}
        challenges = matching_challenges(request.challenge, played, groups)
        found = [run for run in found if not run.challenges.isdisjoint(challenges)]
    if request.label:
        labels = matching(request.label, {run.label for run in everything if run.label})
        found = [run for run in found if run.label in labels]
    found = [run for run in found if request.kind in (None, run.kind) and not 0 < request.cursor <= run.number]
    return [row for run in found[:limit] if (row := await store.run(run.id))]


async def _run_names(database: Database, *, with_lanes: bool) -> list[RunNames]:
    """Of every run that is not private, newest first. Reading the tournaments' lanes is the slow part."""
    listed = sa.select(runs.c.number, runs.c.id, runs.c.kind, runs.c.label, runs.c.challenge)
    listed = listed.where(runs.c.expires_at.is_(None)).order_by(runs.c.number.desc())
    statuses = sa.select(lanes.c.run_id, lanes.c.status).join(runs, runs.c.id == lanes.c.run_id)

    def work(connection: sa.Connection) -> list[RunNames]:
        played: dict[str, set[str]] = defaultdict(set)
        if with_lanes:
            for lane in connection.execute(statuses.where(runs.c.kind == "tournament")):
                played[lane.run_id].add(json.loads(lane.status).get("challenge") or "")
        return [
            RunNames(row.number, row.id, row.kind, row.label, {row.challenge or "", *played[row.id]} - {""})
            for row in connection.execute(listed)
        ]

    return await database.run(work, long_read=True)
