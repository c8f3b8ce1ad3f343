"""Standings over every run in the home that is not private."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from arena_mcp.arcade import GAMES
from arena_mcp.domain.requests import GetLeaderboard, RunKind
from arena_mcp.domain.results import Comparison, LaneStatus, Leaderboard, Standing
from arena_mcp.domain.text import count, matching, one_line
from arena_mcp.reports.puzzle_plays import pooled_where_unshared, puzzle_plays
from arena_mcp.reports.versions import current_lanes
from arena_mcp.stats import PairedEvidence, Play, grid, play_of, ranked_rows, standings, was_played
from arena_mcp.stats.plays import grouped
from arena_mcp.store import Store
from arena_mcp.store.search import NO_GROUPS, Groups, matching_challenges

CONTESTS: tuple[RunKind, ...] = ("race", "tournament")


async def leaderboard(
    store: Store, request: GetLeaderboard, groups: Groups = NO_GROUPS, texts: Mapping[str, str] = {}
) -> Leaderboard:
    """`texts` holds the present instructions of each collected challenge."""
    wanted = (request.challenge or "").strip()
    game = "_".join(wanted.lower().replace("-", " ").split())
    if request.kind == "arcade" or (request.kind is None and game.partition("/")[0] in GAMES):
        return await _arcade(store, wanted, game)
    if request.kind not in (None, *CONTESTS):
        summary = f"An {request.kind} has no standings. Ask for race, tournament or arcade."
        return Leaderboard(summary=summary, standings=[])
    lanes = [lane for _, lane in await current_lanes(store, [request.kind] if request.kind else CONTESTS, texts)]
    if not wanted:
        return await asyncio.to_thread(lambda: _leaderboard(_attempts(lanes), "lane", ""))
    # In lower case, because a folder "Shop" and a folder "shop" count as one challenge here.
    played = {(lane.challenge or "").lower() for lane in lanes}
    lowered = {name: [id.lower() for id in ids] for name, ids in groups.items()}
    names = matching_challenges(wanted.lower(), played, lowered)
    if request.kind is None and not names & played and matching(wanted, GAMES):
        return await _arcade(store, wanted, game)
    lanes = [lane for lane in lanes if (lane.challenge or "").lower() in names]
    where = one_line(wanted) if wanted.lower() in names or not names else f'challenges that match "{one_line(wanted)}"'
    return await asyncio.to_thread(lambda: _leaderboard(_attempts(lanes), "lane", f" on {where}"))


async def _arcade(store: Store, wanted: str, game: str) -> Leaderboard:
    """`game` may go on to a level, as in hanoi/hard."""
    plays = await puzzle_plays(store)
    if game.partition("/")[0] in GAMES:
        plays = [play for play in plays if f"{play.group}/".startswith(f"{game}/")]
    elif game:
        plays = [play for play in plays if game in (play.group or "")]
    return await asyncio.to_thread(_leaderboard, plays, "puzzle", f" on {one_line(wanted)}" if wanted else "")


def _attempts(lanes: list[LaneStatus]) -> list[Play]:
    return [replace(play_of(lane, lane.entrant), lane=None) for lane in lanes if was_played(lane)]


def _leaderboard(plays: list[Play], unit: str, where: str) -> Leaderboard:
    rows = standings(pooled_where_unshared(plays) if unit == "puzzle" else plays)
    summary = _summary(rows, unit, where)
    return Leaderboard(summary=summary, standings=rows, comparisons=_comparisons(plays, rows), grid=grid(plays))


def _comparisons(plays: list[Play], rows: list[Standing]) -> list[Comparison]:
    """Of the pairs that have met. People look at a leaderboard as it grows, so the tests are the anytime ones."""
    rated = [row for row in rows if row.rated]
    evidence = PairedEvidence(
        [row.entrant for row in rated], {row.entrant for row in rated if row.control}, anytime=True
    )
    for here in grouped(plays, lambda play: play.challenge).values():
        evidence.add(here)
    return [pair for pair in evidence.comparisons() if pair.difference is not None]


def _summary(table: list[Standing], unit: str, where: str) -> str:
    if not (rows := ranked_rows(table)):
        if any(row.rated for row in table):
            return f"Only controls or guests have been scored{where}, and they are not ranked."
        return f"No {unit} has been scored{where} yet. list_races lists the runs."
    leader, *others = rows
    record = f"{leader.solved:,} of {count(leader.scored, unit)} solved"
    if not others:
        controls = ", apart from controls or guests" if any(row.control and row.rated for row in table) else ""
        return f"Only {leader.entrant} has been scored{where}{controls}, with {record}."
    if not any(row.solved for row in rows):
        return (
            f"Nobody leads{where}: none of the {count(sum(row.scored for row in rows), f'scored {unit}')} was solved."
        )
    if leader.rating == others[0].rating:
        tied = f"{leader.entrant} and {others[0].entrant} are tied at the top{where}"
        if leader.rate == others[0].rate:
            return f"{tied}, solving {leader.rate:.0%}."
        return f"{tied}. Entrants are rated only on what they both played, and that does not separate them."
    clear = all(leader.rating_low > row.rating_high for row in others)
    doubt = "" if clear else " The ratings' intervals overlap, so the order may be luck."
    uneven = " Entrants are rated on the challenges that they share." * any(
        (it.rate or 0) > (leader.rate or 0) for it in others
    )
    return f"{leader.entrant} leads {count(len(others), 'other')}{where}, with {record}.{uneven}{doubt}"
