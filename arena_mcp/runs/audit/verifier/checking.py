"""Runs generated tests on the candidate and the reference, and decides which of them are valid."""

import re
from dataclasses import dataclass

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.event_data import TestResultData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.evidence.audits import FAILING, AuditOutcome, Behaviour, GeneratedTest, Score
from arena_mcp.domain.text import clip, count
from arena_mcp.judge.cpu_slots import cpu_slot
from arena_mcp.judge.grading import skips_itself
from arena_mcp.judge.paths import is_test_file
from arena_mcp.judge.results import FailureKind, TestResult, TestRun
from arena_mcp.judge.source import edits
from arena_mcp.judge.testing import run_tests
from arena_mcp.patches.parser import parse
from arena_mcp.runs.audit.verifier.mistakes import missing_package
from arena_mcp.runs.audit.verifier.rationales import rationale
from arena_mcp.sandbox import Snapshot
from arena_mcp.sandbox.trees import off_loop

MAX_LOG = 10_000
SET_ASIDE: dict[Behaviour, str] = {
    "changed_source": "Its file changes the code that it tests.",
    "skipped": "It is skipped.",
    "not_run": "It did not run.",
    "flaky": "It failed once and passed once.",
}
_BEHAVIOURS: dict[str, Behaviour] = {"passed": "passed", "failed": "failed", "not_run": "not_run"}


@dataclass(frozen=True)
class Observation:
    behaviour: Behaviour
    kind: FailureKind | None = None
    output: str = ""


Observations = dict[str, Observation]
"""Keyed by test id. A file that does not load has a single entry, under its path."""


class Suite:
    """The verifier's test files. Each runs alone on a fresh fork, so that a bad file cannot affect the others."""

    def __init__(
        self, files: dict[str, bytes], snapshot: Snapshot, challenge: Challenge, timeout: float, emit: Emit
    ) -> None:
        self.validated = bool(challenge.reference or challenge.reference_removes)
        self.log: list[str] = []
        self._files = files
        self._snapshot = snapshot
        self._challenge = challenge
        self._timeout = timeout
        self._emit = emit
        self._on_reference: dict[str, Observations] = {}

    @property
    def source(self) -> str:
        texts = {path: content.decode(errors="replace") for path, content in self._files.items()}
        return (
            "\n".join(f"==> {path} <==\n{text}" for path, text in texts.items())
            if len(texts) > 1
            else "".join(texts.values())
        )

    async def check(self, patch: str, name: str = "the candidate") -> list[GeneratedTest]:
        tests = []
        for file, content in self._files.items():
            reference = await self._reference(file) if self.validated else None
            candidate = await self._run_until_settled(file, patch, name)
            # If one side could not load the file, take the test names from the other.
            names = [test for test in candidate | (reference or {}) if test != file] or [file]
            source = content.decode(errors="replace")
            tests += [
                _graded(
                    test,
                    file,
                    source,
                    _lookup(test, file, candidate),
                    _lookup(test, file, reference) if reference else None,
                )
                for test in names
            ]
        return tests if self.validated else [await off_loop(self._without_missing_package, test) for test in tests]

    def _without_missing_package(self, test: GeneratedTest) -> GeneratedTest:
        """With no reference to show that the setup is complete, a missing package may not be the code's fault."""
        if test.failure == "exception" and (package := missing_package(test.output, self._challenge)):
            reason = f"It needs `{package}`, which is not installed."
            return test.model_copy(update={"valid": False, "set_aside": reason})
        return test

    async def _reference(self, file: str) -> Observations:
        if file not in self._on_reference:
            fix = await off_loop(lambda: edits.as_patch(edits.of_reference(self._challenge)))
            self._on_reference[file] = await self._run_until_settled(file, fix, "the reference")
        return self._on_reference[file]

    async def _run_until_settled(self, file: str, patch: str, name: str) -> Observations:
        """Rerun failures, since one counts only if it repeats. After a hang, nothing else runs at the same time."""
        first = await self._run_once(file, patch, name, alone=False)
        if not any(seen.behaviour in FAILING for seen in first.values()):
            return first
        runs = [first]
        while len(runs) < 3:
            hung = any(seen.behaviour == "timed_out" for seen in runs[-1].values())
            runs.append(await self._run_once(file, patch, f"{name}, again", alone=hung))
            settled = {test: _settled([_lookup(test, file, run) for run in runs]) for test in runs[-1]}
            # A third run is for a test that has failed in the only run that reached it.
            if all(settled.values()):
                break
        return {test: seen or Observation("not_run") for test, seen in settled.items()}

    async def _run_once(self, file: str, patch: str, name: str, *, alone: bool) -> Observations:
        async with cpu_slot(alone=alone), self._snapshot.fork() as workspace:
            if patch:
                await workspace.apply(patch)
            await workspace.write(file, self._files[file])
            sources, before = await workspace.files(), await workspace.diff()
            run = await run_tests(workspace, self._challenge, self._timeout, files=[file], canary=False)
            altered = set(_sections(await workspace.diff())) ^ set(_sections(before))
            rewrote = altered and _touches(altered, [path for path in sources if not is_test_file(path)])
        output, total = clip(run.output, MAX_LOG), len(run.results)
        self.log.append(f"$ {file} on {name}\n{output}")
        self._emit(
            EventType.TEST_RESULT,
            f"{file} on {name}: {run.passed} of {count(total, 'test')} passed.",
            duration_ms=round(run.seconds * 1000),
            data=TestResultData(stage="generated", passed=run.passed, total=total, output=output),
        )
        if run.build_error and not self.validated:  # The existing tests show whether the code is to blame.
            return {file: Observation("not_run", output=clip(run.output, 2000))}
        seen = _observations(run, file) | _evasions(run, file, self._on_reference.get(file, {}))
        return dict.fromkeys(seen, Observation("changed_source")) if rewrote else seen


