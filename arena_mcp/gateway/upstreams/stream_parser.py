"""Parses a reply from a server's bytes, whether or not it is streamed and however it is split."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from arena_mcp.domain.event_data import Channel
from arena_mcp.gateway.errors import Cause, ProviderError, read_error
from arena_mcp.gateway.model import Call, Json, Reply, Usage, mapping, number, objects, text_of

MAX_REPLY_CHARS = 1_000_000
MAX_PENDING_BYTES = 16_000_000


def parse(text: str | bytes) -> Any:
    """The parsed JSON value, or the text itself if it is not JSON."""
    text = text if isinstance(text, str) else text.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return text


@dataclass
class _PartialCall:
    index: Any
    call: Call
    parts: list[str] = field(default_factory=list)
    named_again: bool = False

    @property
    def is_whole(self) -> bool:
        return isinstance(self.call.arguments, dict) or isinstance(parse("".join(self.parts)), dict)


class StreamParser:
    def __init__(self, show: Callable[[Channel, str], None] = lambda channel, text: None) -> None:
        self.done = False
        self._show = show
        self._line = bytearray()
        self._stray = io.StringIO()
        self._event = ""
        self._chunks = self._size = 0
        self._texts: dict[str, list[str]] = {"text": [], "reasoning": []}
        self._calls: list[_PartialCall] = []
        self._finish = ""
        self._usage = Usage()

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
            self._take_whole(parse(self._stray.getvalue()))
        elif not self._chunks:
            raise ProviderError(Cause.EMPTY_STREAM)
        elif not (self.done or self._finish or self._calls_are_whole):
            raise ProviderError(Cause.DROPPED, "the reply stopped halfway")

    @property
    def reply(self) -> Reply:
        """What has arrived so far."""
        calls = [Call(p.call.name, p.call.arguments or "".join(p.parts), p.call.id, p.call.extra) for p in self._calls]
        text, reasoning = "".join(self._texts["text"]), "".join(self._texts["reasoning"])
        return Reply(text, reasoning, calls, self._finish, self._usage)

    @property
    def _calls_are_whole(self) -> bool:
        """An empty object does not count, because some servers start every call with one."""
        return bool(self._calls) and all(p.is_whole for p in self._calls) and self._calls[-1].parts != ["{}"]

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
            self._take_chunk(chunk)

    def _take_whole(self, body: Any) -> None:
        if not isinstance(body, dict):
            cause = Cause.DROPPED if str(body).lstrip().startswith("{") else Cause.WRONG_URL
            raise ProviderError(cause, "its answer is not JSON")
        if "choices" not in body:
            raise read_error(200, body)
        self._take_chunk(body)

    def _take_chunk(self, chunk: Json) -> None:
        self._chunks += 1
        self._take_usage(mapping(chunk.get("usage") or mapping(chunk.get("x_groq")).get("usage")))
        if chunk.get("error") or chunk.get("object") == "error":
            raise read_error(200, chunk)
        for choice in objects(chunk.get("choices"))[:1]:
            if choice.get("error") or choice.get("finish_reason") == "error":
                raise read_error(200, choice.get("error") or "the reply ended in an error")
            if "delta" in choice and (choice["delta"] or self._size or not choice.get("message")):
                self._take_message(mapping(choice["delta"]), whole=False)
            else:
                self._take_message(mapping(choice.get("message")), whole=True)
            self._finish = str(choice.get("finish_reason") or self._finish)
        if self._size > MAX_REPLY_CHARS:
            self.done, self._finish = True, "length"

    def _take_usage(self, usage: Json) -> None:
        """The latest non-zero figures are kept, because some servers send a running total with every chunk."""
        if not usage:
            return
        prompt, completion = (
            mapping(usage.get("prompt_tokens_details")),
            mapping(usage.get("completion_tokens_details")),
        )
        cost, last = usage.get("cost"), self._usage
        self._usage = Usage(
            prompt=number(usage.get("prompt_tokens") or usage.get("input_tokens")) or last.prompt,
            completion=number(usage.get("completion_tokens") or usage.get("output_tokens")) or last.completion,
            cached=number(prompt.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")) or last.cached,
            reasoning=number(completion.get("reasoning_tokens") or usage.get("reasoning_tokens")) or last.reasoning,
            cost=float(cost) if isinstance(cost, int | float) and 0 <= cost < 1e6 else last.cost,
        )

    def _take_message(self, message: Json, *, whole: bool) -> None:
        self._write("reasoning", text_of(message.get("reasoning_content") or message.get("reasoning")))
        self._write("text", text_of(message.get("content") or message.get("refusal")))
        for fragment in objects(message.get("tool_calls")):
            function = mapping(fragment.get("function"))
            name, arguments = str(function.get("name") or ""), function.get("arguments")
            partial = None if whole else self._continued(fragment, name, arguments)
            if partial is None:
                partial = self._begin(fragment, name)
            elif name == partial.call.name:
                partial.named_again = bool(name and partial.parts)
            elif name:
                partial.call.name += name
            partial.call.id = partial.call.id or str(fragment.get("id") or "")
            partial.call.extra = partial.call.extra or mapping(fragment.get("extra_content")) or None
            self._add_arguments(partial, arguments)

    def _begin(self, fragment: Json, name: str) -> _PartialCall:
        last = self._calls[-1] if self._calls else None
        self._calls.append(
            _PartialCall(fragment.get("index"), Call(name or (last.call.name if last and last.named_again else "")))
        )
        self._size += 100
        return self._calls[-1]

    def _continued(self, fragment: Json, name: str, arguments: Any) -> _PartialCall | None:
        """The call that a fragment continues.

        Indexes may be missing or all 0, and ids missing, reused or always new.
        """
        index, id = fragment.get("index"), fragment.get("id")
        candidates = [partial for partial in self._calls if index is None or partial.index == index]
        if not candidates:
            return None
        partial = next((p for p in reversed(candidates) if id and p.call.id == id), candidates[-1])
        if id and partial.call.id not in ("", id) and (name or partial.is_whole) and (name or arguments):
            return None
        opens = isinstance(arguments, dict) or (isinstance(arguments, str) and arguments.lstrip().startswith("{"))
        another = (name and name != partial.call.name) or (opens and (name or partial.named_again))
        return None if another and partial.is_whole else partial

    def _add_arguments(self, partial: _PartialCall, arguments: Any) -> None:
        if isinstance(arguments, str) and arguments:
            # Some servers open a call with an empty object, and stream the real one after it.
            kept = [] if partial.parts == ["{}"] and arguments.startswith("{") else partial.parts
            partial.parts, partial.named_again = kept, False
            partial.parts.append(arguments)
            self._write("tool", arguments)
        elif arguments:
            partial.call.arguments = arguments
            self._write("tool", json.dumps(arguments, ensure_ascii=False))

    def _write(self, channel: Channel, text: str) -> None:
        if text:
            self._size += len(text)
            self._texts.get(channel, []).append(text)
            self._show(channel, text)
