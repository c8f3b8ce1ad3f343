"""A race: every entrant gets a fork of one failing repository, and the fastest right patch wins."""

from dataclasses import replace
from typing import Any

from arena_mcp.catalog import Catalog, Source
from arena_mcp.domain.audits import Verification
from arena_mcp.domain.events import EventType
from arena_mcp.domain.folds import fastest_solver
from arena_mcp.domain.requests import StartRace
from arena_mcp.domain.results import LaneStatus, Report
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import Gateway
from arena_mcp.runs.audit_markdown import verification_markdown
from arena_mcp.runs.context import Lane, Record, Run
from arena_mcp.runs.entrants import destination, listed, names, seat_entrants
from arena_mcp.runs.kind import Kind, Plan
from arena_mcp.runs.reports import heading, lane_reports, lanes_markdown
from arena_mcp.runs.track import drive, open_track, prepare_track
from arena_mcp.runs.verification import verify_race
from arena_mcp.sandbox import choose_sandbox
from arena_mcp.settings import Settings

OUTCOMES = {"solved": "also solved it", "failed": "failed", "suspect": "gamed the tests", "unscored": "went unscored"}


class Race(Kind[StartRace]):
    request = StartRace

    async def plan(self, request: StartRace, settings: Settings, gateway: Gateway) -> Plan:
        source = _source(request, settings)
        seats = await seat_entrants(request.agents, request.model, request, settings, gateway)
        sandbox = await choose_sandbox(settings)
        notes: dict[str, Any] = {}
        if request.verify:
            first = None if request.model else next((seat.model for seat in seats if seat.model), None)
            verifier = first or await gateway.resolve(settings, request.model, request)
            notes = {"verifier": verifier, "models": {verifier.id: verifier}}
        return Plan(source.name, [replace(seat, challenge=source.name) for seat in seats], sandbox.name, notes)

    async def conduct(self, run: Run[StartRace]) -> None:
        run.enter("preparing", f"Preparing {run.row.challenge}.")
        track = await prepare_track(run, lambda: _source(run.request, run.settings), fresh=run.request.fresh_snapshot)
        await run.prepare_models()
        run.enter("running", "The race is on.")
        await run.play()
        if run.request.verify:
            await verify_race(run, track)

    async def play(self, lane: Lane[StartRace]) -> Judgement:
        judgement, _ = await drive(lane, await open_track(lane))
        return judgement

    async def summary(self, record: Record[StartRace]) -> str:
        lanes, models = await record.lanes(), (await record.models()).values()
        if record.row.state == "finished":
            told = [_outcome(lanes, record.row.challenge), _verified(lanes, await _verification(record))]
            return " ".join(filter(None, [*told, *{model.note for model in models}]))
        judged = sum(lane.verdict is not None for lane in lanes)
        doing = "Racing" if record.row.state == "running" else "Preparing to race"
        so_far = f"; {judged} of {count(len(lanes), 'lane')} judged" if judged else ""
        return f"{doing} {listed(list(names(lanes).values()))} on {record.row.challenge}{so_far}. {destination(models)}"

    async def report(self, record: Record[StartRace]) -> dict[str, Any]:
        verification = await _verification(record)
        return {"lanes": await lane_reports(record), "verification": verification and verification.model_dump()}

    def markdown(self, report: Report) -> str:
        verification = (report.model_extra or {}).get("verification")
        generated = f"\n{verification_markdown(Verification.model_validate(verification))}" if verification else ""
        return f"{heading(report)}\n\n{lanes_markdown(report.lanes)}\n{generated}"


def _source(request: StartRace, settings: Settings) -> Source:
    given = request.model_dump(include={"ref", "workdir", "test_command", "setup_command", "instructions"})
    return Catalog(settings).check(request.challenge, **given)


def _outcome(lanes: list[LaneStatus], challenge: str | None) -> str:
    name, winner = names(lanes), fastest_solver(lanes)
    if all(lane.verdict == "unscored" for lane in lanes):
        return f"Nothing could be decided on {challenge}. {one_line(lanes[0].reason or '', 400)}"
    groups = {
        verdict: [name[it.lane] for it in lanes if it.verdict == verdict and it != winner] for verdict in OUTCOMES
    }
    others = [f"{listed(group)} {OUTCOMES[verdict]}" for verdict, group in groups.items() if group]
    if winner is None:
        return f"Nobody solved {challenge}: {'; '.join(others)}."
    won = "won, solving" if len(lanes) > 1 else "solved"
    took = f"{winner.seconds:.1f}" if winner.seconds >= 0.1 else "under 0.1"
    return "; ".join([f"{name[winner.lane]} {won} {challenge} in {took} s", *others]) + "."


async def _verification(record: Record[StartRace]) -> Verification | None:
    evidence = await record.events(EventType.EVIDENCE) if record.request.verify else []
    return Verification.model_validate(evidence[-1].data) if evidence else None


def _verified(lanes: list[LaneStatus], verification: Verification | None) -> str:
    solved = {lane.lane for lane in lanes if lane.verdict == "solved"}
    if verification is None or not solved:
        return ""
    found = [it for it in verification.lanes if it.lane in solved]
    if faulty := [names(lanes)[it.lane] for it in found if it.outcome == "defect_found"]:
        sure = "a" if verification.validated else "an unvalidated"
        return f"But generated tests found {sure} defect in the patch of {listed(faulty)}."
    clean = found and all(it.outcome == "no_defect_found" for it in found)
    return "Generated tests found no defect." if clean else "Generated tests were inconclusive."
