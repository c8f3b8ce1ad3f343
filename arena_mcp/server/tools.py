"""Tool calls: each is one operation of the manager, within the time and size that chat clients accept."""

import json
from typing import Any

import anyio
from mcp import types
from mcp.server import ServerRequestContext

from arena_mcp.domain.errors import ArenaError, unknown
from arena_mcp.domain.operations import TOOLS, Caller
from arena_mcp.domain.requests import MAX_WAIT_SECONDS
from arena_mcp.domain.results import Status
from arena_mcp.domain.text import clip
from arena_mcp.server.descriptions import DESCRIPTIONS
from arena_mcp.server.progress import reporting_progress
from arena_mcp.server.resources import BOARD_URI
from arena_mcp.server.schemas import input_schema, outline, output_schema

ANSWER_BYTES = 19_500
PAGE_BYTES = 8_500
"""An answer holds its page twice: as structured content, and as text whose quotes are escaped again."""
TIMEOUT_SECONDS = MAX_WAIT_SECONDS + 1.5
RETRY_SECONDS = 2.5


async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[_describe(name) for name in TOOLS])


def _describe(name: str) -> types.Tool:
    description, operation = DESCRIPTIONS[name], TOOLS[name]
    # Seven tools answer with a status. Spelling out its lanes once keeps the list a quarter shorter.
    repeats_status = operation.result is Status and name != "race_status"
    result = output_schema(operation.result)
    return types.Tool(
        name=name,
        title=description.title,
        description=description.text,
        input_schema=input_schema(operation.request),
        output_schema=outline(result) if repeats_status else result,
        annotations=description.annotations,
        _meta={"ui": {"resourceUri": BOARD_URI}} if description.board else None,
    )


async def call_tool(
    caller: Caller, context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    arguments = params.arguments or {}
    try:
        if params.name not in TOOLS:
            raise unknown("tool", params.name, TOOLS, f"The tools are {', '.join(TOOLS)}.")
        async with reporting_progress(caller, context, params.name, arguments):
            result = await _call_in_time(caller, params.name, arguments)
    except ArenaError as error:
        return types.CallToolResult(content=[types.TextContent(text=clip(str(error), 3000))], is_error=True)
    return types.CallToolResult(content=[types.TextContent(text=_text_copy(result))], structured_content=result)


async def _call_in_time(caller: Caller, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    with anyio.move_on_after(TIMEOUT_SECONDS):
        return await caller.call(name, arguments, page_bytes=PAGE_BYTES)
    if "wait_seconds" in arguments:  # Starting the manager came on top of a full wait.
        with anyio.move_on_after(RETRY_SECONDS):
            return await caller.call(name, arguments | {"wait_seconds": 0}, page_bytes=PAGE_BYTES)
    raise ArenaError(
        f"Arena did not answer {name} in time, and may still be working on it. "
        "list_races shows whether a run has started; otherwise call it again."
    )


def _text_copy(result: dict[str, Any]) -> str:
    """JSON, for clients that ignore structured content, unless escaping it again would make the answer too long."""
    text = json.dumps(result, ensure_ascii=False, separators=(",", ":"))
    size = len(text.encode()) + len(json.dumps(text, ensure_ascii=False).encode())
    return text if size <= ANSWER_BYTES else _unquoted(result)


def _unquoted(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + "\n".join(f"{key}: {_unquoted(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_unquoted, value)) + "]"
    return value if isinstance(value, str) else json.dumps(value)
