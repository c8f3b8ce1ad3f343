"""Terminal output. Text from a model, repository or user goes through `plain`, which escapes control characters."""

import json
import sys
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from arena_mcp.domain.text import dollars, printable

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

STYLES = {
    **dict.fromkeys(["solved", "finished", "correct", "passed"], "green"),
    **dict.fromkeys(["failed", "error", "wrong"], "red"),
    **dict.fromkeys(["unscored", "unverified", "cancelled", "unreadable"], "yellow"),
    **dict.fromkeys(["queued", "preparing", "running"], "cyan"),
    "suspect": "magenta",
}


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    UNDECIDED = 3
    INTERRUPTED = 130


def plain(text: object, style: str = "") -> Text:
    return Text(printable(str(text)), style=style)


def word(state: str | None) -> Text:
    """A verdict, state or outcome in its colour."""
    return plain(state or "", STYLES.get(state or "", ""))


def joined(parts: Iterable[Text | str | None], separator: str = " · ") -> Text:
    return Text(separator).join(part if isinstance(part, Text) else plain(part) for part in parts if part)


def show(*parts: RenderableType, console: Console = out) -> None:
    """On a screen, sentences wrap between words. Links and `no_wrap` text get no line break, so they copy whole."""
    for part in parts:
        line = plain(part) if isinstance(part, str) else part
        console.print(line, soft_wrap=isinstance(line, Text) and not _wraps(line, console))


def _wraps(line: Text, console: Console) -> bool:
    return console.is_terminal and not line.no_wrap and all(len(word) < console.width for word in line.plain.split())


def show_error(message: str) -> None:
    show(plain(message, "red"), console=err)


def print_json(result: Any) -> None:
    print(json.dumps(result, indent=2), flush=True)


def print_document(text: str) -> None:
    """Writes the exact text to a pipe or file. On a terminal, control characters are escaped."""
    sys.stdout.flush()
    sys.stdout.buffer.write((printable(text) if sys.stdout.isatty() else text).encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def money(usd: float | None) -> str:
    return "" if usd is None else dollars(usd)
