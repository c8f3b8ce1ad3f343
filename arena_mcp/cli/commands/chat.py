"""`arena chat`: a terminal assistant for people with no MCP client. It calls Arena over MCP on stdio."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from typing import Annotated

import typer

from arena_mcp.cli.terminal import Exit, out, plain, show, show_error
from arena_mcp.client import Client
from arena_mcp.domain.errors import ArenaError


async def chat(
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model for the assistant.")] = None,
    all_tools: Annotated[
        bool, typer.Option("--all-tools", help="Offer all tools and arguments. Needs a larger model.")
    ] = False,
) -> Exit:
    """Control Arena in plain language, using the configured model. Each line of stdin is one request."""
    import mcp

    from arena_mcp.cli.commands.assistant import Assistant

    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-P", "-m", "arena_mcp", "serve"], env=dict(os.environ)
    )
    exit_status = Exit.OK
    async with mcp.Client(server) as arena:
        assistant = Assistant(
            arena, (await arena.list_tools()).tools, Client(), model, all_tools=all_tools, confirm=_confirm
        )
        if sys.stdin.isatty():
            show(plain('Try "start a race", "what did the winner change?" or "apply it". Ctrl-D exits.', "dim"))
        async for request in _requests():
            try:
                await assistant.answer(request)
            except ArenaError as error:
                show_error(str(error))
                exit_status = Exit.OK if sys.stdin.isatty() else Exit.BAD_INPUT
    return exit_status


async def _requests() -> AsyncIterator[str]:
    while True:
        if sys.stdin.isatty():
            out.print(plain("\n> ", "bold cyan"), end="")
        line = await _read_line()
        request = line.strip().lstrip("\ufeff")
        if not line or request.lower() in ("exit", "quit", "/exit", "/quit"):
            return
        if request:
            if not sys.stdin.isatty():
                show(plain(f"> {request}", "bold cyan"))
            yield request


async def _confirm(question: str) -> bool:
    """The next line answers. Anything but a yes is a no, and so is the end of the input."""
    out.print(plain(f"{question} [y/N] ", "bold yellow"), end="" if sys.stdin.isatty() else "\n")
    return (await _read_line()).strip().lower() in ("y", "yes")


async def _read_line() -> str:
    """A thread that waits for a key would survive Ctrl-C, so on a terminal the event loop waits instead."""
    if sys.stdin.isatty():
        loop, typed = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(sys.stdin, typed.set)
        try:
            await typed.wait()
        finally:
            loop.remove_reader(sys.stdin)
    return (await asyncio.to_thread(sys.stdin.buffer.readline)).decode(errors="replace")
