"""A run as one HTML file that replays with no server."""

import asyncio
from typing import Any

from arena_mcp.domain.operations import Caller
from arena_mcp.web.bundle import standalone

BATCH = 5000
NO_LANES: dict[str, Any] = {"lanes": []}
"""The page builds lanes from the events, and a tournament's lanes would make up most of its report."""


async def export_html(caller: Caller, run_id: str) -> str:
    status = await caller.call("race_status", {"run_id": run_id})
    run_id = status["run_id"]
    # A tournament's token-by-token stream would dwarf the rest, and each whole reply is an event too.
    events = await _events(caller, run_id, [] if status["kind"] == "tournament" else ["all"])
    report = await caller.call("get_report", {"run_id": run_id}) | NO_LANES
    # The link holds a key, and the file is meant to be shared.
    status |= NO_LANES | {"dashboard_url": None}
    title = f"{status.get('challenge') or run_id} · Arena {status['kind']}"
    return await asyncio.to_thread(
        standalone, title, "js/export.js", {"status": status, "events": events, "report": report}
    )


async def _events(caller: Caller, run_id: str, types: list[str]) -> list[dict[str, Any]]:
    events: list[dict[str, Any]] = []
    cursor = 0
    while True:
        page = await caller.call("get_events", {"run_id": run_id, "cursor": cursor, "limit": BATCH, "types": types})
        events += ({name: value for name, value in event.items() if value is not None} for event in page["events"])
        cursor = page["next_cursor"]
        if page["done"] or len(page["events"]) < BATCH:
            return events
