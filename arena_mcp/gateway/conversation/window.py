"""Keeps a conversation within the model's context window."""

import json
import math
from collections.abc import Callable
from itertools import takewhile

from arena_mcp.domain.text import clip
from arena_mcp.gateway.conversation.messages import message_size, tool_call
from arena_mcp.gateway.model import Json, text_of
from arena_mcp.gateway.upstreams.stream_parser import parse

TOKENS_PER_CHARACTER = 0.25
REPLY_TOKENS = 4096
OLD_CHARS = 200
LATEST_CHARS = 2000
DROPPED = "\n\n[Earlier steps were left out to fit the context window.]"


class Window:
    """One lane's knowledge of its model's context window and of the number of tokens per character."""

    def __init__(self, tokens: int | None) -> None:
        self.tokens = tokens
        self._rate = TOKENS_PER_CHARACTER
        self._last = 0, 0
        self._refused: int | None = None

    def estimate(self, characters: int) -> int:
        return math.ceil(characters * self._rate)

    def expect(self, characters: int) -> int:
        """The estimate for budgets. Servers add hidden text, so a longer prompt costs at least as much as the last."""
        return max(self.estimate(characters), self._last[1] if characters >= self._last[0] else 0)

    def calibrate(self, characters: int, tokens: int) -> None:
        self._last = characters, tokens
        self._rate = min(max(tokens / characters, 0.15), 1.0)

    def overflowed(self, characters: int, window: int | None, needed: int | None) -> None:
        self.tokens = window or self.tokens
        if needed:
            self.calibrate(characters, needed)
        if not self.tokens:
            self._refused = min(characters, self._refused or characters)

    def excess(self, characters: int, fixed: int) -> int:
        """How many characters to remove to leave space for a reply. `fixed` of them are instructions and tools.

        The result grows in steps, so that the start of the prompt stays the same, and cached, for several calls.
        """
        if self.tokens:
            free = self.tokens / self._rate - fixed
            max_chars = free - min(free / 5, REPLY_TOKENS / self._rate)
        elif self._refused:
            max_chars = (self._refused - fixed) * 0.9
        else:
            return 0
        step = max(max_chars / 8, OLD_CHARS)
        return int(max(0, math.ceil((characters - fixed - max_chars) / step)) * step)

    def max_reply_tokens(self, characters: int) -> int | None:
        """Some servers refuse a request whose prompt and `max_tokens` together exceed the context window."""
        return self.tokens and max(self.tokens - int(self.estimate(characters) * 1.1), self.tokens // 16, 1)


def compact(messages: list[Json], excess: int) -> list[Json]:
    """Removes about `excess` characters, least useful first. A call and its result are kept or removed together."""
    kept = list(messages)
    replies = [at for at, message in enumerate(kept) if message["role"] == "assistant"]
    first, latest = (replies[0], replies[-1]) if replies else (len(kept), len(kept))
    excess = _shorten(kept, range(first, latest), excess, lambda size, excess: OLD_CHARS)
    excess = _shorten(kept, range(latest, len(kept)), excess, _down_to(4 * LATEST_CHARS))
    until = first
    for following in replies[1:]:
        if excess > 0:
            excess -= sum(map(message_size, kept[until:following]))
            until = following
    excess = _shorten(kept, range(latest, len(kept)), excess, _down_to(LATEST_CHARS))
    excess = _shorten(kept, range(first), excess, _down_to(LATEST_CHARS))
    _shorten(kept, range(latest, len(kept)), excess, _down_to(OLD_CHARS))
    if until > first > 0 and isinstance(kept[first - 1]["content"], str):
        kept[first - 1] = kept[first - 1] | {"content": kept[first - 1]["content"] + DROPPED}
    # Keep the user's latest instruction, even if the steps around it are removed.
    asked = [message for message in messages[first:until] if message["role"] == "user"][-1:]
    if any(message["role"] == "user" for message in kept[until:]):
        asked = []
    return kept[:first] + [_clipped(message, LATEST_CHARS) for message in asked] + kept[until:]


def cuts_task(messages: list[Json], compacted: list[Json]) -> bool:
    """Whether compaction had to shorten what came before the model's first reply."""
    opening = takewhile(lambda message: message["role"] != "assistant", messages)
    pairs = zip(opening, compacted, strict=False)
    return any(text_of(whole["content"]) not in text_of(kept["content"]) for whole, kept in pairs)


def _down_to(floor: int) -> Callable[[int, int], int]:
    return lambda size, excess: max(floor, size - excess - 100)


def _shorten(messages: list[Json], places: range, excess: int, limit: Callable[[int, int], int]) -> int:
    for at in places:
        if excess > 0 and messages[at]["role"] != "system":
            before = message_size(messages[at])
            floor = LATEST_CHARS if messages[at]["role"] == "user" else 0
            shorter = _clipped(messages[at], max(floor, limit(before, excess)))
            if message_size(shorter) < before:
                messages[at], excess = shorter, excess - before + message_size(shorter)
    return excess


def _clipped(message: Json, limit: int) -> Json:
    shorter = message | ({"content": clip(message["content"], limit)} if isinstance(message["content"], str) else {})
    if "tool_calls" in message:
        shorter["tool_calls"] = [_clipped_call(call, limit) for call in message["tool_calls"]]
    return shorter


def _clipped_call(call: Json, limit: int) -> Json:
    """Clips each value separately, because servers refuse a history whose arguments are not valid JSON."""
    function = call["function"]
    if len(function["arguments"]) <= limit or not isinstance(arguments := parse(function["arguments"]), dict):
        return call
    clipped = {name: clip(value, limit) if isinstance(value, str) else value for name, value in arguments.items()}
    return tool_call(call["id"], function["name"], json.dumps(clipped, ensure_ascii=False))
