"""An audit: a verifier challenges code, a change to it, or an agent's repair of it, with tests of its own."""

import asyncio
from dataclasses import replace
from typing import Any

from arena_mcp.catalog.pasted import has_no_tests
from arena_mcp.domain.blame import LaneFailure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import EventType
from arena_mcp.domain.evidence.audits import JUDGE, ExistingTests, Findings
from arena_mcp.domain.requests import StartAudit
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.text import one_line
from arena_mcp.domain.verdicts import UNDECIDED, Judgement, TestNote, TestSummary, Verdict
from arena_mcp.gateway import Gateway, ModelClient
from arena_mcp.judge import judge
from arena_mcp.judge.jobs import TestJob
from arena_mcp.runs.audit.generation import generate_tests
from arena_mcp.runs.audit.repair import import_failures, judge_repair
from arena_mcp.runs.audit.subject import (
    UNSTATED,
    AuditSubject,
    describe_subject,
    is_change,
    open_subject,
    prepare_subject,
    subject_of,
)
from arena_mcp.runs.audit.summary import findings_in_words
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
            return await run_lane(lane, await open_challenge(lane.run, lane.emit), judge_repair)
        findings = await _verify(lane, await open_subject(lane.run, lane.emit))
        reason = findings_in_words(findings)
        lane.emit(EventType.EVIDENCE, reason, data=findings)
        tests = TestSummary(**findings.score.model_dump(), runner="generated")
        return Judgement(verdict=VERDICTS.get(findings.outcome, "unscored"), reason=reason, tests=tests)

    async def summary(self, run: StoredRun[StartAudit]) -> str:
        if run.row.state != "finished":
            doing = "Repairing and verifying" if run.request.repair else "Auditing"
            return f"{doing} {run.row.challenge}. {destination((await run.models()).values())}"
        lanes, findings = await run.lanes(), await _findings(run)
        if findings is None:
            return f"The audit could not finish. {lanes[-1].reason or ''}"
        return findings_in_words(findings) + (_repair_in_words(lanes[0]) if run.request.repair else "")

    async def report(self, run: StoredRun[StartAudit]) -> dict[str, Any]:
        lanes, findings, error = await run.lane_reports(), await _findings(run), run.row.error
        if findings is None and run.row.ended:
            findings = Findings(outcome="inconclusive")
            error = lanes[-1].reason if run.row.state == "finished" else error
        fields = (findings or Findings()).model_dump(mode="json") | (await describe_subject(run)).model_dump()
        return fields | {"error": error, "lanes": lanes}

    def winner(self, lanes: list[LaneStatus]) -> None:
        return None


async def _verify(lane: Lane[StartAudit], subject: AuditSubject) -> Findings:
    lane.emit(EventType.PHASE, "Running the existing tests.", phase="testing")
    existing = await _existing_tests(lane, subject)
    findings = Findings(
        **dict(existing), patch=subject.change, base=subject.base_name, validated=subject.prepared.expected.validated
    )
    findings.outcome = "no_defect_found" if existing.tests_passed or not existing.by_id else "inconclusive"
    failing = existing.regressions or existing.failing_tests
    try:
        async with lane.model_client() as model:
            if model is None:
                findings.caveats.append(NO_MODEL)
            else:
                await _add_generated_tests(findings, lane, subject, model)
    except LaneFailure as ending:
        if not failing:
            raise
        findings.caveats.append(f"The verifier was stopped early: {ending}")
    if failing:
        findings.outcome = "defect_found"
    elif existing.tests_problem and findings.outcome == "no_defect_found":
        findings.outcome = "inconclusive"
    return findings


