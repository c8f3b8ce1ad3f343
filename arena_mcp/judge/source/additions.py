"""A test file as it was, plus the tests that a patch adds to it. Edits to the existing tests stay out."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from arena_mcp.judge.source.syntax import GRAMMARS, parse_tree

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST_CALL = re.compile(rb"(describe|suite|context|it|(\w+\.)?test)\b")
_FOCUSED = re.compile(rb"\b(describe|suite|context|it|test)\.only\b")
_PYTHON_TEST = re.compile(rb"\bdef test")
_END_OF_LINE = re.compile(rb"[ \t]*((#|//)[^\r\n]*)?(?=[\r\n]|\Z)")
_NAMES = ("identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_IMPORTS = ("import_statement", "import_from_statement")
_DECLARATIONS = ("lexical_declaration", "variable_declaration")


@dataclass(frozen=True)
class _Statement:
    node: "Node"
    file: bytes

    @property
    def text(self) -> bytes:
        return _text(self.node)

    @property
    def end(self) -> int:
        """A comment on its last line belongs to it."""
        end = self.node.end_byte - self.text.endswith(b"\r")  # The parser takes that for a part of a comment.
        rest = _END_OF_LINE.match(self.file, end)
        return rest.end() if rest else end

    @cached_property
    def definition(self) -> "Node":
        return self.node.child_by_field_name("definition") or self.node

    @cached_property
    def binds(self) -> set[bytes]:
        node = self.definition
        if node.type in _IMPORTS:  # JavaScript's imports have no `name` fields.
            names = node.children_by_field_name("name")
            return {_text(it.child_by_field_name("alias") or it) for it in names} or _names(node)
        targets = [node] if node.child_by_field_name("name") else node.named_children
        if node.type == "expression_statement":
            return _names(*(it.child_by_field_name("left") for it in targets if _assigns_a_name(it)))
        declares = node.type in _DECLARATIONS or targets == [node]
        return _names(*(it.child_by_field_name("name") for it in targets)) if declares else set()

    @cached_property
    def arguments(self) -> list["Node"]:
        """Of the first JavaScript test that it registers, directly or in a loop. The first is the title."""
        for node in () if self.binds else _walk(self.node):
            function, given = node.child_by_field_name("function"), node.child_by_field_name("arguments")
            has_title = given and given.named_children and "string" in given.named_children[0].type
            if node.type == "call_expression" and given and has_title and _TEST_CALL.match(_text(function)):
                return given.named_children
        return []

    @property
    def is_test(self) -> bool:
        if self.definition.type == "function_definition":
            return any(name.startswith(b"test") for name in self.binds)
        if self.definition.type == "class_definition":
            return bool(_PYTHON_TEST.search(self.text))
        return bool(self.arguments) and not _FOCUSED.search(self.text)

    @property
    def name(self) -> object:
        """What stays the same when the statement is edited."""
        return _text(self.arguments[0]) if self.arguments else self.binds or self.text

    @property
    def body(self) -> "Node | None":
        """The block in which more tests can stand."""
        if self.definition.type == "class_definition":
            return self.definition.child_by_field_name("body")
        body = self.arguments[-1].child_by_field_name("body") if self.arguments else None
        return body if body and body.type == "statement_block" else None

    def widens(self, old: "_Statement") -> bool:
        """Whether this is the old import with more names."""
        imports = self.node.type in _IMPORTS or (self.node.type in _DECLARATIONS and b"require(" in self.text)
        return imports and bool(old.binds) and old.binds < self.binds and _sources(old) == _sources(self)

    def adds_cases_to(self, old: "_Statement") -> bool:
        """Whether this is the old Python test with more rows in its table of parameters."""
        tables = [next((node for node in _walk(it.node) if node.type == "list"), None) for it in (old, self)]
        before, after = tables
        if not (before and after and after.end_byte < self.definition.start_byte):
            return False
        rows = [{_text(row) for row in table.named_children} for table in (before, after)]
        return rows[0] < rows[1] and old.text.replace(_text(before), b"") == self.text.replace(_text(after), b"")


@dataclass(frozen=True)
class _Addition:
    start: int
    end: int
    """The part of the original that `text` replaces, which is empty for a new statement."""
    text: bytes
    uses: set[bytes]
    provides: set[bytes] | None
    """None for a test, which is always taken. Anything else is taken only if a new test needs one of these names."""


def with_additions(path: str, before: str, after: str, needed: Collection[str] = ()) -> str | None:
    """`before` with the new tests of `after`, and the new imports, helpers and fixtures that they use.

    `needed` are names that tests in other files use. Returns None if the file cannot be parsed.
    """
    if PurePosixPath(path).suffix not in GRAMMARS:
        return None
    old, new = (text.encode(errors="surrogateescape") for text in (before, after))
    old_root, new_root = parse_tree(path, old), parse_tree(path, new)
    if old_root.has_error or new_root.has_error:
        return None
    found = list(_additions(_statements(old_root, old), _statements(new_root, new), set()))
    taken = _select(found, {name.encode() for name in needed})
    taken.sort(key=lambda it: (it.start, it.end))
    for addition in reversed(taken):
        old = old[: addition.start] + addition.text + old[addition.end :]
    if _code_lines(old) == _code_lines(new):
        return after if taken else before
    merged = old.decode(errors="surrogateescape")
    return merged if before.strip() or not taken else merged.strip() + "\n"


def _additions(old: list[_Statement], new: list[_Statement], reserved: set[bytes]) -> Iterator[_Addition]:
    """`reserved` are names that the existing tests use, so that defining one would change what they do."""
    reserved = reserved.union(*(statement.binds for statement in old))
    unchanged = {statement.text for statement in new}
    by_text, edited = {it.text: it for it in old}, [it for it in old if it.text not in unchanged]
    anchor: _Statement | None = None
    for previous, statement in zip([None, *new], new, strict=False):
        same = (it for it in edited if it.name == statement.name or statement.widens(it))
        if statement.text in by_text:
            anchor = by_text[statement.text]
        elif original := next(same, None):
            anchor = original
            edited.remove(original)
            yield from _additions_inside(original, statement)
        elif (statement.is_test or statement.binds) and not statement.binds & reserved:
            at, text = _placed(statement, previous, anchor, old)
            provides = None if statement.is_test else {name.partition(b".")[0] for name in statement.binds}
            yield _Addition(at, at, text, _words(statement.text), provides)


def _additions_inside(old: _Statement, new: _Statement) -> Iterator[_Addition]:
    span = (old.node.start_byte, old.node.end_byte)
    if new.widens(old):
        yield _Addition(*span, new.text, set(), new.binds - old.binds)
    elif new.is_test and new.adds_cases_to(old):
        yield _Addition(*span, new.text, _words(new.text), None)
    elif old.body and new.body and (inside := _statements(old.body, old.file)):
        yield from _additions(inside, _statements(new.body, new.file), _names(old.body))


def _placed(
    new: _Statement, previous: _Statement | None, anchor: _Statement | None, old: list[_Statement]
) -> tuple[int, bytes]:
    """Where a new statement goes in the original, and its text with the blank lines and comments above it."""
    if previous and (anchor or not old):
        return anchor.end if anchor else 0, new.file[previous.end : new.end]
    newline = b"\r\n" if b"\r\n" in new.file else b"\n"
    indent = new.file[new.file.rfind(b"\n", 0, new.node.start_byte) + 1 : new.node.start_byte]
    text = new.file[new.node.start_byte : new.end]
    return (old[0].node.start_byte, text + newline + (indent if indent.isspace() else b"")) if old else (0, text)


def _select(found: list[_Addition], needed: set[bytes]) -> list[_Addition]:
    taken: list[_Addition] = []
    while len(more := [it for it in found if it.provides is None or it.provides & needed]) > len(taken):
        taken = more
        needed = needed.union(*(it.uses for it in taken))
    return taken


def _statements(block: "Node", file: bytes) -> list[_Statement]:
    return [_Statement(node, file) for node in block.named_children if node.type != "comment"]


def _sources(statement: _Statement) -> list[bytes]:
    """The modules that an import reads."""
    module = statement.node.child_by_field_name("module_name")
    return [_text(node) for node in _walk(statement.node) if node == module or node.type == "string_fragment"]


def _assigns_a_name(node: "Node") -> bool:
    left = node.child_by_field_name("left")
    return node.type == "assignment" and left is not None and left.type not in ("attribute", "subscript")


def _walk(root: "Node") -> Iterator["Node"]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def _names(*roots: "Node | None") -> set[bytes]:
    return {_text(node) for root in roots if root for node in _walk(root) if node.type in _NAMES}


def _words(text: bytes) -> set[bytes]:
    """Strings count too, since pytest can name a fixture in one."""
    return set(re.findall(rb"[\w$\x80-\xff]+", text))


def _text(node: "Node | None") -> bytes:
    return (node.text if node else None) or b""


def _code_lines(file: bytes) -> list[bytes]:
    return [line.rstrip() for line in file.splitlines() if line.strip()]
