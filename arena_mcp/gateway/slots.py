"""Fair turns on a shared model server."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol


class Slots(Protocol):
    """A provider's limit across workers."""

    def hold(self, key: str, limit: int) -> AbstractAsyncContextManager[None]: ...


@dataclass
class SlotHolder:
    """One lane's place at a server."""

    key: str
    limit: int
    alone: bool = False
    """Its calls need the server's whole context, so no other may run beside them."""
    last_turn: int = 0


@dataclass(eq=False)
class _Ticket:
    seat: SlotHolder
    alone: bool
    called: asyncio.Event


class FairQueue:
    """The lane that was served longest ago goes next, so many subagents win their lane no larger share."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[_Ticket]] = {}
        self._served: dict[str, list[_Ticket]] = {}
        self._turns = itertools.count(1)

    @asynccontextmanager
    async def take(self, seat: SlotHolder) -> AsyncIterator[None]:
        ticket = _Ticket(seat, seat.alone, asyncio.Event())
        waiting, served = self._waiting.setdefault(seat.key, []), self._served.setdefault(seat.key, [])
        waiting.append(ticket)
        try:
            self._call_next(waiting, served)
            await ticket.called.wait()
            yield
        finally:
            (served if ticket.called.is_set() else waiting).remove(ticket)
            self._call_next(waiting, served)
            if not served:
                del self._waiting[seat.key], self._served[seat.key]

    def _call_next(self, waiting: list[_Ticket], served: list[_Ticket]) -> None:
        while waiting:
            ticket = min(waiting, key=lambda ticket: ticket.seat.last_turn)
            if served and (ticket.alone or served[0].alone or len(served) >= ticket.seat.limit):
                return
            waiting.remove(ticket)
            served.append(ticket)
            ticket.seat.last_turn = next(self._turns)
            ticket.called.set()
