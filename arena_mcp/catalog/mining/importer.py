"""Freezes and validates each candidate, then adds it to a collection or deletes it."""

import asyncio
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from arena_mcp import sandbox
from arena_mcp.catalog.catalog import Catalog
from arena_mcp.catalog.challenge_cache import cannot_copy
from arena_mcp.catalog.collections import bundled
from arena_mcp.catalog.drafts import Draft
from arena_mcp.catalog.mining.validation import validate
from arena_mcp.catalog.source import Source
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.events import Emit
from arena_mcp.domain.evidence.imports import Decision

TRIES_PER_CHALLENGE = 10
MIN_TRIES = 40


@dataclass(frozen=True)
class CandidateChallenge:
    name: str
    """Stable across restarts, so that a candidate is not tried twice."""
    draft: Callable[[], Awaitable[Draft]]
    """Builds the draft, or raises an `ArenaError` with the reason for rejecting the candidate."""
    slug: str | None = None
    """The last part of its id. The default is a prefix of its digest, which gives agents no hint."""


@dataclass(frozen=True)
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
    """Given a repository digest, returns the digests of its challenges that runs still use."""

    @property
    def tries(self) -> int:
        """How many candidates to test before giving up."""
        return max(MIN_TRIES, TRIES_PER_CHALLENGE * self.count)

    @property
    def kept(self) -> list[str]:
        return [decision.id for decision in self.decisions.values() if decision.id]

    async def decide(self, candidate: CandidateChallenge) -> Decision:
        try:
            decision = Decision(name=candidate.name, id=await self._keep(candidate))
        except (ArenaError, OSError) as error:
            reason = cannot_copy(error) if isinstance(error, OSError) else error
            decision = Decision(name=candidate.name, reason=str(reason))
        self.decisions[candidate.name] = decision
        return decision

    @asynccontextmanager
    async def frozen(self, draft: Draft) -> AsyncIterator[Challenge]:
        """A frozen copy that is deleted on exit, with its snapshot, unless a collection or a run uses it."""
        challenge = await self.catalog.cache.freeze(draft, self.source.origin)
        try:
            yield challenge
        except BaseException as error:
            _clear_frames(error)
            raise
        finally:
            await asyncio.shield(self._release(challenge))

    async def _keep(self, candidate: CandidateChallenge) -> str:
        async with self.frozen(await candidate.draft()) as challenge:
            members = await asyncio.to_thread(self.catalog.collections.members)
            duplicate = next(
                (m for m in members if (m.collection, m.digest) == (self.collection, challenge.digest)), None
            )
            if duplicate and duplicate.id in self.kept:
                raise ArenaError(f"It is the same challenge as {duplicate.id}.")
            if duplicate:
                return duplicate.id
            id = self._id(candidate, challenge, members)
            member = challenge.model_copy(update={"id": id, "collection": self.collection})
            await validate(member, self.catalog.settings, self.timeout)
            self.catalog.collections.add(member)
        for replaced in (each for each in members if each.id == id):
            await self._release(replaced)
        return id

    def _id(self, candidate: CandidateChallenge, challenge: Challenge, members: list[Challenge]) -> str:
        """A folder that is added again after an edit gets the same id, and so replaces the old challenge."""
        others = [member for member in members if member.collection != self.collection]
        taken = {*bundled(), *self.kept, *(m.id for m in others), *(m.collection for m in others)}
        named = f"{self.collection}-{candidate.slug}"
        return named if candidate.slug and named not in taken else f"{self.collection}-{challenge.digest[:8]}"

    async def _release(self, challenge: Challenge) -> None:
        used = await self.used_by_runs(challenge.repo_digest)
        members = await asyncio.to_thread(self.catalog.collections.members)
        used |= {member.digest for member in members if member.repo_digest == challenge.repo_digest}
        if challenge.digest not in used:
            await asyncio.to_thread(self.catalog.cache.erase, challenge.digest)
        if not used:
            await sandbox.forget(self.catalog.settings, challenge.repo_digest)


def _clear_frames(error: BaseException | None) -> None:
    """A snapshot counts as in use while anything refers to it, including the frames of a traceback."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
