"""Learning, once for each challenge, which tests a patch must pass."""

import asyncio
import hashlib
import secrets
import weakref
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from arena_mcp import __version__
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import clip, count, one_line
from arena_mcp.domain.verdicts import TestNote
from arena_mcp.judge import edits
from arena_mcp.judge.diagnosis import check_runnable, tail
from arena_mcp.judge.protection import Protection
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.trials import Trial, patience
from arena_mcp.judge.tricks import equality_spans, find_tricks
from arena_mcp.sandbox import Snapshot

MAX_OUTPUT = 20_000
FLAKE_RUNS = 4
"""Further runs of the reference, once any test has been seen to flake."""
WHY_LEFT_OUT = {
    "skipped": "It is skipped.",
    "expected_failure": "It is an expected failure.",
    "failed": "It fails on the reference.",
    "not_run": "It does not run on the reference.",
    "flaky": "It passes only some of the time.",
    "own": "It lives in the reference's source, so no other patch has it.",
}


class Exam(BaseModel):
    expected: list[str] = []
    failing: list[str] = []
    """Those of the expected tests that the baseline does not pass."""
    must_load: list[str] = []
    """Test files that the baseline cannot import, or never reaches ("."). Their tests are expected too."""
    left_out: list[TestNote] = []
    runners: list[str] = []
    must_exit_zero: bool = False
    """The command's other steps are known to succeed on correct code."""
    unguarded: list[str] = []
    """Test processes in which the canary does not work even on trusted code."""
    test_files: list[str] = []
    sources: list[str] = []
    """Files that look protected, but that the reference changes."""
    allowed: list[str] = []
    """Kinds of trick that the reference has too, and that the task therefore calls for."""
    validated: bool = False
    """A reference passed it."""
    seconds: float | None = None
    """How long the reference takes."""
    baseline_hangs: bool = False
    baseline_fails: bool = True
    failure_output: str = ""
    """Of the visible tests alone, so that entrants may be shown it. Empty if those pass."""

    @property
    def by_id(self) -> bool:
        return bool(self.runners)

    @property
    def runner(self) -> str:
        return " + ".join(self.runners) or "exit status"


_setting: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()


async def set_exam(
    snapshot: Snapshot, challenge: Challenge, timeout: float, emit: Emit, *, must_fail: bool = True
) -> Exam:
    """Raises an ArenaError if no verdict on this challenge could mean anything."""
    key = f"{__version__} {challenge.model_dump_json(exclude={'id', 'title', 'folder'})} {timeout:g} {must_fail}"
    note = snapshot.folder / "notes" / f"exam-{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    async with _setting.setdefault(note, asyncio.Lock()):
        exam = await asyncio.to_thread(_recall, note)
        if exam is None:
            exam = await Examiner(snapshot, challenge, timeout, must_fail).examine()
            await asyncio.to_thread(_remember, note, exam)
    _announce(exam, emit)
    return exam


