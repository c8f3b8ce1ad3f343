"""Runs the tests that each entrant added on the base and on every patch, to show where the patches disagree."""

import asyncio

from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.errors import ArenaError, cause_of
from arena_mcp.domain.events import EventType
from arena_mcp.domain.evidence.cross_tests import CrossTest, CrossTests
from arena_mcp.domain.requests import StartRace
from arena_mcp.domain.results import LaneReport
from arena_mcp.domain.text import count, one_line
from arena_mcp.judge.paths import within
from arena_mcp.judge.quality.own_tests import AddedTests, find_added_tests, outcome_of
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.verdict import submit
from arena_mcp.runs.preparation import PreparedChallenge
from arena_mcp.runs.run import Run
from arena_mcp.sandbox import PatchError
from arena_mcp.sandbox.trees import off_loop

MAX_TESTS_PER_LANE = 200
CANDIDATES = ("solved", "unverified")
"""The verdicts of the lanes that a user would choose between."""


async def cross_test(run: Run[StartRace], prepared: PreparedChallenge) -> None:
    """It changes no verdict: an entrant's test may expect names or behaviour that only its own patch has."""
    if await run.evidence(CrossTests):
        return
    timeout = run.request.command_timeout_seconds
    judged = [lane for lane in await run.lane_reports() if lane.verdict != "unscored"]
    authors = {lane.lane: added for lane in judged if (added := await _added_by(lane, prepared, timeout))}
    if not authors:
        return
    run.emit(EventType.PHASE, "Running each entrant's new tests on every patch.", phase="cross_testing")
    patches = await _judged_patches(judged, prepared, timeout)
    candidates = {lane.lane for lane in judged if lane.verdict in CANDIDATES}
    parts = await asyncio.gather(*(_try_tests(*author, patches, candidates) for author in authors.items()))
    tests = sorted((test for part in parts for test in part.cross_tests), key=lambda test: not test.disagree)
    found = CrossTests(cross_tests=tests, cross_test_notes=[note for part in parts for note in part.cross_test_notes])
    message = f"Ran {count(len(tests), 'added test')} on every patch."
    if differing := sum(test.disagree for test in tests):
        message += f" The patches disagree on {differing:,}."
    run.emit(EventType.EVIDENCE, message, data=found)


async def _added_by(lane: LaneReport, prepared: PreparedChallenge, timeout: float) -> AddedTests | None:
    try:
        given = (prepared.snapshot, prepared.challenge, prepared.expected, lane.patch, timeout)
        return await off_loop(find_added_tests, *given) if lane.patch else None
    except PatchError:
        return None


async def _judged_patches(lanes: list[LaneReport], prepared: PreparedChallenge, timeout: float) -> dict[int, str]:
    """Without their own tests, which could clash with a rival's. A lane that changed no source is left out."""
    given = (prepared.snapshot, prepared.challenge, prepared.expected)
    return {lane.lane: (await submit(*given, lane.patch, timeout)).patch for lane in lanes if lane.files_changed}


async def _try_tests(author: int, added: AddedTests, patches: dict[int, str], candidates: set[int]) -> CrossTests:
    try:
        older = await added.older_ids()
        runs = {patch: await added.run_on(patch) for patch in dict.fromkeys(["", *patches.values()])}
    except (LaneFailure, ArenaError, OSError) as problem:
        return CrossTests(cross_test_notes=[f"The tests of lane {author} could not be run: {cause_of(problem)}."])
    own = runs[patches.get(author, "")]
    by_lane = {lane: runs[patch] for lane, patch in patches.items()}
    new = {test: result.file for test, result in own.results.items() if test not in older}
    tests = [_compare(test, file, author, runs[""], by_lane, candidates) for test, file in new.items()]
    tests.sort(key=lambda test: not test.disagree)
    notes = [] if tests else [f"The tests of lane {author} gave no results on its own patch."]
    if tests[MAX_TESTS_PER_LANE:]:
        notes.append(f"Lane {author} added {len(tests):,} tests, of which {MAX_TESTS_PER_LANE} are listed.")
    return CrossTests(cross_tests=tests[:MAX_TESTS_PER_LANE], cross_test_notes=notes)


def _compare(
    test: str, file: str, author: int, base: TestRun, by_lane: dict[int, TestRun], candidates: set[int]
) -> CrossTest:
    outcomes: dict[int, str] = {lane: outcome_of(test, file, run) for lane, run in by_lane.items()}
    return CrossTest(
        test=test,
        author=author,
        on_base=outcome_of(test, file, base),
        on_lanes=outcomes,
        disagree={"passed", "failed"} <= {outcomes.get(lane) for lane in candidates},
        messages={lane: _why_failed(test, file, run) for lane, run in by_lane.items() if outcomes[lane] == "failed"},
    )


def _why_failed(test: str, file: str, run: TestRun) -> str:
    results = [run.results.get(test), *(result for place, result in run.unloaded.items() if within(file, place))]
    message = next((result.message for result in results if result and result.message), "")
    headline = message.strip().partition("\n")[0]
    message = message if headline.endswith(":") else headline  # The rest is usually a diff of the two values.
    return one_line(message or ("It did not finish in time." if run.timed_out else ""), 200)
