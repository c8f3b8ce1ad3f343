"""Calibration: runs the baseline and the reference once per challenge to find the tests that a patch must pass."""

import asyncio
import hashlib
import secrets
import weakref
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from itertools import product, starmap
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
from arena_mcp.judge.comparing.exit_status import known_failures
from arena_mcp.judge.comparing.failures import same_failure
from arena_mcp.judge.comparing.ids import find_renames, renamed
from arena_mcp.judge.comparing.repeats import Repeats
from arena_mcp.judge.diagnosis import check_runnable, tail
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.jobs import TestJob
from arena_mcp.judge.paths import has_test_name
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.source import edits
from arena_mcp.judge.source.inline_tests import restore_doctests
from arena_mcp.judge.testing import LONGEST_RUN
from arena_mcp.sandbox import Snapshot
from arena_mcp.sandbox.trees import off_loop

MAX_OUTPUT = 20_000
RUNS_ALONE = 3
"""How many times each side runs alone when a test flakes, or fails in a way that load could explain."""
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
        if expected is None or await _passes_more_now(expected, TestJob(snapshot, challenge), timeout):
            calibration = Calibration(snapshot, challenge, timeout, must_fail)
            expected = await calibration.run()
            await asyncio.to_thread(_save, cache_file, None if calibration.depends_on_load else expected)
    _announce(expected, emit)
    return expected


