"""Text as people save it and as models write it."""

import logging
import re
from collections.abc import Collection, Sequence

# It would report an empty file as one that could not be decoded.
logging.getLogger("bs4.dammit").setLevel(logging.ERROR)

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(saved: bytes) -> str:
    """A file that a person wrote, whatever its BOM, line endings or Windows code page."""
    from bs4 import UnicodeDammit  # slow to import, and most commands read no such file

    text = UnicodeDammit(saved, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Spell out the control characters that would otherwise steer a terminal."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def clip(text: str, limit: int) -> str:
    """Keep the start and the end, where commands put what matters."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[len(text) - half :]}"


def one_line(text: str, limit: int = 100) -> str:
    """A long text ends after a whole word, unless that would lose more than half of what fits."""
    line = " ".join(text[: limit * 8].split())
    if len(line) <= limit:
        return line
    last_space = line.rfind(" ", limit // 2, limit)
    return line[: last_space if last_space > 0 else limit - 1] + "…"


def matching(wanted: str, names: Collection[str]) -> set[str]:
    """The name itself if it is there. Otherwise its other spellings, or else every name that it is part of."""
    if wanted.strip() in names:
        return {wanted.strip()}
    part, folded = _folded(wanted), {name: _folded(name) for name in names}
    return {name for name in names if folded[name] == part} or {name for name in names if part in folded[name]}


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "-", name.strip().casefold())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 1 or usd == 0 else f"${usd:.4f}"


def listed(words: Sequence[str], most: int = 4) -> str:
    shown = [*words[: most - 1], f"{len(words) - most + 1} more"] if len(words) > most else list(words)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def inline(text: str) -> str:
    """Text for a Markdown line or table cell, in which it makes no markup, link or mention."""
    return re.sub(r"([\\`*_\[\]<>|#~&])", r"\\\1", " ".join(text.split())).replace("@", "@\u200b")
