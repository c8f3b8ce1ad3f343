"""Finds small mistakes that a programmer might make, using tree-sitter. Applying one changes no other bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from arena_mcp.judge.source.syntax import parse_tree

if TYPE_CHECKING:
    from tree_sitter import Node


def _both_ways(*pairs: tuple[str, str]) -> dict[str, str]:
    return dict(pairs) | {second: first for first, second in pairs}


SWAPS = {
    "boundary": _both_ways(("<", "<="), (">", ">=")),
    "operator": _both_ways(("+", "-"), ("*", "/"), ("+=", "-="), ("++", "--"), ("<<", ">>")) | {"//": "%", "%": "*"},
    "condition": _both_ways(
        ("==", "!="), ("===", "!=="), ("and", "or"), ("&&", "||"), ("in", "not in"), ("is", "is not")
    ),
}
NAME_SWAPS = _both_ways(("min", "max"), ("any", "all"), ("some", "every"), ("floor", "ceil"))
TRUTH_SWAPS = _both_ways(("True", "False"), ("true", "false"))

# The grammars' names for nodes, Python's and JavaScript's together.
FUNCTIONS = {
    *("function_definition", "lambda", "method_definition", "arrow_function"),
    *("function_declaration", "function_expression", "generator_function", "generator_function_declaration"),
}
UNTOUCHED = {
    *("type", "type_annotation", "type_arguments", "type_alias_declaration", "interface_declaration", "decorator"),
    *("raise_statement", "throw_statement", "assert_statement", "string", "template_string"),
}
"""Nodes that are never mutated, because a bug in them would make a poor challenge."""
OPERATIONS = {
    *("comparison_operator", "binary_operator", "boolean_operator", "augmented_assignment"),
    *("binary_expression", "augmented_assignment_expression", "update_expression"),
}
ARGUMENTS = {"argument_list", "arguments"}
NAMES = {"identifier", "attribute", "member_expression"}
NOT_NUMBERS = {"string", "template_string", "list", "tuple"}
COUNTING = {*OPERATIONS, *ARGUMENTS, "subscript", "slice", "subscript_expression", "assignment", "variable_declarator"}


@dataclass(frozen=True)
class Mutation:
    kind: str
    start: int
    end: int
    replacement: bytes
    line: int
    function: int
    """Where the function around it starts."""

    def apply(self, code: bytes) -> bytes:
        return code[: self.start] + self.replacement + code[self.end :]


_Splice = tuple[str, int, int, bytes]


def find_mutations(path: str, code: bytes) -> list[Mutation]:
    """Inside functions only. A file that does not parse has none."""
    root = parse_tree(path, code)
    found: list[Mutation] = []
    pending: list[tuple[Node, int | None]] = [] if root.has_error else [(root, None)]
    while pending:
        node, function = pending.pop()
        if function is not None:
            edits = _splices(node, python=path.endswith(".py"))
            found += [Mutation(*edit, code.count(b"\n", 0, edit[1]) + 1, function) for edit in edits]
        function = node.start_byte if node.type in FUNCTIONS else function
        pending += [(child, function) for child in node.named_children if child.type not in UNTOUCHED]
    return sorted(found, key=lambda mutation: (mutation.start, mutation.end, mutation.replacement))


def parses(path: str, code: bytes) -> bool:
    return not parse_tree(path, code).has_error


def _splices(node: "Node", *, python: bool) -> Iterator[_Splice]:
    if node.type in OPERATIONS:
        yield from _operators(node, python=python)
    elif node.type in ARGUMENTS:
        yield from _arguments(node)
    elif node.type in ("not_operator", "unary_expression") and node.children[0].type in ("not", "!"):
        if not _text(node).startswith(b"!!") and node.parent and node.parent.type != "unary_expression":
            yield _instead("condition", node, _text(node.children[-1]))
    elif node.type == "if_statement" and (condition := node.child_by_field_name("condition")):
        tested = condition if python else condition.named_children[0]
        if tested.type in (*NAMES, "call", "call_expression"):
            yield _instead("condition", tested, (b"not " if python else b"!") + _text(tested))
    elif node.type in ("true", "false"):
        yield _instead("condition", node, TRUTH_SWAPS[_text(node).decode()].encode())
    elif node.type in ("integer", "number") and _text(node) in (b"0", b"1", b"2"):
        if node.parent and node.parent.type in COUNTING:
            yield _instead("boundary", node, b"%d" % (int(_text(node)) + 1))
    elif node.type in ("call", "call_expression") and (callee := node.child_by_field_name("function")):
        name = callee.child_by_field_name("property") or callee
        if other := NAME_SWAPS.get(_text(name).decode(errors="replace")):
            yield _instead("operator", name, other.encode())


def _operators(node: "Node", *, python: bool) -> Iterator[_Splice]:
    on_text = any(operand.type in NOT_NUMBERS for operand in node.named_children)
    for operator in (child for child in node.children if not child.is_named):
        for kind, swaps in SWAPS.items():
            if operator.type in swaps and not (kind == "operator" and on_text) and (python or operator.type != "in"):
                yield _instead(kind, operator, swaps[operator.type].encode())
    if len(node.children) == 3 and node.children[1].type in ("+", "-") and _text(node.children[2]) == b"1":
        yield _instead("boundary", node, _text(node.children[0]))


def _arguments(node: "Node") -> Iterator[_Splice]:
    """Swap two adjacent arguments, or drop the last keyword argument."""
    arguments = node.named_children
    for first, second in pairwise(arguments):
        between = _text(node)[first.end_byte - node.start_byte : second.start_byte - node.start_byte]
        if first.type in NAMES and second.type in NAMES and _text(first) != _text(second):
            yield "argument", first.start_byte, second.end_byte, _text(second) + between + _text(first)
        elif second.type == "keyword_argument" and second == arguments[-1] and first.type != "comment":
            yield "argument", first.end_byte, second.end_byte, b""


def _instead(kind: str, node: "Node", replacement: bytes) -> _Splice:
    return kind, node.start_byte, node.end_byte, replacement


def _text(node: "Node") -> bytes:
    return node.text or b""
