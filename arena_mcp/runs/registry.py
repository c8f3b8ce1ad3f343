"""The kinds of run."""

from typing import Any

from arena_mcp.domain.requests import RunKind
from arena_mcp.runs import notes
from arena_mcp.runs.arcade import Arcade
from arena_mcp.runs.audit.audit import Audit
from arena_mcp.runs.imports import Import
from arena_mcp.runs.kind import Kind
from arena_mcp.runs.race.race import Race
from arena_mcp.runs.run import StoredRun, just_deleted
from arena_mcp.runs.tournament.tournament import Tournament
from arena_mcp.store import RunRow, Store

KINDS: dict[RunKind, Kind[Any]] = {
    "race": Race(),
    "audit": Audit(),
    "arcade": Arcade(),
    "tournament": Tournament(),
    "import": Import(),
}


async def load_run(store: Store, row: RunRow) -> StoredRun[Any]:
    request = notes.request(KINDS[row.kind].request)
    stored = await store.note(row.id, request.key)
    if stored is None:
        raise just_deleted(row.id)
    return StoredRun(store, row, request.parse(stored))
