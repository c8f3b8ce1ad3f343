"""LangSmith traces, sent only when the run's own settings ask for them."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import Context
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from arena_mcp.domain.clock import Clock
from arena_mcp.domain.event_data import WARNING, TraceData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import one_line
from arena_mcp.settings import Settings

if TYPE_CHECKING:
    from langsmith import Client

_DEFAULT_ENDPOINT = "https://api.smith.langchain.com"
_CONNECT_TIMEOUT_SECONDS = 10


@asynccontextmanager
async def trace_lane(
    settings: Settings, briefing: str, model_id: str | None, emit: Emit, clock: Clock
) -> AsyncIterator[None]:
    """Record one trace for the lane and log a link to it. If LangSmith is down, log a warning and run untraced."""
    connected = await _connect(settings, emit, clock) if settings.langsmith_tracing and model_id else None
    if not connected and "langsmith" not in sys.modules:
        yield
        return
    from langsmith import set_runtime_overrides, trace, tracing_context

    set_runtime_overrides(aio_to_thread=_skip_thread_if_untraced)
    if not connected:
        # By default, LangChain follows the environment of whichever client happened to start the manager.
        with tracing_context(enabled=False):
            yield
        return
    client, project_url = connected
    project = settings.langsmith_project
    with tracing_context(enabled=True, client=client, project_name=project, replicas=[]):
        inputs, metadata = {"briefing": briefing}, {"model": model_id}
        with trace("lane", inputs=inputs, metadata=metadata, client=client, project_name=project) as run:
            emit(EventType.TRACE, "Traced in LangSmith.", data=TraceData(url=f"{project_url}/r/{run.id}?poll=true"))
            yield


async def _skip_thread_if_untraced(
    in_thread: Callable[..., Awaitable[Any]], context: Context, work: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Even with tracing off, LangSmith would switch to a thread twice for every middleware in every step."""
    from langsmith import get_tracing_context

    if get_tracing_context(context)["enabled"] is False:
        return context.run(work, *args, **kwargs)
    return await in_thread(context, work, *args, **kwargs)


async def _connect(settings: Settings, emit: Emit, clock: Clock) -> "tuple[Client, str] | None":
    problem = "LANGSMITH_API_KEY is not set"
    if key := settings.langsmith_api_key:
        endpoint = settings.langsmith_endpoint or _DEFAULT_ENDPOINT
        try:
            with clock.waiting():
                opening = asyncio.to_thread(_open_project, endpoint, key, settings.langsmith_project)
                return await asyncio.wait_for(opening, _CONNECT_TIMEOUT_SECONDS)
        except Exception as error:
            cause = one_line(str(error).replace(key, "[key]"), 160) or "no response"
            problem = f"the request to {endpoint} failed ({cause}). Check LANGSMITH_ENDPOINT and LANGSMITH_API_KEY"
    emit(EventType.NOTICE, f"This lane is not traced: {problem}.", data=WARNING)
    return None


@lru_cache(maxsize=8)
def _open_project(endpoint: str, key: str, name: str) -> "tuple[Client, str]":
    """Return a client and the project's URL. The URL contains the project's id, so create the project if needed."""
    from langsmith import Client
    from urllib3 import Retry

    client = Client(endpoint, api_key=key, omit_traced_runtime_info=True, retry_config=Retry(total=1))
    return client, str(client.create_project(name, upsert=True).url)
