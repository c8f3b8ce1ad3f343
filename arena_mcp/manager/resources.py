"""The `arena://` resources. A long one comes in pages, which join into the whole."""

import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

from arena_mcp.arcade import GAMES
from arena_mcp.catalog import Catalog
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import (
    CommandEvent,
    Event,
    EventType,
    EvidenceEvent,
    FileWriteEvent,
    LlmEndEvent,
    PatchEvent,
    TestResultEvent,
    VerdictEvent,
)
from arena_mcp.domain.evidence.audits import Findings
from arena_mcp.domain.requests import GetLeaderboard, ListRaces
from arena_mcp.domain.results import ChallengeSummary, Document
from arena_mcp.domain.text import one_line, printable
from arena_mcp.manager.page_cache import PageCache
from arena_mcp.reports import exports, status
from arena_mcp.reports.exports import JSON, JSON_LINES, MARKDOWN
from arena_mcp.reports.lane_patches import for_git_apply
from arena_mcp.reports.leaderboard import leaderboard
from arena_mcp.runs.registry import load_run
from arena_mcp.settings import Settings
from arena_mcp.store import Store

Content = tuple[str, str | AsyncIterator[str]]
"""A MIME type, and the text whole or piece by piece."""

PIECE_CHARS = 20_000
FORMS = (
    "arena://challenges, arena://challenges/{id}, arena://runs, arena://leaderboard, arena://results/{label}, "
    "and under arena://runs/{run_id}/: log, events, report, lanes/{n}/patch, lanes/{n}/trajectory"
)


@dataclass
class Unread:
    """What is left of a resource."""

    mime_type: str
    pieces: AsyncIterator[str]
    text: str = ""
    """Taken from the pieces already."""

    async def read(self, size: int) -> str:
        """Afterwards, `text` is empty only at the end."""
        parts, length = [self.text], len(self.text)
        while length <= size and (piece := await anext(self.pieces, None)) is not None:
            parts.append(piece)
            length += len(piece)
        text = "".join(parts)
        page, self.text = text[:size], text[size:]
        return page


async def read_resource(
    store: Store, uri: str, settings: Settings, max_bytes: int | None, cache: PageCache[Unread]
) -> Document:
    paged = re.fullmatch(r"(.*)\?page=([1-9]\d{0,8})", uri)
    address, page = (paged[1], int(paged[2])) if paged else (uri, 1)
    # In JSON, a character outside ASCII can take six bytes or more.
    size = max_bytes // 2 if max_bytes else 2**62
    if not (unread := cache.take((address, page, size))):
        mime_type, content = await _content(store, address, settings)
        unread = Unread(mime_type, _pieces(content))
        for _ in range(page - 1):
            await unread.read(size)
            if not unread.text:
                raise ArenaError(f"There is no page {page}. Start at {address}; each page names the next.")
    text = await unread.read(size)
    if not unread.text:
        return Document(text=text, mime_type=unread.mime_type)
    cache.keep((address, page + 1, size), unread)
    return Document(text=text, mime_type=unread.mime_type, next_uri=f"{address}?page={page + 1}")


def all_challenges(settings: Settings, query: str | None = None) -> list[ChallengeSummary]:
    games = [
        ChallengeSummary(id=name, title=game.title, language="puzzle", kind="arcade", runnable=True)
        for name, game in GAMES.items()
        if all(word in f"{name} {game.title} puzzle arcade game".lower() for word in (query or "").lower().split())
    ]
    return [*Catalog(settings).entries(query), *games]


async def _content(store: Store, uri: str, settings: Settings) -> Content:
    match [unquote(part) for part in uri.removeprefix("arena://").rstrip("/").split("/")]:
        case ["challenges"]:
            return _json({"challenges": [challenge.model_dump() for challenge in all_challenges(settings)]})
        case ["challenges", name] if name in GAMES:
            return MARKDOWN, f"# {GAMES[name].title}\n\n{GAMES[name].rules}\n\nPlay it with start_arcade.\n"
        case ["challenges", *name]:
            return MARKDOWN, Catalog(settings).describe("/".join(name))
        case ["runs"]:
            return _json((await status.list_runs(store, ListRaces.parse({"limit": 200}), None)).model_dump())
        case ["leaderboard"]:
            return _json((await leaderboard(store, GetLeaderboard.parse({}))).model_dump())
        case ["results", *label] if label:
            runs = await exports.labelled(store, "/".join(label))
            return _json(
                [row for run in runs for row in await exports.result_rows(store, run, await store.lanes(run.id))]
            )
        case ["runs", run_id, "log"]:
            events = store.replay((await status.find_run(store, run_id)).id, types=_WORTH_READING)
            return "text/plain", (_log_entry(event) async for event in events)
        case ["runs", run_id, "events"]:
            events = store.replay((await status.find_run(store, run_id)).id)
            return JSON_LINES, (f"{event.model_dump_json()}\n" async for event in events)
        case ["runs", run_id, "report"]:
            return MARKDOWN, await exports.markdown(store, await status.find_run(store, run_id))
        case ["runs", run_id, "lanes", number, "patch" | "trajectory" as what] if re.fullmatch("[0-9]{1,9}", number):
            run = await status.find_run(store, run_id)
            lane = await status.find_lane(store, run, int(number))
            if what == "trajectory":
                return _json((await exports.trajectories(store, run, [lane]))[0])
            stored = await load_run(store, run)
            return "text/x-diff", await for_git_apply(stored, (await stored.lane_report(lane.lane)).patch, settings)
    raise ArenaError(f'No resource "{one_line(uri)}". There are {FORMS}.')


def _json(value: Any) -> Content:
    return JSON, json.dumps(value, indent=1)


async def _pieces(content: str | AsyncIterator[str]) -> AsyncIterator[str]:
    if isinstance(content, str):
        for start in range(0, len(content), PIECE_CHARS):
            yield content[start : start + PIECE_CHARS]
    else:
        async for piece in content:
            yield piece


_WORTH_READING = [kind for kind in EventType if kind not in (EventType.LLM_CHUNK, EventType.COMMAND_START)]


def _log_entry(event: Event) -> str:
    """One heading line; whatever a model or a command wrote is indented below it, so it cannot pass for one."""
    parts: list[str | None] = [event.message or event.phase]
    match event:
        case CommandEvent(data=command):
            ending = "timed out" if command.timed_out else f"exit {command.exit_code}"
            parts = [f"$ {event.command} ({ending})", event.message]
        case LlmEndEvent(data=reply):
            calls = (f"→ {call.name} {call.arguments}" for call in reply.tool_calls)
            parts = [reply.reasoning and f"(thinking) {reply.reasoning}", event.message, *calls]
        case VerdictEvent():
            parts = [f"{event.data.verdict}: {event.message}"]
        case FileWriteEvent():
            parts.append(event.data.diff)
        case PatchEvent():
            parts.append(event.data.patch)
        case EvidenceEvent(data=Findings(patch=patch)):
            parts.append(patch)
        case TestResultEvent():
            parts.append(event.data.output)
    body = printable("\n".join(part.rstrip("\n") for part in parts if part)).replace("\n", "\n    ")
    who = f"lane {event.lane}" if event.lane else "control"
    return f"{datetime.fromtimestamp(event.at, UTC):%H:%M:%S} [{who}] {event.type}: {body}\n"
