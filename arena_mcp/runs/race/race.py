"""A race: every entrant gets a fork of one repository and the same task, and the fastest right patch wins."""

from dataclasses import replace
from typing import Any

from arena_mcp.catalog import Catalog, Source
from arena_mcp.catalog.manifest import DEFAULT_INSTRUCTIONS
from arena_mcp.domain.challenge import NO_TEST_COMMAND
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.evidence.audits import Verification
from arena_mcp.domain.evidence.cross_tests import CrossTests
from arena_mcp.domain.folds import fastest_solver
from arena_mcp.domain.requests import StartRace
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.text import count, listed
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import Gateway
from arena_mcp.judge import judge
from arena_mcp.judge.unverified import judge_unverified
from arena_mcp.runs import notes
from arena_mcp.runs.entrants import destination, names, option_warnings, resolve_entrants
from arena_mcp.runs.kind import Kind, Plan
from arena_mcp.runs.lane import Lane, run_lane
from arena_mcp.runs.preparation import PreparedChallenge, install_agents, open_challenge, prepare_challenge
from arena_mcp.runs.race.cross_tests import CANDIDATES, cross_test
from arena_mcp.runs.race.verification import verify_race
from arena_mcp.runs.run import Run, StoredRun
from arena_mcp.sandbox import choose_sandbox
from arena_mcp.settings import Settings

OUTCOMES = {
    "solved": "also solved it",
    "unverified": "broke no test",
    "failed": "failed",
    "suspect": "gamed the tests",
    "unscored": "went unscored",
}
GUEST_CAVEAT = "A guest's tokens are unknown, and Arena cannot stop it from looking elsewhere."
NO_COMMAND_CAVEAT = "No test command was found. If the code has tests, give `test_command` or `workdir`."


class Race(Kind[StartRace]):
    request = StartRace

    async def plan(self, request: StartRace, settings: Settings, gateway: Gateway) -> Plan:
        source = _source(request, settings)
        entrants = await resolve_entrants(request.agents, request.model, request, settings, gateway)
        sandbox = await choose_sandbox(settings)
        plan = Plan(source.name, [replace(entrant, challenge=source.name) for entrant in entrants], sandbox.name)
        if not request.verify:
            return plan
        first = None if request.model else next((entrant.model for entrant in entrants if entrant.model), None)
        verifier = first or await gateway.resolve(settings, request.model, request)
        return replace(plan, notes={notes.VERIFIER: verifier}, other_models=[verifier])

    async def coordinate(self, run: Run[StartRace]) -> None:
        run.set_state("preparing", f"Preparing {run.row.challenge}.")
        prepared = await _prepare(run)
        await install_agents(run)
        await run.prepare_models()
        run.set_state("running", "The race is on.")
        await run.queue_lanes_and_wait()
        await cross_test(run, prepared)
        if run.request.verify:
            await verify_race(run, prepared)

    async def work_on_lane(self, lane: Lane[StartRace]) -> Judgement:
        prepared = await open_challenge(lane.run, lane.emit)
        return await run_lane(lane, prepared, judge_unverified if prepared.expected.unverified else judge)

    async def summary(self, run: StoredRun[StartRace]) -> str:
        lanes, models = await run.lanes(), (await run.models()).values()
        if run.row.state == "finished":
            sentences = [_outcome(lanes, run.row.challenge), _verified(lanes, await _verification(run))]
            sentences.append(_compared(lanes, await _cross_tests(run)))
            challenge = await run.find_note(notes.challenge(""))
            if challenge and challenge.judged_by == NO_TEST_COMMAND:
                sentences.append(NO_COMMAND_CAVEAT)
            if expected := await run.find_note(notes.expected_tests("")):
                sentences.append(expected.unchecked_warning)
            if any(lane.is_guest for lane in lanes):
                sentences.append(GUEST_CAVEAT)
            sentences += option_warnings(zip(names(lanes).values(), lanes, strict=True), await run.lane_reports())
            return " ".join(filter(None, [*sentences, *{model.note for model in models}]))
        judged = sum(lane.verdict is not None for lane in lanes)
        doing = "Racing" if run.row.state == "running" else "Preparing to race"
        so_far = f"; {judged} of {count(len(lanes), 'lane')} judged" if judged else ""
        return f"{doing} {listed(list(names(lanes).values()))} on {run.row.challenge}{so_far}. {destination(models)}"

    async def report(self, run: StoredRun[StartRace]) -> dict[str, Any]:
        verification = await _verification(run)
        evidence = {"lanes": await run.lane_reports(), "verification": verification and verification.model_dump()}
        return evidence | (await _cross_tests(run)).model_dump(mode="json")


