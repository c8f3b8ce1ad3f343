"""Cutting an answer to the size that a chat client can take."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.results import Page
from arena_mcp.domain.text import clip

P = TypeVar("P", bound=Page)

NOTE_BYTES = 300
SHORT = 700
"""Text up to this long, such as a summary or a reason, is never cut: every page repeats it."""


def size(value: Any) -> int:
    return len(json.dumps(value, separators=(",", ":")))


def take(items: Sequence[Any], max_bytes: int) -> list[Any]:
    """The first items that fit, and always one, so that paging moves on."""
    taken: list[Any] = []
    for item in items:
        max_bytes -= size(item) + 1
        if max_bytes < 0 and taken:
            break
        taken.append(item)
    return taken


def shrink(value: Any, max_bytes: int) -> Any:
    """The same shape with the middles of long texts, and the ends of long lists, left out."""
    limit = max_bytes
    shrunk = value
    while size(shrunk) > max_bytes and limit > 16:
        limit //= 2
        shrunk = _clipped(value, limit)
    return shrunk


def pages(document: dict[str, Any], max_bytes: int) -> Iterator[dict[str, Any]]:
    """Pages of one shape. Joining their lists and their long texts, in order, gives the document back."""
    rest: dict[str, Any] | None = document
    while rest is not None:
        page, rest = _cut(rest, max_bytes, max_bytes)
        yield page


class Pages(Generic[P]):
    """An answer whose lists and long texts go on from page to page. Each page is cut once, when it is asked for."""

    def __init__(self, whole: P, max_bytes: int | None) -> None:
        self._shape = type(whole)
        self._uncut = pages(whole.model_dump(mode="json"), max_bytes - NOTE_BYTES) if max_bytes else iter([dict(whole)])
        self._cut: list[dict[str, Any]] = []

    def has(self, cursor: int) -> bool:
        self._cut += islice(self._uncut, max(0, cursor + 1 - len(self._cut)))
        return cursor < len(self._cut)

    def at(self, cursor: int, tool: str) -> P:
        if not self.has(cursor):
            raise ArenaError(f"There is nothing at cursor {cursor}. Call {tool} without a cursor to start again.")
        page = self._shape.model_validate(self._cut[cursor])
        if self.has(cursor + 1):
            page.next_cursor = cursor + 1
            page.note = f"Incomplete: lists and long texts (patches too) go on in {tool} with cursor={cursor + 1}."
        return page


class _Rest(str):
    """What is left of a long text. It is used up, not repeated, however short it has become."""


class _RestOfFields(dict[str, Any]):
    """What is left of an object. It remembers the order of its fields, so that each page need not measure them all."""

    waiting: list[str]


def _clipped(value: Any, limit: int) -> Any:
    if isinstance(value, str):
        return clip(value, max(limit, 64))
    if isinstance(value, list):
        return [_clipped(item, limit) for item in value[: limit // 8]]
    if isinstance(value, dict):
        return {key: _clipped(item, limit) for key, item in list(value.items())[: max(limit // 8, 16)]}
    return value


def _emptied(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _emptied(item) for key, item in value.items()}
    if isinstance(value, _Rest) or (isinstance(value, str) and size(value[:SHORT]) > SHORT):
        return ""
    return [] if isinstance(value, list) else value


def _cut(value: Any, max_bytes: int, page: int) -> tuple[Any, Any]:
    """The part that fits `max_bytes`, and the rest or None."""
    if isinstance(value, list):
        return _cut_list(value, max_bytes, page)
    if isinstance(value, dict):
        return _cut_dict(value, max_bytes, page)
    if value == _emptied(value) or size(value[: max(max_bytes, 0) + 1]) <= max_bytes:
        return value, None
    end = max(max_bytes, 1)
    while end > 1 and size(value[:end]) > max_bytes:
        end = end * 7 // 8
    end = value.rfind("\n", end // 2, end) + 1 or end
    return value[:end], _Rest(value[end:]) or None


def _cut_list(items: list[Any], max_bytes: int, page: int) -> tuple[Any, Any]:
    head: list[Any] = []
    for index, item in enumerate(items):
        needed = size(item) + 1
        if needed > max_bytes:
            if head or (max_bytes < page // 3 and needed < page // 2):
                return head, items[index:]
            part, rest = _cut(item, max_bytes, page)
            if size(part) > max_bytes and max_bytes < page // 3:  # not even its smallest part fits what is left
                return [], items
            return [part], ([] if rest is None else [rest]) + items[index + 1 :] or None
        head.append(item)
        max_bytes -= needed
    return head, None


def _cut_dict(fields: dict[str, Any], max_bytes: int, page: int) -> tuple[Any, Any]:
    head = _emptied(fields)
    if isinstance(fields, _RestOfFields):
        waiting = fields.waiting
    else:
        waiting = sorted((key for key in fields if fields[key] != head[key]), key=lambda key: size(fields[key]))
    for index, key in enumerate(waiting):
        free = max_bytes - size(head) + size(head[key])
        # The first field always moves on, even if the fixed parts alone fill the page.
        head[key], left = _cut(fields[key], max(free, page // 3) if index == 0 and max_bytes == page else free, page)
        if left is not None:
            rest = _RestOfFields(_emptied(fields) | {later: fields[later] for later in waiting[index:]} | {key: left})
            rest.waiting = waiting[index:]
            return head, rest
    return head, None
