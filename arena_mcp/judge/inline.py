"""Tests that live in source files: Rust's `#[cfg(test)]` modules, and doctests."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

_HEAD = re.compile(r"#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub(?:\(\w+\))?\s+)?mod\s+(\w+)\s*\{")
_NOT_CODE = re.compile(r"""//.*|/\*[\s\S]*?\*/|\bb?r(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""")
_RUST_DOCS = re.compile(r"((?:^[ \t]*///.*\n)+)(?=(?:[ \t]*#\[.*\n)*[^(<{;=\n]*?(\w+)\s*[(<{;=:])|(?:^//!.*\n)+", re.M)


class Span(NamedTuple):
    name: str
    start: int
    end: int


def test_modules(source: str) -> list[Span]:
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), source)
    modules: list[Span] = []
    for head in _HEAD.finditer(code):
        depth = 1
        for brace in re.compile("[{}]").finditer(code, head.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                if not modules or modules[-1].end <= head.start():
                    modules.append(Span(head[1], head.start(), brace.end()))
                break
    return modules


def restore_test_modules(before: str, after: str) -> str:
    """The patched source with the original's test modules, and without any that the patch adds."""
    originals = _by_name(before, test_modules(before))
    modules = _numbered(test_modules(after))
    restored = _replaced(after, {module: originals.pop(module.name, "") for module in modules})
    return restored + "".join(f"\n{text}\n" for text in originals.values())


def restore_doctests(path: str, before: str, after: str) -> str:
    """The patched source with the original of each piece of documentation whose examples it changes."""
    find = _rust_docs if path.endswith(".rs") else _docstrings
    originals = _by_name(before, list(find(before)))
    changed = {
        span: originals[span.name]
        for span in _numbered(sorted(find(after), key=lambda span: span.start))
        if _examples(originals.get(span.name, "")) not in ([], _examples(after[span.start : span.end]))
    }
    return _replaced(after, changed)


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


def parse_python(source: str) -> ast.AST | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.encode(errors="surrogateescape"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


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
