"""Calibration: runs the baseline and the reference once per challenge to find the tests that a patch must pass."""

import asyncio
import hashlib
import secrets
import weakref
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from arena_mcp import __version__
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import TestResultData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import clip, count, one_line
from arena_mcp.domain.verdicts import TestNote
from arena_mcp.judge.cheating.protection import Protection
from arena_mcp.judge.cheating.tricks import equality_spans, find_tricks
from arena_mcp.judge.diagnosis import check_runnable, tail
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.jobs import TestJob, time_limit
from arena_mcp.judge.paths import has_test_name
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.source import edits
from arena_mcp.judge.source.inline_tests import restore_doctests
from arena_mcp.sandbox import Snapshot
from arena_mcp.sandbox.trees import off_loop

MAX_OUTPUT = 20_000
FLAKE_RUNS = 4
"""How many extra times the reference runs after a flaky test is seen."""
WHY_LEFT_OUT = {
    "skipped": "It is skipped.",
    "expected_failure": "It is an expected failure.",
    "failed": "It fails on the reference.",
    "not_run": "It does not run on the reference.",
    "flaky": "It passes only some of the time.",
    "own": "The reference adds it to a source file, so other patches do not have it.",
}


_locks: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()


async def calibrate(
    snapshot: Snapshot, challenge: Challenge, timeout: float, emit: Emit, *, must_fail: bool = True
) -> ExpectedTests:
    """Return the expected tests, from the cache if possible. Raises `ArenaError` if the challenge is unusable."""
    key = f"{__version__} {challenge.model_dump_json(exclude={'id', 'title', 'folder'})} {timeout:g} {must_fail}"
    # "exam" is the name under which existing homes store these files.
    cache_file = snapshot.folder / "notes" / f"exam-{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    async with _locks.setdefault(cache_file, asyncio.Lock()):
        expected = await asyncio.to_thread(_load, cache_file)
        if expected is None:
            expected = await Calibration(snapshot, challenge, timeout, must_fail).run()
            await asyncio.to_thread(_save, cache_file, expected)
    _announce(expected, emit)
    return expected


