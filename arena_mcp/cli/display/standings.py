"""Standings, paired comparisons and the entrant × challenge grid, for tournaments and the leaderboard."""

from rich.text import Text

from arena_mcp.cli.display.tables import show_table
from arena_mcp.cli.terminal import duration, money, plain, show
from arena_mcp.domain.results import Cell, Comparison, Standing

BAR_WIDTH = 20
MAX_GRID_ROWS = 40


def show_standings(standings: list[Standing]) -> None:
    if not standings:
        return
    show("")
    headers = ["#", "entrant", "solved", "rate (95%)", "unscored", "rating", "0% to 100%"]
    show_table(
        [*headers, "time/solve", "tokens/solve", "cost/solve", "pass@k"],
        (
            [
                place,
                plain(s.entrant, "bold"),
                f"{s.solved}/{s.scored}",
                None if s.rate is None else f"{s.rate:.0%} ({s.low:.0%}–{s.high:.0%})",
                s.unscored or None,
                f"{s.rating:.0f} ({s.rating_low:.0f}–{s.rating_high:.0f})",
                _interval(s),
                None if s.seconds_per_solve is None else duration(s.seconds_per_solve),
                None if s.tokens_per_solve is None else f"{s.tokens_per_solve:,.0f}",
                money(s.cost_per_solve),
                " ".join(f"{k}:{rate:.0%}" for k, rate in s.pass_at_k.items()) if len(s.pass_at_k) > 1 else None,
            ]
            for place, s in enumerate(standings, 1)
        ),
        essential=4,
    )


def _interval(standing: Standing) -> Text:
    if standing.rate is None:
        return Text()
    low, rate, high = (round(share * (BAR_WIDTH - 1)) for share in (standing.low, standing.rate, standing.high))
    bar = Text("".join("●" if i == rate else "━" if low <= i <= high else "·" for i in range(BAR_WIDTH)), "dim")
    bar.stylize("not dim cyan", low, high + 1)
    return bar


def show_comparisons(comparisons: list[Comparison]) -> None:
    if comparisons:
        show("")
    show_table(
        ["pair", "wins–losses", "better", "p"],
        (
            [
                f"{c.a} vs {c.b}",
                f"{c.wins}–{c.losses}",
                c.better or plain("too early to tell", "dim"),
                f"{c.p_value:.2g}",
            ]
            for c in comparisons
        ),
    )


def show_grid(grid: list[Cell]) -> None:
    cells = {(cell.challenge, cell.entrant): cell for cell in grid}
    entrants = list(dict.fromkeys(cell.entrant for cell in grid))
    challenges = list(dict.fromkeys(cell.challenge for cell in grid))
    if grid:
        show("")
    show_table(
        ["challenge", *entrants],
        ([name, *(_cell(cells.get((name, entrant))) for entrant in entrants)] for name in challenges[:MAX_GRID_ROWS]),
        essential=len(entrants) + 1,
    )
    if len(challenges) > MAX_GRID_ROWS:
        show(plain(f"… and {len(challenges) - MAX_GRID_ROWS:,} more, in --json and the dashboard", "dim"))


def _cell(cell: Cell | None) -> Text:
    if not cell or not cell.scored:
        return Text("unscored" if cell and cell.unscored else "–", "dim")
    style = "green" if cell.solved == cell.scored else "yellow" if cell.solved else "red"
    return Text(f"{cell.solved}/{cell.scored}", style)
