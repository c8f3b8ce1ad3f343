"""Tests that live in source files: Rust's unit tests, and doctests."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from arena_mcp.judge.source.syntax import parse_python

_HEAD = re.compile(
    r"(?P<attributes>(?:#\[(?:[^\[\]]|\[[^\[\]]*\])*\]\s*)+)(?:pub(?:\(\w+\))?\s+)?"
    r"(?:mod\s+(?P<module>\w+)\s*[{;]|(?:async\s+)?fn\s+(?P<function>\w+)[^{;]*\{)"
)
_ONLY_IN_TESTS = re.compile(r"#\[cfg\(\s*(?:all\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*?)?\btest\s*[,)]")
_TEST = re.compile(r"#\[(?:\w+::)*(?:test|rstest)\b")
_NOT_CODE = re.compile(r"""//.*|/\*[\s\S]*?\*/|\bb?r(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""")
_RUST_DOCS = re.compile(r"((?:^[ \t]*///.*\n)+)(?=(?:[ \t]*#\[.*\n)*[^(<{;=\n]*?(\w+)\s*[(<{;=:])|(?:^//!.*\n)+", re.M)


class Span(NamedTuple):
    name: str
    start: int
    end: int


def unit_tests(source: str) -> list[Span]:
    """Rust's modules that only tests compile, and its test functions that stand outside any module or macro."""
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), source)
    tests: list[Span] = []
    for head in _HEAD.finditer(code):
        start = head.start()
        if head["module"]:
            wanted = bool(_ONLY_IN_TESTS.search(head["attributes"]))
        else:
            wanted = bool(_TEST.search(head["attributes"])) and code.count("{", 0, start) == code.count("}", 0, start)
        if wanted and (not tests or tests[-1].end <= start) and (end := _end_of(head)):
            name = f"mod {head['module']}" if head["module"] else f"fn {head['function']}"
            tests.append(Span(name, _with_docs(source, start), end))
    return tests


def test_modules(source: str) -> list[Span]:
    """The test modules that have a body and are compiled in every test run."""
    modules = (span for span in unit_tests(source) if span.name.startswith("mod ") and source[span.end - 1] == "}")
    return [span for span in modules if "#[cfg(test)]" in source[span.start : span.end]]


def restore_unit_tests(before: str, after: str) -> str:
    """The patched source with the original's unit tests, and without any that the patch adds."""
    return restore_spans(before, after, unit_tests)


def restore_spans(before: str, after: str, find: Callable[[str], list[Span]]) -> str:
    """Replace what `find` finds in `after` with what it finds in `before`."""
    originals = _by_name(before, find(before))
    restored = _replaced(after, {test: originals.pop(test.name, "") for test in _numbered(find(after))})
    return restored + "".join(f"\n{text}\n" for text in originals.values())


def changes_doctests(before: str, after: str) -> bool:
    return _examples(before) != _examples(after)


def restore_doctests(path: str, before: str, after: str) -> str:
    """The patched source, with the original documentation restored wherever the patch changes an example."""
    if not (examples := _examples(before)):
        return after
    if not path.endswith((".rs", ".py", ".pyx")):
        return after if examples == _examples(after) else before
    find = _rust_docs if path.endswith(".rs") else _docstrings
    originals = _by_name(before, list(find(before)))
    changed = {
        span: originals[span.name]
        for span in _numbered(sorted(find(after), key=lambda span: span.start))
        if _examples(originals.get(span.name, "")) not in ([], _examples(after[span.start : span.end]))
    }
    return _replaced(after, changed)


def _end_of(head: re.Match[str]) -> int | None:
    if head[0].endswith(";"):
        return head.end()
    depth = 1
    for brace in re.compile("[{}]").finditer(head.string, head.end()):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return None


def _with_docs(source: str, start: int) -> int:
    """Extend the span over the item's doc comment, which would not compile without the item."""
    lines = source[:start].split("\n")
    while len(lines) > 1 and not lines[-1].strip() and lines[-2].lstrip().startswith("///"):
        lines[-2:] = [""]
    return len("\n".join(lines))


def _examples(documentation: str) -> list[list[str]]:
    found = re.findall(r"```[\s\S]*?```|>>> [\s\S]*?(?=\n\s*\n|\"\"\"|'''|\Z)", documentation)
    return [example.split() for example in found]


def _rust_docs(source: str) -> Iterator[Span]:
    return (Span(found[2] or "", *found.span()) for found in _RUST_DOCS.finditer(source))


def _docstrings(source: str) -> Iterator[Span]:
    starts = [0, *(newline.end() for newline in re.finditer("\n", source)), len(source)]

    def within(node: ast.AST, name: str) -> Iterator[Span]:
        for child in ast.iter_child_nodes(node):
            owns = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
            yield from within(child, f"{name}.{getattr(child, 'name', '')}" if owns else name)
            if isinstance(child, ast.Expr) and isinstance(getattr(child.value, "value", None), str):
                yield Span(name, starts[child.lineno - 1], starts[child.end_lineno or child.lineno])

    tree = parse_python(source)
    return within(tree, "") if tree else iter(())


def _numbered(spans: list[Span]) -> list[Span]:
    seen: Counter[str] = Counter()
    numbered = []
    for span in spans:
        seen[span.name] += 1
        numbered.append(span._replace(name=f"{span.name} {seen[span.name]}"))
    return numbered


def _by_name(source: str, spans: list[Span]) -> dict[str, str]:
    return {span.name: source[span.start : span.end] for span in _numbered(sorted(spans, key=lambda span: span.start))}


def _replaced(source: str, replacements: dict[Span, str]) -> str:
    for span in sorted(replacements, key=lambda span: -span.start):
        source = source[: span.start] + replacements[span] + source[span.end :]
    return source
