"""Keeps keys out of whatever a server sends back."""

from collections.abc import Collection

MASK = "[key]"


def redact(text: str, secrets: Collection[str]) -> str:
    """Also mends surrogate pairs that were split between chunks, which no database would store."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def unfinished(text: str, words: Collection[str]) -> int:
    """How many of the last characters could be the start of one of these words."""
    longest = 0
    for word in words:
        at = text.find(word[0], max(0, len(text) - len(word) + 1))
        while at >= 0 and not word.startswith(text[at:]):
            at = text.find(word[0], at + 1)
        if at >= 0:
            longest = max(longest, len(text) - at)
    return longest


def redact_last(text: str, secrets: Collection[str]) -> str:
    """For text that may have been cut off in the middle of a key."""
    text = redact(text, secrets)
    begun = unfinished(text, secrets)
    return text[:-begun] + MASK if begun >= 8 else text
