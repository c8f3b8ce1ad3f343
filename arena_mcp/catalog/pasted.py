"""Pasted Python: how it is saved and tested, and what it may import."""

import ast
import sys

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import decode
from arena_mcp.judge.source.syntax import parse_python

AVAILABLE = {*sys.stdlib_module_names, "pytest", "solution"}
MODULE = "solution.py"
RUN_TESTS = "python -m pytest -q"
IMPORT_CHECK = 'python -c "import solution"'
"""The test command of code that has no tests. pytest would report having none as a failure."""


def has_no_tests(challenge: Challenge) -> bool:
    return challenge.kind == "pasted" and challenge.test_command == IMPORT_CHECK


def as_saved(text: str) -> str:
    return decode(text.encode(errors="replace"))


def check_imports(source: str, tests: str | None) -> None:
    """A missing module would fail every test and look like a defect."""
    for name, text in {"source": source, "tests": tests or ""}.items():
        if missing := sorted(_imported(as_saved(text)) - AVAILABLE):
            raise ArenaError(
                f"`{name}` imports `{missing[0]}`, which is not available. Pasted code is the module `solution`, "
                "and can use only the standard library and pytest. Import it by that name, or audit a folder that "
                "declares its dependencies."
            )


def _imported(text: str) -> set[str]:
    """Top-level imports only, since an import under `try` or `if` may be optional."""
    if not (tree := parse_python(text)):  # The test run will report the syntax error.
        return set()
    names = [alias.name for node in tree.body if isinstance(node, ast.Import) for alias in node.names]
    names += ["." * node.level + (node.module or "") for node in tree.body if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] or name for name in names}
