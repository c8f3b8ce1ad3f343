"""An audit: a verifier challenges code, a change to it, or an agent's repair of it, with tests of its own."""

import asyncio
from typing import Any

from arena_mcp.domain.audits import ExistingTests, Findings
from arena_mcp.domain.blame import Fault
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import EventType
from arena_mcp.domain.requests import StartAudit
from arena_mcp.domain.results import LaneStatus, Report
from arena_mcp.domain.text import count, one_line
from arena_mcp.domain.verdicts import Judgement, TestNote, TestSummary, Verdict
from arena_mcp.gateway import Gateway
from arena_mcp.judge import judge
from arena_mcp.judge.trials import Trial
from arena_mcp.judge.verifier import Page, cite, compare, conclude, failing_as_it_stands, research
from arena_mcp.runs.audit_markdown import audit_markdown
from arena_mcp.runs.candidates import UNSTATED, Candidate, is_change, open_candidate, prepare_candidate, subject_of
from arena_mcp.runs.context import Lane, Record, Run
from arena_mcp.runs.entrants import destination, seat_entrants
from arena_mcp.runs.kind import Kind, Plan, Seat
from arena_mcp.runs.reports import lane_reports
from arena_mcp.runs.track import drive, open_track
from arena_mcp.runs.verification import generate_tests
from arena_mcp.sandbox import choose_sandbox
from arena_mcp.settings import Settings

VERIFIER = "verifier"
VERDICTS: dict[str | None, Verdict] = {"no_defect_found": "solved", "defect_found": "failed"}
"""The verifier's lane carries the verdict on the candidate."""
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
        repairers = await seat_entrants([request.agent] * request.repair, request.model, request, settings, gateway)
        if any(seat.agent == "oracle" for seat in repairers):
            raise ArenaError("oracle would show the verifier the reference. Choose another agent to repair with.")
        seats = [*repairers, Seat(VERIFIER, None if unasked else model)]
        seats = [Seat(seat.agent, seat.model, subject) for seat in seats]
        return Plan(subject, seats, (await choose_sandbox(settings)).name, private=request.source is not None)

    async def conduct(self, run: Run[StartAudit]) -> None:
        run.enter("preparing", f"Preparing {run.row.challenge}.")
        await prepare_candidate(run)
        await run.prepare_models()
        run.enter("running", "The audit is under way.")
        for lane in await run.lanes():
            await run.play([lane.lane])

    async def play(self, lane: Lane[StartAudit]) -> Judgement:
        if lane.number == 1 and lane.request.repair:
            return await _repair(lane)
        findings = await _verify(lane, await open_candidate(lane))
        lane.emit(EventType.EVIDENCE, _told(findings), data=findings.model_dump())
        tests = TestSummary(**findings.score.model_dump(), runner="generated")
        return Judgement(verdict=VERDICTS.get(findings.outcome, "unscored"), reason=_told(findings), tests=tests)

    async def summary(self, record: Record[StartAudit]) -> str:
        if record.row.state != "finished":
            doing = "Repairing and verifying" if record.request.repair else "Auditing"
            return f"{doing} {record.row.challenge}. {destination((await record.models()).values())}"
        lanes, findings = await record.lanes(), await _findings(record)
        repair = f" The repair by {lanes[0].agent} was judged {lanes[0].verdict}." if record.request.repair else ""
        if findings.outcome is None:
            return f"The audit is inconclusive. {one_line(lanes[-1].reason or '', 400)}"
        return _told(findings) + repair

    async def report(self, record: Record[StartAudit]) -> dict[str, Any]:
        findings = await _findings(record)
        if record.row.ended and findings.outcome is None:
            findings.outcome = "inconclusive"
        return findings.model_dump(mode="json") | {"lanes": await lane_reports(record)}

    def markdown(self, report: Report) -> str:
        return audit_markdown(report, Findings.model_validate(report.model_extra))

    def winner(self, lanes: list[LaneStatus]) -> None:
        return None


