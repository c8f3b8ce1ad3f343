"""What a tournament's lanes show: as data and in plain words."""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from arena_mcp.domain.blame import Failure
from arena_mcp.domain.evidence.tournaments import Conclusion
from arena_mcp.domain.requests import StartTournament
from arena_mcp.domain.results import Comparison, LaneStatus, Standing
from arena_mcp.domain.text import count, one_line
from arena_mcp.runs.entrants import listed
from arena_mcp.runs.tournament.abort_rule import STOPPED
from arena_mcp.runs.tournament.scheduling import entrant_of, play_of, was_played
from arena_mcp.stats import HeadToHead, grid, outcomes, standings


def conclude(lanes: Sequence[LaneStatus], request: StartTournament, *, finished: bool) -> Conclusion:
    plays = [play_of(lane, entrant_of(lane, request)) for lane in lanes if was_played(lane)]
    # Whoever watches a tournament may cancel it on what they see, which is stopping early by hand.
    anytime = request.stop_early or not finished
    # Quick verdicts are no fair sample, so pairs are compared only up to the first challenge that is still open.
    in_order = takewhile(lambda lane: lane.verdict is not None, lanes)
    whole = Counter(lane.challenge for lane in in_order)
    settled = [play for play in plays if whole[play.challenge] == len(request.agents) * request.repeats]
    pairs = HeadToHead(request.agents, outcomes(settled), anytime=anytime)
    best, comparisons = pairs.champion(), pairs.comparisons()
    ranked = sorted(standings(plays, request.agents), key=lambda row: (row.entrant != best, -(row.rate or 0)))
    rival = _rival(ranked, comparisons)
    return Conclusion(
        entrants=request.agents,
        standings=ranked,
        comparisons=comparisons,
        grid=grid(plays),
        best=best,
        more_challenges=pairs.more_challenges(ranked[0].entrant, rival.entrant) if rival else None,
        stopped_early=finished and not was_played(lanes[-1]),
        anytime=anytime,
    )


def in_words(conclusion: Conclusion, lanes: Sequence[LaneStatus]) -> str:
    unscored = [lane for lane in lanes if was_played(lane) and lane.verdict == "unscored"]
    if not conclusion.standings[0].scored:
        return f"Nothing could be decided. {_cause(unscored, 400)}"
    sentences = [_finding(conclusion)]
    if conclusion.stopped_early:
        sentences.append(f"It stopped early, after {sum(map(was_played, lanes)):,} of {count(len(lanes), 'lane')}.")
    if unscored:
        out_of_money = any(lane.failure is Failure.RUN_BUDGET for lane in unscored)
        cause = "The budget ran out." if out_of_money else _cause(unscored, 150)
        sentences.append(f"Left out as unscored: {count(len(unscored), 'lane')}. {cause}")
    return " ".join(sentences)


def _cause(unscored: list[LaneStatus], limit: int) -> str:
    """What stopped the tournament, long enough to include its fix, or else the reason of the first lane."""
    reasons = [lane.reason or "" for lane in unscored]
    return next((one_line(r, 500) for r in reasons if r.startswith(STOPPED)), one_line(reasons[0], limit))


def _rival(ranked: list[Standing], comparisons: list[Comparison]) -> Standing | None:
    """The highest in the standings that the leader is not yet known to beat."""
    beaten = {name for pair in comparisons if pair.better == ranked[0].entrant for name in (pair.a, pair.b)}
    return next((row for row in ranked[1:] if row.entrant not in beaten), None)


def _finding(conclusion: Conclusion) -> str:
    leader, *others = conclusion.standings
    if not others:
        return f"{leader.entrant} solved {solved_of_scored(leader)}; the 95% interval is {rate_interval(leader)}."
    own = {c.b if c.a == leader.entrant else c.a: c for c in conclusion.comparisons if leader.entrant in (c.a, c.b)}
    beaten = [row.entrant for row in others if own[row.entrant].better == leader.entrant]
    rival = _rival(conclusion.standings, conclusion.comparisons)
    second = rival or others[0]
    scores = f"{leader.entrant} solved {solved_of_scored(leader)} and {second.entrant} {solved_of_scored(second)}"
    if rival is None:
        return f"{leader.entrant} is better than {listed(beaten)}: {scores}, {_p(own[second.entrant].p_value)}."
    pair = own[rival.entrant]
    if not pair.wins + pair.losses + pair.ties:
        forecast = "No challenge was scored for both."
    elif conclusion.more_challenges:
        forecast = (
            f"About {count(_roughly(conclusion.more_challenges), 'more challenge')} should tell, if the gap is real."
        )
    elif pair.wins + pair.losses:
        forecast = "They are too close to estimate how many more challenges it would take."
    else:
        forecast = "They did alike on every challenge, so add more, some harder or easier."
    known = f" Even so, {leader.entrant} is better than {listed(beaten)}." if beaten else ""
    return f"It is too early to tell who is {'best' if others[1:] else 'better'}: {scores}. {forecast}{known}"


def _roughly(number: int) -> int:
    return int(float(f"{number:.2g}"))


def solved_of_scored(row: Standing) -> str:
    return f"{row.solved:,} of {row.scored:,}"


def rate_interval(row: Standing) -> str:
    return f"{row.low:.0%} to {row.high:.0%}"


def _p(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"
