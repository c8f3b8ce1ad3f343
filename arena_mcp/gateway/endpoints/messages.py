"""The Anthropic Messages API, as Claude Code uses it."""

import json
from collections.abc import Iterator
from typing import Any

from arena_mcp.gateway.conversation.messages import tool_call
from arena_mcp.gateway.endpoints import chat
from arena_mcp.gateway.model import Api, Json, mapping, number, objects, text_of
from arena_mcp.gateway.upstreams.messages import BILLING_LINE, THINKING_BUDGETS

API: Api = "messages"
PING = 'event: ping\ndata: {"type": "ping"}\n\n'
STOP_REASONS = {"tool_calls": "tool_use", "length": "max_tokens"}
TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
THINKING = ("thinking", "redacted_thinking")
# Marks the thinking of a translated reply, which no provider would accept back.
OWN_SIGNATURE = "arena"


def to_chat(request: Json) -> Json:
    system = [part for part in _parts(request.get("system")) if not text_of([part]).startswith(BILLING_LINE)]
    messages = [converted for message in objects(request.get("messages")) for converted in _chat_messages(message)]
    choice = mapping(request.get("tool_choice"))
    named = {"type": "function", "function": {"name": choice["name"]}} if "name" in choice else None
    schema = mapping(mapping(request.get("output_config")).get("format")).get("schema")
    return {
        "messages": ([{"role": "system", "content": system}] if system and messages else []) + messages,
        # Tools without a schema run on Anthropic's own servers, so no other model has them.
        "tools": [
            chat.function(str(tool.get("name")), tool.get("description"), mapping(tool["input_schema"]))
            for tool in objects(request.get("tools"))
            if "input_schema" in tool
        ],
        "tool_choice": named or TOOL_CHOICES.get(str(choice.get("type"))),
        "parallel_tool_calls": False if choice.get("disable_parallel_tool_use") else None,
        "response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
        if schema
        else None,
        "max_tokens": request.get("max_tokens"),
        "stop": request.get("stop_sequences") or None,
        "reasoning_effort": _effort(request),
        "cache_control": request.get("cache_control"),
    }


def _effort(request: Json) -> object:
    thinking = mapping(request.get("thinking"))
    if thinking.get("type") == "disabled":
        return "none"
    budget = number(thinking.get("budget_tokens"))
    by_budget = next((level for level in ("low", "medium") if budget <= THINKING_BUDGETS[level]), "high")
    return mapping(request.get("output_config")).get("effort") or (by_budget if budget else None)


def to_native(request: Json) -> Json | None:
    return request | {"messages": [_without_own_thinking(message) for message in objects(request.get("messages"))]}


def _without_own_thinking(message: Json) -> Json:
    blocks = objects(message.get("content"))
    kept = [block for block in blocks if block.get("signature") != OWN_SIGNATURE]
    return message if kept == blocks else message | {"content": kept}


def from_native(native: Json, repaired: Json | None) -> Json:
    if not repaired:
        return native
    content = [block for block in native["content"] if block.get("type") in THINKING]
    content += [block for block in repaired["content"] if block["type"] not in THINKING]
    return native | {"content": content, "stop_reason": repaired["stop_reason"]}


def _chat_messages(message: Json) -> Iterator[Json]:
    blocks, parts = objects(message.get("content")), _parts(message.get("content"))
    for block in blocks:
        if block.get("type") == "tool_result":
            result, images = chat.result(block.get("tool_use_id"), _parts(block.get("content")))
            parts += images
            yield result | _cache_mark(block)
    uses = [block for block in blocks if block.get("type") == "tool_use"]
    calls = [
        tool_call(
            str(block.get("id")), str(block.get("name")), json.dumps(mapping(block.get("input")), ensure_ascii=False)
        )
        for block in uses
    ]
    if parts or calls:
        yield {"role": message.get("role"), "content": parts, "tool_calls": calls} | _cache_mark(*uses)


def _cache_mark(*blocks: Json) -> Json:
    marks = [block["cache_control"] for block in blocks if block.get("cache_control")]
    return {"cache_control": marks[-1]} if marks else {}


def _parts(content: Any) -> list[Json]:
    parts = []
    for block in [{"type": "text", "text": content}] if isinstance(content, str) else objects(content):
        source = mapping(block.get("source"))
        if block.get("type") == "text" or source.get("type") == "text":
            parts.append(
                {"type": "text", "text": str(block.get("text") or source.get("data") or "")} | _cache_mark(block)
            )
        elif block.get("type") == "image":
            parts.append(
                chat.image(source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}")
            )
    return parts


def from_chat(completion: Json, request: Json) -> Json:
    choice, usage = completion["choices"][0], completion["usage"]
    message, cached = choice["message"], min(usage["prompt_tokens_details"]["cached_tokens"], usage["prompt_tokens"])
    written = min(usage["prompt_tokens_details"]["cache_write_tokens"], usage["prompt_tokens"] - cached)
    content: list[Json] = []
    if message.get("reasoning_content") and mapping(request.get("thinking")).get("type") in ("enabled", "adaptive"):
        content.append({"type": "thinking", "thinking": message["reasoning_content"], "signature": OWN_SIGNATURE})
    if message["content"]:
        content.append({"type": "text", "text": message["content"]})
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        content.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {
        "id": completion["id"].replace("chatcmpl-", "msg_"),
        "type": "message",
        "role": "assistant",
        "model": completion["model"],
        "content": content,
        "stop_reason": STOP_REASONS.get(choice["finish_reason"], "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage["prompt_tokens"] - cached - written,
            "cache_read_input_tokens": cached,
            "cache_creation_input_tokens": written,
            "output_tokens": usage["completion_tokens"],
        },
    }


def events(answer: Json) -> Iterator[Json | str]:
    opening: Json = answer | {"content": [], "stop_reason": None, "usage": answer["usage"] | {"output_tokens": 0}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(answer["content"]):
        empty: Json
        if "input" in block:
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            empty = {name: "" for name in ("text", "thinking", "signature") if name in block}
            deltas = [{"type": f"{name}_delta", name: block[name]} for name in empty]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_sequence": None} | {name: value for name, value in answer.items() if name.startswith("stop_")}
    edits = {name: answer[name] for name in ("context_management",) if name in answer}
    yield {"type": "message_delta", "delta": ending, "usage": answer["usage"]} | edits
    yield {"type": "message_stop"}


def failure(message: str) -> Json:
    return {"type": "error"} | chat.failure(message)
