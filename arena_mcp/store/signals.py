"""Waking those who wait for a run to change."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


class Signals:
    def __init__(self) -> None:
        self._waiters: dict[str, dict[asyncio.Event, bool]] = {}

    @property
    def watched(self) -> list[str]:
        return list(self._waiters)

    def fire(self, run_id: str, *, milestone: bool) -> None:
        """A milestone is a verdict or a change of state. Most waiters need not wake for anything else."""
        for waiter, only_milestones in self._waiters.get(run_id, {}).items():
            if milestone or not only_milestones:
                waiter.set()

    async def until(
        self, run_id: str, look: Callable[[], Awaitable[T]], timeout: float | None, *, only_milestones: bool = True
    ) -> T:
        """Look now and after each change, until the answer is true or the time is up. Returns the last answer."""
        changed = asyncio.Event()
        deadline = None if timeout is None else asyncio.get_running_loop().time() + timeout
        self._waiters.setdefault(run_id, {})[changed] = only_milestones
        try:
            while not (answer := await look()) and timeout != 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await changed.wait()
                if not changed.is_set():
                    break
                changed.clear()
            return answer
        finally:
            del self._waiters[run_id][changed]
            if not self._waiters[run_id]:
                del self._waiters[run_id]
