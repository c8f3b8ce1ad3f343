"""Finds tool calls and reasoning that a model wrote into its text."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from arena_mcp.gateway.model import Call, Json, mapping, objects
from arena_mcp.gateway.upstreams.stream_parser import parse

MAX_CANDIDATES = 200
_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")

_START = re.compile(r"""<(?:function=|invoke name="|tool_call>\s*)(?P<name>[\w.-]+)(?:"?>)?|(?:\[\s*)?\{\s*["']""")
_END = re.compile(r"</(?:function|invoke|tool_call)>")
_PARAMETER = re.compile(
    r"""\s*<(?:parameter=|parameter name="|arg_key>)([\w.-]+)(?:"?>(?:\r?\n)?|</arg_key>\s*<arg_value>)"""
)
_PARAMETER_END = re.compile(
    r"(?:(?:\r?\n)?</parameter>|</arg_value>)(?=\s*(?:<parameter|<arg_key>|</function>|</invoke>|</tool_call>))"
)
_OPENER = re.compile(r"(?:(?:<tool_call>|<function_calls>|\[TOOL_CALLS\]|<\|python_tag\|>|```\w*)\s*)+\Z")
_CLOSER = re.compile(r"(?:\s*(?:</tool_call>|</function_calls>|```(?!\w)))*")
_WRAPPING = r"""["'](?:tool_calls|function)["']\s*:\s*\[?\s*\{\s*|["'](?:id|type)["']\s*:\s*["'][\w-]*["']\s*,\s*"""
_CALL_START = re.compile(
    rf"""\[?\s*\{{\s*(?:{_WRAPPING})*["'](?:{"|".join(_NAME_KEYS)})["']\s*:\s*["']([\w.-]+)["']\s*,\s*"""
    rf"""["'](?:{"|".join(_ARGUMENT_KEYS)})"""
)
_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[][{}]|(?P<stop>["']|<tool_call>)""", re.DOTALL)
_THOUGHT = re.compile(r"<(/?)(?:think|thinking|reasoning)>")
_DECODER = json.JSONDecoder(strict=False)


@dataclass
class TextCalls:
    """Calls and their position in the text. No calls means that one was started there but cannot be parsed."""

    start: int
    end: int
    calls: list[Call]


def literal(text: str) -> Any:
    """Converts a Python literal to the equivalent JSON value. Returns None if it is not one."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return json.loads(json.dumps(ast.literal_eval(text.strip()), allow_nan=False))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def find_calls(text: str, tools: Mapping[str, Json]) -> list[TextCalls]:
    """Finds calls to the offered tools. Any other JSON, and anything nested in it, is treated as prose."""
    return [match for match in islice(_scan(text, tools), MAX_CANDIDATES) if match]


def without(text: str, found: list[TextCalls]) -> str:
    """The text without the calls and the tags or code fences around them."""
    kept, at = [], 0
    for match in found:
        kept.append(text[at : match.start - len(_opener(text, match.start, at))])
        closer = _CLOSER.match(text, match.end)
        at = closer.end() if closer else match.end
    return "".join([*kept, text[at:]]).strip()


def split_reasoning(text: str, tools: Mapping[str, Json]) -> tuple[str, str]:
    """Returns the reasoning and the remaining text. Tags inside a call's arguments or in backticks are ignored."""
    if not _THOUGHT.search(text) or isinstance(parse(text), dict):
        return "", text
    calls = [match for match in find_calls(text, tools) if match.calls]
    thoughts, said, at, thinking = [], [], 0, False
    for tag in _THOUGHT.finditer(text):
        quoted = text[tag.start() - 1 : tag.start()] == "`" == text[tag.end() : tag.end() + 1]
        if not thinking and (quoted or any(w.start < tag.start() < w.end for w in calls)):
            continue
        # A closing tag alone means that the chat template wrote the opening one.
        if tag[1] and (thinking or not at):
            thoughts.append(text[at : tag.start()])
            at, thinking = tag.end(), False
        elif not tag[1] and not thinking:
            said.append(text[at : tag.start()])
            at, thinking = tag.end(), True
    (thoughts if thinking else said).append(text[at:])
    return "\n".join(thought.strip() for thought in thoughts), "".join(said).strip() if at else text


def _scan(text: str, tools: Mapping[str, Json]) -> Iterator[TextCalls | None]:
    at = 0
    while found := _START.search(text, at):
        start, tagged = found.start(), "<tool_call>" in _opener(text, found.start(), at)
        if found["name"]:
            arguments, at = _tagged_arguments(text, found.end(), tools.get(found["name"], {}))
            calls = [] if arguments is None else [Call(found["name"], arguments)]
            yield TextCalls(start, at, calls) if found["name"] in tools else None
            continue
        value, at = _value(text, start)
        if value is None:
            started = _CALL_START.match(text, start)
            meant = started[1] in tools if started else tagged
            yield TextCalls(start, at, []) if meant else None
            continue
        calls = _as_calls(value, tools, tagged)
        inline = text[max(0, start - 2) : start].count("`") == 1 and text[at : at + 1] == "`"
        yield TextCalls(start, at, calls) if calls and not inline else None


def _opener(text: str, start: int, floor: int) -> str:
    found = _OPENER.search(text, max(floor, start - 60), start)
    return found[0] if found else ""


def _value(text: str, start: int) -> tuple[Any, int]:
    """The JSON or Python value at `start`, and its end. An unclosed value extends to the next call."""
    try:
        return _DECODER.raw_decode(text, start)
    except (ValueError, RecursionError):
        depth = 0
    for token in _TOKEN.finditer(text, start):
        if token["stop"]:
            again = text.find("<tool_call>", token.start())
            return None, again if again > 0 else len(text)
        depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
        if not depth:
            return literal(text[start : token.end()]), token.end()
    return None, len(text)


def _as_calls(value: Any, tools: Mapping[str, Json], tagged: bool) -> list[Call]:
    items = value if isinstance(value, list) else mapping(value).get("tool_calls") or [value]
    calls = []
    for item in items if isinstance(items, list) else []:
        fields = mapping(mapping(item).get("function")) or mapping(item)
        name = next((fields[key] for key in _NAME_KEYS if isinstance(fields.get(key), str)), None)
        arguments = [fields[key] for key in _ARGUMENT_KEYS if key in fields]
        plain = len(arguments) == 1 and fields.keys() <= {*_NAME_KEYS, *_ARGUMENT_KEYS, "id", "type"}
        if name is None or name not in tools or not (plain or tagged):
            return []
        beside = {key: value for key, value in fields.items() if key not in _NAME_KEYS}
        calls.append(Call(name, arguments[0] if arguments else beside))
    return calls


def _tagged_arguments(text: str, at: int, schema: Json) -> tuple[Any, int]:
    """The body of `<function=f>`, and its end. Values keep their indentation; only newlines next to the tags go."""
    arguments: Json = {}
    known = mapping(schema.get("properties"))
    while parameter := _PARAMETER.match(text, at):
        closed = _PARAMETER_END.search(text, parameter.end())
        if not closed:
            return None, len(text)
        value = text[parameter.end() : closed.start()]
        # This value was never closed, so it includes the next parameter.
        if any(f"<parameter={name}>" in value for name in known if name not in (*arguments, parameter[1])):
            return None, len(text)
        arguments[parameter[1]] = value if _takes_text(mapping(known.get(parameter[1]))) else parse(value)
        at = closed.end()
    end = _END.search(text, at)
    if not end:
        return None, len(text)
    return arguments or text[at : end.start()].strip() or {}, end.end()


def _takes_text(schema: Json) -> bool:
    return any("string" in str(kind.get("type", "string")) for kind in objects(schema.get("anyOf")) or [schema])
