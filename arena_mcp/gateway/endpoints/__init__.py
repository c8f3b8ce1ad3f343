"""Serves a lane's model over HTTP, in the three APIs that outside agents use."""

from arena_mcp.gateway.endpoints.server import serve

__all__ = ["serve"]
