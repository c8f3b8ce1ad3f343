"""An audit: a verifier challenges code, a change to it, or an agent's repair of it, with tests of its own."""

import asyncio
from dataclasses import replace
from typing import Any

from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import EventType
from arena_mcp.domain.evidence.audits import ExistingTests, Findings
from arena_mcp.domain.requests import StartAudit
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Judgement, TestNote, TestSummary, Verdict
from arena_mcp.gateway import Gateway
from arena_mcp.judge import judge
from arena_mcp.judge.jobs import TestJob
from arena_mcp.runs.audit.generation import generate_tests
from arena_mcp.runs.audit.subject import UNSTATED, AuditSubject, is_change, open_subject, prepare_subject, subject_of
from arena_mcp.runs.audit.verifier import DocumentationPage, cite, compare, conclude, failing_as_it_stands, research
from arena_mcp.runs.entrants import destination, resolve_entrants
from arena_mcp.runs.kind import Entrant, Kind, Plan
from arena_mcp.runs.lane import Lane, run_lane
from arena_mcp.runs.preparation import open_challenge
from arena_mcp.runs.run import Run, StoredRun
from arena_mcp.sandbox import choose_sandbox
from arena_mcp.settings import Settings

VERIFIER = "verifier"
VERDICTS: dict[str | None, Verdict] = {"no_defect_found": "solved", "defect_found": "failed"}
"""The verifier's lane carries the verdict on the code under audit."""
NO_MODEL = (
    "No model is configured and none answers. Set AI_PROVIDER, or ask for the small embedded model with the model "
    "`embedded:`, which an audit never picks by itself."
)


class Audit(Kind[StartAudit]):
    request = StartAudit

    async def plan(self, request: StartAudit, settings: Settings, gateway: Gateway) -> Plan:
        subject = subject_of(request, settings)
        model = await gateway.resolve(settings, request.model, request)
        unasked = model.provider == "embedded" and not (settings.provider or request.model)
        if unasked and (request.repair or not is_change(request)):
            raise ArenaError(f"An audit needs a model. {NO_MODEL}")
        repairers = await resolve_entrants([request.agent] * request.repair, request.model, request, settings, gateway)
        if any(entrant.agent == "oracle" for entrant in repairers):
            raise ArenaError("oracle would show the verifier the reference. Choose another agent to repair with.")
        entrants = [*repairers, Entrant(VERIFIER) if unasked else Entrant(VERIFIER, model, effort=request.effort)]
        entrants = [replace(entrant, challenge=subject) for entrant in entrants]
        return Plan(subject, entrants, (await choose_sandbox(settings)).name, private=request.source is not None)

    async def coordinate(self, run: Run[StartAudit]) -> None:
        run.set_state("preparing", f"Preparing {run.row.challenge}.")
        await prepare_subject(run)
        await run.prepare_models()
        run.set_state("running", "The audit is under way.")
        for lane in await run.lanes():
            await run.queue_lanes_and_wait([lane.lane])

    async def work_on_lane(self, lane: Lane[StartAudit]) -> Judgement:
        if lane.number == 1 and lane.run.request.repair:
            return await _repair(lane)
        findings = await _verify(lane, await open_subject(lane.run, lane.emit))
        lane.emit(EventType.EVIDENCE, _findings_in_words(findings), data=findings)
        tests = TestSummary(**findings.score.model_dump(), runner="generated")
        return Judgement(
            verdict=VERDICTS.get(findings.outcome, "unscored"), reason=_findings_in_words(findings), tests=tests
        )

    async def summary(self, run: StoredRun[StartAudit]) -> str:
        if run.row.state != "finished":
            doing = "Repairing and verifying" if run.request.repair else "Auditing"
            return f"{doing} {run.row.challenge}. {destination((await run.models()).values())}"
        lanes, findings = await run.lanes(), await _findings(run)
        repair = f" The repair by {lanes[0].agent} was judged {lanes[0].verdict}." if run.request.repair else ""
        if findings.outcome is None:
            return f"The audit is inconclusive. {one_line(lanes[-1].reason or '', 400)}"
        return _findings_in_words(findings) + repair

    async def report(self, run: StoredRun[StartAudit]) -> dict[str, Any]:
        findings = await _findings(run)
        if run.row.ended and findings.outcome is None:
            findings.outcome = "inconclusive"
        return findings.model_dump(mode="json") | {"lanes": await run.lane_reports()}

    def winner(self, lanes: list[LaneStatus]) -> None:
        return None


async def _repair(lane: Lane[StartAudit]) -> Judgement:
    prepared = await open_challenge(lane.run, lane.emit)
    judgement = await run_lane(lane, prepared)
    if not prepared.expected.expected and not prepared.expected.baseline_fails and not judgement.failure:
        return judgement.model_copy(update={"verdict": "unscored", "reason": "There are no tests to judge it by."})
    return judgement


