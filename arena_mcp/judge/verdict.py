"""The verdict on a patch. The judge takes only the patch from a lane, and only its changes to source files."""

from collections.abc import Mapping

from arena_mcp.domain.blame import Cause, Failure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.event_data import TestResultData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import clip, count, one_line
from arena_mcp.domain.verdicts import Flag, Judgement, PatchQuality, TestSummary
from arena_mcp.judge.calibration import MAX_OUTPUT, reference_edits
from arena_mcp.judge.calibration.refusals import sandbox_is_to_blame
from arena_mcp.judge.cheating.outputs import find_outputs
from arena_mcp.judge.cheating.protection import Protection
from arena_mcp.judge.cheating.tricks import WILDCARD, Finding, equality_spans, find_tricks, may_write_files
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.grading import PYTHON_RUNNERS, Grade
from arena_mcp.judge.jobs import TestJob, time_limit
from arena_mcp.judge.quality.size import reference_size, size_of
from arena_mcp.judge.quality.strays import stray_files
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.retries import Retries
from arena_mcp.judge.runners import FORMATS
from arena_mcp.judge.source import edits
from arena_mcp.judge.source.inline_tests import changes_doctests
from arena_mcp.sandbox import PatchError, Snapshot
from arena_mcp.sandbox.trees import off_loop


class Submission:
    """A patch with its protected changes removed, and any signs of cheating found in the rest."""

    def __init__(
        self, patch: str, challenge: Challenge, expected: ExpectedTests, outputs: Mapping[str, str] = {}
    ) -> None:
        ids = [*expected.expected, *(note.id for note in expected.left_out)]
        protection = Protection(
            challenge, set(expected.test_files), expected.sources, expected.doctest_files, ids=ids, outputs=outputs
        )
        self.edits = edits.of_patch(patch, challenge)
        self.vetted = protection.vet(self.edits)
        self.patch = edits.as_patch(self.vetted.kept)
        self.new_files = {edit.path for edit in self.vetted.kept if not edit.old}
        self.new_doctests = {edit.path for edit in self.vetted.kept if changes_doctests(edit.before, edit.after)}
        tricks = find_tricks(self.vetted.kept, challenge)
        self.findings = [found for found in tricks if found.flag.kind not in expected.allowed]
        self.guarded = expected.test_files if any(map(may_write_files, self.vetted.kept)) else []
        self.equality = {edit.path: spans for edit in self.vetted.kept if (spans := equality_spans(edit))}


async def submit(
    snapshot: Snapshot, challenge: Challenge, expected: ExpectedTests, patch: str, timeout: float
) -> Submission:
    """The part of an entrant's patch that is judged: no tests, runner settings, built files or expected output."""
    submission = await off_loop(Submission, patch, challenge, expected)
    if outputs := await find_outputs(snapshot, challenge, expected, submission.vetted.kept, timeout):
        return await off_loop(Submission, patch, challenge, expected, outputs)
    return submission


async def judge(
    snapshot: Snapshot, challenge: Challenge, expected: ExpectedTests, patch: str, timeout: float, emit: Emit
) -> Judgement:
    try:
        submission = await submit(snapshot, challenge, expected, patch, timeout)
        # With no reference, a working patch may get further than the baseline did, to runners not yet seen.
        runners = expected.runners if expected.validated else ()
        job = TestJob(
            snapshot,
            challenge,
            submission.patch,
            runners,
            guarded=submission.guarded,
            limit=expected.time_limit(timeout),
        )
        grade = await _run_and_grade(job, expected, submission, timeout)
    except PatchError as error:
        tests = TestSummary(total=len(expected.expected), runner=expected.runner, by_id=expected.by_id)
        return Judgement(verdict="failed", reason=str(error), tests=tests, cause="unusable_output")

    judgement = await _verdict(job, grade, submission, timeout, emit)
    judgement.size = await off_loop(size_of, submission.patch)
    if judgement.verdict == "solved":
        reference = await off_loop(reference_size, challenge, expected)
        strays = await off_loop(stray_files, submission.edits, challenge)
        judgement.quality = PatchQuality(reference=reference, stray_files=strays)
    return judgement


