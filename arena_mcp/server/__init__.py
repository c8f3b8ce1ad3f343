"""The MCP front: tools, resources and prompts, each a thin call to the manager."""

from arena_mcp.server.app import build_server, serve_stdio
from arena_mcp.server.http import serve_http

__all__ = ["build_server", "serve_http", "serve_stdio"]
