"""The OpenAI Responses API, as Codex uses it. Nothing is stored, so each request includes the whole conversation."""

import json
from collections.abc import Iterator
from typing import Any

from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway.conversation.messages import tool_call
from arena_mcp.gateway.endpoints import chat
from arena_mcp.gateway.model import Api, Json, mapping, objects
from arena_mcp.gateway.upstreams.responses import flat_name

API: Api = "responses"
# Marks the reasoning of a translated reply, which no provider would accept back.
OWN_REASONING = "rs_arena_"
PING = 'event: keepalive\ndata: {"type": "keepalive"}\n\n'
# Chat completions have no tools that take free text, such as Codex's apply_patch, so the text becomes one argument.
FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
STREAMED = {
    "function_call": ("arguments", "response.function_call_arguments"),
    "custom_tool_call": ("input", "response.custom_tool_call_input"),
}
WRITTEN = {
    "message": ("content", "content_part", "output_text"),
    "reasoning": ("summary", "reasoning_summary_part", "reasoning_summary_text"),
}


def to_chat(request: Json) -> Json:
    given = request.get("input")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)
    if request.get("previous_response_id") or any(item.get("type") == "item_reference" for item in items):
        raise ArenaError("Arena's gateway does not store responses. Set `store` to false and send the whole input.")
    system = [{"role": "system", "content": request["instructions"]}] if request.get("instructions") else []
    choice, form = request.get("tool_choice"), mapping(mapping(request.get("text")).get("format"))
    if isinstance(choice, dict):
        choice = {"type": "function", "function": {"name": flat_name(choice)}} if "name" in choice else None
    schema = {name: value for name, value in form.items() if name != "type"}
    return {
        "messages": system + _chat_messages(items),
        "tools": [_function(name, tool) for name, tool in _tools(request).items()],
        "tool_choice": choice,
        "parallel_tool_calls": request.get("parallel_tool_calls"),
        "response_format": {"type": "json_schema", "json_schema": schema} if "schema" in schema else None,
        "max_tokens": request.get("max_output_tokens"),
        "reasoning_effort": mapping(request.get("reasoning")).get("effort"),
        "prompt_cache_key": request.get("prompt_cache_key"),
    }


def to_native(request: Json) -> Json | None:
    if not isinstance(request.get("input"), list):
        return request
    items = [item for item in objects(request["input"]) if not str(item.get("id")).startswith(OWN_REASONING)]
    return request | {"input": items}


def from_native(native: Json, repaired: Json | None) -> Json:
    if not repaired:
        return {"status": "completed"} | native
    output = [item for item in native["output"] if item.get("type") == "reasoning"]
    output += [item for item in repaired["output"] if item["type"] != "reasoning"]
    return native | {"output": output, "status": repaired["status"]}


def _tools(request: Json) -> dict[str, Json]:
    """The tools by flattened name. Hosted tools such as web search run only on OpenAI's servers and are left out."""
    listed = [tool for holder in [request, *objects(request.get("input"))] for tool in objects(holder.get("tools"))]
    nested = [tool | {"namespace": group.get("name")} for group in listed for tool in objects(group.get("tools"))]
    return {flat_name(tool): tool for tool in listed + nested if tool.get("type") in ("function", "custom")}


def _function(name: str, tool: Json) -> Json:
    if tool["type"] == "function":
        return chat.function(name, tool.get("description"), mapping(tool.get("parameters")))
    grammar = mapping(tool.get("format")).get("definition")
    usage = "Put the raw text in `input`." + (f" Its grammar:\n{grammar}" if grammar else "")
    return chat.function(name, f"{tool.get('description') or ''}\n{usage}", FREE_TEXT)


def _chat_messages(items: list[Json]) -> list[Json]:
    messages: list[Json] = []
    images: list[Json] = []
    for item in items:
        kind = str(item.get("type") or "message")
        if images and not kind.endswith("_output"):
            messages.append({"role": "user", "content": images})
            images = []
        if kind == "message":
            messages.append({"role": item.get("role"), "content": _parts(item.get("content"))})
        elif kind in STREAMED:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant"})
            arguments = item.get("arguments") or json.dumps({"input": item["input"]} if "input" in item else {})
            messages[-1].setdefault("tool_calls", []).append(
                tool_call(str(item.get("call_id")), flat_name(item), arguments)
            )
        elif kind.removesuffix("_output") in STREAMED:
            result, shown = chat.result(item.get("call_id"), _parts(item.get("output")))
            messages.append(result)
            images += shown
    return messages + ([{"role": "user", "content": images}] if images else [])


