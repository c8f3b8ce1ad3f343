"""Getting ready for lanes: copy the challenge, set it up once, learn which tests must pass, and install the agents."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from arena_mcp.agents import install_agent
from arena_mcp.catalog import Catalog, Source
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.judge import ExpectedTests, calibrate
from arena_mcp.runs import notes
from arena_mcp.runs.run import Run
from arena_mcp.sandbox import Snapshot, choose_sandbox, snapshot
from arena_mcp.sandbox.egress import network_warning
from arena_mcp.store import challenge_archives

FindSource = Callable[[], Source | Challenge]


@dataclass(frozen=True)
class PreparedChallenge:
    challenge: Challenge
    snapshot: Snapshot
    expected: ExpectedTests


async def prepare_challenge(
    run: Run[Any],
    source: FindSource,
    *,
    name: str = "",
    fresh: bool = False,
    must_fail: bool = True,
    any_task: bool = False,
) -> PreparedChallenge:
    """Called by the coordinator. A run with several challenges names each."""
    if await run.find_note(notes.expected_tests(name)):
        return await open_challenge(run, run.emit, name)
    challenge = await copy_challenge(run, source, name)
    base = await snapshot(await choose_sandbox(run.settings), challenge, run.settings, run.emit, fresh=fresh)
    if warning := await network_warning(base):
        run.emit(EventType.NOTICE, warning)
    timeout = run.request.command_timeout_seconds
    expected = await calibrate(base, challenge, timeout, run.emit, must_fail=must_fail, any_task=any_task)
    await run.save_note(notes.expected_tests(name), expected)
    return PreparedChallenge(challenge, base, expected)


async def install_agents(run: Run[Any]) -> dict[str, LaneFailure]:
    """Install the agents that need it, before any lane starts. Returns the failures, which end only those lanes."""
    failures = {}
    for name in dict.fromkeys(lane.agent for lane in await run.lanes() if not lane.kept_from):
        try:
            await install_agent(name, run.settings, run.emit)
        except LaneFailure as failure:
            failures[name] = failure
            await run.save_note(notes.install_failure(name), str(failure))
    return failures


async def open_challenge(run: Run[Any], emit: Emit, name: str = "") -> PreparedChallenge:
    """The challenge that the coordinator prepared. Another machine builds its own snapshot."""
    challenge = await _local_copy(run, await run.note(notes.challenge(name)))
    base = await snapshot(await choose_sandbox(run.settings), challenge, run.settings, emit)
    return PreparedChallenge(challenge, base, await run.note(notes.expected_tests(name)))


async def copy_challenge(run: Run[Any], source: FindSource, name: str = "") -> Challenge:
    """Once it is copied, a restart or another machine no longer needs the source, which may have changed or gone."""
    if copied := await run.find_note(notes.challenge(name)):
        return await _local_copy(run, copied)
    run.require_origin()
    catalog, found = Catalog(run.settings), source()
    challenge = found if isinstance(found, Challenge) else await catalog.freeze(found, run.emit)
    files = await asyncio.to_thread(catalog.pack, challenge) if run.store.database.shared else None
    await challenge_archives.save(run.store.database, run.id, challenge, files)
    await run.save_note(notes.challenge(name), challenge)
    return challenge


async def _local_copy(run: Run[Any], challenge: Challenge) -> Challenge:
    catalog = Catalog(run.settings)
    if here := catalog.local(challenge):
        return here
    files = await challenge_archives.load(run.store.database, run.id, challenge.digest)
    if files is None:
        raise LaneFailure(Failure.HARNESS, f"The copy of {challenge.id} is gone from the home. Start the run again.")
    return await asyncio.to_thread(catalog.unpack, challenge, files)
