"""Limits on the size and content of any argument."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic.fields import FieldInfo

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import one_line, printable

MAX_PATCH_BYTES = 10_000_000
MAX_SOURCE_CHARS = 200_000
MAX_NAME_CHARS = 4096
"""For any text that has no limit of its own, such as an id, a path or a ref."""
MAX_ITEMS = 20_000
MAX_NESTING = 32
MAX_ARGUMENTS = 100
MAX_DIGITS = 100

_SURROGATE = re.compile("[\ud800-\udfff]")


def check_shape(arguments: Mapping[str, Any]) -> None:
    """Refuse what is too deep or too large to be sent as JSON, or to be quoted in an error."""
    if len(arguments) > MAX_ARGUMENTS:
        raise ArenaError(f"The request has {len(arguments):,} arguments. Give only those that the tool lists.")
    for name, value in arguments.items():
        level = [value]
        for _ in range(MAX_NESTING):
            if any(isinstance(item, int) and abs(item) >= 10**MAX_DIGITS for item in level):
                raise _bad(name, f"the number has more than {MAX_DIGITS} digits")
            nests = {id(item): item for item in level if isinstance(item, dict | list | tuple)}.values()
            if not (level := [item for nest in nests for item in (nest.values() if isinstance(nest, dict) else nest)]):
                break
        else:
            raise _bad(name, f"it is nested more than {MAX_NESTING} levels deep. Give a value or a flat list")


def check_text(name: str, field: FieldInfo, value: Any) -> None:
    """Only a document (a field with a large limit of its own) may hold NUL, since it is no path or command."""
    if isinstance(value, list) and len(value) > MAX_ITEMS:
        raise _bad(name, f"it has {len(value):,} items, and the limit is {MAX_ITEMS:,}")
    own_limit = max((getattr(rule, "max_length", 0) for rule in field.metadata), default=0)
    is_document = own_limit >= MAX_SOURCE_CHARS
    limit = own_limit if is_document else MAX_SOURCE_CHARS if name.endswith("command") else MAX_NAME_CHARS
    for text in value if isinstance(value, list) else [value]:
        if not isinstance(text, str):
            continue
        if len(text) > limit:
            raise _bad(name, f"it has {len(text):,} characters, and the limit is {limit:,}")
        if "\0" in text and not is_document:
            raise _bad(name, "it holds a NUL character. Remove it")
        if _SURROGATE.search(text):
            raise _bad(name, "it holds a lone surrogate, which is not valid Unicode. Send it as UTF-8 text")


def _bad(name: str, reason: str) -> ArenaError:
    return ArenaError(f'Bad argument "{printable(one_line(name))}": {reason}.')
