"""The Python API: one typed method per MCP tool. See docs/python.md."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec, TypedDict, TypeVar, Unpack

from anyio.from_thread import start_blocking_portal
from pydantic_core import to_jsonable_python

from arena_mcp.client import Client
from arena_mcp.domain.details import ChallengeDetails
from arena_mcp.domain.event_data import Effort
from arena_mcp.domain.events import AnyEvent, parse_event
from arena_mcp.domain.evidence.applied import Applied
from arena_mcp.domain.evidence.reports import AnyReport, parse_report
from arena_mcp.domain.requests import MAX_WAIT_SECONDS, MiningMode, RunKind, check_shape
from arena_mcp.domain.results import (
    ENDED,
    Challenges,
    CollectionFile,
    Deleted,
    Estimate,
    LaneOutput,
    Leaderboard,
    Result,
    Runs,
    Setup,
    Status,
)

P = ParamSpec("P")
T = TypeVar("T")


class StartOptions(TypedDict, total=False):
    label: str
    request_id: str


class LimitOptions(StartOptions, total=False):
    max_iterations: int
    max_model_calls: int
    max_tokens: int
    max_cost_usd: float
    max_total_cost_usd: float
    timeout_seconds: float
    command_timeout_seconds: float
    request_timeout_seconds: float
    temperature: float
    strict: bool
    effort: Effort


class RepositoryOptions(StartOptions, total=False):
    ref: str
    workdir: str
    test_command: str
    setup_command: str
    build_command: str


class RaceOptions(LimitOptions, RepositoryOptions, total=False):
    agents: Sequence[str]
    model: str
    instructions: str
    tests: str
    tests_path: str
    fresh_snapshot: bool
    verify: bool


class AuditOptions(LimitOptions, RepositoryOptions, total=False):
    patch: str
    base: str
    source: str
    tests: str
    expected_behavior: str
    repair: bool
    agent: str
    research: bool
    model: str
    fresh_snapshot: bool


class ArcadeOptions(LimitOptions, total=False):
    models: Sequence[str]
    seed: int
    rounds: int
    difficulty: Literal["easy", "medium", "hard"]
    max_attempts: int
    vision: bool


class EstimateOptions(TypedDict, total=False):
    agents: Sequence[str]
    model: str
    repeats: int
    extend: str
    mode: MiningMode
    count: int
    since: str


class TournamentOptions(EstimateOptions, LimitOptions, total=False):
    stop_early: bool
    margin: float


class ImportOptions(RepositoryOptions, total=False):
    mode: MiningMode
    since: str
    model: str
    effort: Effort
    max_total_cost_usd: float
    collection: str
    only: Sequence[str]
    count: int
    seed: int
    command_timeout_seconds: float


class EventFilter(TypedDict, total=False):
    lane: int
    types: Sequence[str]


class LaneAction(TypedDict, total=False):
    lane: int
    command: str
    file_path: str
    content: str
    old_string: str
    new_string: str
    replace_all: bool
    offset: int
    limit: int


class EventPage(Result):
    events: list[AnyEvent]
    next_cursor: int
    done: bool
    """The run has ended, and nothing follows these events."""
    lines: list[str] | None = None
    """With `digest`, in place of the events."""


class AsyncArena:
    """Starts and reads runs through the home's manager, which it starts if none is running.

    Settings come from `environ` and relative paths start at `cwd`; both default to this process's.
    A refused call raises `ArenaError`.
    """

    def __init__(self, environ: Mapping[str, str] | None = None, cwd: Path | str | None = None) -> None:
        self._client = Client(environ, cwd)

    async def start_race(self, challenge: str | Path | None = None, **options: Unpack[RaceOptions]) -> Status:
        """Race agents on a challenge's id, a folder or a git URL. Returns at once."""
        return Status(**await self._call("start_race", challenge=challenge, **options))

    async def start_audit(self, challenge: str | Path | None = None, **options: Unpack[AuditOptions]) -> Status:
        """Look for defects in code, a patch or a branch. Returns at once."""
        return Status(**await self._call("start_audit", challenge=challenge, **options))

    async def start_arcade(self, game: str, **options: Unpack[ArcadeOptions]) -> Status:
        """Have models solve generated puzzles. Returns at once."""
        return Status(**await self._call("start_arcade", game=game, **options))

    async def start_tournament(
        self, challenges: Sequence[str | Path] | None = None, **options: Unpack[TournamentOptions]
    ) -> Status:
        """Run every entrant on these ids, collections or repositories, or `extend` a tournament. Returns at once."""
        return Status(**await self._call("start_tournament", challenges=challenges, **options))

    async def estimate_tournament(
        self, challenges: Sequence[str | Path] | None = None, **options: Unpack[EstimateOptions]
    ) -> Estimate:
        """The lanes that a tournament would play, and a range for their cost. It spends nothing."""
        return Estimate(**await self._call("estimate_tournament", challenges=challenges, **options))

    async def add_challenges(self, source: str | Path, **options: Unpack[ImportOptions]) -> Status:
        """Make challenges from a folder or a git URL. Returns at once."""
        return Status(**await self._call("add_challenges", source=source, **options))

    async def race_status(self, run_id: str, *, wait_seconds: float = 0, cursor: int = 0) -> Status:
        """The state and the lanes of a run of any kind."""
        return Status(**await self._call("race_status", run_id=run_id, wait_seconds=wait_seconds, cursor=cursor))

    async def get_events(
        self,
        run_id: str,
        *,
        cursor: int = 0,
        limit: int = 200,
        wait_seconds: float = 0,
        digest: bool = False,
        **only: Unpack[EventFilter],
    ) -> EventPage:
        """Up to `limit` events after the one whose `seq` is `cursor`. `events` gives all of them."""
        page = await self._call(
            "get_events", run_id=run_id, cursor=cursor, limit=limit, wait_seconds=wait_seconds, digest=digest, **only
        )
        return EventPage(**page | {"events": [parse_event(event) for event in page["events"]]})

    async def play_lane(self, run_id: str, action: str, **arguments: Unpack[LaneAction]) -> LaneOutput:
        """Act as the `guest` of a run: `briefing`, `execute`, `read_file`, `write_file`, `edit_file` or `finish`."""
        return LaneOutput(**await self._call("play_lane", run_id=run_id, action=action, **arguments))

    async def get_report(self, run_id: str, *, lane: int | None = None, cursor: int = 0) -> AnyReport:
        """The patches, test results and other evidence of a run."""
        return parse_report(await self._call("get_report", run_id=run_id, lane=lane, cursor=cursor))

    async def apply_patch(self, run_id: str, *, lane: int | None = None) -> Applied:
        """Write a lane's patch, by default the winner's, to the folder that was raced: all of it or nothing."""
        return Applied(**await self._call("apply_patch", run_id=run_id, lane=lane))

    async def list_races(
        self,
        *,
        kind: RunKind | None = None,
        challenge: str | None = None,
        label: str | None = None,
        limit: int = 20,
        cursor: int = 0,
    ) -> Runs:
        """Past and current runs, newest first."""
        return Runs(
            **await self._call("list_races", kind=kind, challenge=challenge, label=label, limit=limit, cursor=cursor)
        )

    async def list_challenges(self, query: str | None = None, *, cursor: int = 0) -> Challenges:
        """The challenges and puzzle games that can be run."""
        return Challenges(**await self._call("list_challenges", query=query, cursor=cursor))

    async def get_leaderboard(
        self, *, kind: RunKind | None = None, challenge: str | None = None, cursor: int = 0
    ) -> Leaderboard:
        """The entrants, ranked over all stored runs."""
        return Leaderboard(**await self._call("get_leaderboard", kind=kind, challenge=challenge, cursor=cursor))

    async def check_setup(self) -> Setup:
        """Which models, agents, sandbox and toolchains work here, and how to fix those that do not."""
        return Setup(**await self._call("check_setup"))

    async def cancel_race(self, run_id: str) -> Status:
        """Stop a run. Its events and the verdicts so far are kept."""
        return Status(**await self._call("cancel_race", run_id=run_id))

    async def delete_run(self, run_id: str) -> Deleted:
        """Permanently delete a run with its events and patches."""
        return Deleted(**await self._call("delete_run", run_id=run_id))

    async def get_challenge(self, challenge: str, *, cursor: int = 0) -> ChallengeDetails:
        """A challenge's task, failing tests, origin and warnings, and each entrant's record on it."""
        return ChallengeDetails(**await self._call("get_challenge", challenge=challenge, cursor=cursor))

    async def update_challenge(
        self, challenge: str, *, title: str | None = None, instructions: str | None = None
    ) -> ChallengeDetails:
        """Change the title or the task of a challenge in a collection. A task that gives the fix away is refused."""
        changes = {"title": title, "instructions": instructions}
        return ChallengeDetails(**await self._call("update_challenge", challenge=challenge, **changes))

    async def delete_challenge(self, challenge: str) -> Deleted:
        """Permanently delete one challenge from its collection. Past runs stay."""
        return Deleted(**await self._call("delete_challenge", challenge=challenge))

    async def delete_collection(self, collection: str) -> Deleted:
        """Permanently delete a collection of challenges. Past runs stay."""
        return Deleted(**await self._call("delete_collection", collection=collection))

    async def export_collection(self, collection: str, *, folder: str | Path = ".") -> CollectionFile:
        """The text of a `.jsonl` file that `add_challenges` reads. Its paths are relative to `folder`."""
        return CollectionFile(**await self._call("export_collection", collection=collection, folder=folder))

    async def events(self, run_id: str, *, cursor: int = 0, **only: Unpack[EventFilter]) -> AsyncIterator[AnyEvent]:
        """The run's events from the start, then each new one as it happens, until the run ends."""
        done = False
        while not done:
            page = await self.get_events(run_id, cursor=cursor, limit=1000, wait_seconds=MAX_WAIT_SECONDS, **only)
            cursor, done = page.next_cursor, page.done
            for event in page.events:
                yield event

    async def wait(self, run_id: str, *, timeout: float | None = None) -> Status:
        """The run's final status. After `timeout` seconds it raises `TimeoutError`, and the run goes on."""
        status = await self.race_status(run_id)
        async with asyncio.timeout(timeout):
            while status.state not in ENDED:
                status = await self.race_status(run_id, wait_seconds=MAX_WAIT_SECONDS)
        return status

    async def stop(self) -> bool:
        """Cancel all runs and stop the manager, like `arena stop`. False if none was running."""
        return await self._client.stop()

    async def _call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        check_shape(arguments)
        return await self._client.call(tool, to_jsonable_python(arguments))


