"""A LangChain chat model that calls the lane's gateway in-process: no socket, and no client that repairs or retries."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.base import LangSmithParams
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from arena_mcp.agents.deep.lane import TASK
from arena_mcp.agents.schemas import SCHEMAS, Json

_SAID = "arena_message"
_further_schemas: dict[tuple[str, str], Json] = {}


class LineModel(BaseChatModel):
    model_name: str
    """The harness picks its profile by this name."""

    @property
    def _llm_type(self) -> str:
        return "arena"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        task = TASK.get(None)
        name = task.model_client.model.id if task else self.model_name
        return LangSmithParams(ls_provider="arena", ls_model_name=name, ls_model_type="chat")

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[schema_of(tool) for tool in tools])

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError("A call from a thread would outlive the lane's cancellation.")

    async def _agenerate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        said = [_to_openai(message) for message in messages if message.content or message.type != "system"]
        request = {"messages": said} | ({"tools": kwargs["tools"]} if kwargs.get("tools") else {})
        return ChatResult(
            generations=[ChatGeneration(message=_from_openai(await TASK.get().model_client.complete(request)))]
        )


def schema_of(tool: BaseTool) -> Json:
    """Deriving a schema takes milliseconds, and the harness asks for each on every call."""
    if tool.name in SCHEMAS:
        return SCHEMAS[tool.name]
    key = (tool.name, tool.description)
    if key not in _further_schemas:
        _further_schemas[key] = convert_to_openai_tool(tool)
    return _further_schemas[key]


def _to_openai(message: BaseMessage) -> Json:
    if isinstance(message, ToolMessage):
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": str(message.text)}
    if not isinstance(message, AIMessage):
        return {"role": "system" if isinstance(message, SystemMessage) else "user", "content": str(message.text)}
    # Some servers demand their reasoning and signatures back, so start from the reply as it came.
    said: Json = {"role": "assistant", "content": str(message.text)} | message.additional_kwargs.get(_SAID, {})
    sent = {call["id"]: call for call in said.get("tool_calls") or ()}
    calls = [_call_to_openai(call, sent.get(call["id"], {})) for call in message.tool_calls]
    return said | {"tool_calls": calls} if calls else said


def _call_to_openai(call: ToolCall, sent: Json) -> Json:
    """The harness shortens old arguments to save room; otherwise they go back byte for byte, for the server's cache."""
    if sent and json.loads(sent["function"]["arguments"]) == call["args"]:
        return sent
    function = {"name": call["name"], "arguments": json.dumps(call["args"], ensure_ascii=False)}
    return sent | {"id": call["id"], "type": "function", "function": function}


def _from_openai(response: Json) -> AIMessage:
    said, usage = response["choices"][0]["message"], response.get("usage") or {}
    # An invalid call would end the harness's run without a word, but the gateway lets none through.
    calls = [
        ToolCall(name=call["function"]["name"], args=json.loads(call["function"]["arguments"]), id=call["id"])
        for call in said.get("tool_calls") or ()
    ]
    read, wrote = usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0)
    return AIMessage(
        said.get("content") or "",
        tool_calls=calls,
        additional_kwargs={_SAID: said},
        usage_metadata={"input_tokens": read, "output_tokens": wrote, "total_tokens": read + wrote},
    )
