"""Shares a model server's request slots fairly between lanes."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol


class Slots(Protocol):
    """Enforces a provider's concurrency limit across workers."""

    def hold(self, key: str, limit: int) -> AbstractAsyncContextManager[None]: ...


@dataclass
class SlotHolder:
    """One lane's state in the queue for a server."""

    key: str
    limit: int
    alone: bool = False
    """True if the lane's calls need the server's whole context, so no other call may run at the same time."""
    last_served: int = 0


@dataclass(eq=False)
class _Ticket:
    holder: SlotHolder
    alone: bool
    granted: asyncio.Event


class FairQueue:
    """Serves the least recently served lane first, so a lane gets no larger share by starting more subagents."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[_Ticket]] = {}
        self._served: dict[str, list[_Ticket]] = {}
        self._sequence = itertools.count(1)

    @asynccontextmanager
    async def take(self, holder: SlotHolder) -> AsyncIterator[None]:
        ticket = _Ticket(holder, holder.alone, asyncio.Event())
        waiting, served = self._waiting.setdefault(holder.key, []), self._served.setdefault(holder.key, [])
        waiting.append(ticket)
        try:
            self._grant_next(waiting, served)
            await ticket.granted.wait()
            yield
        finally:
            (served if ticket.granted.is_set() else waiting).remove(ticket)
            self._grant_next(waiting, served)
            if not served:
                del self._waiting[holder.key], self._served[holder.key]

    def _grant_next(self, waiting: list[_Ticket], served: list[_Ticket]) -> None:
        while waiting:
            ticket = min(waiting, key=lambda ticket: ticket.holder.last_served)
            if served and (ticket.alone or served[0].alone or len(served) >= ticket.holder.limit):
                return
            waiting.remove(ticket)
            served.append(ticket)
            ticket.holder.last_served = next(self._sequence)
            ticket.granted.set()