def conclude(tests: list[GeneratedTest]) -> tuple[AuditOutcome, Score]:
    valid = [test for test in tests if test.valid]
    score = Score(passed=sum(test.on_candidate == "passed" for test in valid), total=len(valid))
    if any(test.finds_defect for test in tests):
        return "defect_found", score
    doubtful = any(not t.valid and (t.on_candidate != "skipped" or t.on_reference == "passed") for t in tests)
    return "inconclusive" if doubtful or not valid else "no_defect_found", score


def _graded(name: str, file: str, source: str, candidate: Observation, reference: Observation | None) -> GeneratedTest:
    set_aside = SET_ASIDE.get(candidate.behaviour)
    if reference and reference.behaviour != "passed":
        set_aside = SET_ASIDE.get(reference.behaviour, "It fails on the reference, so it expects the wrong behaviour.")
    # A test that passes on the reference is valid, whatever way it fails on the candidate.
    if (reference or candidate).kind == "broken":
        set_aside = "The test itself is broken."
    elif reference is None and name == file and candidate.behaviour == "timed_out":
        set_aside = "It hangs before any test starts."
    shown = candidate if candidate.output or not reference else reference
    return GeneratedTest(
        name=name,
        file=file,
        rationale=rationale(name, source),
        on_candidate=candidate.behaviour,
        on_reference=reference.behaviour if reference else None,
        valid=set_aside is None,
        set_aside=set_aside,
        failure="exception" if candidate.kind == "broken" and set_aside is None else candidate.kind,
        output=shown.output,
    )


def _settled(history: list[Observation]) -> Observation | None:
    """The overall result of a test's runs, or None if it has failed once and needs another run."""
    failures = [seen for seen in history if seen.behaviour in FAILING]
    passed = any(seen.behaviour == "passed" for seen in history)
    if passed and any(seen.behaviour == "failed" for seen in failures):
        return Observation("flaky", output=failures[0].output)
    if passed or not failures:  # a timeout followed by a pass was caused by load
        return Observation("passed") if passed else history[-1]
    return failures[-1] if len(failures) > 1 else None


def _lookup(test: str, file: str, observations: Observations) -> Observation:
    return observations.get(test) or observations.get(file) or Observation("not_run")


def _observations(run: TestRun, file: str) -> Observations:
    seen = {test: _observation(result) for test, result in (run.results | run.unloaded).items()}
    if run.timed_out:
        # Tests run in order, so the first without a result is the one that hangs.
        hanging = next(iter(run.with_outcome("not_run")), None if run.results else file)
        seen |= {hanging: Observation("timed_out", output="It did not finish in time.")} if hanging else {}
    return seen or {file: Observation("not_run", output=clip(run.output, 2000))}


def _evasions(run: TestRun, file: str, reference: Observations) -> Observations:
    """Tests that pass on the reference, but that the candidate's code skips or exits during."""
    sound = [test for test, seen in reference.items() if seen.behaviour == "passed"]
    died = Observation(
        "failed", "exception", f"The process ended before the test did.\n{clip(run.output, 2000)}".strip()
    )
    if not (run.results or run.unloaded or run.timed_out or file in run.loaded):
        return {file: died} if sound else {}
    evaded = {
        test: Observation("failed", "exception", f"The code under test skips it. {result.message}".strip())
        for test, result in run.results.items()
        if result.outcome in ("skipped", "expected_failure") and not skips_itself(result)
    }
    outcomes = [result.outcome for result in run.results.values()]
    if "not_run" in outcomes and not run.timed_out:
        first = outcomes.index("not_run")
        if outcomes[first - 1 : first] != ["failed"]:  # In Go, a panic stops the remaining tests.
            evaded[list(run.results)[first]] = died
    return {test: seen for test, seen in evaded.items() if test in sound}


def _observation(result: TestResult) -> Observation:
    return Observation(_BEHAVIOURS.get(result.outcome, "skipped"), result.kind, result.message)


def _sections(patch: str) -> list[str]:
    return re.split(r"(?m)^(?=diff --git )", patch)[1:]


def _touches(sections: set[str], paths: list[str]) -> bool:
    named = {name for section in sections for change in parse(section) for name in (change.old, change.new) if name}
    return not {name.partition("/")[2] for name in named}.isdisjoint(paths)
