"""The collection that an import adds to: its ids, and deleting the copies that it does not keep."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

from arena_mcp import sandbox
from arena_mcp.catalog.catalog import Catalog
from arena_mcp.catalog.collections import bundled
from arena_mcp.catalog.mining.candidate import CandidateChallenge, ValidatedChallenge
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError

SPARE_SNAPSHOTS = 8
"""How many snapshots of rejected candidates stay for a while, because the next commits share their dependencies."""


@dataclass(frozen=True)
class Members:
    catalog: Catalog
    collection: str
    used_by_runs: Callable[[str], Awaitable[set[str]]]
    """Given a repository digest, returns the digests of its challenges that runs still use."""
    _spare: list[str] = field(default_factory=list)

    def has(self, id: str) -> bool:
        member = self.catalog.collections.get(id)
        return bool(member and member.collection == self.collection and self.catalog.local(member))

    async def find_same(self, candidate: CandidateChallenge, challenge: Challenge) -> str | None:
        """The id of a member that is this challenge already."""
        for member in await asyncio.to_thread(self.catalog.collections.members, self.collection):
            if member.digest == challenge.digest and candidate.id in (None, member.id):
                return member.id
        return None

    def choose_id(self, candidate: CandidateChallenge, challenge: Challenge, kept: Collection[str]) -> str:
        """A folder that is added again after an edit gets the same id, and so replaces the old challenge."""
        if candidate.id is None:
            if same := self._issue_from_same_commit(challenge):
                return same
            named = f"{self.collection}-{candidate.slug}"
            is_free = candidate.slug and named not in kept and not self._owner(named)
            return named if is_free else f"{self.collection}-{challenge.digest[:8]}"
        if candidate.id in kept:
            raise ArenaError(f"An earlier candidate has the id {candidate.id}. Give each an id of its own.")
        if owner := self._owner(candidate.id):
            raise ArenaError(f"The id {candidate.id} is taken by the collection {owner}. Use it there, or delete it.")
        return candidate.id

    def add(self, challenge: Challenge, id: str, valid: ValidatedChallenge) -> Challenge | None:
        """Returns the member that it replaces."""
        replaced = self.catalog.collections.get(id)
        warnings = list(dict.fromkeys([*challenge.warnings, *valid.snapshot.warnings]))
        learned = {"failing_tests": valid.expected.failing, "warnings": warnings}
        self.catalog.collections.add(challenge.model_copy(update={"id": id, "collection": self.collection, **learned}))
        return replaced

    async def release(self, challenge: Challenge) -> None:
        """Delete a frozen copy, and before long its snapshot, unless a collection or a run uses them."""
        used = await self._used(challenge.repo_digest)
        if challenge.digest not in used:
            await asyncio.to_thread(self.catalog.cache.erase, challenge.digest)
        if not used and challenge.repo_digest not in self._spare:
            self._spare.append(challenge.repo_digest)
            await self.delete_spare_snapshots(keep=SPARE_SNAPSHOTS)

    async def delete_spare_snapshots(self, keep: int = 0) -> None:
        oldest = [self._spare.pop(0) for _ in range(len(self._spare) - keep)]
        await asyncio.gather(*map(self._delete_snapshots, oldest))

    async def _delete_snapshots(self, repo_digest: str) -> None:
        if not await self._used(repo_digest):
            await sandbox.forget(self.catalog.settings, repo_digest)

    async def _used(self, repo_digest: str) -> set[str]:
        """The digests of this repository's challenges that a collection or a run uses."""
        used = await self.used_by_runs(repo_digest)
        members = await asyncio.to_thread(self.catalog.collections.members)
        return used | {member.digest for member in members if member.repo_digest == repo_digest}

    def _issue_from_same_commit(self, challenge: Challenge) -> str | None:
        """One that came from a collection file has the id that another home gave it."""

        def made_from(each: Challenge) -> tuple[str, str | None, str]:
            return each.kind, each.commit.fix if each.commit else None, each.repo_digest

        members = self.catalog.collections.members(self.collection) if challenge.kind == "issues" else []
        return next((member.id for member in members if made_from(member) == made_from(challenge)), None)

    def _owner(self, id: str) -> str | None:
        """The other collection that has this id, or this name."""
        if id in bundled():
            return "bundled"
        member = self.catalog.collections.get(id)
        owner = member.collection if member else id if id in self.catalog.collections.names() else None
        return owner if owner != self.collection else None