def _blocking(method: Callable[Concatenate[AsyncArena, P], Awaitable[T]]) -> Callable[Concatenate["Arena", P], T]:
    @wraps(method)
    def call(self: "Arena", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with start_blocking_portal() as portal:  # a loop of its own, so that it also works in a notebook
            return portal.call(partial(method, self._arena, *args, **kwargs))

    return call


class Arena:
    """`AsyncArena` for code that is not async: the same methods, which block."""

    def __init__(self, environ: Mapping[str, str] | None = None, cwd: Path | str | None = None) -> None:
        self._arena = AsyncArena(environ, cwd)

    start_race = _blocking(AsyncArena.start_race)
    start_audit = _blocking(AsyncArena.start_audit)
    start_arcade = _blocking(AsyncArena.start_arcade)
    start_tournament = _blocking(AsyncArena.start_tournament)
    estimate_tournament = _blocking(AsyncArena.estimate_tournament)
    add_challenges = _blocking(AsyncArena.add_challenges)
    race_status = _blocking(AsyncArena.race_status)
    get_events = _blocking(AsyncArena.get_events)
    play_lane = _blocking(AsyncArena.play_lane)
    get_report = _blocking(AsyncArena.get_report)
    apply_patch = _blocking(AsyncArena.apply_patch)
    list_races = _blocking(AsyncArena.list_races)
    list_challenges = _blocking(AsyncArena.list_challenges)
    get_leaderboard = _blocking(AsyncArena.get_leaderboard)
    check_setup = _blocking(AsyncArena.check_setup)
    cancel_race = _blocking(AsyncArena.cancel_race)
    delete_run = _blocking(AsyncArena.delete_run)
    get_challenge = _blocking(AsyncArena.get_challenge)
    update_challenge = _blocking(AsyncArena.update_challenge)
    delete_challenge = _blocking(AsyncArena.delete_challenge)
    delete_collection = _blocking(AsyncArena.delete_collection)
    export_collection = _blocking(AsyncArena.export_collection)
    wait = _blocking(AsyncArena.wait)
    stop = _blocking(AsyncArena.stop)

    def events(self, run_id: str, *, cursor: int = 0, **only: Unpack[EventFilter]) -> Iterator[AnyEvent]:
        """The run's events from the start, then each new one as it happens, until the run ends."""
        done = False
        while not done:
            page = self.get_events(run_id, cursor=cursor, limit=1000, wait_seconds=MAX_WAIT_SECONDS, **only)
            cursor, done = page.next_cursor, page.done
            yield from page.events