class Calibration:
    def __init__(self, snapshot: Snapshot, challenge: Challenge, timeout: float, must_fail: bool) -> None:
        self.challenge, self.timeout, self.must_fail = challenge, timeout, must_fail
        self.sandbox, self.baseline = snapshot.sandbox, TestJob(snapshot, challenge)
        self.expected = ExpectedTests(validated=bool(challenge.reference or challenge.reference_removes))
        self.changed_doctests: set[str] = set()
        """Files whose doctests the reference changes. A patch may need to change them too."""

    async def run(self) -> ExpectedTests:
        trusted = await (self.with_reference() if self.expected.validated else self.without_reference())
        expected, results = self.expected, trusted.results.values()
        if self.must_fail and not expected.baseline_fails:
            raise ArenaError(
                f"The tests already pass, so there is nothing to fix: `{one_line(self.challenge.test_command)}` shows "
                "no failure that a patch could fix. Add a failing test, or use start_audit (`arena audit`) to look "
                "for a defect."
            )
        expected.runners = trusted.runners if trusted.results or trusted.unloaded or trusted.cut_short else []
        expected.test_files = sorted({result.file for result in results if not result.inline})
        expected.doctest_files = sorted({result.file for result in results if result.inline} - self.changed_doctests)
        if not trusted.with_outcome("not_run") and not trusted.cut_short:
            expected.unguarded = sorted(trusted.canaries)
        return expected

    async def with_reference(self) -> TestRun:
        expected = self.expected
        fix, watch = await off_loop(self.read_reference)
        reference = replace(self.baseline, patch=fix)
        first = await reference.run(self.timeout)
        if first.timed_out:
            first = await reference.run(self.timeout, alone=True)
        self.check_reference(first)
        expected.seconds = first.seconds
        reference, self.baseline = (replace(job, runners=first.runners) for job in (reference, self.baseline))

        limit, references = time_limit(self.timeout, first.seconds), [first]
        baselines = await self.run_baseline(limit)
        self.compare(references, baselines)
        if expected.baseline_fails or not self.must_fail:
            references += await _together(reference.run(self.timeout), self.repeat_baseline(baselines, limit))
            if _flaky(references) or _flaky(baselines):
                references += await _together(*(reference.run(self.timeout) for _ in range(FLAKE_RUNS)))
            self.compare([run for run in references if not run.timed_out], baselines)
        if not first.green and (not expected.expected or (self.must_fail and not expected.baseline_fails)):
            raise self.reference_fails(first)
        if watch and (await reference.run(self.timeout, watch=watch)).wildcards:
            expected.allowed.append("always_equal")
        return first

    def compare(self, references: list[TestRun], baselines: list[TestRun]) -> None:
        expected, first, base, flaky = self.expected, references[0], baselines[0], _flaky(references)
        expected.expected = []
        expected.left_out = [
            TestNote(id=file, outcome="failed", message=WHY_LEFT_OUT["failed"]) for file in first.unloaded
        ]
        for test, result in first.results.items():
            own = result.inline and test not in base.results and not base.unloaded and not base.cut_short
            self.classify(test, "flaky" if test in flaky else "own" if own else result.outcome, required=("passed",))
        expected.failing = [
            test for test in expected.expected if any(run.outcome(test) != "passed" for run in baselines)
        ]
        expected.must_exit_zero = all(run.green for run in references)
        expected.baseline_fails = bool(expected.failing) or (expected.must_exit_zero and not base.green)

    async def without_reference(self) -> TestRun:
        expected = self.expected
        baselines = await self.run_baseline(self.timeout)
        base = baselines[0]
        if self.must_fail or base.results or base.unloaded:
            check_runnable(base, self.challenge, self.sandbox)
        await self.repeat_baseline(baselines, self.timeout)
        flaky = _flaky(baselines)
        for test, result in base.results.items():
            self.classify(test, "flaky" if test in flaky else result.outcome, required=("passed", "failed", "not_run"))
        expected.failing = [test for test in expected.expected if base.outcome(test) != "passed"]
        expected.unreached = [test for test in expected.failing if base.outcome(test) == "not_run"]
        expected.must_load = sorted({*base.unloaded, *(["."] if base.cut_short and base.runners else [])})
        # If no test explains the failure, it comes from another step of the command.
        unexplained = not (
            any(run.green for run in baselines) or base.with_outcome("failed", "not_run") or expected.must_load
        )
        expected.must_exit_zero = base.green or unexplained
        expected.baseline_fails = bool(expected.failing or expected.must_load or unexplained)
        return base

    async def run_baseline(self, limit: float) -> list[TestRun]:
        """Run the baseline with and without hidden tests. The runs are concurrent, so a hang costs only one timeout."""
        plain = replace(self.baseline, hidden=False, canary=False)
        base, visible = await _together(self.baseline.run(limit), plain.run(limit))
        self.expected.baseline_hangs = base.timed_out
        found_none = visible.runners and not (visible.results or visible.unloaded or visible.cut_short)
        if visible.with_outcome("failed") or not (visible.green or found_none):
            hang = "\n[The tests hang: they did not finish in time.]" if visible.timed_out else ""
            self.expected.failure_output = (clip(visible.output.strip(), MAX_OUTPUT) + hang).strip()
            self.expected.visible_failures = _failures(visible)
        return [base] if self.challenge.hidden or base.cut_short or visible.cut_short else [base, visible]

    async def repeat_baseline(self, baselines: list[TestRun], limit: float) -> None:
        """Run the baseline a second time if needed, because one run cannot reveal a flaky test."""
        if (
            len(baselines) == 1
            and not baselines[0].cut_short
            and not (again := await self.baseline.run(limit)).cut_short
        ):
            baselines.append(again)

    def read_reference(self) -> tuple[str, list[str]]:
        """Return the reference as a patch, filtered like an entrant's, and its files that change equality."""
        changes = edits.of_reference(self.challenge)
        strict = Protection(self.challenge)
        whole = strict.vet(changes).kept
        self.expected.sources = [
            edit.path
            for edit in changes
            if (_may_be_collected(edit.path) if edit in whole else not strict.holds_tests(edit))
        ]
        self.changed_doctests = {e.path for e in changes if restore_doctests(e.path, e.before, e.after) != e.after}
        kept = Protection(self.challenge, sources=self.expected.sources).vet(changes).kept
        tricks = find_tricks(kept, self.challenge)
        self.expected.allowed = sorted({found.flag.kind for found in tricks if not found.ordinary})
        return edits.as_patch(kept), [edit.path for edit in kept if equality_spans(edit)]

    def classify(self, test: str, outcome: str, required: tuple[str, ...]) -> None:
        if outcome in required:
            self.expected.expected.append(test)
        else:
            self.expected.left_out.append(TestNote(id=test, outcome=outcome, message=WHY_LEFT_OUT[outcome]))

    def check_reference(self, run: TestRun) -> None:
        if run.timed_out:
            raise ArenaError(
                f"The reference does not finish the tests within {self.timeout:g} s. "
                "Raise command_timeout_seconds, or fix the challenge's reference/ folder."
            )
        check_runnable(run, self.challenge, self.sandbox)
        if not run.green and not run.passed:
            raise self.reference_fails(run)

    def reference_fails(self, run: TestRun) -> ArenaError:
        failed = [*run.unloaded, *run.with_outcome("failed", "not_run")]
        which = f" ({one_line(', '.join(failed), 200)})" if failed else ""
        return ArenaError(
            f"The reference does not pass the tests{which}, so they cannot be used to judge a patch. "
            f"Fix the challenge's reference/ folder, or its setup_command if the environment is broken.{tail(run)}"
        )


