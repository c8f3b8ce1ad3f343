"""One lane from start to verdict: fork the snapshot, let the agent work, take its patch and judge it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Any, Generic, Unpack

from arena_mcp import agents
from arena_mcp.domain.blame import Failure, LaneFailure, cause_of_ending
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.event_data import WARNING, BriefingData, LaneStartedData, Metrics, PatchData
from arena_mcp.domain.events import Details, Emit, EventType
from arena_mcp.domain.results import LaneStatus
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.gateway import ModelClient
from arena_mcp.judge import ExpectedTests, judge
from arena_mcp.judge.quality.own_tests import check_own_tests
from arena_mcp.judge.quality.size import size_of
from arena_mcp.judge.splitting import split_patch
from arena_mcp.runs import notes
from arena_mcp.runs.full_disk import despite_full_disk
from arena_mcp.runs.guest import Guest
from arena_mcp.runs.preparation import PreparedChallenge
from arena_mcp.runs.run import R, Run
from arena_mcp.sandbox import PatchError, Snapshot, Workspace
from arena_mcp.sandbox.trees import off_loop

CLOCK_CHECK_SECONDS = 0.5
"""A replayed reply moves the clock forward, so the time that is left cannot be waited for in one go."""

Judge = Callable[[Snapshot, Challenge, ExpectedTests, str, float, Emit], Awaitable[Judgement]]


class Lane(Generic[R]):
    """One entrant's part of a run. Its events carry its number, its phase and its working time."""

    def __init__(self, run: Run[R], status: LaneStatus) -> None:
        self.run = run
        self.status = status
        self.number = status.lane
        self.limits = run.limits.model_copy(update={"effort": status.effort})
        self.phase = "starting"
        self.metrics = self._interrupted = Metrics(**status.model_dump(include=set(Metrics.model_fields)))
        """Starts at what earlier attempts used."""
        self.clock = Clock()
        self._off_the_clock = ExitStack()
        self._off_the_clock.enter_context(self.clock.waiting())

    def emit(self, type: EventType, message: str = "", /, **details: Unpack[Details]) -> None:
        self.phase = details.pop("phase", self.phase)
        if metrics := details.get("metrics"):
            self.metrics = metrics
        seconds = round(self.clock.seconds, 3)
        self.run.append(type, message, lane=self.number, phase=self.phase, seconds=seconds, **details)

    def start(self) -> None:
        attempt = self.run.attempt.number
        data = LaneStartedData(attempt=attempt, worker=self.run.services.worker)
        if attempt == 1:
            self.emit(EventType.LANE_STARTED, "Started.", data=data)
            return
        message = f"Interrupted, so starting again on a fresh fork (attempt {attempt})."
        if self.metrics.model_calls:
            message += " Recorded replies are replayed for free."
        self.emit(EventType.LANE_STARTED, message, metrics=self.metrics, data=data)

    async def finish(self, judgement: Judgement) -> None:
        self.emit(EventType.VERDICT, judgement.reason, phase="done", metrics=self.metrics, data=judgement)
        await self.run.flush()
        await self.run.recorded_calls.forget()

    @asynccontextmanager
    async def model_client(self) -> AsyncIterator[ModelClient | None]:
        """A client for the entrant's model, which counts on from what the lane has used. None if it has no model."""
        if self.status.model is None:
            yield None
            return
        model = (await self.run.models())[self.status.model]
        client = None
        try:
            async with self.run.model_client(
                model, self.limits, self.clock, self.emit, self.metrics, interrupted=self._interrupted, resumable=True
            ) as client:
                yield client
        finally:
            if client:  # closing it counts the calls that were cut off
                self.metrics = client.metrics

    async def on_the_clock(self, job: Coroutine[Any, Any, object], client: ModelClient | None) -> LaneFailure | None:
        """Run the entrant's own work, the only part that is timed. Returns what ended it early, if anything did."""
        self._off_the_clock.close()
        try:
            return await within_limits(self.clock, self.limits.timeout_seconds, job, client)
        finally:
            self._off_the_clock.enter_context(self.clock.waiting())


async def run_lane(lane: Lane[Any], prepared: PreparedChallenge, judge: Judge = judge) -> Judgement:
    agent = await _load_agent(lane, prepared)
    async with lane.model_client() as client, prepared.snapshot.fork(spare_disk=True) as workspace:
        task = await _make_task(lane, prepared, workspace, client)
        async with agents.provide_extras(_definition(lane), task) as receipt:
            ending = await lane.on_the_clock(agents.attempt(agent, task), client)
        if ending and ending.failure is Failure.SANDBOX:
            raise ending
        patch = await despite_full_disk(workspace.diff, lane.run.settings.home, lane.emit)
    lane.emit(EventType.PATCH, "Made a patch." if patch else "Changed nothing.", data=PatchData(patch=patch))
    warnings = receipt.warnings if lane.metrics.model_calls else []
    for warning in warnings:
        lane.emit(EventType.NOTICE, f"In this lane, {warning}.", data=WARNING)
    if ending and not ending.blame.judge:
        judgement = unjudged_verdict(ending)
    else:
        judging = partial(_judge_patch, lane, prepared, patch, ending, judge)
        judgement = await despite_full_disk(judging, lane.run.settings.home, lane.emit, _has_passed)
    await _log_patch_to_take(lane, prepared, patch, judgement)
    return judgement.model_copy(update={"loaded": receipt.loaded, "warnings": warnings})


