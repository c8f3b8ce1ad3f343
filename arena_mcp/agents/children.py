"""Helpers for the agents that run in their own process."""

import asyncio
from contextlib import suppress

from arena_mcp.domain.text import one_line

START_TIMEOUT_SECONDS = 120


class Stderr:
    """Reads a child's stderr so that the child never blocks on it, and keeps the end to explain a crash."""

    def __init__(self, stream: asyncio.StreamReader) -> None:
        self._tail = b""
        self._draining = asyncio.create_task(self._drain(stream))

    async def summary(self) -> str:
        """A sentence to append to an error message, or "" if the child printed nothing."""
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self._draining), 1)
        lines = self._tail.decode(errors="replace").splitlines()
        output = one_line(" ".join(line for line in lines if not line.lstrip().startswith("at "))[-500:], 500)
        return f" Its last output: {output}" if output else ""

    def close(self) -> None:
        self._draining.cancel()

    async def _drain(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(65_536):
            self._tail = (self._tail + chunk)[-4000:]
