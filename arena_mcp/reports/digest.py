"""A run's events as one short line per action, so that a chat can follow a race in a few calls."""

from arena_mcp.domain import events
from arena_mcp.domain.events import Event, parse_event
from arena_mcp.domain.requests import GetEvents
from arena_mcp.domain.results import Events
from arena_mcp.domain.text import one_line
from arena_mcp.reports import paging
from arena_mcp.reports.paging import NOTE_BYTES
from arena_mcp.reports.status import await_end, find_run, read_events
from arena_mcp.runs.entrants import names
from arena_mcp.store import Store

WIDTH = 120
BATCH = 500


async def read_digest(store: Store, request: GetEvents, max_bytes: int | None) -> Events:
    """Waits for the whole of `wait_seconds`, unless the run ends or a full page is there already."""
    page = await _gather(store, request, max_bytes)
    if page.done or page.note or not request.wait_seconds:
        return page
    await await_end(store, await find_run(store, request.run_id), request.wait_seconds)
    return await _gather(store, request, max_bytes)


async def _gather(store: Store, request: GetEvents, max_bytes: int | None) -> Events:
    name = names(await store.lanes((await find_run(store, request.run_id)).id))
    lines: list[str] = []
    cursor, free = request.cursor, (max_bytes or float("inf")) - NOTE_BYTES
    while True:
        asked = request.model_copy(update={"cursor": cursor, "limit": BATCH, "wait_seconds": 0})
        batch = await read_events(store, asked, None)
        for event in batch.events:
            if not (text := _describe(parse_event(event.model_dump()))):
                continue
            line = f"{name[event.lane]}: {text}" if event.lane in name and event.lane else text
            free -= paging.size(line) + 1
            if len(lines) == request.limit or (free < 0 and lines):
                note = "More lines are ready: call get_events again with next_cursor."
                return Events(events=[], lines=lines, next_cursor=event.seq - 1, done=False, note=note)
            lines.append(line)
        cursor = batch.next_cursor
        if len(batch.events) < BATCH:
            return Events(events=[], lines=lines, next_cursor=cursor, done=batch.done)


def _describe(event: Event) -> str | None:
    message = one_line(event.message, WIDTH)
    match event:
        case events.LlmEndEvent() if message:
            return f'says "{message}"'
        case events.CommandEvent(data=command):
            ending = "timed out" if command.timed_out else f"exit {command.exit_code}"
            ran = f"$ {one_line(event.command or '', WIDTH)}"
            return ran if command.exit_code is None and not command.timed_out else f"{ran} ({ending})"
        case events.FileReadEvent(data=read):
            return one_line(read.error or f"read {event.path}", WIDTH)
        case events.FileWriteEvent(data=write):
            return one_line(write.error or f"wrote {event.path} ({_size_of(write.diff)})", WIDTH)
        case events.TestResultEvent(data=tests) if tests.stage == "baseline" and tests.passed == tests.total:
            return message  # It says so if more tests cannot be imported yet, which the counts leave out.
        case events.TestResultEvent(data=tests) if tests.total and "output" in tests.model_fields_set:
            return f"{tests.stage} tests: {tests.passed}/{tests.total} pass"
        case events.AttemptEvent(data=answer):
            return f"round {answer.round}, attempt {answer.attempt}: {answer.outcome}"
        case events.VerdictEvent(data=judged):
            return f"{judged.verdict} after {event.seconds or 0:.0f} s. {one_line(judged.reason, 2 * WIDTH)}"
        case events.RunStateEvent() | events.NoticeEvent():
            return one_line(event.message, 5 * WIDTH)
        case events.LaneStartedEvent(data=start) if start.attempt > 1:
            return message
        case events.ToolEvent() | events.EvidenceEvent() | events.TestResultEvent():
            return message
        case events.WaitingEvent(duration_ms=None, data=waiting) if waiting.on != "slot":
            return message
    return None


def _size_of(diff: str) -> str:
    signs = [line[:1] for line in diff.split("\n") if not line.startswith(("+++ ", "--- "))]
    return f"+{signs.count('+')} -{signs.count('-')}"