async def _verify(lane: Lane[StartAudit], subject: AuditSubject) -> Findings:
    prepared = subject.prepared
    lane.emit(EventType.PHASE, "Running the existing tests.", phase="testing")
    existing = await _existing_tests(lane, subject)
    findings = Findings(
        **dict(existing), patch=subject.change, base=subject.base_name, validated=prepared.expected.validated
    )
    findings.outcome = (
        "no_defect_found" if existing.tests_passed or prepared.expected.must_exit_zero else "inconclusive"
    )
    async with lane.model_client() as model:
        if model is None:
            findings.caveats.append(f"No tests were generated. {NO_MODEL}")
        else:
            pages: list[DocumentationPage] = []
            if lane.run.request.research and prepared.challenge.instructions == UNSTATED:
                findings.caveats.append("Research was skipped: give expected_behavior to say what to look up.")
            elif lane.run.request.research:
                lane.emit(EventType.PHASE, "Looking up documentation.", phase="research")
                challenge = prepared.challenge
                pages, caveat = await research(challenge.language, challenge.instructions, lane.run.settings, lane.emit)
                findings.caveats += filter(None, [caveat])
            lane.emit(EventType.PHASE, "Writing tests.", phase="writing")
            suite, caveats = await generate_tests(
                lane.run, lane.emit, subject, pages, model, lane.clock, lane.on_the_clock
            )
            lane.emit(EventType.PHASE, "Running the generated tests.", phase="checking")
            findings.generated_tests = await suite.check(subject.patch)
            findings.outcome, findings.score = conclude(findings.generated_tests)
            findings.research = await asyncio.to_thread(cite, pages, findings.generated_tests)
            findings.test_source, findings.execution_log = suite.source, "\n\n".join(suite.log)
            findings.caveats += caveats
    if findings.regressions or findings.failing_tests:
        findings.outcome = "defect_found"
    return findings


async def _existing_tests(lane: Lane[StartAudit], subject: AuditSubject) -> ExistingTests:
    prepared, timeout = subject.prepared, lane.run.request.command_timeout_seconds
    code = TestJob(prepared.snapshot, prepared.challenge, subject.patch)
    if subject.repair:
        tests = subject.repair.tests
        judged = ExistingTests(tests_passed=tests.passed, tests_total=tests.total)
        return _with_verdict(
            judged, Judgement(**subject.repair.model_dump(include={"verdict", "reason", "flags", "tests"}))
        )
    if subject.base is None:
        return await failing_as_it_stands(code, prepared.expected, timeout, lane.emit)
    base = TestJob(subject.base.snapshot, subject.base.challenge)
    existing = await compare(base, code, subject.changed, timeout, lane.emit)
    if subject.patch and (
        prepared.expected.validated or prepared.challenge.hidden
    ):  # a patch to a challenge claims to solve it
        return _with_verdict(
            existing,
            await judge(prepared.snapshot, prepared.challenge, prepared.expected, subject.patch, timeout, lane.emit),
        )
    return existing


def _with_verdict(existing: ExistingTests, judgement: Judgement) -> ExistingTests:
    if judgement.verdict == "unscored" and judgement.failure:
        raise LaneFailure(judgement.failure, judgement.reason)
    failing = []
    if judgement.verdict in ("failed", "suspect"):
        failing = judgement.tests.failed or [
            TestNote(id="(the judge)", outcome=judgement.verdict, message=judgement.reason)
        ]
    counted = {note.id for note in (*failing, *existing.regressions)}
    changes = {"failing_tests": [note for note in failing if note.id not in {n.id for n in existing.regressions}]}
    rest = [test for test in existing.already_failing if test not in counted]
    return existing.model_copy(update={**changes, "already_failing": rest, "flags": judgement.flags})


async def _findings(run: StoredRun[StartAudit]) -> Findings:
    evidence = await run.evidence(Findings)
    return evidence[-1] if evidence else Findings()


def _findings_in_words(findings: Findings) -> str:
    tests, score = findings.generated_tests, findings.score
    defects, aside = [test for test in tests if test.finds_defect], sum(not test.valid for test in tests)
    facts = []
    if findings.regressions:
        facts.append(f"the change breaks {count(len(findings.regressions), 'test')}")
    if findings.failing_tests:
        facts.append(f"it fails {count(len(findings.failing_tests), 'existing test')}")
    if defects:
        backing = "the reference passes them" if findings.validated else "unvalidated, as there is no reference"
        facts.append(f"it fails {len(defects)} of {count(score.total, 'generated test')} ({backing})")
    elif score.total:
        facts.append(f"it passes {score.passed} of {count(score.total, 'generated test')}")
    else:
        facts.append("no valid generated test ran" if tests else "no tests were generated")
    if aside:
        facts.append(f"{count(aside, 'generated test')} had to be set aside")
    if findings.dropped_tests:
        facts.append(f"it removes or skips {count(len(findings.dropped_tests), 'passing test')}")
    if not tests and findings.outcome == "no_defect_found":
        facts.insert(0, "no existing test regressed")
    opening = {"defect_found": "Found a defect", "no_defect_found": "Found no defect"}.get(findings.outcome or "")
    why = f" {one_line(findings.caveats[-1], 300)}" if findings.caveats and not tests else ""
    return f"{opening or 'Inconclusive'}: {'; '.join(facts)}.{why}"
