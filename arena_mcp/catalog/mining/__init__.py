"""Making challenges from a user's code. Each mode proposes candidates, and the workshop keeps the sound ones."""

from collections.abc import AsyncGenerator, Callable

from arena_mcp.catalog.mining import as_is, history, mutate
from arena_mcp.catalog.mining.importer import Candidate, Importer

MODES: dict[str, Callable[[Importer], AsyncGenerator[Candidate]]] = {
    "as_is": as_is.candidates,
    "history": history.candidates,
    "mutate": mutate.candidates,
}

__all__ = ["MODES", "Candidate", "Importer"]
