"""Where a run's patch goes, and what applying it did."""

from arena_mcp.domain.results import Result


class Applied(Result):
    summary: str
    files: list[str]
    """Those that were written or deleted, relative to `folder`. Empty if it had the patch already."""
    lane: int
    folder: str


class RacedFolder(Result):
    folder: str | None
    """Null if the run has no folder to apply a patch to."""