async def _repair(lane: Lane[StartAudit]) -> Judgement:
    track = await open_track(lane)
    judgement, _ = await drive(lane, track)
    if not track.exam.expected and not track.exam.baseline_fails and not judgement.failure:
        return judgement.model_copy(update={"verdict": "unscored", "reason": "There are no tests to judge it by."})
    return judgement


async def _verify(lane: Lane[StartAudit], candidate: Candidate) -> Findings:
    track = candidate.track
    lane.emit(EventType.PHASE, "Running the existing tests.", phase="testing")
    existing = await _existing_tests(lane, candidate)
    findings = Findings(
        **dict(existing), patch=candidate.change, base=candidate.base_name, validated=track.exam.validated
    )
    findings.outcome = "no_defect_found" if existing.tests_passed or track.exam.must_exit_zero else "inconclusive"
    async with lane.model() as model:
        if model is None:
            findings.caveats.append(f"No tests were generated. {NO_MODEL}")
        else:
            pages: list[Page] = []
            if lane.request.research and track.challenge.instructions == UNSTATED:
                findings.caveats.append("Research was skipped: give expected_behavior to say what to look up.")
            elif lane.request.research:
                lane.emit(EventType.PHASE, "Looking up documentation.", phase="research")
                challenge = track.challenge
                pages, trouble = await research(challenge.language, challenge.instructions, lane.settings, lane.emit)
                findings.caveats += filter(None, [trouble])
            lane.emit(EventType.PHASE, "Writing tests.", phase="writing")
            suite, caveats = await generate_tests(lane, candidate, pages, model, lane.clock, lane.work)
            lane.emit(EventType.PHASE, "Running the generated tests.", phase="checking")
            findings.generated_tests = await suite.check(candidate.patch)
            findings.outcome, findings.score = conclude(findings.generated_tests)
            findings.research = await asyncio.to_thread(cite, pages, findings.generated_tests)
            findings.test_source, findings.execution_log = suite.source, "\n\n".join(suite.log)
            findings.caveats += caveats
    if findings.regressions or findings.failing_tests:
        findings.outcome = "defect_found"
    return findings


async def _existing_tests(lane: Lane[StartAudit], candidate: Candidate) -> ExistingTests:
    track, timeout = candidate.track, lane.request.command_timeout_seconds
    code = Trial(track.snapshot, track.challenge, candidate.patch)
    if candidate.repair:
        tests = candidate.repair.tests
        judged = ExistingTests(tests_passed=tests.passed, tests_total=tests.total)
        return _with_verdict(
            judged, Judgement(**candidate.repair.model_dump(include={"verdict", "reason", "flags", "tests"}))
        )
    if candidate.base is None:
        return await failing_as_it_stands(code, track.exam, timeout, lane.emit)
    base = Trial(candidate.base.snapshot, candidate.base.challenge)
    existing = await compare(base, code, candidate.changed, timeout, lane.emit)
    if candidate.patch and (
        track.exam.validated or track.challenge.hidden
    ):  # a patch to a challenge claims to solve it
        return _with_verdict(
            existing, await judge(track.snapshot, track.challenge, track.exam, candidate.patch, timeout, lane.emit)
        )
    return existing


def _with_verdict(existing: ExistingTests, judgement: Judgement) -> ExistingTests:
    if judgement.verdict == "unscored" and judgement.failure:
        raise Fault(judgement.failure, judgement.reason)
    failing = []
    if judgement.verdict in ("failed", "suspect"):
        failing = judgement.tests.failed or [
            TestNote(id="(the judge)", outcome=judgement.verdict, message=judgement.reason)
        ]
    counted = {note.id for note in (*failing, *existing.regressions)}
    changes = {"failing_tests": [note for note in failing if note.id not in {n.id for n in existing.regressions}]}
    rest = [test for test in existing.already_failing if test not in counted]
    return existing.model_copy(update={**changes, "already_failing": rest, "flags": judgement.flags})


async def _findings(record: Record[StartAudit]) -> Findings:
    evidence = await record.events(EventType.EVIDENCE)
    return Findings.model_validate(evidence[-1].data) if evidence else Findings()


def _told(findings: Findings) -> str:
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
