"""The operations that only read: status, events, reports and lists. Each can answer in pages."""

import json
from typing import Any, TypeVar

from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.events import Event, EventType
from arena_mcp.domain.requests import MAX_WAIT_SECONDS, GetEvents, ListRaces
from arena_mcp.domain.results import Events, LaneStatus, Page, Progress, Report, Runs, RunSummary, Status
from arena_mcp.domain.text import clip, count
from arena_mcp.reports import paging
from arena_mcp.reports.paging import NOTE_BYTES
from arena_mcp.runs.registry import KINDS, load_run
from arena_mcp.store import RunRow, Store
from arena_mcp.store.cost import run_cost
from arena_mcp.store.search import NO_GROUPS, Groups, filtered_runs

P = TypeVar("P", bound=Page)

UNCONFINED = "Commands run unconfined on the machine (ARENA_SANDBOX=local)."


async def find_run(store: Store, run_id: str) -> RunRow:
    if row := await store.run(run_id.strip().lower()):
        return row
    recent = [
        row.id for row in await store.history(limit=200) if row.id[:-2] == run_id[:-2] or row.id.startswith(run_id)
    ]
    raise unknown("run", run_id, recent, "list_races (`arena history`) lists the runs.")


async def find_lane(store: Store, row: RunRow, number: int) -> LaneStatus:
    if found := await store.lanes(row.id, only=number):
        return found[0]
    raise ArenaError(f"No lane {number}: {row.id} has {count(len(await store.lanes(row.id)), 'lane')}, counted from 1.")


async def await_end(store: Store, row: RunRow, seconds: float) -> RunRow:
    async def ended() -> bool:
        return (await find_run(store, row.id)).ended

    if not row.ended and seconds:
        await store.signals.until(row.id, ended, min(seconds, MAX_WAIT_SECONDS))
        row = await find_run(store, row.id)
    await store.log.check(row.id)
    return row


async def summarise(store: Store, row: RunRow) -> RunSummary:
    summary = row.summary or await KINDS[row.kind].summary(await load_run(store, row))
    return RunSummary(
        run_id=row.id,
        summary=f"{summary} {UNCONFINED}" if row.isolation == "local" else summary,
        **row.model_dump(include={"kind", "state", "challenge", "label", "winner", "created_at"}),
    )


async def status(store: Store, row: RunRow, url: str | None, cursor: int, max_bytes: int | None) -> Status:
    lanes = await store.lanes(row.id)
    whole = Status(
        **dict(await summarise(store, row)),
        error=clip(row.error, max_bytes // 4) if row.error and max_bytes else row.error,
        failure=row.failure,
        isolation=row.isolation,
        dashboard_url=url,
        progress=Progress.model_validate(json.loads(row.progress)) if row.progress else None,
        cost_usd=await run_cost(store, row.id, lanes),
        lanes=lanes,
    )
    return slice_of(whole, "lanes", cursor, max_bytes, "race_status")


async def list_runs(store: Store, request: ListRaces, max_bytes: int | None, groups: Groups = NO_GROUPS) -> Runs:
    rows = await filtered_runs(store, request, groups, request.limit + 1)
    page = slice_of(Runs(runs=[await summarise(store, row) for row in rows[: request.limit]]), "runs", 0, max_bytes, "")
    if len(page.runs) < len(rows):
        page.next_cursor = rows[len(page.runs) - 1].number
        page.note = f"For older runs, call list_races with cursor={page.next_cursor}."
    return page


async def read_events(store: Store, request: GetEvents, max_bytes: int | None) -> Events:
    row = await find_run(store, request.run_id)
    types = _event_types(request.types)
    if request.lane:
        await find_lane(store, row, request.lane)
    cursor, found = request.cursor, list[Event]()
    limit = min(request.limit, max_bytes // 100) if max_bytes else request.limit

    async def has_news() -> bool:
        nonlocal row, cursor, found
        # The row is read first, so every event up to its last_seq is there to be found.
        row = await find_run(store, row.id)
        found = await store.events(row.id, after=cursor, limit=limit, lane=request.lane, types=types)
        cursor = found[-1].seq if len(found) == limit else max(cursor, row.last_seq, *(e.seq for e in found[-1:]))
        return bool(found) or row.ended

    wait = min(request.wait_seconds, MAX_WAIT_SECONDS)
    if not await store.signals.until(row.id, has_news, wait, only_milestones=False):
        await store.log.check(row.id)
    note = None
    if max_bytes:
        whole = [event.model_dump(mode="json") for event in found]
        shown = paging.take([paging.shrink(event, max_bytes // 2) for event in whole], max_bytes - NOTE_BYTES)
        if shown != whole[: len(shown)]:
            note = f"Long text is shortened here. get_report has whole patches; arena://runs/{row.id}/events has all."
        cursor = shown[-1]["seq"] if len(shown) < len(found) else cursor
        found = [Event.model_validate(event) for event in shown]
    return Events(events=found, next_cursor=cursor, done=row.ended and cursor >= row.last_seq, note=note)


async def whole_report(store: Store, row: RunRow) -> Report:
    evidence = await KINDS[row.kind].report(await load_run(store, row))
    summary = (await summarise(store, row)).summary
    return Report(run_id=row.id, kind=row.kind, state=row.state, summary=summary, **evidence)


def slice_of(whole: P, field: str, cursor: int, max_bytes: int | None, tool: str) -> P:
    """As many of the field's items, from the cursor on, as fit beside the rest of the answer."""
    items = getattr(whole, field)[cursor:]
    page = whole.model_copy(update={field: []})
    fitting = len(items)
    if max_bytes:
        free = max_bytes - NOTE_BYTES - paging.size(page.model_dump(mode="json"))
        fitting = len(paging.take([item.model_dump(mode="json") for item in items[: max_bytes // 50]], free))
    changes: dict[str, Any] = {field: items[:fitting]}
    if fitting < len(items):
        note = f"{len(items) - fitting:,} more {field}: call {tool} with cursor={cursor + fitting}."
        changes |= {"next_cursor": cursor + fitting, "note": note}
    return page.model_copy(update=changes)


def page_of(whole: P, cursor: int, max_bytes: int | None, tool: str) -> P:
    """One page of a document whose lists and long texts go on in the next."""
    return paging.Pages(whole, max_bytes).at(cursor, tool)


def _event_types(names: list[str]) -> list[str]:
    known = [kind.value for kind in EventType]
    wanted = [name.strip().lower() for name in names]
    for name in wanted:
        if name not in (*known, "all"):
            raise unknown("event type", name, known, f"`types` takes all, {', '.join(known)}.")
    return [] if "all" in wanted else wanted or [name for name in known if name != EventType.LLM_CHUNK]
