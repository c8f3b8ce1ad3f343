"""A lane's line over HTTP, in the three APIs that outside agents speak."""

from arena_mcp.gateway.endpoints.server import serve

__all__ = ["serve"]
