"""Repairs a model's tool calls so that they can be run, or raises an error that says why they cannot."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Any

from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Call, Json, Reply, mapping
from arena_mcp.gateway.repairs.text_calls import find_calls, literal, without
from arena_mcp.gateway.upstreams.stream_parser import parse

SYNONYMS = (
    {"filepath", "path", "file", "filename", "targetfile", "absolutepath"},
    {"command", "cmd", "shellcommand", "script"},
    {"content", "contents", "text", "filetext", "filecontent", "code"},
    {"oldstring", "old", "oldstr", "oldtext", "oldcontent", "search", "find"},
    {"newstring", "new", "newstr", "newtext", "newcontent", "replace", "replacement"},
)


def offered_tools(request: Json) -> dict[str, Json]:
    """Each tool's name, with the schema of its arguments."""
    tools = [] if request.get("tool_choice") == "none" else request.get("tools", [])
    return {tool["function"]["name"]: mapping(tool["function"].get("parameters")) for tool in tools}


@dataclass
class ToolCallRepairer:
    """Repairs one reply. With `strict` it repairs nothing, but still rejects truncated and unreadable calls."""

    tools: Mapping[str, Json]
    strict: bool
    repairs: list[tuple[str, str]] = field(default_factory=list)
    """The kind and description of each repair made."""

    def repair(self, reply: Reply) -> Reply:
        if not reply.calls and self.tools and not self.strict:
            reply = self._extract_calls(reply)
        # Even valid JSON cannot be trusted here: some servers close the brackets of a call that they truncated.
        if reply.calls and reply.finish == "length":
            raise ProviderError(Cause.CUT_OFF)
        if reply.finish == "content_filter":
            raise ProviderError(Cause.REFUSED, "its content filter stopped the reply")
        if not reply.calls and not reply.text.strip():
            raise ProviderError(Cause.EMPTY_REPLY, "it contained only reasoning" if reply.reasoning.strip() else "")
        calls = [self._repair_call(call) for call in reply.calls]
        return replace(
            reply, calls=calls, finish="tool_calls" if calls else "length" if reply.finish == "length" else "stop"
        )

    def _extract_calls(self, reply: Reply) -> Reply:
        found = find_calls(reply.text, self.tools)
        begun = reply.finish == "length" and "<tool_call>" in reply.text
        if begun or not all(match.calls for match in found):
            raise ProviderError(Cause.CUT_OFF if reply.finish == "length" else Cause.MALFORMED_CALL)
        if not found:
            return reply
        calls = [call for match in found for call in match.calls]
        for call in calls:
            self.repairs.append(("text_call", f"Read a call to {call.name} from the reply's text."))
            call.arguments = call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)
        return replace(reply, text=without(reply.text, found), calls=calls)

    def _repair_call(self, call: Call) -> Call:
        if not call.name:
            raise ProviderError(Cause.MALFORMED_CALL, "it has no tool name")
        name = call.name if self.strict else self._tool_name(call.name)
        schema = self.tools.get(name, {})
        arguments, flaw = _read_arguments(call.arguments, schema)
        if arguments is None or (flaw and self.strict):
            raise ProviderError(Cause.MALFORMED_CALL, f"the arguments of {name} were {flaw}")
        if flaw:
            self.repairs.append(("arguments", f"The arguments of {name} were {flaw}."))
        if not self.strict:
            arguments = self._rename(name, arguments, schema)
        return replace(call, name=name, arguments=json.dumps(arguments, ensure_ascii=False))

    def _tool_name(self, name: str) -> str:
        if name in self.tools:
            return name
        bare = _plain(name.partition("<|")[0].rpartition(".")[2])
        matches = [tool for tool in self.tools if _plain(tool) == bare]
        if len(matches) != 1:
            return name
        self.repairs.append(("tool_name", f'Read the tool "{name}" as {matches[0]}.'))
        return matches[0]

    def _rename(self, tool: str, arguments: Json, schema: Json) -> Json:
        known = mapping(schema.get("properties"))
        if schema.get("additionalProperties"):
            return arguments
        missing = [name for name in known if name not in arguments]
        matches = {given: [n for n in missing if _near(given, n)] for given in arguments if given not in known}
        claimed = [name for names in matches.values() for name in names]
        meant = {given: names[0] for given, names in matches.items() if len(names) == 1 == claimed.count(names[0])}
        self.repairs += [("argument_name", f'Read "{given}" as {name} in {tool}.') for given, name in meant.items()]
        return {meant.get(name, name): value for name, value in arguments.items()}


def _read_arguments(given: Any, schema: Json) -> tuple[Json | None, str]:
    """Returns the arguments and what was wrong with their format. Truncated text is never completed."""
    if isinstance(given, dict):
        return given, "an object in place of JSON text"
    if not isinstance(given, str):
        return None, "not an object"
    if given.strip() in ("", "null"):
        return {}, "absent" if schema.get("required") else ""
    try:
        value, flaw = json.loads(given), ""
    except (ValueError, RecursionError):
        value, flaw = parse(given), "JSON with raw line breaks"
    if isinstance(value, str) and value != given:
        value, flaw = parse(value), "encoded twice"
    if isinstance(value, str):
        value, flaw = literal(value), "a Python literal"
    return (value, flaw) if isinstance(value, dict) else (None, "not a JSON object")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _near(given: str, name: str) -> bool:
    pair = {_plain(given), _plain(name)}
    return (
        any(pair <= group for group in SYNONYMS) or SequenceMatcher(None, _plain(given), _plain(name)).ratio() >= 0.85
    )
