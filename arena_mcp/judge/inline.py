"""Rust keeps unit tests in the source files, in modules marked `#[cfg(test)]`."""

import re
from typing import NamedTuple

_HEAD = re.compile(r"#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub(?:\(\w+\))?\s+)?mod\s+(\w+)\s*\{")
_NOT_CODE = re.compile(r"""//.*|/\*[\s\S]*?\*/|\bb?r(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.[^']*|[^'\\])'""")


class Module(NamedTuple):
    name: str
    start: int
    end: int


def test_modules(source: str) -> list[Module]:
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), source)
    modules: list[Module] = []
    for head in _HEAD.finditer(code):
        depth = 1
        for brace in re.compile("[{}]").finditer(code, head.end()):
            depth += 1 if brace[0] == "{" else -1
            if depth == 0:
                if not modules or modules[-1].end <= head.start():
                    modules.append(Module(head[1], head.start(), brace.end()))
                break
    return modules


def restore_test_modules(before: str, after: str) -> str:
    """The patched source with the original's test modules, and without any that the patch adds."""
    originals = [(module.name, before[module.start : module.end]) for module in test_modules(before)]
    pieces, position = [], 0
    for module in test_modules(after):
        original = next((entry for entry in originals if entry[0] == module.name), None)
        pieces += [after[position : module.start], original[1] if original else ""]
        position = module.end
        if original:
            originals.remove(original)
    return "".join([*pieces, after[position:], *(f"\n{text}\n" for _, text in originals)])
