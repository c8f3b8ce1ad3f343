"""Challenges: finding them, making them from repositories, and freezing them (copying them to the cache)."""

from arena_mcp.catalog.catalog import Catalog
from arena_mcp.catalog.git.urls import without_credentials
from arena_mcp.catalog.source import Source

__all__ = ["Catalog", "Source", "without_credentials"]
