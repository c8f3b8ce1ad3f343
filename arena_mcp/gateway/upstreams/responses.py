"""The OpenAI Responses API. Nothing is stored at the provider, so reasoning travels encrypted in each request."""

import json
from dataclasses import replace
from typing import Any

from arena_mcp.domain.event_data import Channel
from arena_mcp.gateway.conversation.provider_state import rebuild_turn
from arena_mcp.gateway.errors import read_error
from arena_mcp.gateway.model import Call, Json, Message, Reply, Usage, image_url, mapping, number, objects, text_of
from arena_mcp.gateway.upstreams.options import CallOptions
from arena_mcp.gateway.upstreams.stream_parser import StreamParser, billed_cost

PATH = "/responses"
ENCRYPTED_REASONING = "reasoning.encrypted_content"
SHORTEST_LIMIT = 16
PASSED_ON = ("parallel_tool_calls", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention")
CHANNELS: dict[str, Channel] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
    "response.function_call_arguments.delta": "tool",
    "response.custom_tool_call_input.delta": "tool",
}
ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def body(request: Json, messages: list[Message], options: CallOptions) -> Json:
    choice, form = request.get("tool_choice"), mapping(request.get("response_format"))
    if isinstance(choice, dict):
        choice = {"type": "function", "name": mapping(choice.get("function")).get("name")}
    text = {
        "format": form and {"type": form.get("type")} | mapping(form.get("json_schema")),
        "verbosity": request.get("verbosity"),
    }
    sent = {
        "input": [item for message in messages for item in _items(message)],
        "tools": [_tool(tool["function"]) for tool in request.get("tools", [])],
        "tool_choice": choice,
        "text": {name: value for name, value in text.items() if value},
    }
    sent = {name: value for name, value in sent.items() if value} | {n: request[n] for n in PASSED_ON if n in request}
    return forward(sent, [], replace(options, replaces_effort=True))


def forward(request: Json, added: list[Message], options: CallOptions) -> Json:
    """Applies the run's model, limits and effort to a request that is already in this API."""
    given, include = request.get("input"), request.get("include")
    items = [{"role": "user", "content": given}] if isinstance(given, str) else objects(given)
    include = include if isinstance(include, list) else []
    sent: Json = request | {
        "model": options.model.name,
        "input": items + [item for message in added for item in _items(message)],
        "include": include if ENCRYPTED_REASONING in include else [*include, ENCRYPTED_REASONING],
        "max_output_tokens": options.max_tokens and max(options.max_tokens, SHORTEST_LIMIT),
        "temperature": options.temperature,
        "top_p": None,
        "prompt_cache_key": request.get("prompt_cache_key") or options.cache_key,
        "store": False,
        "stream": True,
    }
    reasoning = mapping(request.get("reasoning"))
    if options.replaces_effort:
        summary = {} if options.effort == "none" else {"summary": "auto"}
        reasoning = summary | reasoning | {"effort": options.effort} if options.effort else {}
        # Such an item changes the effort in the middle of a conversation.
        sent["input"] = [item for item in sent["input"] if item.get("type") != "configuration_update"]
    if "reasoning summary" in options.refused:
        reasoning = {name: value for name, value in reasoning.items() if name != "summary"}
    sent["reasoning"] = reasoning or None
    if options.model.provider == "openrouter" and options.model.is_claude:
        sent.setdefault("cache_control", {"type": "ephemeral"})
    return {name: value for name, value in sent.items() if value is not None}


def _tool(function: Json) -> Json:
    """Unless `strict` is false, this API makes every optional argument required."""
    return {
        "type": "function",
        "name": function["name"],
        "description": function.get("description") or "",
        "parameters": mapping(function.get("parameters")) or {"type": "object", "properties": {}},
        "strict": bool(function.get("strict")),
    }


def _items(message: Message) -> list[Json]:
    if message.role == "assistant":
        return rebuild_turn(message, "message", _said, _is_call, _function_call)
    content = message.content if isinstance(message.content, str) else [_part(part) for part in message.parts]
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.call_id, "output": content}]
    return [{"type": "message", "role": message.role, "content": content}]


def _part(part: Json) -> Json:
    if part.get("type") != "image_url":
        return {"type": "input_text", "text": part["text"]}
    detail = mapping(part.get("image_url")).get("detail") or "auto"
    return {"type": "input_image", "image_url": image_url(part), "detail": detail}


def _said(text: str, original: Json) -> Json:
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return original | {"type": "message", "role": "assistant", "content": content}


