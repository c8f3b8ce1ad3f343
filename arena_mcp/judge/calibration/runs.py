"""Runs the baseline and the reference as often as it takes to know how each test behaves."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import clip, one_line
from arena_mcp.domain.verdicts import TestNote
from arena_mcp.judge.calibration.acceptance import check_acceptance_tests
from arena_mcp.judge.calibration.refusals import leave_out_refused
from arena_mcp.judge.calibration.selection import Selection
from arena_mcp.judge.cheating.protection import Protection
from arena_mcp.judge.cheating.tricks import equality_spans, find_tricks
from arena_mcp.judge.comparing.repeats import Repeats
from arena_mcp.judge.diagnosis import check_runnable, finds_no_tests, refusal_error, refused_tests, tail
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
SHOW_NO_FAILURES = ("issues", "instance")
"""Entrants get only a statement, so the visible tests need no run of their own."""


class NothingToFix(ArenaError):
    """No test fails reliably without the fix and passes with it."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".strip())
        self.cause = cause


class Calibration:
    def __init__(
        self, snapshot: Snapshot, challenge: Challenge, timeout: float, must_fail: bool, any_task: bool = False
    ) -> None:
        """With `any_task`, the tests may pass or be absent, but the test command must still work."""
        self.challenge, self.timeout, self.any_task = challenge, timeout, any_task
        self.must_fail = must_fail and not any_task
        self.visible = TestRun()
        """The baseline's run without hidden tests."""
        self.sandbox, self.baseline = snapshot.sandbox, TestJob(snapshot, challenge)
        self.expected = ExpectedTests(validated=bool(challenge.reference or challenge.reference_removes))
        self.changed_doctests: set[str] = set()
        """Files whose doctests the reference changes. A patch may need to change them too."""
        self.baselines, self.references = Repeats(), Repeats()
        self.selection = Selection(self.expected, self.baselines, self.references, challenge)
        self.depends_on_load = False
        """A test flaked, hung or may have been too slow, so the result may not hold for the next run."""

    @property
    def has_hidden_tests(self) -> bool:
        return bool(self.challenge.hidden or self.challenge.judge_command)

    async def run(self) -> ExpectedTests:
        trusted = await (self.with_reference() if self.expected.validated else self.without_reference())
        expected, results = self.expected, trusted.results.values()
        leave_out_refused(expected, trusted, self.sandbox, must_fail=self.must_fail)
        await off_loop(check_acceptance_tests, self.challenge, expected, self.baselines.best, self.visible)
        if self.must_fail and not expected.baseline_fails and (flaky := sorted(self.baselines.flaky)):
            raise NothingToFix(
                f"The only tests that fail also pass some of the time ({one_line(', '.join(flaky), 200)}), so they "
                "cannot tell a fix from luck.",
                "Add a test that fails every time, for example by repeating the check.",
            )
        if self.must_fail and not expected.baseline_fails:
            raise NothingToFix(
                f"The tests already pass, so there is nothing to fix: `{one_line(self.challenge.test_command)}` shows "
                "no failure that a patch could fix.",
                "Give a race `instructions` for any other task, add a failing test, or use start_audit "
                "(`arena audit`) to look for a defect.",
            )
        expected.unverified = self.any_task and not expected.baseline_fails
        self.depends_on_load |= expected.baseline_hangs
        expected.runners = trusted.runners if trusted.results or trusted.unloaded or trusted.cut_short else []
        expected.test_files = sorted({result.file for result in results if not result.inline})
        expected.doctest_files = sorted({result.file for result in results if result.inline} - self.changed_doctests)
        if not trusted.with_outcome("not_run") and not trusted.cut_short:
            expected.unguarded = sorted(trusted.canaries)
        return expected

    async def with_reference(self) -> TestRun:
        expected, references = self.expected, self.references
        fix, watch = await off_loop(self.read_reference)
        reference = replace(self.baseline, patch=fix)
        first = await self.run_reference(reference)
        expected.seconds = first.seconds
        reference, self.baseline = (replace(job, runners=first.runners) for job in (reference, self.baseline))
        self.baseline = replace(self.baseline, limit=expected.time_limit(self.timeout))

        await self.run_baseline()
        self.selection.with_reference()
        await self.repeat(reference)
        self.selection.check_listed()
        if not references.best.green and (not expected.expected or (self.must_fail and not expected.baseline_fails)):
            raise self.reference_fails(references.best)
        if watch and (await reference.run(self.timeout, watch=watch)).wildcards:
            expected.allowed.append("always_equal")
        return references.best

    async def run_reference(self, reference: TestJob) -> TestRun:
        run = await reference.run(self.timeout)
        check_runnable(run, self.challenge, self.sandbox)
        if not run.timed_out:
            self.references.add(run)
        await self.confirm_failures(reference)
        self.check_reference(self.references.best)
        return self.references.best

    async def confirm_failures(self, reference: TestJob) -> None:
        """Nothing that the reference fails is believed until it has failed alone too."""
        runs = self.references.runs
        if not any(run.green and not run.unloaded and not run.with_outcome("failed", "not_run") for run in runs):
            self.references.add(await reference.run(self.timeout, alone=True), alone=True)

    async def repeat(self, reference: TestJob) -> None:
        references, baselines = self.references, self.baselines
        if self.expected.baseline_fails or baselines.flaky or not self.must_fail:
            await together(self.run_twice(reference, references), self.run_twice(self.baseline, baselines))
            baselines.adopt_ids(references)
            await self.settle_doubts(reference)
            self.selection.with_reference()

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

    async def without_reference(self) -> TestRun:
        baselines = self.baselines
        await self.run_baseline()
        base = baselines.runs[0]
        if base.overran and base.passed:
            raise self.too_slow("The baseline", base)
        if self.any_task and finds_no_tests(base, self.challenge.judged_by):
            self.expected.no_visible_tests, self.expected.baseline_fails = True, False
            self.expected.seconds, self.expected.must_exit_zero = base.seconds, base.green
            return base
        if self.must_fail or self.any_task or base.results or base.unloaded:
            check_runnable(base, self.challenge, self.sandbox)
        await self.run_twice(self.baseline, baselines)
        if baselines.flaky or any(map(baselines.may_be_timing, baselines.tests)):
            await self.run_alone(self.baseline, baselines)

        self.selection.without_reference()
        self.selection.check_listed()
        return baselines.best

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
        jobs = [self.baseline]
        if self.challenge.kind not in SHOW_NO_FAILURES:
            jobs.append(replace(self.baseline, hidden=False, canary=False))
        base, *visible = await together(*(job.run(self.timeout) for job in jobs))
        repeats = [] if self.has_hidden_tests else visible
        if base.timed_out and any(not run.cut_short for run in repeats):
            base, self.depends_on_load = await self.baseline.run(self.timeout, alone=True), True
        self.expected.baseline_hangs = base.timed_out
        for run in visible:
            self.record_visible(run)
        for run in [base] if base.cut_short else [base, *repeats]:
            self.baselines.add(run)

    def record_visible(self, visible: TestRun) -> None:
        self.visible = visible
        if self.any_task and finds_no_tests(visible, self.challenge.test_command):
            self.expected.no_visible_tests = True
            return
        found_none = visible.runners and not (visible.results or visible.unloaded or visible.cut_short)
        if visible.with_outcome("failed") or not (visible.green or found_none):
            hang = "\n[The tests hang: they did not finish in time.]" if visible.timed_out else ""
            self.expected.failure_output = (clip(visible.output.strip(), MAX_OUTPUT) + hang).strip()
            self.expected.visible_failures = _failures(visible)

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
        if refused_tests(run, self.sandbox):
            return refusal_error(self.sandbox)
        failed = [*run.unloaded, *run.with_outcome("failed", "not_run")]
        which = f" ({one_line(', '.join(failed), 200)})" if failed else ""
        return ArenaError(
            f"The reference does not pass the tests{which}, so they cannot be used to judge a patch. "
            f"Fix the challenge's reference/ folder, or its setup_command if the environment is broken.{tail(run)}"
        )


def reference_edits(challenge: Challenge, expected: ExpectedTests) -> list[edits.Edit]:
    return Protection(challenge, sources=expected.sources).vet(edits.of_reference(challenge)).kept


async def together(*work: Awaitable[TestRun | None]) -> list[TestRun]:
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
