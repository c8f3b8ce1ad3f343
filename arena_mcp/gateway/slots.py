"""Shares a model server's request slots fairly between lanes."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Protocol

from arena_mcp.domain.clock import awake_time
from arena_mcp.gateway.model import Usage

LONGEST_IDLE_SECONDS = 30
"""The longest that a one-slot server waits for a lane's next call."""
TURN_SECONDS = 120
"""How long after its first reply a lane may keep a one-slot server."""


class Slots(Protocol):
    """Enforces a provider's concurrency limit across workers."""

    def hold(self, key: str, limit: int) -> AbstractAsyncContextManager[None]: ...


@dataclass(eq=False)
class SlotHolder:
    """One lane's state in the queue for a server."""

    key: str
    limit: int
    local: bool = False
    alone: bool = False
    """True if the lane's calls need the server's whole context, so no other call may run at the same time."""
    last_served: int = 0
    interrupted: bool = False
    """True if another lane has used the server since this lane's previous call."""
    reading_seconds: float = 0.0
    """How long the server has spent on this lane's prompts, and so the most that losing its cache can cost."""
    prompt_tokens: int = 0

    @property
    def shares_one_cache(self) -> bool:
        """A local server with one slot usually caches only the last prompt that it read."""
        return self.local and self.limit == 1

    def record_reading(self, seconds: float, usage: Usage) -> float:
        """Takes a call's time to its first token. Returns the part spent rereading what another lane had evicted."""
        if not self.shares_one_cache:
            return 0.0
        evicted = min(self.prompt_tokens, usage.prompt) - usage.cached if self.interrupted else 0
        rereading = min(seconds * evicted / (usage.prompt - usage.cached), self.reading_seconds) if evicted > 0 else 0.0
        self.reading_seconds += seconds - rereading
        self.prompt_tokens = usage.prompt
        return rereading


@dataclass(eq=False)
class _Ticket:
    holder: SlotHolder
    share: Fraction
    """The part of the server that the call takes. Models on one plan can have different limits."""
    granted: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class _ServerQueue:
    waiting: list[_Ticket] = field(default_factory=list)
    served: list[_Ticket] = field(default_factory=list)
    last: SlotHolder | None = None
    """The lane that was served most recently."""
    turn_ends: float | None = None
    reservation: asyncio.TimerHandle | None = None
    """Set while the server is kept idle for `last`."""


class FairQueue:
    """Serves the least recently served lane first, so a lane gets no larger share by starting more subagents.

    On a server that caches one prompt, lanes take turns of several calls instead. Between a lane's calls the server
    waits for it, but never for longer than it would take to read the lane's prompt again.
    """

    def __init__(self) -> None:
        self._servers: dict[str, _ServerQueue] = defaultdict(_ServerQueue)
        self._sequence = itertools.count(1)

    @asynccontextmanager
    async def take(self, holder: SlotHolder) -> AsyncIterator[None]:
        server = self._servers[holder.key]
        ticket = _Ticket(holder, Fraction(1, 1 if holder.alone else holder.limit))
        server.waiting.append(ticket)
        try:
            if server.reservation and server.last is holder:
                self._grant(server, ticket)
            self._grant_next(server)
            await ticket.granted.wait()
            yield
        finally:
            if ticket.granted.is_set():
                server.served.remove(ticket)
                self._reserve(server, holder)
            else:
                server.waiting.remove(ticket)
            self._grant_next(server)

    def leave(self, holder: SlotHolder) -> None:
        """Stops the server from waiting for a lane that has ended, or that is taking too long to make its next call."""
        server = self._servers[holder.key]
        if server.last is holder:
            _cancel_reservation(server)
            self._grant_next(server)

    def _reserve(self, server: _ServerQueue, holder: SlotHolder) -> None:
        server.turn_ends = server.turn_ends or awake_time() + TURN_SECONDS
        seconds = min(holder.reading_seconds, LONGEST_IDLE_SECONDS, server.turn_ends - awake_time())
        # A lane's parallel subagents evict each other's prompts anyway.
        parallel = any(ticket.holder is holder for ticket in server.waiting)
        if holder.shares_one_cache and seconds > 0 and not parallel:
            server.reservation = asyncio.get_running_loop().call_later(seconds, self.leave, holder)

    def _grant_next(self, server: _ServerQueue) -> None:
        while server.waiting and not server.reservation:
            ticket = min(server.waiting, key=lambda ticket: ticket.holder.last_served)
            if ticket.share + sum(other.share for other in server.served) > 1:
                return
            server.turn_ends = None
            self._grant(server, ticket)

    def _grant(self, server: _ServerQueue, ticket: _Ticket) -> None:
        _cancel_reservation(server)
        server.waiting.remove(ticket)
        server.served.append(ticket)
        holder = ticket.holder
        holder.interrupted, holder.last_served = server.last is not holder, next(self._sequence)
        server.last = holder
        ticket.granted.set()


def _cancel_reservation(server: _ServerQueue) -> None:
    if server.reservation:
        server.reservation.cancel()
        server.reservation = None
