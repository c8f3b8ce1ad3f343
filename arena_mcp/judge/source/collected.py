"""Source files that a runner collects: those with tests inside, and those that a lint or type plugin checks."""

import ast
import posixpath
import re
from collections.abc import Collection
from functools import partial

from arena_mcp.judge.paths import has_test_name
from arena_mcp.judge.source.inline_tests import Span, restore_spans
from arena_mcp.judge.source.syntax import parse_python, parse_tree

JAVASCRIPT = re.compile(r".*\.([cm]?[jt]s|[jt]sx)")
VITEST = "import.meta.vitest"
_OTHER_SOURCE = re.compile(r".*\.(pyi|pyx|vue|svelte|rb|php|java|kt|cs|c|cc|cpp|h|hpp)")
_SUGGESTS_TESTS = re.compile(r"(?<![a-z])(test|check|spec|verify|suite|case|smoke|e2e)s?(?![a-z])")
_JS_TEST = re.compile(r"""(?<![.\w])(describe|suite|it|test)(\.\w+)*\(\s*["'`]""")
_JS_TEST_LIBRARY = re.compile(r"""["'](node:test|(node:)?assert(/strict)?|chai|vitest|ava|tape?|@jest/globals)["']""")


def is_source(path: str, text: str, names: Collection[str]) -> bool:
    """Whether a collected file holds code under test. `names` are the top-level names in its tests' ids."""
    may_hold_both = not has_test_name(path) and not _SUGGESTS_TESTS.search(posixpath.basename(path).lower())
    if path.endswith(".py"):
        tests = _python_tests(text, names)
        if not tests:
            return bool(names) and not any(name.lower().startswith("test") for name in names)
        rest = restore_spans("", text, lambda _: tests)
        return may_hold_both and bool(re.search(r"^(def|class|async def) ", rest, re.M))
    if JAVASCRIPT.fullmatch(path):
        return VITEST in text or (may_hold_both and bool(re.search(r"\bexports?\b", text)))
    return may_hold_both and bool(_OTHER_SOURCE.fullmatch(path)) and not re.search("(?i)assert|expect|test", text)


def restore_tests(path: str, before: str, after: str, names: Collection[str] = ()) -> str:
    """The patched source with the original's tests, and without any that the patch adds."""
    if path.endswith(".py"):
        has_tests = _python_tests(before, names) and parse_python(after)
        return restore_spans(before, after, partial(_python_tests, names=names, new=True)) if has_tests else after
    if not JAVASCRIPT.fullmatch(path):
        return after
    find = partial(_javascript_tests, path, vitest=VITEST in before + after)
    # If the bug is a syntax error, the parser may miss the original's tests.
    return after if VITEST in before and not find(before) else restore_spans(before, after, find)


def _python_tests(source: str, names: Collection[str], new: bool = False) -> list[Span]:
    """The top-level tests, with their fixtures and parameter tables. `new` adds anything else named like a test."""
    tree = parse_python(source)
    if not tree:
        return []
    starts = [0, *(newline.end() for newline in re.finditer("\r\n|\r|\n", source)), len(source)]

    def is_test(node: ast.stmt) -> bool:
        name, bases = _bound_name(node), ast.unparse(ast.Tuple(getattr(node, "bases", [])))
        return name in names or "TestCase" in bases or (new and name.startswith(("test_", "Test")))

    tests = list(filter(is_test, tree.body))
    decorators = [part for test in tests for node in ast.walk(test) for part in getattr(node, "decorator_list", [])]
    tables = {node.id for part in decorators for node in ast.walk(part) if isinstance(node, ast.Name)}
    spans = []
    for node in tree.body if tests else ():
        above = getattr(node, "decorator_list", [])
        is_table = isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and _bound_name(node) in tables
        if node in tests or is_table or any("fixture" in ast.unparse(part) for part in above):
            first, last = min(part.lineno for part in [node, *above]), node.end_lineno or node.lineno
            end = starts[first - 1] + len(source[starts[first - 1] : starts[last]].rstrip("\r\n"))
            spans.append(Span(_bound_name(node), starts[first - 1], end))
    return spans


def _bound_name(node: ast.stmt) -> str:
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return str(getattr(node, "name", "") or getattr(target, "id", ""))


def _javascript_tests(path: str, source: str, vitest: bool) -> list[Span]:
    """The top-level statements that register tests, or that import the test library."""
    code, spans = source.encode(errors="surrogateescape"), []
    for node in parse_tree(path, code).children:
        head, text = (part.decode(errors="surrogateescape") for part in (code[: node.start_byte], node.text or b""))
        is_test: object = False
        if node.type == "if_statement":
            is_test = VITEST in text or _JS_TEST.search(text)
        elif node.type == "expression_statement":
            is_test = text.startswith(VITEST) or _JS_TEST.match(text)
        elif node.type in ("import_statement", "lexical_declaration", "variable_declaration"):
            is_test = text.rstrip(";!").endswith(VITEST) if vitest else _JS_TEST_LIBRARY.search(text)
        if is_test:
            spans.append(Span(node.type, len(head), len(head) + len(text)))
    return spans