async def _prepare(run: Run[StartRace]) -> PreparedChallenge:
    request = run.request
    any_task = any(text and text.strip() for text in (request.instructions, request.tests))
    prepared = await prepare_challenge(
        run, lambda: _source(request, run.settings), fresh=request.fresh_snapshot, any_task=any_task
    )
    has_no_task = prepared.challenge.instructions == DEFAULT_INSTRUCTIONS and not prepared.expected.failure_output
    if prepared.challenge.acceptance_tests and has_no_task:
        raise ArenaError(
            "Entrants never see `tests`, and no other test fails. Give `instructions` that say what to do."
        )
    return prepared


def _source(request: StartRace, settings: Settings) -> Source:
    given = request.model_dump(
        include={"ref", "workdir", "test_command", "setup_command", "build_command", "instructions"}
    )
    return Catalog(settings).check(request.challenge, **given).for_race(request.tests, request.tests_path)


def _outcome(lanes: list[LaneStatus], challenge: str | None) -> str:
    name, winner = names(lanes), fastest_solver(lanes)
    if all(lane.verdict == "unscored" for lane in lanes):
        return f"Nothing could be decided on {challenge}. {lanes[0].reason or ''}"
    groups = {
        verdict: [name[it.lane] for it in lanes if it.verdict == verdict and it != winner] for verdict in OUTCOMES
    }
    others = [f"{listed(group)} {OUTCOMES[verdict]}" for verdict, group in groups.items() if group]
    if groups["unverified"]:
        return f"No test checks the task on {challenge}, so there is no winner: {'; '.join(others)}."
    if winner is None:
        return f"Nobody solved {challenge}: {'; '.join(others)}."
    won = "won, solving" if len(lanes) > 1 else "solved"
    took = f"{winner.seconds:.1f}" if winner.seconds >= 0.1 else "under 0.1"
    return "; ".join([f"{name[winner.lane]} {won} {challenge} in {took} s", *others]) + "."


async def _cross_tests(run: StoredRun[StartRace]) -> CrossTests:
    return next(iter(await run.evidence(CrossTests)), CrossTests())


def _compared(lanes: list[LaneStatus], found: CrossTests) -> str:
    """What the entrants' own tests say, if there is more than one patch to choose from."""
    name, tests = names(lanes), found.cross_tests
    candidates = [lane.lane for lane in lanes if lane.verdict in CANDIDATES]
    undecided = sum(lane.verdict == "unverified" for lane in lanes) > 1
    added = f"{count(len(tests), 'test')} that the entrants added"
    if differing := sum(test.disagree for test in tests):
        passes = {lane: sum(test.on_lanes.get(lane) == "passed" for test in tests) for lane in candidates}
        scores = [f"{name[lane]} passes {passes[lane]}" for lane in sorted(passes, key=lambda lane: -passes[lane])]
        return f"The patches disagree on {differing} of {added}: {listed(scores)}. The report's cross tests show where."
    if not undecided:
        return ""
    agreement = f"The patches agree on the {added}" if tests else "No entrant added a test that could be run"
    return f"{agreement}, so read the patches to choose."


async def _verification(run: StoredRun[StartRace]) -> Verification | None:
    evidence = await run.evidence(Verification) if run.request.verify else []
    return evidence[-1] if evidence else None


def _verified(lanes: list[LaneStatus], verification: Verification | None) -> str:
    solved = {lane.lane for lane in lanes if lane.verdict in CANDIDATES}
    if verification is None or not solved:
        return ""
    found = [it for it in verification.lanes if it.lane in solved]
    if faulty := [names(lanes)[it.lane] for it in found if it.outcome == "defect_found"]:
        sure = "a" if verification.validated else "an unvalidated"
        return f"But generated tests found {sure} defect in the patch of {listed(faulty)}."
    clean = found and all(it.outcome == "no_defect_found" for it in found)
    return "Generated tests found no defect." if clean else "Generated tests were inconclusive."
