"""What a tournament's report adds."""

from arena_mcp.domain.results import Cell, Comparison, Result, Standing


class Conclusion(Result):
    entrants: list[str]
    """As they were given, which is also the order of their lanes."""
    standings: list[Standing]
    comparisons: list[Comparison]
    grid: list[Cell]
    best: str | None
    """The entrant that is better than every other, if the evidence shows one."""
    more_challenges: int | None
    """Roughly how many more would tell the leader from its nearest rival, if their gap is real."""
    stopped_early: bool
    anytime: bool
    """The p-values are those of the anytime-valid test, because the number of challenges was not fixed."""