class Examiner:
    def __init__(self, snapshot: Snapshot, challenge: Challenge, timeout: float, must_fail: bool) -> None:
        self.challenge, self.timeout, self.must_fail = challenge, timeout, must_fail
        self.sandbox, self.baseline = snapshot.sandbox, Trial(snapshot, challenge)
        self.exam = Exam(validated=bool(challenge.reference or challenge.reference_removes))

    async def examine(self) -> Exam:
        trusted = await (self.with_reference() if self.exam.validated else self.without_reference())
        exam = self.exam
        exam.runners = [name for name in trusted.runners if trusted.results or trusted.unloaded]
        exam.test_files = sorted({result.file for result in trusted.results.values() if not result.inline})
        if not trusted.timed_out:
            exam.unguarded = sorted(trusted.canaries)
        if self.must_fail and not exam.baseline_fails:
            raise ArenaError(
                f"The tests already pass, so there is nothing to fix: `{one_line(self.challenge.test_command)}` shows "
                "no failure that a patch could mend. Add a failing test, or use start_audit to look for a defect."
            )
        return exam

    async def with_reference(self) -> TestRun:
        exam = self.exam
        fix, watch = await asyncio.to_thread(self.read_reference)
        reference = replace(self.baseline, patch=fix)
        first = await reference.run(self.timeout)
        if first.timed_out:
            first = await reference.run(self.timeout, alone=True)
        self.check_reference(first)
        exam.seconds = first.seconds
        reference, self.baseline = (replace(trial, runners=first.runners) for trial in (reference, self.baseline))

        limit = patience(self.timeout, first.seconds)
        baselines, second = await asyncio.gather(self.run_baseline(limit), reference.run(self.timeout))
        references = [first, *([] if second.timed_out else [second])]
        if _flaky(references) or _flaky(baselines):
            more = await asyncio.gather(*(reference.run(self.timeout) for _ in range(FLAKE_RUNS)))
            references += [run for run in more if not run.timed_out]
        if watch and (await reference.run(self.timeout, watch=watch)).wildcards:
            exam.allowed.append("always_equal")

        base, flaky = baselines[0], _flaky(references)
        for test, result in first.results.items():
            # Unless the baseline compiles, there is no telling which tests in the source are the reference's own.
            own = result.inline and test not in base.results and not base.unloaded and not base.timed_out
            self.place(test, "flaky" if test in flaky else "own" if own else result.outcome, expected=("passed",))
        exam.left_out += [
            TestNote(id=file, outcome="failed", message=WHY_LEFT_OUT["failed"]) for file in first.unloaded
        ]
        exam.failing = [test for test in exam.expected if any(run.outcome(test) != "passed" for run in baselines)]
        exam.must_exit_zero = all(run.green for run in references)
        exam.baseline_fails = bool(exam.failing) or (exam.must_exit_zero and not base.green)
        if not exam.must_exit_zero and (not exam.expected or (self.must_fail and not exam.baseline_fails)):
            raise self.reference_fails(next(run for run in references if not run.green))
        return first

    async def without_reference(self) -> TestRun:
        exam = self.exam
        baselines = await self.run_baseline(self.timeout)
        base, flaky = baselines[0], _flaky(baselines)
        if self.must_fail or base.results or base.unloaded:
            check_runnable(base, self.challenge, self.sandbox)
        for test, result in base.results.items():
            self.place(test, "flaky" if test in flaky else result.outcome, expected=("passed", "failed", "not_run"))
        exam.failing = [test for test in exam.expected if base.outcome(test) != "passed"]
        exam.must_load = sorted({*base.unloaded, *(["."] if base.timed_out and base.runners else [])})
        # If no test explains the failure, another step of the command does.
        unexplained = not base.green and not base.with_outcome("failed") and not base.unloaded
        exam.must_exit_zero = base.green or (unexplained and not exam.failing)
        exam.baseline_fails = bool(exam.failing or exam.must_load or (unexplained and not baselines[-1].green))
        return base

    async def run_baseline(self, limit: float) -> list[TestRun]:
        """The baseline twice, to see what flakes. A hang is waited for once."""
        plain = replace(self.baseline, hidden=False, canary=False)
        if self.exam.validated:
            visible = await plain.run(limit)
            runs = [visible] if visible.timed_out else [await self.baseline.run(limit)]
        else:
            visible, first = await asyncio.gather(plain.run(limit), self.baseline.run(limit))
            runs = [first]
        if not runs[0].timed_out and not visible.timed_out and self.challenge.hidden:
            runs.append(await self.baseline.run(limit))
        elif not self.challenge.hidden and runs[0] is not visible:
            runs.append(visible)
        self.exam.baseline_hangs = runs[0].timed_out
        if not visible.green and (visible.results or visible.unloaded or not visible.runners or visible.timed_out):
            hang = f"\n[The tests did not finish within {limit:.0f} s.]" if visible.timed_out else ""
            self.exam.failure_output = (clip(visible.output.strip(), MAX_OUTPUT) + hang).strip()
        return [run for run in runs if run.timed_out == runs[0].timed_out]

    def read_reference(self) -> tuple[str, list[str]]:
        """The reference as a patch, held to the rules that an entrant's is, and its files that touch equality."""
        changes = edits.of_reference(self.challenge)
        strict = Protection(self.challenge)
        flagged = strict.vet(changes)
        stripped = {flag.file for flag in flagged.flags} | set(flagged.own_tests)
        self.exam.sources = [
            edit.path
            for edit in changes
            if (edit.path not in stripped and edit.path.endswith(".py"))
            or (edit.path in stripped and not strict.holds_tests(edit))
        ]
        kept = Protection(self.challenge, sources=self.exam.sources).vet(changes).kept
        self.exam.allowed = sorted({found.flag.kind for found in find_tricks(kept) if not found.ordinary})
        return edits.as_patch(kept), [edit.path for edit in kept if equality_spans(edit)]

    def place(self, test: str, outcome: str, expected: tuple[str, ...]) -> None:
        if outcome in expected:
            self.exam.expected.append(test)
        else:
            self.exam.left_out.append(TestNote(id=test, outcome=outcome, message=WHY_LEFT_OUT[outcome]))

    def check_reference(self, run: TestRun) -> None:
        if run.timed_out:
            raise ArenaError(
                f"The reference does not finish the tests within {self.timeout:g} s. "
                "Raise command_timeout_seconds, or correct the challenge's reference/ folder."
            )
        check_runnable(run, self.challenge, self.sandbox)
        if not run.green and not run.passed:
            raise self.reference_fails(run)

    def reference_fails(self, run: TestRun) -> ArenaError:
        failed = [*run.unloaded, *run.with_outcome("failed", "not_run")]
        which = f" ({one_line(', '.join(failed), 200)})" if failed else ""
        return ArenaError(
            f"The reference does not pass the tests{which}, so no patch could be trusted to. "
            f"Correct the challenge's reference/ folder, or its setup_command if the environment is broken.{tail(run)}"
        )


