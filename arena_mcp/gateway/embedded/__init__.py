"""The model that needs no server and no key: fetched on first use, then served by llama.cpp in a child process."""

from arena_mcp.gateway.embedded.names import DEFAULT_MODEL, is_downloaded, locate_model
from arena_mcp.gateway.embedded.supervisor import Embedded, Endpoint

__all__ = ["DEFAULT_MODEL", "Embedded", "Endpoint", "is_downloaded", "locate_model"]