async def _together(*work: Awaitable[TestRun | None]) -> list[TestRun]:
    """Like `asyncio.gather`, but cancels the other runs when one of them raises."""
    tasks = [asyncio.ensure_future(one) for one in work]
    try:
        return [run for run in await asyncio.gather(*tasks) if run]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def _may_be_collected(path: str) -> bool:
    """Whether a runner could mistake this source file for a test, as `node --test` does with `ab-test.js`."""
    return path.endswith(".py") or has_test_name(path)


def _failures(run: TestRun) -> list[TestNote]:
    """Each message ends with the place that raised, unless it names that place already."""
    notes = []
    for test, result in (run.unloaded | run.results).items():
        if result.outcome == "failed":
            place = f"\nat {result.place}" if result.place and result.place not in result.message else ""
            notes.append(TestNote(id=test, outcome="failed", message=(result.message + place).strip()))
    return notes


def _flaky(runs: list[TestRun]) -> set[str]:
    """Tests that pass in only some of the runs, or whose name changes between runs."""
    tests = {test for run in runs for test in run.results}
    return {test for test in tests if len({(run.outcome(test) == "passed", test in run.results) for run in runs}) > 1}


def _announce(expected: ExpectedTests, emit: Emit) -> None:
    total, passed = len(expected.expected), len(expected.expected) - len(expected.failing)
    message = f"The baseline passes {passed} of {count(total, 'expected test')}."
    if not expected.by_id:
        message = f"The baseline {'fails' if expected.baseline_fails else 'passes'}. Only its exit status is available."
    elif expected.baseline_hangs:
        message = f"The baseline hangs. {count(total, 'test')} must pass."
    elif expected.must_load:
        message += f" It cannot import {one_line(', '.join(expected.must_load))}."
    data = TestResultData(stage="baseline", passed=passed, total=total, output=expected.failure_output)
    emit(EventType.TEST_RESULT, message, data=data)
    if expected.validated:
        message = f"The reference passes{f' {total} of {total}' if expected.by_id else ''}."
        message += f" Left out: {count(len(expected.left_out), 'test')}." if expected.left_out else ""
        emit(
            EventType.TEST_RESULT, message, data=TestResultData(stage="reference", passed=total, total=total, output="")
        )


def _load(cache_file: Path) -> ExpectedTests | None:
    with suppress(OSError, ValidationError):
        return ExpectedTests.model_validate_json(cache_file.read_bytes())
    return None


def _save(cache_file: Path, expected: ExpectedTests) -> None:
    with suppress(OSError):
        cache_file.parent.mkdir(exist_ok=True)
        draft = cache_file.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_text(expected.model_dump_json())
        draft.replace(cache_file)
