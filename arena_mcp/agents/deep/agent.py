"""`create_deep_agent` as it ships, but for its four shared tools, which are the arena's."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

from deepagents import (
    GeneralPurposeSubagentProfile,
    HarnessProfile,
    create_deep_agent,
    register_harness_profile,
)
from deepagents.backends import CompositeBackend
from deepagents.middleware.filesystem import FilesystemMiddleware
from deepagents.middleware.summarization import create_summarization_middleware
from langchain.agents.middleware import TodoListMiddleware
from langchain.agents.middleware.types import AgentMiddleware, ModelRequest, ToolCallRequest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import ToolMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.types import Command

from arena_mcp.agents.deep.backend import ArenaBackend
from arena_mcp.agents.deep.lane import TASK
from arena_mcp.agents.deep.model import LineModel, schema_of
from arena_mcp.agents.schemas import SCHEMAS
from arena_mcp.agents.task import Task
from arena_mcp.agents.toolbox import SCRATCH
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.events import EventType
from arena_mcp.settings import AgentConfig

Result = ToolMessage | Command[Any]

register_harness_profile(
    "arena:solo", HarnessProfile(general_purpose_subagent=GeneralPurposeSubagentProfile(enabled=False))
)
_building = threading.Lock()
_PROMPTED_TOKENS = 500


class DeepAgent:
    def __init__(self, config: AgentConfig) -> None:
        self._design = (config.prompt, bool(config.planning), config.subagents)

    async def solve(self, task: Task) -> None:
        with task.tools.clock.waiting():
            graph = await asyncio.to_thread(self._graph, task.model_client.window)
        task.emit(EventType.PHASE, "Working", phase="working")
        token = TASK.set(task)
        try:
            await graph.ainvoke({"messages": [{"role": "user", "content": task.briefing.text}]})
        finally:
            TASK.reset(token)

    def _graph(self, window: int | None) -> Runnable[Any, Any]:
        with _building:
            return _build(*self._design, window)


class SharedTools(FilesystemMiddleware[Any, Any]):
    """Under the stock middleware's name it takes that one's place, in subagents too."""

    def __init__(self, backend: CompositeBackend) -> None:
        descriptions = {name: schema["function"]["description"] for name, schema in SCHEMAS.items()}
        super().__init__(backend=backend, custom_tool_descriptions=descriptions)
        further = [tool for tool in self.tools if tool.name not in SCHEMAS]
        self.tools = [*(_shared(**schema["function"]) for schema in SCHEMAS.values()), *further]

    @property
    def name(self) -> str:
        return FilesystemMiddleware.__name__

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Awaitable[Any]]) -> Any:
        try:
            return await super().awrap_model_call(request, handler)
        except ContextOverflowError:
            raise _overflow(request) from None

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        call, tools = request.tool_call, TASK.get().tools
        # All wait at this one place, which keeps their order. A subagent's calls take turns of their own.
        async with nullcontext() if call["name"] == "task" else tools.exclusive():
            if call["name"] in SCHEMAS:
                return await handler(request)
            result = await super().awrap_tool_call(request, handler)
        messages = [result] if isinstance(result, ToolMessage) else (result.update or {}).get("messages", ())
        tools.note(call["name"], call["args"], "\n".join(message.text for message in messages))
        return result


def _shared(name: str, description: str, parameters: dict[str, Any]) -> BaseTool:
    async def call(**arguments: Any) -> str:
        return await TASK.get().tools.perform(name, arguments)

    return StructuredTool(name=name, description=description, args_schema=parameters, coroutine=call)


@lru_cache(maxsize=32)
def _build(prompt: str | None, planning: bool, subagents: bool, window: int | None) -> Runnable[Any, Any]:
    # Without a profile, the harness summarises only at 170,000 tokens.
    model = LineModel(
        model_name="team" if subagents else "solo", profile={"max_input_tokens": window} if window else None
    )
    # What it offloads goes to the scratch folder, and so stays out of the patch.
    backend = CompositeBackend(ArenaBackend(), {}, artifacts_root=SCRATCH)
    middleware: list[AgentMiddleware[Any, Any, Any]] = [
        SharedTools(backend),
        create_summarization_middleware(model, backend, token_counter=_count_tokens),
    ]
    if planning:
        middleware.append(TodoListMiddleware())
    return create_deep_agent(model, system_prompt=prompt, middleware=middleware, backend=backend, name="deepagents")


def _count_tokens(messages: Iterable[Any], *, tools: list[Any] | None = None) -> int:
    """The stock count, without deriving every schema afresh. Prompted tools take a line each, not a schema."""
    if TASK.get().model_client.model.tools == "prompted":
        return count_tokens_approximately(messages) + _PROMPTED_TOKENS
    return count_tokens_approximately(messages, tools=[schema_of(tool) for tool in tools or ()])


def _overflow(request: ModelRequest[Any]) -> LaneFailure:
    """The harness gives up by its own estimate, before the gateway sees the request."""
    line = TASK.get().model_client
    window = f"the model's window of {line.window or 0:,} tokens"
    if line.metrics.model_calls:
        return LaneFailure(Failure.CONTEXT_OVERFLOW, f"Deep Agents could not fit its conversation in {window}.")
    needed = _count_tokens(filter(None, [request.system_message, *request.messages]), tools=request.tools)
    return LaneFailure(
        Failure.WINDOW_TOO_SMALL,
        f"Deep Agents' first prompt is about {needed:,} tokens, too much for {window}. Give the model a larger one.",
    )
