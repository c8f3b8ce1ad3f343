"""Removes API keys from text that a server sends back."""

from collections.abc import Collection
from typing import Any

MASK = "[key]"


def redact(text: str, secrets: Collection[str]) -> str:
    """Also joins surrogate pairs that were split between chunks, because databases reject lone surrogates."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def redact_json(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, dict):
        return {redact(name, secrets): redact_json(item, secrets) for name, item in value.items()}
    if isinstance(value, list):
        return [redact_json(item, secrets) for item in value]
    return redact_last(value, secrets) if isinstance(value, str) else value


def unfinished(text: str, words: Collection[str]) -> int:
    """The number of trailing characters that could be the start of one of `words`."""
    longest = 0
    for word in words:
        at = text.find(word[0], max(0, len(text) - len(word) + 1))
        while at >= 0 and not word.startswith(text[at:]):
            at = text.find(word[0], at + 1)
        if at >= 0:
            longest = max(longest, len(text) - at)
    return longest


def redact_last(text: str, secrets: Collection[str]) -> str:
    """Like `redact`, for text that may have been cut off in the middle of a key."""
    text = redact(text, secrets)
    begun = unfinished(text, secrets)
    return text[:-begun] + MASK if begun >= 8 else text