async def _add_generated_tests(
    findings: Findings, lane: Lane[StartAudit], subject: AuditSubject, model: ModelClient
) -> None:
    challenge = subject.prepared.challenge
    pages: list[DocumentationPage] = []
    if lane.run.request.research and challenge.instructions == UNSTATED:
        findings.caveats.append("Research was skipped: give expected_behavior to say what to look up.")
    elif lane.run.request.research:
        lane.emit(EventType.PHASE, "Looking up documentation.", phase="research")
        pages, caveat = await research(challenge.language, challenge.instructions, lane.run.settings, lane.emit)
        findings.caveats += filter(None, [caveat])
    lane.emit(EventType.PHASE, "Writing tests.", phase="writing")
    suite, caveats = await generate_tests(lane.run, lane.emit, subject, pages, model, lane.clock, lane.on_the_clock)
    lane.emit(EventType.PHASE, "Running the generated tests.", phase="checking")
    findings.generated_tests = await suite.check(subject.patch)
    findings.outcome, findings.score = conclude(findings.generated_tests)
    findings.research = await asyncio.to_thread(cite, pages, findings.generated_tests)
    findings.test_source, findings.execution_log = suite.source, "\n\n".join(suite.log)
    findings.caveats += caveats


async def _existing_tests(lane: Lane[StartAudit], subject: AuditSubject) -> ExistingTests:
    prepared, timeout, repair = subject.prepared, lane.run.request.command_timeout_seconds, subject.repair
    code = TestJob(prepared.snapshot, prepared.challenge, subject.patch)
    has_answer = prepared.expected.validated or prepared.challenge.hidden
    if has_no_tests(prepared.challenge):
        return ExistingTests(failing_tests=await import_failures(code, timeout))
    if repair:
        existing = ExistingTests(tests_passed=repair.tests.passed, tests_total=repair.tests.total)
        if repair.verdict != "solved" and not has_answer:  # The tests themselves may be at fault.
            existing = await failing_as_it_stands(code, prepared.expected, timeout, lane.emit)
        return _with_verdict(existing, Judgement(**repair.model_dump(include={"verdict", "reason", "flags", "tests"})))
    if subject.base is None:
        return await failing_as_it_stands(code, prepared.expected, timeout, lane.emit)
    base = TestJob(subject.base.snapshot, subject.base.challenge)
    existing = await compare(base, code, subject.changed, timeout, lane.emit)
    if subject.patch and has_answer:  # a patch to a challenge claims to solve it
        return _with_verdict(
            existing.model_copy(update={"broken_tests": []}),
            await judge(prepared.snapshot, prepared.challenge, prepared.expected, subject.patch, timeout, lane.emit),
        )
    return existing


def _with_verdict(existing: ExistingTests, judgement: Judgement) -> ExistingTests:
    """The judge decides which tests fail, unless it could not judge."""
    if judgement.verdict == "unscored" and judgement.failure:
        raise LaneFailure(judgement.failure, judgement.reason)
    if judgement.verdict == "unscored":
        return existing.model_copy(update={"flags": judgement.flags})
    listed = {note.id for note in (*existing.regressions, *existing.broken_tests)}
    failing = [note for note in judgement.tests.failed if note.id not in listed]
    if judgement.verdict != "solved" and not failing and not existing.regressions:
        failing = [TestNote(id=JUDGE, outcome=judgement.verdict, message=judgement.reason)]
    counted = listed | {note.id for note in failing}
    rest = [test for test in existing.already_failing if test not in counted]
    changes = {"failing_tests": failing, "already_failing": rest, "tests_problem": None, "tests_output": ""}
    return existing.model_copy(update=changes | {"flags": judgement.flags})


async def _findings(run: StoredRun[StartAudit]) -> Findings | None:
    evidence = await run.evidence(Findings) if run.row.state == "finished" else []
    return evidence[-1] if evidence else None


def _repair_in_words(repair: LaneStatus) -> str:
    judged = f" The repair by {repair.agent} {'is' if repair.verdict in UNDECIDED else 'was judged'} {repair.verdict}."
    return judged if repair.tests_total else f"{judged} {one_line(repair.reason or '', 160)}"
