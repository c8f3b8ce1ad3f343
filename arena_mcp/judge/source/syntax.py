"""Parsing source code that may not be valid."""

import ast
import warnings
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

GRAMMARS = {
    ".py": ("python", "language"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
}


def parse_python(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.encode(errors="surrogateescape"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_tree(path: str, code: bytes) -> "Node":
    """The path's suffix must be one of `GRAMMARS`."""
    from tree_sitter import Parser

    return Parser(_language(PurePosixPath(path).suffix)).parse(code).root_node


@cache
def _language(suffix: str) -> "Language":
    from tree_sitter import Language

    module, function = GRAMMARS[suffix]
    return Language(getattr(import_module(f"tree_sitter_{module}"), function)())
