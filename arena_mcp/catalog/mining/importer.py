"""Freezes and validates candidates side by side, and adds the valid ones to a collection.

No more candidates are in progress than could still be kept. So the import keeps the first `count` valid ones, whichever
finishes first, and never throws a valid one away.
"""

import asyncio
import traceback
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from arena_mcp.catalog.catalog import Catalog
from arena_mcp.catalog.challenge_cache import cannot_copy
from arena_mcp.catalog.drafts import Draft
from arena_mcp.catalog.mining.candidate import CandidateChallenge, ImportStopped, Unsuitable
from arena_mcp.catalog.mining.journal import Journal
from arena_mcp.catalog.mining.members import Members
from arena_mcp.catalog.mining.validation import Validator
from arena_mcp.catalog.source import Source
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.clock import Clock
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import ProgressData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.evidence.imports import Decision
from arena_mcp.domain.requests import AddChallenges
from arena_mcp.domain.text import clip, count, printable
from arena_mcp.gateway import Model, ModelClient
from arena_mcp.judge.calibration import calibration_key
from arena_mcp.sandbox.processes.cores import CORES
from arena_mcp.sandbox.trees import despite_cancellation

TRIES_PER_CHALLENGE = 10
MIN_TRIES = 40
SIDE_BY_SIDE = min(CORES + 3, 6)
"""More than the cores, because a candidate often waits for the network, or for another's install."""
ALL = 1000
"""The `count` of an import that takes every candidate."""
MAX_OUTPUT = 1200


