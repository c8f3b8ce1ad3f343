"""The database: the event log, and the summary rows that are a cache of it."""

from arena_mcp.store.database import Database, DatabaseTrouble
from arena_mcp.store.log import Attempt, draft
from arena_mcp.store.store import RunRow, Store

__all__ = ["Attempt", "Database", "DatabaseTrouble", "RunRow", "Store", "draft"]
