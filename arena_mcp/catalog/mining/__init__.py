"""Makes challenges from a user's code. Each mode proposes candidates, and the importer keeps the valid ones."""

from collections.abc import AsyncGenerator, Callable

from arena_mcp.catalog.mining import as_is, history, mutate
from arena_mcp.catalog.mining.importer import CandidateChallenge, Importer

MODES: dict[str, Callable[[Importer], AsyncGenerator[CandidateChallenge]]] = {
    "as_is": as_is.candidates,
    "history": history.candidates,
    "mutate": mutate.candidates,
}

__all__ = ["MODES", "CandidateChallenge", "Importer"]
