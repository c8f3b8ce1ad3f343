"""Gives lanes that release 0.1 judged a cause and a patch size, from their logs. The logs do not change."""

import asyncio
from contextlib import suppress
from typing import Any

from arena_mcp.domain.blame import Cause, cause_of_ending
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.results import LaneReport, LaneStatus
from arena_mcp.domain.verdicts import PatchSize
from arena_mcp.judge import ExpectedTests, is_test_file
from arena_mcp.judge.quality.size import size_of_changes
from arena_mcp.patches.parser import FileChange, PatchError, parse
from arena_mcp.reports.status import find_run
from arena_mcp.runs import notes
from arena_mcp.runs.registry import load_run
from arena_mcp.runs.run import StoredRun
from arena_mcp.store import DatabaseUnavailable, Store, older_lanes

LEFT_OUT = ("protected", "planted", "runner_config", "test_edit")
"""The flags on files that the judge removed from a patch."""


async def complete_older_lanes(store: Store) -> None:
    """The search reads every lane, so it is made once per database."""
    with suppress(DatabaseUnavailable):  # The next start tries again.
        if await older_lanes.are_completed(store.database):
            return
        for run_id, lanes in (await older_lanes.find(store.database)).items():
            try:
                await _complete(await load_run(store, await find_run(store, run_id)), lanes)
            except DatabaseUnavailable:
                raise
            except ArenaError:
                continue  # The run was just deleted.
        await older_lanes.mark_completed(store.database)


async def _complete(run: StoredRun[Any], lanes: list[LaneStatus]) -> None:
    reports = {report.lane: report for report in await run.lane_reports()}
    names = {lane.lane: lane.challenge or "" if run.row.kind == "tournament" else "" for lane in lanes}
    tests = {name: await run.find_note(notes.expected_tests(name)) for name in set(names.values())}

    def measure() -> None:
        for lane in lanes:
            report, expected = reports[lane.lane], tests[names[lane.lane]] or ExpectedTests()
            size = _size(report, expected)
            lane.files_changed, lane.lines_changed = size.files, size.lines
            lane.cause = _cause(lane, report, expected)

    await asyncio.to_thread(measure)
    await older_lanes.replace(run.store.database, run.id, lanes)


def _size(report: LaneReport, expected: ExpectedTests) -> PatchSize:
    """Only the whole patch was stored, so the files that were not judged are told by their flags and names."""
    flagged = {flag.file for flag in report.flags if flag.kind in LEFT_OUT}

    def was_judged(change: FileChange) -> bool:
        path = (change.new or change.old or "").partition("/")[2]
        return path not in flagged and (path in expected.sources or not is_test_file(path))

    with suppress(PatchError):
        return size_of_changes(list(filter(was_judged, parse(report.patch))))
    return PatchSize()


def _cause(lane: LaneStatus, report: LaneReport, expected: ExpectedTests) -> Cause | None:
    if lane.verdict != "failed":
        return "suspect" if lane.verdict == "suspect" else None
    if cause := cause_of_ending(lane.failure, report.reason or ""):
        return cause
    if not lane.files_changed:
        return "changed_nothing"
    missed, tests = {note.id for note in report.tests.failed}, report.tests
    all_listed = len(missed) == tests.total - tests.passed
    worked_before = set(expected.expected) - set(expected.failing)
    return "broke_other_tests" if missed and all_listed and missed <= worked_before else "wrong_fix"
