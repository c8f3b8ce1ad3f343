"""An agent's request: made plain enough for any server, measured, and watched for going in circles."""

import json
import re
from typing import Any

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway.model import Json, mapping, number, objects, text_of

# Sampling settings are absent on purpose: they are the run's, and equal across lanes.
PASSED_ON = ("tool_choice", "parallel_tool_calls", "response_format", "stop", "seed", "reasoning_effort")
IMAGE_CHARS = 4000
MESSAGE_CHARS = 16
MAX_REPEATS = 6
LONGEST_CYCLE = 3

_TIMING = re.compile(r"(?<![\d.])\d+(?:\.\d+)? ?m?s\b|duration_ms:? [\d.]+")


def tidy(request: Json) -> Json:
    given = request.get("messages")
    if not given or objects(given) != given:
        raise ArenaError("A request needs `messages`: a list of objects, each with a role and its content.")
    messages: list[Json] = []
    for message in map(_tidy_message, given):
        # Many chat templates take one system message, and only at the start.
        if message["role"] != "system" or not messages:
            messages.append(message)
        elif len(messages) == 1 and messages[0]["role"] == "system":
            messages[0]["content"] = f"{text_of(messages[0]['content'])}\n\n{text_of(message['content'])}"
        else:
            messages.append(message | {"role": "user"})
    tidied = {"messages": messages} | {name: request[name] for name in PASSED_ON if request.get(name) is not None}
    if tools := [t for t in objects(request.get("tools")) if isinstance(mapping(t.get("function")).get("name"), str)]:
        tidied["tools"] = tools
    else:
        tidied = {name: value for name, value in tidied.items() if name not in ("tool_choice", "parallel_tool_calls")}
    if limit := number(request.get("max_completion_tokens") or request.get("max_tokens")):
        tidied["max_tokens"] = limit
    return tidied


def _tidy_message(message: Json) -> Json:
    role, content = str(message.get("role")), message.get("content")
    tidied = {
        "role": "system" if role == "developer" else role,
        "content": content if _images(content) else text_of(content),
    }
    if role == "tool":
        tidied["tool_call_id"] = str(message.get("tool_call_id"))
    if calls := objects(message.get("tool_calls")):
        tidied["tool_calls"] = [_tidy_call(call) for call in calls]
    return tidied


def _tidy_call(call: Json) -> Json:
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
    """In characters."""
    return sum(map(message_size, request["messages"])) + (
        len(json.dumps(request["tools"])) if "tools" in request else 0
    )


def check_progress(messages: list[Json]) -> None:
    """Ends a lane whose latest steps are the same calls with the same results, over and over.

    Only an unbroken run counts: a new instruction, such as the next round's plan, starts afresh.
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
    """A test run that differs only in how long it took has not changed."""
    return [_TIMING.sub("", result) for result in results]