class Calibration:
    def __init__(self, snapshot: Snapshot, challenge: Challenge, timeout: float, must_fail: bool) -> None:
        self.challenge, self.timeout, self.must_fail = challenge, timeout, must_fail
        self.sandbox, self.baseline = snapshot.sandbox, TestJob(snapshot, challenge)
        self.expected = ExpectedTests(validated=bool(challenge.reference or challenge.reference_removes))
        self.changed_doctests: set[str] = set()
        """Files whose doctests the reference changes. A patch may need to change them too."""
        self.baselines, self.references = Repeats(), Repeats()
        self.depends_on_load = False
        """A test flaked, hung or may have been too slow, so the result may not hold for the next run."""

    async def run(self) -> ExpectedTests:
        trusted = await (self.with_reference() if self.expected.validated else self.without_reference())
        expected, results = self.expected, trusted.results.values()
        if self.must_fail and not expected.baseline_fails and (flaky := sorted(self.baselines.flaky)):
            raise ArenaError(
                f"The only tests that fail also pass some of the time ({one_line(', '.join(flaky), 200)}), so they "
                "cannot tell a fix from luck. Add a test that fails every time, for example by repeating the check."
            )
        if self.must_fail and not expected.baseline_fails:
            raise ArenaError(
                f"The tests already pass, so there is nothing to fix: `{one_line(self.challenge.test_command)}` shows "
                "no failure that a patch could fix. Add a failing test, or use start_audit (`arena audit`) to look "
                "for a defect."
            )
        self.depends_on_load |= expected.baseline_hangs
        expected.runners = trusted.runners if trusted.results or trusted.unloaded or trusted.cut_short else []
        expected.test_files = sorted({result.file for result in results if not result.inline})
        expected.doctest_files = sorted({result.file for result in results if result.inline} - self.changed_doctests)
        if not trusted.with_outcome("not_run") and not trusted.cut_short:
            expected.unguarded = sorted(trusted.canaries)
        return expected

    async def with_reference(self) -> TestRun:
        expected, references, baselines = self.expected, self.references, self.baselines
        fix, watch = await off_loop(self.read_reference)
        reference = replace(self.baseline, patch=fix)
        first = await self.run_reference(reference)
        expected.seconds = first.seconds
        reference, self.baseline = (replace(job, runners=first.runners) for job in (reference, self.baseline))
        self.baseline = replace(self.baseline, limit=expected.time_limit(self.timeout))

        await self.run_baseline()
        self.compare()
        if expected.baseline_fails or baselines.flaky or not self.must_fail:
            await _together(self.run_twice(reference, references), self.run_twice(self.baseline, baselines))
            baselines.adopt_ids(references)
            await self.settle_doubts(reference)
            self.compare()
        if not references.best.green and (not expected.expected or (self.must_fail and not expected.baseline_fails)):
            raise self.reference_fails(references.best)
        if watch and (await reference.run(self.timeout, watch=watch)).wildcards:
            expected.allowed.append("always_equal")
        return references.best

    async def run_reference(self, reference: TestJob) -> TestRun:
        """Nothing that the reference fails is believed until it has failed alone too."""
        run = await reference.run(self.timeout)
        check_runnable(run, self.challenge, self.sandbox)
        if not run.timed_out:
            self.references.add(run)
        if not run.green or run.unloaded or run.with_outcome("failed", "not_run"):
            run = await reference.run(self.timeout, alone=True)
            self.references.add(run, alone=True)
        self.check_reference(self.references.best)
        return self.references.best

    async def settle_doubts(self, reference: TestJob) -> None:
        references, baselines = self.references, self.baselines
        exits_vary = len({run.green for run in references.runs}) > 1
        if references.flaky or baselines.flaky or exits_vary or any(map(references.may_be_timing, references.tests)):
            await self.run_alone(reference, references)
        flaky = references.flaky
        targets = [
            test for test in references.tests if references.ever_passes(test) and not baselines.ever_passes(test)
        ]
        if any(test in flaky or baselines.may_be_timing(test) for test in targets):
            await self.run_alone(self.baseline, baselines)

    def compare(self) -> None:
        expected, references, baselines = self.expected, self.references, self.baselines
        best, base, flaky = references.best, baselines.runs[0], references.flaky
        expected.expected = []
        expected.left_out = [
            TestNote(id=file, outcome="failed", message=WHY_LEFT_OUT["failed"]) for file in best.unloaded
        ]
        for test, result in references.tests.items():
            own = result.inline and test not in baselines.tests and not base.unloaded and not base.cut_short
            outcome = result.outcome if test not in flaky else "passed" if self.worth_keeping(test) else "flaky"
            self.classify(test, "own" if own else outcome, required=("passed",))
        self.record_stability(references)
        expected.must_exit_zero = all(run.green for run in references.runs)
        expected.flaky_exit = best.green and not expected.must_exit_zero
        expected.known = known_failures(references.runs)
        if not best.green:
            expected.known.errors += known_failures(baselines.runs).errors
        always_fails = not any(run.green for run in baselines.runs)
        only_exit_tells = expected.must_exit_zero or (best.green and not best.runners)
        explained = bool(baselines.flaky) and all(run.with_outcome("failed") for run in baselines.runs)
        expected.baseline_fails = bool(expected.failing) or (only_exit_tells and always_fails and not explained)

    def worth_keeping(self, test: str) -> bool:
        """Whether a test that flakes on the reference can still tell a right patch from a wrong one."""
        references, baselines = self.references, self.baselines
        if references.ever_skips(test) or not references.ever_passes(test):
            return False
        if not references.always_reports(test) and test in references.unstable_ids:
            return False
        share = references.share_passed_alone(test)
        if baselines.ever_passes(test):
            return share == 1
        # If the baseline fails it for another reason, it does test the bug.
        pairs = list(product(references.failures(test), baselines.failures(test)))
        return share > 0.5 or (bool(pairs) and not any(starmap(same_failure, pairs)))

    async def without_reference(self) -> TestRun:
        expected, baselines = self.expected, self.baselines
        await self.run_baseline()
        base = baselines.runs[0]
        if base.overran and base.passed:
            raise self.too_slow("The baseline", base)
        if self.must_fail or base.results or base.unloaded:
            check_runnable(base, self.challenge, self.sandbox)
        await self.run_twice(self.baseline, baselines)
        if baselines.flaky or any(map(baselines.may_be_timing, baselines.tests)):
            await self.run_alone(self.baseline, baselines)

        flaky, by_value = baselines.flaky, self.failing_by_value()
        for test, result in baselines.tests.items():
            steady = test in by_value or (baselines.share_passed_alone(test) == 1 and not baselines.ever_skips(test))
            outcome = result.outcome if test not in flaky else "passed" if steady else "flaky"
            self.classify(test, outcome, required=("passed", "failed", "not_run"))
        self.record_stability(baselines)
        base = baselines.best
        expected.unreached = [test for test in expected.failing if base.outcome(test) == "not_run"]
        expected.must_load = sorted({*base.unloaded, *(["."] if base.cut_short and base.runners else [])})
        # If no test explains the failure, it comes from another step of the command.
        unexplained = not (base.green or base.with_outcome("failed", "not_run") or expected.must_load)
        expected.must_exit_zero = all(run.green for run in baselines.runs) or unexplained
        expected.known = known_failures(baselines.runs)
        expected.baseline_fails = bool(expected.failing or expected.must_load or unexplained)
        return base

    def failing_by_value(self) -> set[str]:
        """Tests with unstable ids that the baseline fails for some of their values. That is a bug, not a flake."""
        baselines, flaky = self.baselines, self.references.flaky
        return {
            test
            for test in (self.references.unstable_ids or baselines.unstable_ids)
            if baselines.failures(test) and baselines.always_reports(test)
            if not baselines.may_be_timing(test) and test not in flaky
        }

    def record_stability(self, trusted: Repeats) -> None:
        """Sort the expected tests into those that a patch must fix and those that may need a second run."""
        expected, baselines, by_value = self.expected, self.baselines, self.failing_by_value()
        flaky = (baselines.flaky | trusted.flaky) - by_value
        expected.failing = [test for test in expected.expected if test in by_value or not baselines.ever_passes(test)]
        expected.flaky = [test for test in expected.expected if test in flaky]
        expected.unchecked = [
            note.id
            for note in expected.left_out
            if note.outcome != "own"
            and (
                baselines.failures(note.id)
                or note.id in baselines.best.unloaded
                or (note.outcome == "failed" and not baselines.ever_passes(note.id))
            )
        ]
        expected.order, expected.unstable_ids = list(trusted.tests), trusted.unstable_ids
        finished = [run.seconds for run in (*baselines.runs, *trusted.runs) if not run.timed_out]
        expected.seconds = max(finished, default=None)

    async def run_twice(self, job: TestJob, repeats: Repeats) -> None:
        """One run cannot reveal a flaky test or an unstable id."""
        if len(repeats.runs) == 1 and not repeats.runs[0].cut_short:
            repeats.add(await job.run(self.timeout))

    async def run_alone(self, job: TestJob, repeats: Repeats) -> None:
        self.depends_on_load = True
        for _ in range(0 if repeats.runs[0].cut_short else RUNS_ALONE - len(repeats.alone)):
            repeats.add(await job.run(self.timeout, alone=True), alone=True)

    async def run_baseline(self) -> None:
        """Run the baseline with and without hidden tests. The runs are concurrent, so a hang costs only one timeout."""
        plain = replace(self.baseline, hidden=False, canary=False)
        base, visible = await _together(self.baseline.run(self.timeout), plain.run(self.timeout))
        if base.timed_out and not visible.cut_short and not self.challenge.hidden:
            base, self.depends_on_load = await self.baseline.run(self.timeout, alone=True), True
        self.expected.baseline_hangs = base.timed_out
        found_none = visible.runners and not (visible.results or visible.unloaded or visible.cut_short)
        if visible.with_outcome("failed") or not (visible.green or found_none):
            hang = "\n[The tests hang: they did not finish in time.]" if visible.timed_out else ""
            self.expected.failure_output = (clip(visible.output.strip(), MAX_OUTPUT) + hang).strip()
            self.expected.visible_failures = _failures(visible)
        self.baselines.add(base)
        if not self.challenge.hidden and not base.cut_short:
            self.baselines.add(visible)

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
        kept = reference_edits(self.challenge, self.expected)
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
            raise self.too_slow("The reference", run)
        check_runnable(run, self.challenge, self.sandbox)
        if not run.green and not run.passed:
            raise self.reference_fails(run)

    def too_slow(self, code: str, run: TestRun) -> ArenaError:
        what = (
            f"its tests take over {LONGEST_RUN * self.timeout:g} s"
            if run.overran
            else f"no test finishes for {self.timeout:g} s"
        )
        return ArenaError(
            f"{code} does not finish the tests: {what}. Raise command_timeout_seconds, or give a narrower test_command."
        )

    def reference_fails(self, run: TestRun) -> ArenaError:
        failed = [*run.unloaded, *run.with_outcome("failed", "not_run")]
        which = f" ({one_line(', '.join(failed), 200)})" if failed else ""
        return ArenaError(
            f"The reference does not pass the tests{which}, so they cannot be used to judge a patch. "
            f"Fix the challenge's reference/ folder, or its setup_command if the environment is broken.{tail(run)}"
        )


def reference_edits(challenge: Challenge, expected: ExpectedTests) -> list[edits.Edit]:
    return Protection(challenge, sources=expected.sources).vet(edits.of_reference(challenge)).kept


async def _passes_more_now(expected: ExpectedTests, job: TestJob, timeout: float) -> bool:
    """Whether the reference now passes a test that a cached calibration left out, perhaps because of load."""
    failed = {note.id for note in expected.left_out if note.outcome in ("failed", "not_run")}
    if not failed:
        return False
    patch = edits.as_patch(await off_loop(reference_edits, job.challenge, expected))
    run = await replace(job, patch=patch, runners=expected.runners).run(timeout, alone=True)
    run = renamed(run, find_renames(expected.order, run, set(expected.unstable_ids)))
    return not failed.isdisjoint([*run.with_outcome("passed"), *run.loaded])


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


def _save(cache_file: Path, expected: ExpectedTests | None) -> None:
    with suppress(OSError):
        if expected is None:
            cache_file.unlink()
            return
        cache_file.parent.mkdir(exist_ok=True)
        draft = cache_file.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_text(expected.model_dump_json())
        draft.replace(cache_file)