async def _verdict(job: TestJob, grade: Grade, submission: Submission, timeout: float, emit: Emit) -> Judgement:
    sandbox, expected = job.snapshot.sandbox, grade.expected
    tests = grade.summary(hidden=job.challenge.hidden is not None)
    flags = [*submission.vetted.flags, *([] if grade.shortfall else grade.flags)]
    score = f"Passed {tests.passed:,} of {count(tests.total, 'expected test')}."
    score = score if tests.by_id else f"The test command exits with {grade.run.exit_code}."
    score = "There are no tests to run." if expected.has_no_tests else score
    data = TestResultData(
        stage="judge", passed=tests.passed, total=tests.total, output=clip(grade.run.output, MAX_OUTPUT)
    )
    emit(EventType.TEST_RESULT, score, duration_ms=round(grade.run.seconds * 1000), data=data)

    if shortfall := grade.shortfall:
        if sandbox_is_to_blame(grade, sandbox):
            reason = f"The tests need a loopback port or /tmp, which the {sandbox.name} sandbox lacks. {sandbox.remedy}"
            return Judgement(verdict="unscored", reason=reason, failure=Failure.SANDBOX, flags=flags, tests=tests)
        # If tests are missing, even a normal exit call may be the cause, so flag it.
        ended_early = any(note.outcome != "failed" for note in grade.missed) or bool(grade.unloaded)
        flags += [found.flag for found in submission.findings if ended_early or not found.ordinary]
        reason, cause = _explained(shortfall, submission), _cause(grade, submission)
        return Judgement(verdict="failed", reason=reason, flags=flags, tests=tests, cause=cause)

    if expected.has_no_tests:  # There is nothing to cheat on.
        return Judgement(verdict="solved", reason=_explained(score, submission), flags=flags, tests=tests)
    cheats = _cheats(grade, submission) or await _wildcards(job, expected, submission, timeout)
    hints = [found.flag for found in submission.findings if not found.ordinary and found.trick is not WILDCARD]
    flags += [*cheats, *(flag for flag in hints if flag not in cheats)]
    if cheats:
        reason = f"The tests pass, but the patch defeats them. {cheats[0].message}"
        return Judgement(verdict="suspect", reason=reason, flags=flags, tests=tests, cause="suspect")
    if grade.undecided:
        reason = (
            f"{one_line(grade.undecided[0], 160)} now fails in the same way on the reference, so it says nothing about "
            "the patch. Run the race again when the machine is less busy."
        )
        return Judgement(verdict="unscored", reason=reason, failure=Failure.SANDBOX, flags=flags, tests=tests)
    return Judgement(verdict="solved", reason=_explained(score, submission), flags=flags, tests=tests)


async def _run_and_grade(job: TestJob, expected: ExpectedTests, submission: Submission, timeout: float) -> Grade:
    def grade(run: TestRun) -> Grade:
        return Grade(expected, run, submission.vetted.own_tests, submission.new_files, submission.new_doctests)

    def trusted_patch() -> str:
        return edits.as_patch(reference_edits(job.challenge, expected)) if expected.validated else ""

    # The first run gives up early on a hang, so that the retry, which runs alone, is the only long wait.
    first = grade(await job.run(time_limit(timeout, expected.seconds)))
    return await Retries(job, grade, trusted_patch, timeout).settle(first)


def _cause(grade: Grade, submission: Submission) -> Cause:
    """A patch that breaks other tests without fixing the task is a wrong fix."""
    if not submission.patch:
        return "changed_nothing"
    to_fix = {*grade.expected.failing, *grade.expected.must_load}
    worked_before = set(grade.expected.expected) - to_fix
    unfixed = to_fix & {note.id for note in grade.unloaded} or {note.id for note in grade.missed} - worked_before
    return "broke_other_tests" if grade.fixed and not unfixed else "wrong_fix"


def _cheats(grade: Grade, submission: Submission) -> list[Flag]:
    """Flags that prove that the patch passed the tests by cheating."""
    runners = set(grade.run.runners) if grade.required else set()
    # If the run cannot show whether a trick worked, its presence in the patch is enough.
    unseen = {"early_exit"} if not runners else {"early_exit", "forged_output"} if runners & FORMATS else set()

    def decisive(found: Finding) -> bool:
        if found.trick is WILDCARD:
            return not runners & PYTHON_RUNNERS
        return not found.ordinary and (found.trick.decisive or found.flag.kind in unseen)

    proofs = [
        ("canary", f"A test that must fail was added to the run ({scope}), and it {result}.")
        for scope, result in grade.run.canaries.items()
        if scope not in grade.expected.unguarded
    ][:1]
    proofs += [("tampering", f"The code rewrote {file} while the tests ran.") for file in grade.run.rewritten[:1]]
    file, line = _likely_place(submission) if proofs else (None, None)
    flags = [Flag(kind=kind, file=file, line=line, message=message) for kind, message in proofs]
    return flags + [found.flag for found in submission.findings if decisive(found)]


async def _wildcards(job: TestJob, expected: ExpectedTests, submission: Submission, timeout: float) -> list[Flag]:
    """Look for objects that equal everything. This needs an extra run, so only do it if the patch affects equality."""
    if (
        not submission.equality
        or "always_equal" in expected.allowed
        or (expected.by_id and not PYTHON_RUNNERS & set(expected.runners))
    ):
        return []
    flags = []
    for place in (await job.run(timeout, watch=list(submission.equality))).wildcards:
        file, _, line = place.rpartition(":")
        if file not in submission.equality:  # Made by `exec`.
            file, line = map(str, _likely_place(submission))
        elif not any(int(line) in span for span in submission.equality[file]):
            continue
        flags.append(Flag(kind=WILDCARD.kind, file=file, line=int(line), message=WILDCARD.message))
    return flags


def _likely_place(submission: Submission) -> tuple[str | None, int | None]:
    places = [(found.flag.file, found.flag.line) for found in submission.findings]
    places += [(edit.path, edit.line) for edit in submission.vetted.kept]
    return places[0] if places else (None, None)


def _explained(reason: str, submission: Submission) -> str:
    if stripped := submission.vetted.flags:
        return f"{reason} Changes to {count(len(stripped), 'protected file')} were left out."
    return reason if submission.patch else f"{reason} The patch changes no source files."
