"""What the agents that run in a process of their own have in common."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from arena_mcp.agents.task import Task
from arena_mcp.domain.text import one_line

START_SECONDS = 120


@asynccontextmanager
async def gateway_socket(task: Task) -> AsyncIterator[Path]:
    """The lane's model over HTTP. A socket's path must be short, which a home's need not be."""
    from arena_mcp.gateway.endpoints import serve

    with tempfile.TemporaryDirectory(prefix="arena-", dir="/tmp") as folder:
        socket = Path(folder) / "gateway"
        async with serve(task.model_client, socket):
            yield socket


class Stderr:
    """Drains a child's stderr, so that it never blocks, and keeps the end to explain a crash."""

    def __init__(self, stream: asyncio.StreamReader) -> None:
        self._tail = b""
        self._draining = asyncio.create_task(self._drain(stream))

    async def last_words(self) -> str:
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(self._draining), 1)
        lines = self._tail.decode(errors="replace").splitlines()
        said = one_line(" ".join(line for line in lines if not line.lstrip().startswith("at "))[-500:], 500)
        return f" Its last output: {said}" if said else ""

    def close(self) -> None:
        self._draining.cancel()

    async def _drain(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(65_536):
            self._tail = (self._tail + chunk)[-4000:]
