"""Levels of reasoning effort, and which of them a model takes."""

import re

# Arena offers five of these. Agents may ask for the others, and models may take only those.
LEVELS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_LEVEL = re.compile(rf"\b({'|'.join(LEVELS)})\b")
_NO_SUCH_PARAMETER = re.compile(
    r"(unsupported|unknown|unrecognized) (request )?(parameter|argument|name|field)|extra (inputs|fields)"
    r"|not support (the )?(parameter|thinking|reasoning|effort param)|property .* is unsupported"
    r"|(effort|reasoning|thinking)\W* is not (supported|enabled)"
)


def nearest(wanted: str | None, refused: frozenset[str]) -> str | None:
    """The closest level that has not been refused. A tie goes to the higher one, and reasoning is never turned off."""
    if wanted not in refused:
        return wanted
    left = [level for level in reversed(LEVELS[1:]) if level not in refused and wanted in LEVELS]
    return min(left, key=lambda level: abs(LEVELS.index(level) - LEVELS.index(str(wanted))), default=None)


def refused_levels(message: str, sent: str) -> frozenset[str]:
    """The levels that an error rules out. It may list the valid ones, name only `sent`, or refuse the parameter."""
    named = set(_LEVEL.findall(message))
    if len(named - {sent}) > 1 or (named - {sent} and "supported values" in message):
        return frozenset(LEVELS) - named | {sent}
    if sent not in named and _NO_SUCH_PARAMETER.search(message):
        return frozenset(LEVELS) | {sent}
    return frozenset({sent})
