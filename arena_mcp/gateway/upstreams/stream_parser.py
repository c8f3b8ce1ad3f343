"""Parses a reply from a server's bytes, whether or not it is streamed and however it is split."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from arena_mcp.domain.event_data import Channel
from arena_mcp.gateway.errors import Cause, ProviderError, read_error
from arena_mcp.gateway.model import Json, Reply, mapping

MAX_REPLY_CHARS = 1_000_000
MAX_PENDING_BYTES = 16_000_000


def parse(text: str | bytes) -> Any:
    """The parsed JSON value, or the text itself if it is not JSON."""
    text = text if isinstance(text, str) else text.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


def billed_cost(usage: Json) -> float | None:
    """What OpenRouter says a call cost. With the user's own key, `cost` is only its fee. The vendor bills too."""
    fee, vendor = (
        _dollars(usage.get("cost")),
        _dollars(mapping(usage.get("cost_details")).get("upstream_inference_cost")),
    )
    if usage.get("is_byok"):
        return (fee or 0) + vendor if vendor else None
    return fee or vendor or fee


def _dollars(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value < 1e6 else None


class StreamParser(ABC):
    """Splits a body into server-sent events. Each API has a subclass that reads them."""

    def __init__(self, show: Callable[[Channel, str], None] = lambda channel, text: None) -> None:
        self.done = False
        self._show = show
        self._line = bytearray()
        self._stray = io.StringIO()
        self._event = ""
        self._chunks = self._size = 0

    @property
    @abstractmethod
    def reply(self) -> Reply:
        """What has arrived so far."""

    @property
    @abstractmethod
    def _is_complete(self) -> bool: ...

    @abstractmethod
    def _take_chunk(self, chunk: Json) -> None:
        """Reads one event of a stream."""

    @abstractmethod
    def _take_whole(self, body: Json) -> None:
        """Reads a reply that was not streamed."""

    @property
    def has_begun(self) -> bool:
        return bool(self._chunks)

    def feed(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._line += end
            self._take_line()
        self._line += rest
        if len(self._line) + self._stray.tell() > MAX_PENDING_BYTES:
            raise ProviderError(Cause.SERVER_ERROR, "it sent megabytes of data that are not a reply")

    def end(self) -> None:
        """Call at the end of the body. Raises unless it contained a complete reply."""
        self._take_line()
        if not self._chunks and self._stray.getvalue().strip():
            body = parse(self._stray.getvalue())
            if not isinstance(body, dict):
                cause = Cause.DROPPED if str(body).lstrip().startswith("{") else Cause.WRONG_URL
                raise ProviderError(cause, "its answer is not JSON")
            self._take_whole(body)
        elif not self._chunks:
            raise ProviderError(Cause.EMPTY_STREAM)
        elif not (self._is_complete or self._too_long):
            raise ProviderError(Cause.DROPPED, "the reply stopped halfway")

    @property
    def _too_long(self) -> bool:
        return self._size > MAX_REPLY_CHARS

    def _take_line(self) -> None:
        line, self._line = self._line.decode("utf-8-sig", errors="replace"), bytearray()
        name, _, value = line.partition(":")
        if self.done:
            return
        if name == "error" or (name == "data" and self._event == "error"):
            raise read_error(200, parse(value.strip()))
        if name == "data":
            self._take_data(value.strip())
        elif name == "event" or not line.strip():
            self._event = value.strip()
        elif name not in ("", "id", "retry"):
            self._stray.write(line + "\n")

    def _take_data(self, data: str) -> None:
        if data == "[DONE]":
            self.done = True
        elif data:
            chunk = parse(data)
            if not isinstance(chunk, dict):
                raise ProviderError(Cause.DROPPED, "a part of the stream was unreadable")
            self._chunks += 1
            self._take_chunk(chunk)
            self.done |= self._too_long

    def _write(self, channel: Channel, text: str) -> None:
        if text:
            self._size += len(text)
            self._show(channel, text)

    def _check_event(self, event: Json) -> None:
        """For the APIs other than Chat Completions. Some servers answer every route with a chat completion."""
        if "choices" in event:
            raise ProviderError(Cause.WRONG_URL, "it answered with a chat completion")
        if event.get("error") or event.get("type") == "error":
            raise read_error(200, event)