def _function_call(call: Call, original: Json) -> Json:
    kept = original if original.get("type") == "function_call" and "namespace" not in original else {}
    return kept | {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _is_call(item: Json) -> bool:
    return str(item.get("type")).endswith("_call")


def flat_name(tool: Json) -> str:
    """The name of a tool or call, with its namespace."""
    namespace = tool.get("namespace")
    return f"{namespace}__{tool.get('name')}" if namespace and namespace != "functions" else str(tool.get("name"))


class Parser(StreamParser):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._response: Json = {}
        self._ended = False
        self._finished: list[Json] = []
        self._streamed: dict[Channel, list[str]] = {"text": [], "reasoning": [], "tool": []}

    @property
    def reply(self) -> Reply:
        # Only a finished item's `encrypted_content` is complete, and some servers end with an empty `output`.
        output = objects(self._response.get("output"))
        items = self._finished + output[len(self._finished) :]
        parts = [part for item in items if item.get("type") == "message" for part in objects(item.get("content"))]
        text = "".join(text_of(part.get("text") or part.get("refusal")) for part in parts)
        thoughts = [text_of(i.get("summary") or i.get("content")) for i in items if i.get("type") == "reasoning"]
        calls = [_call(item) for item in items if _is_call(item)]
        if not calls and self._streamed["tool"]:
            calls = [Call(arguments="".join(self._streamed["tool"]))]
        return Reply(
            text or "".join(self._streamed["text"]),
            "\n\n".join(filter(None, thoughts)) or "".join(self._streamed["reasoning"]),
            calls,
            self._finish(bool(calls)),
            _usage(mapping(self._response.get("usage"))),
            items,
            self._response | {"output": items},
        )

    def _finish(self, called: bool) -> str:
        if self._too_long or self._response.get("status") == "incomplete":
            filtered = mapping(self._response.get("incomplete_details")).get("reason") == "content_filter"
            return "content_filter" if filtered else "length"
        return "" if not self._ended else "tool_calls" if called else "stop"

    @property
    def _is_complete(self) -> bool:
        return self._ended

    def _take_whole(self, body: Json) -> None:
        self._take_response(body)
        if "output" not in body:
            raise read_error(200, body)
        reply = self.reply
        self._write("reasoning", reply.reasoning)
        self._write("text", reply.text)

    def _take_chunk(self, chunk: Json) -> None:
        self._check_event(chunk)
        kind = str(chunk.get("type"))
        if kind in CHANNELS:
            self._streamed[CHANNELS[kind]].append(text := text_of(chunk.get("delta")))
            self._write(CHANNELS[kind], text)
        elif kind == "response.output_item.done":
            self._finished.append(mapping(chunk.get("item")))
            self._size += 100
        elif kind in ENDINGS:
            self._take_response({"status": kind.removeprefix("response.")} | mapping(chunk.get("response")))

    def _take_response(self, response: Json) -> None:
        self._response, self._ended, self.done = response, True, True
        error = mapping(response.get("error"))
        if error or response.get("status") == "failed":
            # A failed response has no HTTP status of its own, but its code shows whether a retry can help.
            lasting = str(error.get("code")).startswith(("invalid", "image", "unsupported", "bio_", "misalignment"))
            raise read_error(400 if lasting else 200, error or "the response failed")
        self._check_event(response)


def _call(item: Json) -> Call:
    """Calls to an agent's other kinds of tool, such as `apply_patch`, are read as function calls."""
    arguments = item.get("arguments")
    if item.get("type") != "function_call":
        given = {name: item[name] for name in ("input", "action", "operation", "arguments") if name in item}
        arguments = json.dumps(given, ensure_ascii=False)
    name = flat_name(item) if item.get("name") else "" if item["type"] == "function_call" else str(item["type"])
    return Call(
        name.removesuffix("_call") if "name" not in item else name, arguments or "", str(item.get("call_id") or "")
    )


def _usage(usage: Json) -> Usage:
    read = mapping(usage.get("input_tokens_details"))
    return Usage(
        prompt=number(usage.get("input_tokens")),
        completion=number(usage.get("output_tokens")),
        cached=number(read.get("cached_tokens")),
        cache_write=number(read.get("cache_write_tokens")),
        long_cache_write=number(mapping(read.get("cache_write_tokens_details")).get("ttl_12h_tokens")),
        reasoning=number(mapping(usage.get("output_tokens_details")).get("reasoning_tokens")),
        cost=billed_cost(usage),
    )
