"""The commands that run a service: the MCP server, the dashboard or a worker."""

import asyncio
import os
import sys
import webbrowser
from typing import Annotated

import typer

from arena_mcp.cli.terminal import err, plain, show
from arena_mcp.client import Client
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.results import ManagerInfo

Host = Annotated[str | None, typer.Option(metavar="ADDRESS", help="The address to listen on. Default: 127.0.0.1.")]
Port = Annotated[int | None, typer.Option(metavar="N", min=0, max=65535, help="The port. Use 0 for any free port.")]


def serve(
    http: Annotated[
        bool, typer.Option("--http", help="Serve MCP at /mcp and the dashboard at /, on port 7338.")
    ] = False,
    host: Host = None,
    port: Port = None,
) -> None:
    """Serve MCP, over stdio or HTTP."""
    from arena_mcp.server import serve_http, serve_stdio

    if http:
        serve_http(host or "127.0.0.1", port)
    elif host or port is not None:
        raise ArenaError("--host and --port need --http. Without it, MCP is served over stdio.")
    else:
        serve_stdio()


def dashboard(
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open the link in a browser.")] = True,
    host: Host = None,
    port: Port = None,
) -> None:
    """Open the dashboard. With --port or --host, serve it from this terminal until Ctrl-C."""
    if host or port is not None:
        serve(http=True, host=host, port=port)
        return
    url = ManagerInfo.model_validate(asyncio.run(Client().call("info"))).dashboard_url
    if not url:
        raise ArenaError("The manager is not serving a dashboard. Use `arena serve --http`.")
    show(url)
    note = "The link contains your token. It works until the idle manager exits. `arena serve --http` keeps running."
    show(plain(note, "dim"), console=err)
    if browse and sys.stdout.isatty() and _has_desktop():
        webbrowser.open(url)


def _has_desktop() -> bool:
    """Without one, `webbrowser` would take over the terminal with a text browser."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def worker() -> None:
    """Run lanes from the shared database in ARENA_DATABASE_URL, until Ctrl-C."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", "arena_mcp.daemon", "--worker"])
