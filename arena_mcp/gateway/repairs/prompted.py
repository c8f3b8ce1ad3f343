"""Tool calls for models without native support: each reply is one JSON action, constrained by a schema.

Such models are small and process prompts slowly. To get the most from the server's cache, a prompt is ordered from the
most widely shared part to the least: the rules, the example, the conversation, then the available tools.
"""

import json
import re
import secrets
from typing import Any

from arena_mcp.domain.text import one_line
from arena_mcp.gateway.repairs.edit_choices import replaceable_parts

Json = dict[str, Any]

RULES = (
    'You act through tools. Answer with one JSON object: {"name": TOOL, "arguments": {...}} to use a tool, '
    'or {"reply": TEXT} when you are done.'
)

RESULT = "{tool} returned:\n{result}\nWhat is your next step?"

# Small models follow examples better than instructions. The example must have nothing in common with any challenge.
EXAMPLE: list[tuple[str, str | Json]] = [
    (
        "user",
        "Fix the bug.\n\nFiles:\nlib/shout.py\nchecks/shout_check.py\n\n"
        "The tests fail:\nchecks/shout_check.py: expected 'HI!', got 'hi!'",
    ),
    ("assistant", {"name": "read_file", "arguments": {"file_path": "lib/shout.py"}}),
    ("user", RESULT.format(tool="read_file", result='def shout(text):\n    return text.lower() + "!"\n')),
    (
        "assistant",
        {
            "name": "edit_file",
            "arguments": {
                "file_path": "lib/shout.py",
                "old_string": 'return text.lower() + "!"',
                "new_string": 'return text.upper() + "!"',
            },
        },
    ),
    ("user", RESULT.format(tool="edit_file", result="Edited lib/shout.py.")),
    ("assistant", {"reply": "Done."}),
]
CODING_TOOLS = {"execute", "read_file", "write_file", "edit_file"}

# Servers compile the schema to a grammar, and fail on patterns, bounds and references.
_GRAMMAR_WORDS = ("type", "enum", "const", "required")
_TOOL_FIELDS = ("tools", "tool_choice", "parallel_tool_calls")
_NAMED = re.compile(r'\s*\{\s*"name"\s*:\s*"([^"]+)"\s*,\s*"arguments"\s*:(.*)', re.DOTALL)


def to_prompted(request: Json) -> Json:
    """Rewrites the request without `tools`, `tool_calls` or `tool` messages. A request with none is unchanged."""
    tools = _offered(request)
    plain = {key: value for key, value in request.items() if key not in _TOOL_FIELDS}
    if not tools:
        used = any(message.get("tool_calls") for message in request["messages"])
        return plain | {"messages": _alternating(_entries(request["messages"], None))} if used else plain

    example = EXAMPLE if CODING_TOOLS & tools.keys() else []
    last = request["messages"][-1]
    hint = _text(last.get("content") or "") if last["role"] == "tool" else ""
    tool_list = "\n".join(_describe_tool(tool) for tool in tools.values())
    entries = [("system", RULES), *example, *_entries(request["messages"], tool_list)]
    may_reply = request.get("tool_choice") in (None, "auto")
    repeated = _repeated_tool(entries) if may_reply else None
    arguments = {name: _arguments(tool, hint) for name, tool in tools.items() if name != repeated}
    edit = arguments.get("edit_file", {}).get("properties", {})
    if "old_string" in edit and (choices := replaceable_parts(_file_just_read(request["messages"]))):
        edit["old_string"] = {"enum": choices}
    actions = [_object(name={"const": name}, arguments=schema) for name, schema in arguments.items()]
    if may_reply:
        actions.append(_object(reply={"type": "string"}))
    schema = {"name": "action", "schema": {"anyOf": actions}}
    return plain | {
        "messages": _alternating(entries),
        "response_format": {"type": "json_schema", "json_schema": schema},
    }


def from_prompted(text: str, request: Json) -> Json:
    """Converts `text` to an assistant message. `request` is the request as it was before `to_prompted`."""
    tools = _offered(request)
    action = _first_object(text) if tools else None
    if action and isinstance(action.get("name"), str) and action["name"] in tools:
        arguments = action.get("arguments", {})
        return _call(action["name"], arguments if isinstance(arguments, str) else _dumps(arguments))
    if action and isinstance(action.get("reply"), str):
        return {"role": "assistant", "content": action["reply"] or text}
    if not action and (broken := _NAMED.match(text)) and broken[1] in tools:
        # As prose, a broken action would mean "done". Return it as a call with invalid arguments, which never runs.
        return _call(broken[1], text)
    return {"role": "assistant", "content": text}


