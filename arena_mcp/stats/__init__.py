"""What results are evidence of. The challenge is the unit throughout, so repeats never pass for new evidence."""

from arena_mcp.stats.comparisons import HeadToHead, Outcome, while_undecided
from arena_mcp.stats.standings import Play, grid, outcomes, standings

__all__ = ["HeadToHead", "Outcome", "Play", "grid", "outcomes", "standings", "while_undecided"]
