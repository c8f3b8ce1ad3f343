"""Keeps the calls that change collections apart from the calls that start runs."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class CollectionLock:
    """A start reads the collections before its run is stored, so a change in between could not know of the run.

    Both kinds of work go on to their end if the client hangs up.
    """

    def __init__(self) -> None:
        self._changing = asyncio.Lock()
        self._starting: set[asyncio.Task[Any]] = set()

    async def shared(self, work: Coroutine[Any, Any, T]) -> T:
        """For starting a run, side by side with other starts."""

        async def locked() -> T:
            async with self._changing:
                task = asyncio.create_task(work)
                self._starting.add(task)
                task.add_done_callback(self._starting.discard)
            return await task

        return await asyncio.shield(locked())

    async def exclusive(self, work: Coroutine[Any, Any, T]) -> T:
        """For a change. It runs alone, once the starts under way have stored their runs."""

        async def locked() -> T:
            async with self._changing:
                if self._starting:
                    await asyncio.wait(self._starting)
                return await work

        return await asyncio.shield(locked())
