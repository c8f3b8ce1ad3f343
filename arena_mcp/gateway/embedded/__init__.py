"""The model that needs no server or API key. It is downloaded on first use and served by llama.cpp."""

from arena_mcp.gateway.embedded.names import DEFAULT_MODEL, download_notice, is_downloaded, locate_model
from arena_mcp.gateway.embedded.supervisor import Embedded, Endpoint

__all__ = ["DEFAULT_MODEL", "Embedded", "Endpoint", "download_notice", "is_downloaded", "locate_model"]
