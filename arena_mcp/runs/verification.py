"""Having tests generated, for an audit or for every patch of a race."""

from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from itertools import chain
from typing import Any

from arena_mcp.agents import Toolbox
from arena_mcp.domain.audits import FAILING, Difference, LaneFindings, Verification
from arena_mcp.domain.blame import Fault
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import StartRace
from arena_mcp.domain.text import count
from arena_mcp.gateway import Line, Model
from arena_mcp.judge.verifier import Page, Suite, Writer, conclude
from arena_mcp.runs.candidates import Candidate, judged_part
from arena_mcp.runs.context import Run, within_limits
from arena_mcp.runs.reports import lane_reports
from arena_mcp.runs.track import Track
from arena_mcp.store import DatabaseTrouble

Work = Callable[[Coroutine[Any, Any, None], Line], Awaitable[Fault | None]]


async def generate_tests(
    run: Run[Any], candidate: Candidate, pages: list[Page], model: Line, clock: Clock, work: Work
) -> tuple[Suite, list[str]]:
    """The tests that the verifier had written when it stopped, and why it stopped if it was made to."""
    track = candidate.track
    async with track.snapshot.fork() as workspace:
        if candidate.patch:
            await workspace.apply(candidate.patch)
        writer = Writer(track.challenge, Toolbox(workspace, run.request, run.emit, clock), model)
        ending = await work(writer.write(candidate.change, candidate.changed, pages), model)
        files = await writer.tests()
    suite = Suite(files, track.snapshot, track.challenge, run.request.command_timeout_seconds, run.emit)
    if ending:
        return suite, [f"The verifier was stopped early: {ending}"]
    return suite, [] if files else ["The verifier wrote no test file."]


async def verify_race(run: Run[StartRace], track: Track) -> None:
    """The verifier sees no lane's patch: that would favour one, and oracle's is the reference."""
    if await run.events(EventType.EVIDENCE):
        return
    run.emit(EventType.PHASE, "Generating tests to run on every patch.", phase="verifying")
    model = Model.model_validate(await run.recall("verifier"))
    verification = Verification(validated=track.exam.validated, model=model.id)
    try:
        clock = Clock()
        async with run.line(model, clock) as line:
            work = partial(within_limits, clock, run.request.timeout_seconds)
            suite, verification.caveats = await generate_tests(run, Candidate(track), [], line, clock, work)
        verification.metrics, verification.test_source = line.metrics, suite.source
        lanes = [lane for lane in await lane_reports(run) if lane.patch and lane.verdict != "unscored"]
        for lane in lanes:
            tests = await suite.check(await judged_part(track, lane.patch), f"lane {lane.lane}")
            outcome, score = conclude(tests)
            verification.lanes.append(LaneFindings(lane=lane.lane, outcome=outcome, score=score, generated_tests=tests))
        solved = {lane.lane for lane in lanes if lane.verdict == "solved"}
        verification.differences = _differences([found for found in verification.lanes if found.lane in solved])
    except DatabaseTrouble:
        raise
    except (Fault, ArenaError) as problem:  # the race's own verdicts stand
        verification.caveats.append(f"Verification could not finish: {problem}")
    message = f"Generated tests tell the passing patches apart in {count(len(verification.differences), 'place')}."
    run.emit(EventType.EVIDENCE, message, data=verification.model_dump())


def _differences(lanes: list[LaneFindings]) -> list[Difference]:
    differences = []
    for name in dict.fromkeys(test.name for test in chain(*(lane.generated_tests for lane in lanes))):
        results = {lane.lane: test for lane in lanes for test in lane.generated_tests if test.name == name}
        passes = [lane for lane, test in results.items() if test.on_candidate == "passed"]
        fails = [lane for lane, test in results.items() if test.on_candidate in FAILING]
        if passes and fails:
            differences.append(Difference(name=name, valid=results[passes[0]].valid, passes=passes, fails=fails))
    return differences
