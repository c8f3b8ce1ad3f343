"""`verify`: running the same generated tests on every patch of a race."""

from functools import partial
from itertools import chain

from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import Metrics
from arena_mcp.domain.events import EventType
from arena_mcp.domain.evidence.audits import FAILING, Difference, LaneFindings, Verification
from arena_mcp.domain.requests import StartRace
from arena_mcp.domain.text import count
from arena_mcp.judge.verdict import submit
from arena_mcp.runs import notes
from arena_mcp.runs.audit.generation import generate_tests
from arena_mcp.runs.audit.subject import AuditSubject
from arena_mcp.runs.audit.verifier import conclude
from arena_mcp.runs.lane import within_limits
from arena_mcp.runs.preparation import PreparedChallenge
from arena_mcp.runs.race.cross_tests import CANDIDATES
from arena_mcp.runs.run import Run
from arena_mcp.store import DatabaseUnavailable


async def verify_race(run: Run[StartRace], prepared: PreparedChallenge) -> None:
    """The verifier sees no lane's patch: that would favour one, and oracle's is the reference."""
    if await run.evidence(Verification):
        return
    run.emit(EventType.PHASE, "Generating tests to run on every patch.", phase="verifying")
    model = await run.note(notes.VERIFIER)
    verification = Verification(validated=prepared.expected.validated, model=model.id)
    try:
        clock, earlier = Clock(), await _used_before_interruption(run)
        async with run.model_client(
            model, run.limits, clock, run.emit, earlier, interrupted=earlier, resumable=True
        ) as client:
            work = partial(within_limits, clock, run.request.timeout_seconds)
            suite, verification.caveats = await generate_tests(
                run, run.emit, AuditSubject(prepared), [], client, clock, work
            )
        verification.metrics, verification.test_source = client.metrics, suite.source
        lanes = [lane for lane in await run.lane_reports() if lane.patch and lane.verdict != "unscored"]
        timeout = run.request.command_timeout_seconds
        for lane in lanes:
            judged = await submit(prepared.snapshot, prepared.challenge, prepared.expected, lane.patch, timeout)
            tests = await suite.check(judged.patch, f"lane {lane.lane}")
            outcome, score = conclude(tests)
            verification.lanes.append(LaneFindings(lane=lane.lane, outcome=outcome, score=score, generated_tests=tests))
        solved = {lane.lane for lane in lanes if lane.verdict in CANDIDATES}
        verification.differences = _differences([found for found in verification.lanes if found.lane in solved])
    except DatabaseUnavailable:
        raise
    except (LaneFailure, ArenaError) as problem:  # the race's own verdicts stand
        verification.caveats.append(f"Verification could not finish: {problem}")
    message = f"Generated tests tell the passing patches apart in {count(len(verification.differences), 'place')}."
    if not any(found.generated_tests for found in verification.lanes):
        message = "No generated test ran."
    run.emit(EventType.EVIDENCE, message, data=verification)
    await run.flush()
    await run.recorded_calls.forget()


async def _used_before_interruption(run: Run[StartRace]) -> Metrics | None:
    """The verifier's are a race's only model calls outside its lanes."""
    replies = await run.events(EventType.LLM_END) if run.attempt.number > 1 else []
    return next((reply.metrics for reply in reversed(replies) if reply.lane is None), None)


def _differences(lanes: list[LaneFindings]) -> list[Difference]:
    differences = []
    for name in dict.fromkeys(test.name for test in chain(*(lane.generated_tests for lane in lanes))):
        results = {lane.lane: test for lane in lanes for test in lane.generated_tests if test.name == name}
        passes = [lane for lane, test in results.items() if test.on_candidate == "passed"]
        fails = [lane for lane, test in results.items() if test.on_candidate in FAILING]
        if passes and fails:
            differences.append(Difference(name=name, valid=results[passes[0]].valid, passes=passes, fails=fails))
    return differences
