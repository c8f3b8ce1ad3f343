"""The server, put together. Listing what it offers never touches the manager."""

import asyncio
import gc
import signal
import sys
from functools import partial
from typing import Any

from mcp import stdio_server
from mcp.server import Server
from mcp.server.apps import EXTENSION_ID

from arena_mcp import __version__
from arena_mcp.client import Client
from arena_mcp.domain.operations import Caller
from arena_mcp.server import prompts, resources, tools, updates
from arena_mcp.server.completions import complete
from arena_mcp.server.descriptions import INSTRUCTIONS


def build_server(caller: Caller) -> Server[Any]:
    # The low-level server, because MCPServer derives schemas with anyOf and drops unknown arguments unseen.
    server: Server[Any] = Server(
        "arena",
        title="Arena",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=tools.list_tools,
        on_call_tool=partial(tools.call_tool, caller),
        on_list_resources=resources.list_resources,
        on_list_resource_templates=resources.list_templates,
        on_read_resource=partial(resources.read, caller),
        on_subscribe_resource=partial(updates.subscribe, caller),
        on_unsubscribe_resource=updates.unsubscribe,
        on_subscriptions_listen=partial(updates.listen, caller),
        on_list_prompts=prompts.list_prompts,
        on_get_prompt=prompts.get_prompt,
        on_completion=partial(complete, caller),
    )
    server.extensions[EXTENSION_ID] = {}
    return server


def serve_stdio() -> None:
    async def serve() -> None:
        server = build_server(Client())
        async with stdio_server() as (read, write):
            await server.run(read, write, server.create_initialization_options())

    gc.freeze()  # What the imports made lives for good, and sweeping it again delays the first answer.
    if sys.stdin.isatty():
        print("Serving MCP over stdio; Ctrl-D ends it. To connect a client: `arena install --help`.", file=sys.stderr)
    # Nothing here needs cleaning up, and Python's own handler would wait for the thread that reads stdin.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve())
