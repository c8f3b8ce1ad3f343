"""The OpenAI Chat Completions API. This is the gateway's internal format, so it needs no translation."""

from collections.abc import Iterator

from arena_mcp.gateway.model import Api, Json, objects

API: Api = "chat"
PING = ": waiting\n\n"


def to_chat(request: Json) -> Json:
    """An agent that marks messages for caching in this API expects the marks to reach its provider."""
    given = objects(request.get("messages"))
    holders = [request, *given, *(part for message in given for part in objects(message.get("content")))]
    return request | {"sends_cache_control": True} if any("cache_control" in h for h in holders) else request


def to_native(request: Json) -> Json | None:
    return None


def from_native(native: Json, repaired: Json | None) -> Json:
    return native


def from_chat(completion: Json, request: Json) -> Json:
    return completion


def events(answer: Json) -> Iterator[Json | str]:
    head = {name: answer[name] for name in ("id", "created", "model")} | {"object": "chat.completion.chunk"}
    choice = answer["choices"][0]
    delta = dict(choice["message"])
    if "tool_calls" in delta:
        delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(delta["tool_calls"])]
    yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    last = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield head | {"choices": [last], "usage": answer["usage"]}
    yield "[DONE]"


def failure(message: str) -> Json:
    return {"error": {"type": "invalid_request_error", "message": message}}


def image(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def function(name: str, description: object, parameters: Json) -> Json:
    schema = parameters or {"type": "object", "properties": {}}
    return {"type": "function", "function": {"name": name, "description": description or "", "parameters": schema}}


def result(call_id: object, parts: list[Json]) -> tuple[Json, list[Json]]:
    """Splits a tool result into a tool message and its images, which only a user message can contain."""
    words = [part for part in parts if part["type"] == "text"]
    return {"role": "tool", "tool_call_id": call_id, "content": words}, [part for part in parts if part not in words]
