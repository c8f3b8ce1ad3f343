"""Extracts the reason for a generated test from its docstring and nearby comments."""

import ast
import re
from contextlib import suppress
from itertools import takewhile

from arena_mcp.domain.text import one_line

_COMMENT = re.compile(r"\s*(?:#(?!\[)|//+!?|/\*+|\*(?!/)|(?=\*/))(.*?)(?:\*/)?\s*$")
_DECORATOR = re.compile(r"\s*(?:@|#\[)")
MAX_CHARS = 1000


def rationale(test_id: str, source: str) -> str:
    lines = source.splitlines()
    for name in _names(test_id):
        quoted = re.escape(name)
        declares = re.compile(rf"""\b(?:def|func|fn)\s+{quoted}\b|["'`]{quoted}["'`]""")
        for index, line in enumerate(lines):
            if declares.search(line) and not _COMMENT.match(line):
                before = [line for line in lines[:index] if not _DECORATOR.match(line)]
                parts = [*_comments(before[::-1])[::-1], _docstring(source, name), *_comments(lines[index + 1 :])]
                return one_line(" ".join(parts), MAX_CHARS)
    return ""


def _names(test_id: str) -> list[str]:
    """The names that the test could have in its source, given each runner's id format."""
    last = test_id.partition("::")[2] or test_id
    plain = last.partition("[")[0]
    return [last.rpartition(" > ")[2], plain.rpartition("::")[2], plain.rpartition(".")[2], plain.partition("/")[0]]


def _comments(lines: list[str]) -> list[str]:
    return [found[1] for found in takewhile(bool, map(_COMMENT.match, lines)) if found]


def _docstring(source: str, name: str) -> str:
    with suppress(SyntaxError, ValueError, RecursionError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name:
                return ast.get_docstring(node) or ""
    return ""