@dataclass
class Importer:
    catalog: Catalog
    source: Source
    collection: str
    count: int
    seed: int
    timeout: float
    scratch: Path
    emit: Emit
    decisions: dict[str, Decision]
    used_by_runs: Callable[[str], Awaitable[set[str]]]
    request: AddChallenges = field(default_factory=lambda: AddChallenges(source="."))
    model: Model | None = None
    """Set for the modes in `MODES_WITH_MODEL`."""
    open_model: Callable[[Model, Clock], AbstractAsyncContextManager[ModelClient]] | None = None
    suite_seconds: float | None = None
    """How long the tests took at the newest commit."""

    def __post_init__(self) -> None:
        self._members = Members(self.catalog, self.collection, self.used_by_runs)
        self._tasks: dict[str, asyncio.Task[Any]] = {}
        self._numbers: dict[str, int] = {}
        self._digests: dict[str, str] = {}
        self._stopped: ImportStopped | None = None

    @property
    def tries(self) -> int:
        """How many candidates to test before giving up."""
        return max(MIN_TRIES, TRIES_PER_CHALLENGE * self.count)

    @property
    def kept(self) -> list[str]:
        return [each.id for each in sorted(self.decisions.values(), key=lambda each: each.number) if each.id]

    @property
    def in_progress(self) -> list[str]:
        return [name for name, task in self._tasks.items() if not task.done()]

    def model_client(self, clock: Clock | None = None) -> AbstractAsyncContextManager[ModelClient]:
        """A new client for `model`. All of them share the run's `max_total_cost_usd`."""
        assert self.model and self.open_model, "The mode is not in MODES_WITH_MODEL."
        return self.open_model(self.model, clock or Clock())

    def show(self, name: str, stage: str) -> None:
        """Say what is being done to a candidate, for example "running `pytest` with the fix"."""
        message = printable(f"{name}: {stage}")
        self._show(message, message)

    def validator(self, name: str) -> Validator:
        return Validator(self.catalog.settings, self.timeout, partial(self.show, name), self.suite_seconds)

    def refuse_if_deleted(self, name: str) -> None:
        """`name` is as in `Collections.deleted`."""
        if name in self.catalog.collections.deleted(self.collection):
            raise ArenaError(f"It was deleted from {self.collection}. To make it again, add it to another collection.")

    async def wait_until(self, condition: Callable[[], object]) -> None:
        """Wait for decisions until the condition holds or none is left to come.

        A mode whose next candidate depends on earlier decisions waits for them, so that timing changes nothing.
        """
        while True:
            for name in [name for name, task in self._tasks.items() if task.done()]:
                self._tasks.pop(name).result()
            if condition() or not self._tasks:
                return
            await asyncio.wait(self._tasks.values(), return_when=asyncio.FIRST_COMPLETED)

    async def wait_for_all(self) -> None:
        await self.wait_until(lambda: False)

    async def collect(self, candidates: AsyncGenerator[CandidateChallenge]) -> None:
        """Decide on candidates until `count` are kept. Raises `ImportStopped` once those in progress are decided."""
        async with AsyncExitStack() as cleanup, aclosing(candidates):
            cleanup.push_async_callback(self._clean_up)
            try:
                while await self._wants_more() and (candidate := await anext(candidates, None)):
                    self._numbers.setdefault(candidate.name, len(self._numbers) + 1)
                    if candidate.name not in self.decisions and candidate.name not in self._tasks:
                        await self._start(candidate)
                await self.wait_for_all()
            finally:
                for task in self._tasks.values():
                    task.cancel()
                await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        self._show(f"Kept {count(len(self.kept), 'challenge')}.", None)
        if self._stopped:
            raise self._stopped

    async def decide(self, candidate: CandidateChallenge, copied: Callable[[], object] = lambda: None) -> Decision:
        """Keep or reject one candidate. `copied` is called once the files of its draft are no longer needed."""
        key, validating = candidate.key, False
        try:
            if self._recall(candidate, key):
                return self.decisions[candidate.name]
            draft = await candidate.draft()
            async with self.frozen(draft, candidate.origin) as challenge:
                key = key or challenge.digest
                if not await self._is_known(candidate, draft, challenge):
                    copied()
                    validating = True
                    await self._keep(candidate, challenge)
        except ImportStopped:
            raise
        except (ArenaError, OSError) as error:
            headline, gap, output = str(cannot_copy(error) if isinstance(error, OSError) else error).partition("\n")
            reason, lasting = printable(headline + gap + clip(output, MAX_OUTPUT)), isinstance(error, Unsuitable)
            if key and lasting:
                self._journal.add(key, reason=reason)
            self._record(candidate, reason=reason, cannot_run=validating and not lasting)
        return self.decisions[candidate.name]

    @asynccontextmanager
    async def frozen(self, draft: Draft, origin: Path | None = None) -> AsyncIterator[Challenge]:
        """A frozen copy that is deleted on exit, and its snapshot later, unless a collection or a run uses it."""
        challenge = await self.catalog.cache.freeze(draft, origin or self.source.origin)
        try:
            yield challenge
        except BaseException as error:
            _clear_frames(error)
            raise
        finally:
            await despite_cancellation(asyncio.create_task(self._members.release(challenge)))

    async def _clean_up(self) -> None:
        await despite_cancellation(asyncio.create_task(self._members.delete_spare_snapshots()))

    async def _wants_more(self) -> bool:
        await self.wait_until(lambda: len(self.in_progress) < min(SIDE_BY_SIDE, self.count - len(self.kept)))
        return len(self.kept) < self.count and not self._stopped

    async def _start(self, candidate: CandidateChallenge) -> None:
        copied = asyncio.Event()

        async def decide() -> None:
            try:
                await self.decide(candidate, copied.set)
            except ImportStopped as stopped:
                self._stopped = self._stopped or stopped
            finally:
                copied.set()

        self._tasks[candidate.name] = asyncio.create_task(decide())
        await copied.wait()

    def _recall(self, candidate: CandidateChallenge, key: str | None) -> bool:
        """Repeat what an earlier import decided, unless the challenge that it kept is gone."""
        entry = self._journal.find(key) if key else None
        if not entry or entry.id in self.kept:
            return False
        if entry.id and not self._members.has(entry.id):
            self.refuse_if_deleted(entry.id)
            return False
        self._record(candidate, id=entry.id, reason=entry.reason, earlier=True)
        return True

    async def _is_known(self, candidate: CandidateChallenge, draft: Draft, challenge: Challenge) -> bool:
        if (twin := self._digests.get(challenge.digest)) in self._tasks:
            await asyncio.wait([self._tasks[twin]])
            # If the twin was rejected, the copy that they shared is gone.
            await self.catalog.cache.freeze(draft)
        self._digests[challenge.digest] = candidate.name
        if not (same := await self._members.find_same(candidate, challenge)):
            return self._recall(candidate, challenge.digest)
        if same in self.kept:
            raise ArenaError(f"It is the same challenge as {same}.")
        self._record(candidate, id=same, earlier=True)
        return True

    async def _keep(self, candidate: CandidateChallenge, challenge: Challenge) -> None:
        self._members.choose_id(candidate, challenge, self.kept)  # An id that is taken needs no test run.
        validator = self.validator(candidate.name)
        valid = await validator.validate(challenge, candidate.test_files)
        async with AsyncExitStack() as stack:
            if candidate.finish:
                challenge = await stack.enter_async_context(
                    self.frozen(await candidate.finish(valid), challenge.origin)
                )
                if calibration_key(challenge) != calibration_key(valid.challenge):
                    valid = await validator.validate(challenge, candidate.test_files)
            id = self._members.choose_id(candidate, challenge, self.kept)
            replaced = self._members.add(challenge, id, valid)
            if candidate.key:
                self._journal.add(candidate.key, id=id)
            self._record(candidate, id=id)
        if replaced:
            await self._members.release(replaced)

    def _record(self, candidate: CandidateChallenge, **fields: Any) -> None:
        number = self._numbers.get(candidate.name, 0)
        if member := fields.get("id") and self.catalog.collections.get(fields["id"]):
            fields |= {"title": member.title, "warnings": member.warnings}
        decision = Decision(name=candidate.name, source=self.source.location, number=number, **fields)
        self.decisions[candidate.name] = decision
        self.emit(EventType.EVIDENCE, decision.message, data=decision)

    def _show(self, message: str, stage: str | None) -> None:
        total = None if self.count == ALL and not self.request.count else self.count
        data = ProgressData(what="Challenges kept", done=len(self.kept), total=total, unit="challenges", stage=stage)
        self.emit(EventType.PROGRESS, message, data=data)

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self.catalog.settings.home, self.collection, ascii([self.request.mode, self.source.overrides]))


def _clear_frames(error: BaseException | None) -> None:
    """A snapshot counts as in use while anything refers to it, including the frames of a traceback."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
