"""`arena serve --http`: serves MCP at `/mcp` and the dashboard at `/`, behind the same access check."""

import errno
import os
import socket
import sys
from pathlib import Path
from urllib.parse import quote

from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.routing import Mount, Route

from arena_mcp.client import Client
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.operations import Caller
from arena_mcp.domain.requests import MAX_PATCH_BYTES
from arena_mcp.home import home_token
from arena_mcp.server.app import build_server

DEFAULT_PORT = 7338
_EVERY_ADDRESS = ("0.0.0.0", "::")


def serve_http(host: str = "127.0.0.1", port: int | None = None) -> None:
    """Requests go through a client, which restarts the manager if it has exited for being idle."""
    import uvicorn

    from arena_mcp.settings import Settings
    from arena_mcp.web import Guard

    settings = Settings.load(os.environ, Path.cwd())
    token = settings.token or home_token(settings.home)
    with _listen(host, port) as listener:
        name = socket.gethostname() if host in _EVERY_ADDRESS else host
        address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
        base = (settings.public_url or address).rstrip("/")
        client = Client({**os.environ, "ARENA_PUBLIC_URL": base})  # so that run URLs point here
        app = Guard(_routes(client), token=token, hosts=[host, name], public_url=settings.public_url)
        source = "ARENA_TOKEN" if settings.token else str(settings.home / "token")
        print(f"Dashboard: {base}/?token={quote(token, safe='')}")
        print(f"MCP:       {base}/mcp  (Authorization: Bearer, with the token in {source})")
        if settings.public_url:
            print(f"Listening: {address}")
        sys.stdout.flush()
        # There is no access log because a URL may contain the token. Open event streams must not delay a stop.
        config = uvicorn.Config(app, log_level="warning", access_log=False, timeout_graceful_shutdown=1)
        uvicorn.Server(config).run([listener])


def _routes(caller: Caller) -> Starlette:
    from arena_mcp.web import dashboard

    sessions = StreamableHTTPSessionManager(build_server(caller), max_request_body_size=2 * MAX_PATCH_BYTES)
    routes = [Route("/mcp", StreamableHTTPASGIApp(sessions)), Mount("/", dashboard(caller))]
    return Starlette(routes=routes, lifespan=lambda _: sessions.run())


def _listen(host: str, port: int | None) -> socket.socket:
    """Only the default port falls back to a free one. Clients are configured with an explicit port, so it must hold."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            reason = f"Cannot listen on {host}: {error.strerror}."
            raise ArenaError(
                f"{reason} Set --host to an address of this machine and --port to a number above 1023."
            ) from None
        if port is None:
            print(f"Port {DEFAULT_PORT} is taken, so a free one is used.", file=sys.stderr)
            return _listen(host, 0)
        raise ArenaError(f"Port {port} on {host} is taken. Give another with --port, or 0 for any free one.") from None