def _has_passed(judgement: Judgement) -> bool:
    return judgement.verdict in ("solved", "unverified")


def _definition(lane: Lane[Any]) -> agents.Definition:
    return agents.define(lane.status.agent, lane.run.settings).with_options(lane.status.options)


async def _load_agent(lane: Lane[Any], prepared: PreparedChallenge) -> agents.Agent:
    if lane.status.is_guest:
        return Guest(lane.run, lane.number)
    name, settings = lane.status.agent, lane.run.settings
    # A failed installation can take minutes, so the run's lanes do not each repeat it.
    if agents.is_packaged(name, settings) and (cause := await lane.run.find_note(notes.install_failure(name))):
        raise LaneFailure(Failure.AGENT_UNAVAILABLE, cause)
    return await agents.load_agent(name, settings, prepared.challenge, lane.emit, lane.status.options)


async def _make_task(
    lane: Lane[Any], prepared: PreparedChallenge, workspace: Workspace, client: ModelClient | None
) -> agents.Task:
    challenge, expected, limits = prepared.challenge, prepared.expected, lane.limits
    briefing = await agents.brief(
        challenge,
        # Lanes differ in which instruction files they have, and must all get the same briefing.
        [file for file in await workspace.files() if not agents.is_instruction_file(file)],
        expected.failure_output,
        expected.left_out,
        failures=expected.visible_failures,
        hangs=expected.baseline_hangs,
        no_tests=expected.no_visible_tests,
        unverified=expected.unverified,
        limits=limits,
        root=workspace.root,
    )
    isolation = prepared.snapshot.sandbox.name
    lane.emit(EventType.BRIEFING, briefing.text, phase="working", data=BriefingData(isolation=isolation))
    tools = agents.Toolbox(workspace, limits, lane.emit, lane.clock, challenge.test_command)
    return agents.Task(briefing, tools, client, limits, lane.emit, workspace, lane.run.settings)


async def _judge_patch(
    lane: Lane[Any], prepared: PreparedChallenge, patch: str, ending: LaneFailure | None, judge: Judge
) -> Judgement:
    lane.emit(EventType.PHASE, "Judging on a fresh fork.", phase="judging")
    timeout = lane.limits.command_timeout_seconds
    judgement = await judge(prepared.snapshot, prepared.challenge, prepared.expected, patch, timeout, lane.emit)
    if judgement.quality:
        tests = await check_own_tests(prepared.snapshot, prepared.challenge, prepared.expected, patch, timeout)
        judgement.quality.own_tests = tests
    if ending:
        judgement.reason += f" The lane was stopped early: {ending}"
        judgement.failure = judgement.failure or ending.failure
        if judgement.verdict == "failed":  # Unfinished work says little about what the entrant would have done.
            judgement.cause = cause_of_ending(ending.failure, str(ending))
    return judgement


async def _log_patch_to_take(lane: Lane[Any], prepared: PreparedChallenge, patch: str, judgement: Judgement) -> None:
    """Log a second patch if the entrant's whole change is not what a user should take."""
    with suppress(PatchError, LaneFailure, OSError):  # The verdict stands, and the report then splits the patch.
        if not patch or (not judgement.flags and judgement.size == await off_loop(size_of, patch)):
            return
        timeout = lane.limits.command_timeout_seconds
        split = await split_patch(prepared.snapshot, prepared.challenge, prepared.expected, patch, timeout)
        if split.left_out_patch:
            lane.emit(EventType.PATCH, "Left some changes out of the patch.", data=split)


def unjudged_verdict(ending: LaneFailure) -> Judgement:
    """The verdict on a lane that ended with nothing to judge: a loss only if the entrant is to blame."""
    verdict = "failed" if ending.blame.counts else "unscored"
    cause = cause_of_ending(ending.failure, str(ending))
    return Judgement(verdict=verdict, reason=str(ending), failure=ending.failure, cause=cause)


async def within_limits(
    clock: Clock, limit: float, job: Coroutine[Any, Any, object], client: ModelClient | None
) -> LaneFailure | None:
    """Returns what ended the job early: the time limit, its model client, or a failure of its own."""
    working = asyncio.create_task(job)
    tasks = [working, *([asyncio.create_task(client.ended.wait())] if client else [])]
    try:
        while not any(task.done() for task in tasks) and (left := limit - clock.seconds) > 0:
            timeout = min(max(left, 0.01), CLOCK_CHECK_SECONDS)
            await asyncio.wait(tasks, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        in_time = working.done()
        for task in tasks:
            task.cancel()
        with clock.waiting():
            await asyncio.gather(*tasks, return_exceptions=True)
    if client and client.fault:
        return client.fault
    if not in_time and client and (outage := client.stalled(limit)):
        return outage
    if not in_time:
        return LaneFailure(Failure.OUT_OF_TIME, f"It used its {limit:g} seconds (timeout_seconds).")
    try:
        working.result()
    except LaneFailure as ending:
        return ending
    return None
