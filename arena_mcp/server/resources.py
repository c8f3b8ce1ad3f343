"""Resources. The manager renders all of them but the board."""

from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.apps import APP_MIME_TYPE

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.operations import Caller
from arena_mcp.domain.results import Document

BOARD_URI = "ui://arena/board.html"
PAGE_BYTES = 200_000
"""Clients fail on an event above 1 MiB."""

_JSON, _LINES, _MARKDOWN, _TEXT = "application/json", "application/x-ndjson", "text/markdown", "text/plain"
_RUN = "arena://runs/{run_id}"
_RESOURCES = [
    ("challenges", "arena://challenges", _JSON, "Every challenge and puzzle game."),
    ("runs", "arena://runs", _JSON, "Past and current runs, newest first."),
    ("leaderboard", "arena://leaderboard", _JSON, "Standings over all races and tournaments."),
    ("board", BOARD_URI, APP_MIME_TYPE, "The live board that clients with MCP Apps show beside a run."),
]
_TEMPLATES = [
    ("challenge", "arena://challenges/{id}", _MARKDOWN, "One challenge, as the agents see it."),
    ("results", "arena://results/{label}", _JSON, "One row per lane, for all runs with this label."),
    ("log", f"{_RUN}/log", _TEXT, "What happened in a run, to read."),
    ("events", f"{_RUN}/events", _LINES, "A run's events, as JSON Lines."),
    ("report", f"{_RUN}/report", _MARKDOWN, "A run's verdicts and evidence."),
    ("patch", f"{_RUN}/lanes/{{n}}/patch", "text/x-diff", "The patch of lane n (from 1), for `git apply`."),
    ("trajectory", f"{_RUN}/lanes/{{n}}/trajectory", _JSON, "The steps of lane n (from 1), as ATIF."),
]


async def list_resources(context: ServerRequestContext[Any], params: object) -> types.ListResourcesResult:
    return types.ListResourcesResult(
        resources=[
            types.Resource(name=name, uri=uri, mime_type=mime_type, description=description)
            for name, uri, mime_type, description in _RESOURCES
        ]
    )


async def list_templates(context: ServerRequestContext[Any], params: object) -> types.ListResourceTemplatesResult:
    return types.ListResourceTemplatesResult(
        resource_templates=[
            types.ResourceTemplate(name=name, uri_template=uri, mime_type=mime_type, description=description)
            for name, uri, mime_type, description in _TEMPLATES
        ]
    )


async def read(
    caller: Caller, context: ServerRequestContext[Any], params: types.ReadResourceRequestParams
) -> types.ReadResourceResult:
    if params.uri == BOARD_URI:
        return _board()
    try:
        page = Document.model_validate(await caller.call("read_resource", {"uri": params.uri}, page_bytes=PAGE_BYTES))
    except ArenaError as error:
        raise MCPError(types.INVALID_PARAMS, str(error), {"uri": params.uri}) from None
    content = types.TextResourceContents(uri=params.uri, mime_type=page.mime_type, text=page.text)
    if not page.next_uri:
        return types.ReadResourceResult(contents=[content])
    content.meta = {"next_uri": page.next_uri}
    # In a part of its own, so that the pages of a patch or of JSON still join into a valid whole.
    pointer = types.TextResourceContents(uri=params.uri, mime_type=_TEXT, text=f"Next page: {page.next_uri}")
    return types.ReadResourceResult(contents=[content, pointer])


def _board() -> types.ReadResourceResult:
    from arena_mcp.server.board import board_html

    page = types.TextResourceContents(
        uri=BOARD_URI, mime_type=APP_MIME_TYPE, text=board_html(), _meta={"ui": {"prefersBorder": False}}
    )
    return types.ReadResourceResult(contents=[page])