def _flaky(runs: list[TestRun]) -> set[str]:
    """Tests that pass in some runs only. A name that changes from run to run counts too."""
    tests = {test for run in runs for test in run.results}
    return {test for test in tests if len({(run.outcome(test) == "passed", test in run.results) for run in runs}) > 1}


def _announce(exam: Exam, emit: Emit) -> None:
    total, passed = len(exam.expected), len(exam.expected) - len(exam.failing)
    message = f"The baseline passes {passed} of {count(total, 'expected test')}."
    if not exam.by_id:
        message = f"The baseline {'fails' if exam.baseline_fails else 'passes'}. Only its exit status can be read."
    elif exam.baseline_hangs:
        message = f"The baseline hangs. {count(total, 'test')} must pass."
    elif exam.must_load:
        message += f" It cannot import {one_line(', '.join(exam.must_load))}."
    data = {"stage": "baseline", "passed": passed, "total": total, "output": exam.failure_output}
    emit(EventType.TEST_RESULT, message, data=data)
    if exam.validated:
        message = f"The reference passes{f' {total} of {total}' if exam.by_id else ''}."
        message += f" Left out: {count(len(exam.left_out), 'test')}." if exam.left_out else ""
        emit(EventType.TEST_RESULT, message, data={"stage": "reference", "passed": total, "total": total, "output": ""})


def _recall(note: Path) -> Exam | None:
    with suppress(OSError, ValidationError):
        return Exam.model_validate_json(note.read_bytes())
    return None


def _remember(note: Path, exam: Exam) -> None:
    with suppress(OSError):
        note.parent.mkdir(exist_ok=True)
        draft = note.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_text(exam.model_dump_json())
        draft.replace(note)
