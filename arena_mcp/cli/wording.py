"""The manager's messages name arguments as MCP does. In the terminal they are flags."""

import re

from arena_mcp.domain.requests import Commands, Limits

_NAMES = [*Commands.model_fields, *Limits.model_fields, "count", "seed", "instructions", "tests", "tests_path"]
# Bare words such as "ref" are ordinary English, and pytest's output may name a test `test_command`.
_ARGUMENT = re.compile(
    rf"`({'|'.join(_NAMES)})`|(?<= )({'|'.join(name for name in _NAMES if '_' in name)})(?=[.,]?(?: (?!_)|$))"
)


def with_flags(message: str) -> str:
    """Only the first line is changed, because the others are a command's output."""
    headline, gap, output = message.partition("\n")
    return _ARGUMENT.sub(lambda name: "--" + (name[1] or name[2]).replace("_", "-"), headline) + gap + output
