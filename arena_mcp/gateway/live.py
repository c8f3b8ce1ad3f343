"""Emits a reply's text while it streams."""

import asyncio
import re
from collections.abc import Collection

from arena_mcp.domain.event_data import Channel, ChunkData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.gateway.redaction import redact, redact_last, unfinished

INTERVAL_SECONDS = 0.05
_TAGS = ("<think>", "</think>")


class LiveText:
    """Batches fragments into `llm_chunk` events. Text that may be the start of an API key or a tag is held back."""

    def __init__(self, emit: Emit, secrets: Collection[str]) -> None:
        self._emit, self._secrets = emit, secrets
        self._pending: dict[Channel, str] = {}
        self._thinking = False
        self._timer: asyncio.TimerHandle | None = None

    def add(self, channel: Channel, text: str) -> None:
        self._pending[channel] = self._pending.get(channel, "") + text
        self._timer = self._timer or asyncio.get_running_loop().call_later(INTERVAL_SECONDS, self._flush)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        for channel, text in self._pending.items():
            self._show(channel, redact_last(text, self._secrets))
        self._pending.clear()

    def _flush(self) -> None:
        self._timer = None
        for channel, text in self._pending.items():
            half_pair = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
            text = redact(text.removesuffix(half_pair), self._secrets)
            ready = len(text) - unfinished(text, (*self._secrets, *_TAGS))
            self._show(channel, text[:ready])
            self._pending[channel] = text[ready:] + half_pair

    def _show(self, channel: Channel, text: str) -> None:
        for part in re.split("(</?think>)", text) if channel == "text" else [text]:
            if channel == "text" and part in _TAGS:
                self._thinking = part == "<think>"
            elif part:
                shown = "reasoning" if self._thinking and channel == "text" else channel
                self._emit(EventType.LLM_CHUNK, part, data=ChunkData(channel=shown))
