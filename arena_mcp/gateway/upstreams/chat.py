"""The OpenAI Chat Completions API, with the extensions of OpenRouter, Gemini, Mistral and local servers."""

import json
from dataclasses import dataclass, field
from typing import Any

from arena_mcp.domain.event_data import Channel
from arena_mcp.gateway.conversation.messages import tool_call
from arena_mcp.gateway.errors import Cause, ProviderError, read_error
from arena_mcp.gateway.model import Call, Json, Message, Reply, Usage, mapping, number, objects, text_of
from arena_mcp.gateway.upstreams.options import CallOptions
from arena_mcp.gateway.upstreams.stream_parser import StreamParser, billed_cost, parse

PATH = "/chat/completions"
TAKE_CACHE_KEY = ("openai", "azure", "openrouter")
FAILED = ("error", "network_error")
MALFORMED = "malformed_function_call"


def body(request: Json, messages: list[Message], options: CallOptions) -> Json:
    model = options.model
    marked = bool(request.get("cache_control")) or any(message.cache_control for message in messages)
    routed_claude = model.provider == "openrouter" and model.is_claude
    takes_marks = (routed_claude or request.get("sends_cache_control")) and "cache_control" not in options.refused
    sent = {name: value for name, value in request.items() if name not in ("cache_control", "sends_cache_control")}
    sent |= {
        "model": model.name,
        "messages": _messages(messages, options, marks=bool(takes_marks)),
        "temperature": options.temperature,
        "max_tokens": options.max_tokens,
        "reasoning_effort": options.effort,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    if takes_marks:
        sent["cache_control"] = request.get("cache_control") or (None if marked else {"type": "ephemeral"})
    if model.provider in TAKE_CACHE_KEY or (marked and not takes_marks):
        sent.setdefault("prompt_cache_key", options.cache_key)
    if model.provider == "openrouter" and sent.pop("reasoning_effort"):
        sent["reasoning"] = {"effort": options.effort}
    if model.provider == "embedded":
        sent["cache_prompt"] = True
    return {name: value for name, value in sent.items() if value is not None}


def _messages(messages: list[Message], options: CallOptions, *, marks: bool) -> list[Json]:
    sent: list[Json] = []
    for message in messages:
        if "user after tool" in options.refused and message.role == "user" and sent and sent[-1]["role"] == "tool":
            sent.append({"role": "assistant", "content": "…"})
        sent.append(_message(message, options))
        if marks and message.cache_control and (parts := message.parts):
            sent[-1]["content"] = [*parts[:-1], parts[-1] | {"cache_control": message.cache_control}]
    return sent


def _message(message: Message, options: CallOptions) -> Json:
    sent: Json = {"role": message.role, "content": message.content}
    if message.role == "tool":
        sent["tool_call_id"] = message.call_id
    if message.calls:
        sent["tool_calls"] = [
            tool_call(call.id, call.name, call.arguments) | ({"extra_content": call.extra} if call.extra else {})
            for call in message.calls
        ]
    if message.state and message.state.items:
        sent["reasoning_details"] = message.state.items
    if message.role == "assistant" and "missing reasoning" in options.refused:
        # Servers that require this field reject an empty value.
        sent["reasoning_content"] = (message.state and message.state.reasoning) or " "
    return sent


def _finish_reason(choice: Json) -> str:
    """Gemini adds its own reason after a colon, as in `content_filter: RECITATION`. OpenRouter gives it separately."""
    reasons = [str(choice.get(name) or "") for name in ("finish_reason", "native_finish_reason")]
    if any(MALFORMED in reason.lower() for reason in reasons):
        return MALFORMED
    for reason in reasons:
        if reason in FAILED:
            raise ProviderError(Cause.SERVER_ERROR, f"the reply ended with the finish reason {reason}")
    return reasons[0].partition(":")[0]


@dataclass
class _PartialCall:
    index: Any
    call: Call
    parts: list[str] = field(default_factory=list)
    named_again: bool = False

    @property
    def is_whole(self) -> bool:
        return isinstance(self.call.arguments, dict) or isinstance(parse("".join(self.parts)), dict)


class Parser(StreamParser):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._texts: dict[str, list[str]] = {"text": [], "reasoning": []}
        self._calls: list[_PartialCall] = []
        self._details: list[Json] = []
        self._finish = ""
        self._usage = Usage()
        self._first_usage_chunk = 0

    @property
    def reply(self) -> Reply:
        calls = [Call(p.call.name, p.call.arguments or "".join(p.parts), p.call.id, p.call.extra) for p in self._calls]
        text, reasoning = "".join(self._texts["text"]), "".join(self._texts["reasoning"])
        return Reply(text, reasoning, calls, "length" if self._too_long else self._finish, self._usage, self._details)

    def end(self) -> None:
        super().end()
        if self._finish == MALFORMED:
            raise ProviderError(Cause.MALFORMED_CALL, "the provider rejected it as malformed")

    @property
    def _is_complete(self) -> bool:
        """Usage that comes only with the last chunk also ends a reply. A running total does not."""
        ends_with_usage = self._first_usage_chunk == self._chunks > 1
        return self.done or bool(self._finish) or self._calls_are_whole or ends_with_usage

    @property
    def _calls_are_whole(self) -> bool:
        """An empty object does not count, because some servers start every call with one."""
        return bool(self._calls) and all(p.is_whole for p in self._calls) and self._calls[-1].parts != ["{}"]

    def _take_whole(self, body: Json) -> None:
        if "choices" not in body:
            raise read_error(200, body)
        self._take_chunk(body)

    def _take_chunk(self, chunk: Json) -> None:
        self._take_usage(mapping(chunk.get("usage") or mapping(chunk.get("x_groq")).get("usage")))
        if chunk.get("error") or chunk.get("object") == "error":
            raise read_error(200, chunk)
        for choice in objects(chunk.get("choices"))[:1]:
            if choice.get("error"):
                raise read_error(200, choice["error"])
            finish = _finish_reason(choice)
            if "delta" in choice and (choice["delta"] or self._size or not choice.get("message")):
                self._take_message(mapping(choice["delta"]), whole=False)
            else:
                self._take_message(mapping(choice.get("message")), whole=True)
            self._finish = self._finish if self._finish == MALFORMED else finish or self._finish

    def _take_usage(self, usage: Json) -> None:
        """The latest non-zero figures are kept, because some servers send a running total with every chunk."""
        if not usage:
            return
        read, written = mapping(usage.get("prompt_tokens_details")), mapping(usage.get("completion_tokens_details"))
        prompt = number(usage.get("prompt_tokens") or usage.get("input_tokens"))
        completion = number(usage.get("completion_tokens") or usage.get("output_tokens"))
        # Gemini and xAI bill for thinking, but count it only in the total.
        apart = max(0, number(usage.get("total_tokens")) - prompt - completion) if prompt else 0
        cost, last = billed_cost(usage), self._usage
        self._usage = Usage(
            prompt=prompt or last.prompt,
            completion=completion + apart or last.completion,
            cached=number(read.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")) or last.cached,
            cache_write=number(read.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"))
            or last.cache_write,
            reasoning=number(written.get("reasoning_tokens") or usage.get("reasoning_tokens"))
            or apart
            or last.reasoning,
            reasoning_apart=bool(apart) or last.reasoning_apart,
            cost=last.cost if cost is None else cost,
        )
        if completion:
            self._first_usage_chunk = self._first_usage_chunk or self._chunks

    def _take_details(self, details: list[Json], *, whole: bool) -> None:
        """OpenRouter streams one entry of `reasoning_details` in fragments, and a signature ends the entry."""
        for detail in details:
            last = self._details[-1] if self._details and not whole else {}
            field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(str(detail.get("type")))
            same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
            if field and same and not last.get("signature"):
                text = f"{last.get(field) or ''}{detail.get(field) or ''}"
                last |= {key: value for key, value in detail.items() if value} | {field: text}
            else:
                self._details.append(dict(detail))

    def _take_message(self, message: Json, *, whole: bool) -> None:
        self._write("reasoning", text_of(message.get("reasoning_content") or message.get("reasoning")))
        for part in objects(message.get("content")):
            self._write("reasoning", text_of(part.get("thinking")))
        self._take_details(objects(message.get("reasoning_details")), whole=whole)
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
        self._texts.get(channel, []).append(text)
        super()._write(channel, text)
