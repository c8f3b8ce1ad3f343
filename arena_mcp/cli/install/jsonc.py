"""Setting one value in JSON that may hold comments and trailing commas, leaving every other character as it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

_BLANK = re.compile(r"(?:\s+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_REST_OF_LINE = re.compile(r"(?:[ \t]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_DECODER = json.JSONDecoder()


@dataclass
class _Node:
    value: Any
    start: int
    end: int
    members: dict[str, "_Node"] = field(default_factory=dict)
    last_end: int | None = None
    """Where the last value inside it ends."""


def loads(text: str) -> Any:
    """Raises `json.JSONDecodeError`, which names the line. A file with no value yet is an empty object."""
    return _root(_with_root(text)).value


def put(text: str, path: Sequence[str], value: Any) -> str:
    """Every step of `path` that exists, but the last, must be an object or null."""
    text = _with_root(text)
    node, depth = _root(text), 0
    while depth < len(path) and path[depth] in node.members:
        node, depth = node.members[path[depth]], depth + 1
    if depth == len(path) and node.value == value:
        return text
    for key in reversed(path[depth:]):
        value = {key: value}
    unit = indented[1] if (indented := re.search(r'^([ \t]+)"', text, re.MULTILINE)) else "  "
    line = text[text.rfind("\n", 0, node.start) + 1 : node.start]
    margin = line[: len(line) - len(line.lstrip(" \t"))]
    written = json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", "\n" + margin)
    if depth == len(path) or node.value is None:
        return text[: node.start] + written + text[node.end :]
    return _append(text, node, written[1:-1].rstrip(), margin)


def _append(text: str, node: _Node, member: str, margin: str) -> str:
    """The new member goes below the last one and any comment on that one's line."""
    before, at = text[: node.start + 1], node.start + 1
    if node.last_end is not None:
        after = _skip(text, node.last_end)
        trailing_comma = text[after] == ","
        at = after + 1 if trailing_comma else node.last_end
        before, member = (text[:at], member + ",") if trailing_comma else (text[:at] + ",", member)
    end = _skip(text, at, _REST_OF_LINE)
    return before + text[at:end] + member + ("" if text[end] in "\r\n" else "\n" + margin) + text[end:]


def _with_root(text: str) -> str:
    return text if _skip(text, 0) < len(text) else (text.rstrip() + "\n{}\n").lstrip()


def _root(text: str) -> _Node:
    root = _parse(text, _skip(text, 0))
    if (end := _skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def _parse(text: str, start: int) -> _Node:
    closer = {"{": "}", "[": "]"}.get(text[start : start + 1])
    if not closer:
        value, end = _DECODER.raw_decode(text, start)
        return _Node(value, start, end)
    node = _Node({} if closer == "}" else [], start, start)
    at = _skip(text, start + 1)
    while not text.startswith(closer, at):
        item = _parse(text, at)
        if closer == "]":
            node.value.append(item.value)
        elif isinstance(key := item.value, str):
            item = node.members[key] = _parse(text, _past(text, item.end, ":"))
            node.value[key] = item.value
        else:
            raise json.JSONDecodeError("Expecting a name in double quotes", text, at)
        node.last_end, at = item.end, _skip(text, item.end)
        at = at if text.startswith(closer, at) else _past(text, at, ",")
    node.end = at + 1
    return node


def _past(text: str, at: int, mark: str) -> int:
    at = _skip(text, at)
    if not text.startswith(mark, at):
        raise json.JSONDecodeError(f"Expecting '{mark}'", text, at)
    return _skip(text, at + 1)


def _skip(text: str, at: int, pattern: re.Pattern[str] = _BLANK) -> int:
    skipped = pattern.match(text, at)
    return skipped.end() if skipped else at
