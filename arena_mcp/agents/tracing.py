"""LangSmith traces, sent only when the run's own settings ask for them."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import Context
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from arena_mcp.agents.schemas import Json
from arena_mcp.domain.event_data import WARNING, TraceData
from arena_mcp.domain.events import EventType
from arena_mcp.domain.text import one_line

if TYPE_CHECKING:
    from langsmith import Client

    from arena_mcp.agents.task import Task

_HOSTED = "https://api.smith.langchain.com"
_PATIENCE_SECONDS = 10


@asynccontextmanager
async def traced(task: "Task") -> AsyncIterator[None]:
    """One trace for the lane, linked in its log. A LangSmith that is down costs a warning, never the lane."""
    connected = await _connect(task) if task.settings.langsmith_tracing and task.model else None
    if not connected and "langsmith" not in sys.modules:
        yield
        return
    from langsmith import set_runtime_overrides, trace, tracing_context

    set_runtime_overrides(aio_to_thread=_in_place_if_untraced)
    if not connected:
        # Left alone, LangChain obeys the environment of whichever client happened to start the manager.
        with tracing_context(enabled=False):
            yield
        return
    client, project_url = connected
    project = task.settings.langsmith_project
    with tracing_context(enabled=True, client=client, project_name=project, replicas=[]):
        inputs, about = {"briefing": task.briefing.text}, {"model": task.model_client.model.id}
        with trace("lane", inputs=inputs, metadata=about, client=client, project_name=project) as run:
            task.emit(
                EventType.TRACE, "Traced in LangSmith.", data=TraceData(url=f"{project_url}/r/{run.id}?poll=true")
            )
            yield


async def complete(task: "Task", request: Json) -> Json:
    """A model call by an agent that does not go through LangChain's models, which trace themselves."""
    if not task.settings.langsmith_tracing:
        return await task.model_client.complete(request)
    from langsmith import trace

    with trace(task.model_client.model.id, "llm", inputs=request) as run:
        response = await task.model_client.complete(request)
        run.end(outputs=response)
    return response


async def _in_place_if_untraced(
    in_thread: Callable[..., Awaitable[Any]], context: Context, work: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Even with nothing to send, LangSmith would go to a thread and back twice for every middleware of every step."""
    from langsmith import get_tracing_context

    if get_tracing_context(context)["enabled"] is False:
        return context.run(work, *args, **kwargs)
    return await in_thread(context, work, *args, **kwargs)


async def _connect(task: "Task") -> "tuple[Client, str] | None":
    settings = task.settings
    problem = "LANGSMITH_API_KEY is not set"
    if settings.langsmith_api_key:
        address = settings.langsmith_endpoint or _HOSTED
        try:
            with task.tools.clock.waiting():
                asked = asyncio.to_thread(_project, address, settings.langsmith_api_key, settings.langsmith_project)
                return await asyncio.wait_for(asked, _PATIENCE_SECONDS)
        except Exception as error:
            said = one_line(str(error).replace(settings.langsmith_api_key, "[key]"), 160) or "no answer"
            problem = f"{address} failed ({said}). Check LANGSMITH_ENDPOINT and LANGSMITH_API_KEY"
    task.emit(EventType.NOTICE, f"This lane is not traced: {problem}.", data=WARNING)
    return None


@lru_cache(maxsize=8)
def _project(address: str, key: str, name: str) -> "tuple[Client, str]":
    """A link needs the project's id, and the project may not exist before its first trace."""
    from langsmith import Client
    from urllib3 import Retry

    client = Client(address, api_key=key, omit_traced_runtime_info=True, retry_config=Retry(total=1))
    return client, str(client.create_project(name, upsert=True).url)
