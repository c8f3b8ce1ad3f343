"""Which parts of a file a small model may replace.

Left to write `old_string` freely, such a model miscopies it, swaps it with `new_string`, or replaces only the first
line of a function and so repeats the body.
"""

import re

MAX_FILE_CHARS = 3000
"""The choices become a grammar, which is slow to compile for a longer file."""

_CLOSES_A_BLOCK = re.compile(r"\s*(?:[)\]}]+[;,]?|end)\s*")


def replaceable_parts(text: str) -> list[str]:
    """Each line together with the block indented under it, if that text occurs only once. Nothing for a long file."""
    if len(text) > MAX_FILE_CHARS:
        return []
    lines = text.split("\n")
    blocks = ("\n".join(lines[start : _block_end(lines, start)]).strip() for start in range(len(lines)))
    return [block for block in blocks if block and text.count(block) == 1]


def _block_end(lines: list[str], start: int) -> int:
    if not lines[start].strip():
        return start
    end = start + 1
    while end < len(lines) and (not lines[end].strip() or _indent(lines[end]) > _indent(lines[start])):
        end += 1
    is_closed = (
        end < len(lines) and _indent(lines[end]) == _indent(lines[start]) and _CLOSES_A_BLOCK.fullmatch(lines[end])
    )
    return end + 1 if is_closed else end


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
