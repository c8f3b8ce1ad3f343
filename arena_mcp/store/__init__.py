"""The database: the event log, and the summary rows that are a cache of it."""

from arena_mcp.store.database import Database, DatabaseUnavailable
from arena_mcp.store.log import Attempt, new_event
from arena_mcp.store.store import RunRow, Store

__all__ = ["Attempt", "Database", "DatabaseUnavailable", "RunRow", "Store", "new_event"]
