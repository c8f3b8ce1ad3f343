"""The manager's dashboard. It listens on loopback, so a run's dashboard URL also works with the stdio transport."""

import asyncio
import socket
from contextlib import suppress

from arena_mcp.domain.operations import Caller


def bind(preferred: int, previous: int) -> socket.socket:
    """Binds the preferred port, or else the previous manager's (so that old URLs still work), or else any free one."""
    for port in (preferred, previous):
        with suppress(OSError):
            if port:
                return socket.create_server(("127.0.0.1", port))
    return socket.create_server(("127.0.0.1", 0))


async def serve_dashboard(listener: socket.socket, caller: Caller, token: str, public_url: str | None) -> None:
    """Imports the web app only on the first connection, which waits in the socket's backlog until it is ready."""
    loop, visited = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, visited.set)
    await visited.wait()
    loop.remove_reader(listener)

    from arena_mcp.asgi import BackgroundServer
    from arena_mcp.web import Guard, dashboard

    app = Guard(dashboard(caller), token=token, hosts=["127.0.0.1"], public_url=public_url)
    await BackgroundServer(app, lifespan="off").serve([listener])