def _offered(request: Json) -> dict[str, Json]:
    choice = request.get("tool_choice")
    tools = {tool["function"]["name"]: tool["function"] for tool in request.get("tools") or () if "function" in tool}
    if isinstance(choice, dict):
        return {name: tool for name, tool in tools.items() if name == choice.get("function", {}).get("name")}
    return {} if choice == "none" else tools


def _entries(messages: list[Json], tool_list: str | None) -> list[tuple[str, Any]]:
    """Puts the tool list after the last user message, so that its position is stable as tool results are added."""
    asked = max((n for n, message in enumerate(messages) if message["role"] == "user"), default=0)
    names = {call.get("id"): call["function"]["name"] for m in messages for call in m.get("tool_calls") or ()}
    entries: list[tuple[str, Any]] = []
    for n, message in enumerate(messages):
        role, content = message["role"], message.get("content") or ""
        if role == "tool":
            tool = names.get(message.get("tool_call_id"), "The tool")
            entries.append(("user", RESULT.format(tool=tool, result=_text(content))))
        elif role != "assistant":
            entries.append(("user" if tool_list or role == "user" else "system", content))
        elif calls := message.get("tool_calls"):
            entries += [("assistant", _action(call["function"])) for call in calls]
        else:
            entries.append(("assistant", {"reply": _text(content)} if tool_list else content))
        if tool_list and n == asked:
            entries.append(("user", f"Tools:\n{tool_list}"))
    return entries


def _file_just_read(messages: list[Json]) -> str:
    """The last message's text if it is the result of a `read_file` that worked, and otherwise nothing."""
    calls = {call.get("id"): call["function"]["name"] for m in messages[-2:] for call in m.get("tool_calls") or ()}
    text = _text(messages[-1].get("content") or "")
    was_read = messages[-1]["role"] == "tool" and calls.get(messages[-1].get("tool_call_id")) == "read_file"
    return text if was_read and not text.startswith("Error") else ""


def _repeated_tool(entries: list[tuple[str, Any]]) -> str | None:
    """The tool just called twice with the same arguments and result. It is withheld once, to break the loop."""
    before, last = entries[-4:-2], entries[-2:]
    return str(last[0][1]["name"]) if before == last and isinstance(last[0][1], dict) and "name" in last[0][1] else None


def _alternating(entries: list[tuple[str, Any]]) -> list[Json]:
    """Many chat templates refuse two messages in a row from one role."""
    messages: list[Json] = []
    for role, value in entries:
        content = _dumps(value) if isinstance(value, dict) else value
        if isinstance(content, list) and all(part.get("type") == "text" for part in content):
            content = _text(content)
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": content})
        elif isinstance(content, str) and isinstance(messages[-1]["content"], str):
            messages[-1]["content"] += f"\n\n{content}"
        else:
            messages[-1]["content"] = _parts(messages[-1]["content"]) + _parts(content)
    return messages


def _describe_tool(tool: Json) -> str:
    arguments = _arguments(tool, "")
    names = ", ".join(name if name in arguments.get("required", ()) else f"{name}?" for name in arguments["properties"])
    first_sentence = re.split(r"\.\s|\n", (tool.get("description") or "").strip())[0]
    return f"{tool['name']}({names}): {one_line(first_sentence.rstrip('.'), 80)}"


def _arguments(tool: Json, hint: str) -> Json:
    """Small models fill optional arguments with nonsense, so a coding tool offers one only after a result names it."""
    schema: Json = {"type": "object", "properties": {}} | _simplified(tool.get("parameters"))
    if tool["name"] in CODING_TOOLS and (required := schema.get("required")):
        offered = schema["properties"].items()
        schema["properties"] = {name: part for name, part in offered if name in required or f"{name}=" in hint}
    return schema


def _simplified(schema: Any) -> Json:
    if not isinstance(schema, dict):
        return {}
    simple = {word: schema[word] for word in _GRAMMAR_WORDS if word in schema}
    if "properties" in schema:
        simple["properties"] = {name: _simplified(part) for name, part in schema["properties"].items()}
        simple["additionalProperties"] = False
    if "items" in schema:
        simple["items"] = _simplified(schema["items"])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        simple["anyOf"] = [_simplified(choice) for choice in choices]
    return simple


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _action(function: Json) -> Json:
    arguments = function.get("arguments")
    return {
        "name": function["name"],
        "arguments": _first_object(arguments) or {} if isinstance(arguments, str) else arguments,
    }


def _first_object(text: str) -> Json | None:
    """If the server ignores `response_format`, the model may wrap its action in prose or a code fence."""
    try:
        found: Json = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    return found


def _call(name: str, arguments: str) -> Json:
    call = {
        "id": f"call_{secrets.token_hex(6)}",
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _text(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
