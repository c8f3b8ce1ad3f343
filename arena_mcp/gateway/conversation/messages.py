"""Normalises an agent's request so that any server accepts it, measures its size, and detects loops."""

import json
import re
from typing import Any

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway.model import Json, mapping, number, objects, text_of

# Sampling settings are left out on purpose: the run sets them, so that they are the same for every lane.
PASSED_ON = (
    *("tool_choice", "parallel_tool_calls", "response_format", "stop", "seed", "verbosity"),
    *("cache_control", "sends_cache_control", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)
NOT_TEXT = ("signature", "encrypted_content", "data", "image_url", "file_data")
IMAGE_CHARS = 4000
MESSAGE_CHARS = 16
MAX_REPEATS = 6
LONGEST_CYCLE = 3

_TIMING = re.compile(r"(?<![\d.])\d+(?:\.\d+)? ?m?s\b|duration_ms:? [\d.]+")


def normalise(request: Json) -> Json:
    given = request.get("messages")
    if not given or objects(given) != given:
        raise ArenaError("A request needs `messages`: a list of objects, each with a role and its content.")
    messages: list[Json] = []
    for message in map(_normalise_message, given):
        # Many chat templates accept only one system message, at the start.
        if message["role"] != "system" or not messages:
            messages.append(message)
        elif len(messages) == 1 and messages[0]["role"] == "system":
            messages[0]["content"] = f"{text_of(messages[0]['content'])}\n\n{text_of(message['content'])}"
            messages[0] = message | messages[0]
        else:
            messages.append(message | {"role": "user"})
    normalised = {"messages": messages} | {name: request[name] for name in PASSED_ON if request.get(name) is not None}
    if tools := [t for t in objects(request.get("tools")) if isinstance(mapping(t.get("function")).get("name"), str)]:
        normalised["tools"] = tools
    else:
        normalised = {
            name: value for name, value in normalised.items() if name not in ("tool_choice", "parallel_tool_calls")
        }
    if effort := mapping(request.get("reasoning")).get("effort") or request.get("reasoning_effort"):
        normalised["reasoning_effort"] = str(effort)
    if limit := number(request.get("max_completion_tokens") or request.get("max_tokens")):
        normalised["max_tokens"] = limit
    return normalised


def _normalise_message(message: Json) -> Json:
    role, content = str(message.get("role")), message.get("content")
    normalised = {
        "role": "system" if role == "developer" else role,
        "content": content if _images(content) else text_of(content),
    }
    for holder in (*objects(content), message):
        if mark := mapping(holder.get("cache_control")):
            normalised["cache_control"] = mark
    if role == "tool":
        normalised["tool_call_id"] = str(message.get("tool_call_id"))
    if calls := objects(message.get("tool_calls")):
        normalised["tool_calls"] = [_normalise_call(call) for call in calls]
    return normalised


def _normalise_call(call: Json) -> Json:
    function = mapping(call.get("function"))
    arguments = function.get("arguments") or "{}"
    arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return tool_call(str(call.get("id")), str(function.get("name")), arguments)


def tool_call(id: str, name: str, arguments: str) -> Json:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _images(content: Any) -> int:
    return sum(part.get("type") == "image_url" for part in objects(content))


def has_images(request: Json) -> bool:
    return any(_images(message.get("content")) for message in request["messages"])


def message_size(message: Json) -> int:
    calls = sum(len(call["function"]["arguments"]) + MESSAGE_CHARS for call in message.get("tool_calls", ()))
    content = message.get("content")
    return MESSAGE_CHARS + len(text_of(content)) + IMAGE_CHARS * _images(content) + calls


def size(request: Json) -> int:
    """The size of the request in characters."""
    return sum(map(message_size, request["messages"])) + (
        len(json.dumps(request["tools"])) if "tools" in request else 0
    )


def text_size(value: Any) -> int:
    """The characters that a model reads in a request of any API, without images and encrypted reasoning."""
    if isinstance(value, dict):
        return sum(text_size(item) for name, item in value.items() if name not in NOT_TEXT)
    return sum(map(text_size, value)) if isinstance(value, list) else len(value) if isinstance(value, str) else 0


def asks_for_long_cache(value: Any) -> bool:
    if isinstance(value, dict):
        return value.get("ttl") in ("1h", "12h") or any(map(asks_for_long_cache, value.values()))
    return isinstance(value, list) and any(map(asks_for_long_cache, value))


def check_progress(messages: list[Json]) -> None:
    """Ends a lane that keeps making the same calls and getting the same results.

    Only consecutive steps count. A new instruction, such as the next round's plan, resets the count.
    """
    steps: list[tuple[list[tuple[str, str]], list[str]]] = []
    results: list[str] = []
    for message in reversed(messages):
        if message["role"] == "tool":
            results.append(text_of(message["content"]))
        elif "tool_calls" in message and len(steps) < MAX_REPEATS * LONGEST_CYCLE:
            steps.append(
                ([(c["function"]["name"], c["function"]["arguments"]) for c in message["tool_calls"]], results)
            )
            results = []
        else:
            break
    for length in range(1, min(LONGEST_CYCLE, len(steps) // MAX_REPEATS) + 1):
        pairs = [(steps[at], steps[at + length]) for at in range(length * (MAX_REPEATS - 1))]
        if all(a[0] == b[0] for a, b in pairs) and all(_untimed(a[1]) == _untimed(b[1]) for a, b in pairs):
            names = " and ".join(dict.fromkeys(name for calls, _ in reversed(steps[:length]) for name, _ in calls))
            raise LaneFailure(Failure.NO_PROGRESS, f"It repeated {names} {MAX_REPEATS} times with the same result.")


def _untimed(results: list[str]) -> list[str]:
    """Removes durations, so that test runs that differ only in timing compare equal."""
    return [_TIMING.sub("", result) for result in results]
