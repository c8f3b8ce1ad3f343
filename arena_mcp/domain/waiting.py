"""A wait that a lane cannot hurry. It stops the lane's clock, and tells those who watch the lane."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from arena_mcp.domain.clock import Clock, awake_time
from arena_mcp.domain.event_data import WaitingData, WaitReason
from arena_mcp.domain.events import Emit, EventType

NOTICEABLE_SECONDS = 0.05


@contextmanager
def waiting_for(what: str, on: WaitReason, clock: Clock, emit: Emit, why: str = "") -> Iterator[None]:
    """A wait with no `why` is reported only if it lasts long enough to notice."""
    began, shown = awake_time(), False

    def show() -> None:
        nonlocal shown
        shown = True
        emit(EventType.WAITING, f"Waiting for {what}. {why}".strip(), data=WaitingData(on=on))

    timer = None if why else asyncio.get_running_loop().call_later(NOTICEABLE_SECONDS, show)
    if why:
        show()
    try:
        with clock.waiting():
            yield
    finally:
        if timer:
            timer.cancel()
        if shown:
            waited = round((awake_time() - began) * 1000)
            emit(EventType.WAITING, f"Waited for {what}.", duration_ms=waited, data=WaitingData(on=on))
