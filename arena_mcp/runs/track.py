"""A challenge made ready to race on, and one entrant's drive on it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from arena_mcp import agents
from arena_mcp.catalog import Catalog, Source
from arena_mcp.domain.blame import Failure, Fault
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.events import EventType
from arena_mcp.domain.verdicts import Judgement
from arena_mcp.judge import Exam, judge, set_exam
from arena_mcp.runs.context import Lane, Run, blamed
from arena_mcp.sandbox import Snapshot, choose_sandbox, snapshot
from arena_mcp.store import parcels

Finder = Callable[[], Source | Challenge]


@dataclass(frozen=True)
class Track:
    challenge: Challenge
    snapshot: Snapshot
    exam: Exam


async def prepare_track(
    run: Run[Any], source: Finder, *, name: str = "", fresh: bool = False, must_fail: bool = True
) -> Track:
    """Freeze the challenge, set it up and learn which tests must pass. A run with several tracks names each."""
    if await run.recall(f"exam:{name}"):
        return await open_track(run, name)
    challenge = await freeze(run, source, name)
    base = await snapshot(await choose_sandbox(run.settings), challenge, run.settings, run.emit, fresh=fresh)
    exam = await set_exam(base, challenge, run.request.command_timeout_seconds, run.emit, must_fail=must_fail)
    await run.remember(f"exam:{name}", exam)
    return Track(challenge, base, exam)


async def open_track(run: Run[Any], name: str = "") -> Track:
    """The track that the conductor prepared. Another machine builds its own snapshot."""
    challenge = await _fetch(run, await run.recall(f"challenge:{name}"))
    base = await snapshot(await choose_sandbox(run.settings), challenge, run.settings, run.emit)
    return Track(challenge, base, Exam.model_validate(await run.recall(f"exam:{name}")))


async def freeze(run: Run[Any], source: Finder, name: str = "") -> Challenge:
    """Once it is frozen, a restart or another machine no longer needs the source, which may have changed or gone."""
    if described := await run.recall(f"challenge:{name}"):
        return await _fetch(run, described)
    run.require_origin()
    catalog, found = Catalog(run.settings), source()
    challenge = found if isinstance(found, Challenge) else await catalog.freeze(found, run.emit)
    files = await asyncio.to_thread(catalog.pack, challenge) if run.store.database.shared else None
    await parcels.send(run.store.database, run.id, challenge, files)
    await run.remember(f"challenge:{name}", challenge)
    return challenge


async def _fetch(run: Run[Any], described: Any) -> Challenge:
    catalog, challenge = Catalog(run.settings), Challenge.model_validate(described)
    if here := catalog.local(challenge):
        return here
    files = await parcels.receive(run.store.database, run.id, challenge.digest)
    if files is None:
        raise Fault(Failure.HARNESS, f"The copy of {challenge.id} is gone from the home. Start the run again.")
    return await asyncio.to_thread(catalog.unpack, challenge, files)


async def drive(lane: Lane[Any], track: Track) -> tuple[Judgement, str]:
    """The lane's entrant works on a fork, and the judge rules on its patch. Returns the verdict and the patch."""
    agent = await agents.load_agent(lane.seat.agent, lane.settings, track.challenge)
    async with lane.model() as model, track.snapshot.fork() as workspace:
        files = await workspace.files()
        briefing = await agents.brief(track.challenge, files, track.exam.failure_output, track.exam.left_out)
        isolation = track.snapshot.sandbox.name
        lane.emit(EventType.BRIEFING, briefing.text, phase="working", data={"isolation": isolation})
        tools = agents.Toolbox(workspace, lane.request, lane.emit, lane.clock, track.challenge.test_command)
        task = agents.Task(briefing, tools, model, lane.request, lane.emit, workspace, lane.settings)
        ending = await lane.work(agents.attempt(agent, task), model)
        if ending and ending.failure is Failure.SANDBOX:
            raise ending
        patch = await workspace.diff()
    lane.emit(EventType.PATCH, "Made a patch." if patch else "Changed nothing.", data={"patch": patch})
    if ending and not ending.blame.judge:
        return blamed(ending), patch
    lane.emit(EventType.PHASE, "Judging on a fresh fork.", phase="judging")
    timeout = lane.request.command_timeout_seconds
    judgement = await judge(track.snapshot, track.challenge, track.exam, patch, timeout, lane.emit)
    if ending:
        reason = f"{judgement.reason} The lane was stopped early: {ending}"
        judgement = judgement.model_copy(update={"reason": reason, "failure": judgement.failure or ending.failure})
    return judgement, patch
