"""`task.model`: the lane's model, for agents that write their own requests."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from arena_mcp.agents.schemas import Json

if TYPE_CHECKING:
    from arena_mcp.gateway import ModelClient


class TaskModel:
    def __init__(self, client: "ModelClient", traced: bool) -> None:
        self.client = client
        self._traced = traced
        self._sockets = AsyncExitStack()

    @property
    def name(self) -> str:
        return self.client.model.name

    @property
    def window(self) -> int | None:
        """The size of the context window in tokens, if it is known."""
        return self.client.window

    async def complete(self, request: Json, **options: Any) -> Json:
        """Send an OpenAI chat completion request through the gateway, and return the response."""
        if not self._traced:
            return await self.client.complete(request, **options)
        from langsmith import trace

        with trace(self.client.model.id, "llm", inputs=request) as run:
            response = await self.client.complete(request, **options)
            run.end(outputs=response)
        return response

    async def socket(self) -> str:
        """The path of a Unix socket that serves the model over HTTP until the agent ends, for client libraries."""
        return str(await self._sockets.enter_async_context(gateway_socket(self.client)))

    async def close_sockets(self) -> None:
        await self._sockets.aclose()

    if not TYPE_CHECKING:  # so that type checkers still report a misspelled attribute

        def __getattr__(self, name: str) -> Any:
            """In the manager's process, the rest of `ModelClient` is available too."""
            return getattr(object.__getattribute__(self, "client"), name)


@asynccontextmanager
async def gateway_socket(client: "ModelClient") -> AsyncIterator[Path]:
    """Serve a model over HTTP. The socket is under /tmp, because the home folder's path may be too long for one."""
    from arena_mcp.gateway.endpoints import serve

    with tempfile.TemporaryDirectory(prefix="arena-", dir="/tmp") as folder:
        socket = Path(folder) / "gateway"
        async with serve(client, socket):
            yield socket