def _parts(content: Any) -> list[Json]:
    given = [{"text": content}] if isinstance(content, str) else objects(content)
    return [
        {"type": "text", "text": str(part["text"])} if "text" in part else chat.image(str(part["image_url"]))
        for part in given
        if "text" in part or part.get("image_url")
    ]


def from_chat(completion: Json, request: Json) -> Json:
    choice, usage, id = completion["choices"][0], completion["usage"], completion["id"].removeprefix("chatcmpl-")
    message, cut, tools = choice["message"], choice["finish_reason"] == "length", _tools(request)
    output: list[Json] = []
    if thought := message.get("reasoning_content"):
        output.append(
            {"id": OWN_REASONING + id, "type": "reasoning", "summary": [{"type": "summary_text", "text": thought}]}
        )
    if message["content"]:
        content = [{"type": "output_text", "text": message["content"], "annotations": []}]
        output.append(
            {"id": f"msg_{id}", "type": "message", "role": "assistant", "status": "completed", "content": content}
        )
    output += [_call_item(call, tools) for call in message.get("tool_calls", [])]
    return {
        "id": f"resp_{id}",
        "object": "response",
        "created_at": completion["created"],
        "model": completion["model"],
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "error": None,
        "output": output,
        "tools": request.get("tools") or [],
        "tool_choice": request.get("tool_choice") or "auto",
        "parallel_tool_calls": request.get("parallel_tool_calls") is not False,
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": usage["prompt_tokens_details"],
            "output_tokens": usage["completion_tokens"],
            "output_tokens_details": usage["completion_tokens_details"],
            "total_tokens": usage["total_tokens"],
        },
    }


def _call_item(call: Json, tools: dict[str, Json]) -> Json:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    tool = tools.get(name, {"name": name})
    item = {"id": f"fc_{call['id']}", "call_id": call["id"], "status": "completed"}
    item |= {key: tool[key] for key in ("name", "namespace") if key in tool}
    if tool.get("type") == "custom":
        return item | {"type": "custom_tool_call", "input": str(json.loads(arguments).get("input", ""))}
    return item | {"type": "function_call", "arguments": arguments}


def events(answer: Json) -> Iterator[Json | str]:
    opening: Json = answer | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
    sent: list[Json] = [{"type": f"response.{stage}", "response": opening} for stage in ("created", "in_progress")]
    for index, item in enumerate(answer["output"]):
        sent += [{"output_index": index, "item_id": item.get("id")} | event for event in _item_events(item)]
    sent.append({"type": f"response.{answer['status']}", "response": answer})
    return (event | {"sequence_number": number} for number, event in enumerate(sent))


def _item_events(item: Json) -> Iterator[Json]:
    kind = str(item.get("type"))
    if kind in STREAMED:
        field, topic = STREAMED[kind]
        yield {"type": "response.output_item.added", "item": item | {field: "", "status": "in_progress"}}
        yield {"type": f"{topic}.delta", "delta": item.get(field)}
        yield {"type": f"{topic}.done", field: item.get(field), "name": item.get("name")}
    elif kind in WRITTEN:
        field, parts, texts = WRITTEN[kind]
        yield {"type": "response.output_item.added", "item": item | {field: []}}
        for index, part in enumerate(objects(item.get(field))):
            place = {f"{field}_index": index, "logprobs": []}
            yield place | {"type": f"response.{parts}.added", "part": part | ({"text": ""} if "text" in part else {})}
            if "text" in part:
                yield place | {"type": f"response.{texts}.delta", "delta": part["text"]}
                yield place | {"type": f"response.{texts}.done", "text": part["text"]}
            yield place | {"type": f"response.{parts}.done", "part": part}
    else:
        yield {"type": "response.output_item.added", "item": item}
    yield {"type": "response.output_item.done", "item": item}


def failure(message: str) -> Json:
    error = {"code": "invalid_prompt", "message": message}
    return {"type": "response.failed", "response": {"object": "response", "status": "failed", "error": error}}
