"""The Anthropic Messages API."""

import json
import re
from dataclasses import replace
from typing import Any

from arena_mcp.domain.event_data import Channel
from arena_mcp.gateway.conversation.provider_state import rebuild_turn
from arena_mcp.gateway.errors import Cause, ProviderError, read_error
from arena_mcp.gateway.model import Call, Json, Message, Reply, Usage, image_url, mapping, number, objects, text_of
from arena_mcp.gateway.upstreams.options import CallOptions
from arena_mcp.gateway.upstreams.stream_parser import StreamParser, billed_cost, parse

PATH = "/messages"
VERSION = "2023-06-01"
# Claude Code opens its system prompt with a line that changes on every call. Only Anthropic's cache ignores it.
BILLING_LINE = "x-anthropic-billing-header:"
# Models from before adaptive thinking take a number of tokens in place of an effort.
THINKING_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 49_152}
TOOL_CHOICES = {"auto": "auto", "required": "any", "none": "none"}
FINISH_REASONS = {
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
    "pause_turn": "pause",
}
CHANNELS: dict[str, Channel] = {"text": "text", "thinking": "reasoning", "partial_json": "tool"}


def body(request: Json, messages: list[Message], options: CallOptions) -> Json:
    schema = mapping(mapping(request.get("response_format")).get("json_schema")).get("schema")
    stop = request.get("stop")
    sent = {
        "system": [block for message in messages if message.role == "system" for block in _blocks(message)],
        "messages": _turns([message for message in messages if message.role != "system"]),
        "tools": [_tool(tool["function"]) for tool in request.get("tools", [])],
        "tool_choice": _tool_choice(request),
        "stop_sequences": [stop] if isinstance(stop, str) else stop,
        "output_config": schema and {"format": {"type": "json_schema", "schema": schema}},
        "cache_control": request.get("cache_control"),
    }
    return forward({name: value for name, value in sent.items() if value}, [], replace(options, replaces_effort=True))


def forward(request: Json, added: list[Message], options: CallOptions) -> Json:
    """Applies the run's model, limits and effort to a request that is already in this API."""
    sent = {name: value for name, value in request.items() if name not in ("temperature", "top_p", "top_k")}
    sent |= {"model": options.model.name, "max_tokens": options.max_tokens, "stream": True}
    sent["messages"] = objects(request.get("messages")) + _turns(added)
    # Current Claude models take no temperature, and earlier ones take none while they think.
    if not options.model.is_claude:
        sent |= {} if options.temperature is None else {"temperature": options.temperature}
        if system := objects(sent.get("system")):
            sent["system"] = [block for block in system if not text_of([block]).startswith(BILLING_LINE)]
    if options.replaces_effort:
        _set_effort(sent, options)
    _fit_thinking_budget(sent)
    _ask_for_caching(sent, options)
    return sent


def _set_effort(sent: Json, options: CallOptions) -> None:
    effort, own = options.effort, mapping(sent.pop("thinking", None))
    config = {name: value for name, value in mapping(sent.pop("output_config", None)).items() if name != "effort"}
    if effort == "none":
        sent["thinking"] = {"type": "disabled"}
    elif effort and "adaptive thinking" in options.refused:
        sent["thinking"] = {"type": "enabled", "budget_tokens": THINKING_BUDGETS.get(effort, THINKING_BUDGETS["high"])}
    elif effort:
        sent["thinking"] = own if own.get("type") == "adaptive" else {"type": "adaptive", "display": "summarized"}
    if effort and effort != "none" and "effort parameter" not in options.refused:
        config["effort"] = "low" if effort == "minimal" else effort
    sent |= {"output_config": config} if config else {}
    # A system message may change the effort in the middle of a conversation.
    turns = [{name: value for name, value in turn.items() if name != "output_config"} for turn in sent["messages"]]
    sent["messages"] = [turn for turn in turns if turn.get("content") or turn.get("role") != "system"]


def _fit_thinking_budget(sent: Json) -> None:
    """A thinking budget must be at least 1,024 tokens, and less than `max_tokens`."""
    thinking = mapping(sent.get("thinking"))
    if number(thinking.get("budget_tokens")) >= sent["max_tokens"]:
        sent["thinking"] = thinking | {"budget_tokens": sent["max_tokens"] * 3 // 4}
        if sent["thinking"]["budget_tokens"] < THINKING_BUDGETS["minimal"]:
            del sent["thinking"]
    # Clearing old thinking is refused when thinking is off.
    edits = objects(mapping(sent.get("context_management")).get("edits"))
    if edits and mapping(sent.get("thinking")).get("type") in (None, "disabled"):
        kept = [edit for edit in edits if not str(edit.get("type")).startswith("clear_thinking")]
        sent["context_management"] = sent["context_management"] | {"edits": kept}


def _ask_for_caching(sent: Json, options: CallOptions) -> None:
    """Leaves an agent's own cache breakpoints alone, because a request may have only four."""
    contents = [sent.get("tools"), sent.get("system"), *(turn.get("content") for turn in sent["messages"])]
    if any("cache_control" in block for content in contents for block in objects(content)):
        return
    mark = sent.setdefault("cache_control", {"type": "ephemeral"})
    # Some proxies take `cache_control` only on a block.
    if "cache_control" in options.refused and (blocks := objects(contents[-1])):
        last = sent["messages"][-1] | {"content": [*blocks[:-1], blocks[-1] | {"cache_control": mark}]}
        sent["messages"] = [*sent["messages"][:-1], last]


def _tool(function: Json) -> Json:
    schema = {"type": "object", "properties": {}} | mapping(function.get("parameters"))
    return {"name": function["name"], "description": function.get("description") or "", "input_schema": schema}


def _tool_choice(request: Json) -> Json | None:
    given = request.get("tool_choice")
    name = mapping(mapping(given).get("function")).get("name")
    choice: Json = {"type": "tool", "name": name} if name else {"type": TOOL_CHOICES.get(str(given), "auto")}
    if request.get("parallel_tool_calls") is False and choice["type"] != "none":
        return choice | {"disable_parallel_tool_use": True}
    return choice if given else None


def _turns(messages: list[Message]) -> list[Json]:
    """Roles must alternate, and all the results of one turn's calls must be in the next turn."""
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        blocks = _blocks(message)
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        elif blocks:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Message) -> list[Json]:
    if message.role == "assistant":
        rebuilt = rebuild_turn(message, "text", _text, lambda block: block.get("type") == "tool_use", _tool_use)
        blocks = [block for block in rebuilt if block.get("type") != "text" or text_of([block]).strip()]
    else:
        blocks = [_image(image_url(p)) if p.get("type") == "image_url" else _text(p["text"], {}) for p in message.parts]
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": _call_id(message.call_id)}
        blocks = [result | {"content": blocks} if blocks else result]
    if message.cache_control and blocks and "thinking" not in str(blocks[-1].get("type")):
        blocks[-1] = blocks[-1] | {"cache_control": message.cache_control}
    return blocks


def _text(text: str, original: Json) -> Json:
    return {"type": "text", "text": text}


def _tool_use(call: Call, original: Json) -> Json:
    arguments = mapping(parse(call.arguments))
    return original | {"type": "tool_use", "id": _call_id(call.id), "name": call.name, "input": arguments}


def _call_id(given: str) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "_", given)


def _image(url: str) -> Json:
    if inline := re.fullmatch(r"data:([^;,]*)[^,]*,(.*)", url, re.DOTALL):
        return {"type": "image", "source": {"type": "base64", "media_type": inline[1], "data": inline[2]}}
    return {"type": "image", "source": {"type": "url", "url": url}}


class Parser(StreamParser):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._fragments: dict[int, dict[str, list[str]]] = {}

    @property
    def reply(self) -> Reply:
        blocks = [self._block(index) for index in self._blocks]
        calls = [
            Call(str(block.get("name") or ""), _arguments(block), str(block.get("id") or ""))
            for block in blocks
            if block.get("type") == "tool_use"
        ]
        text = "".join(text_of(block.get("text")) for block in blocks if block.get("type") == "text")
        reasoning = "\n\n".join(filter(None, (text_of(block.get("thinking")) for block in blocks)))
        blocks = [_with_input(block) for block in blocks]
        stop = "max_tokens" if self._too_long else str(self._message.get("stop_reason") or "")
        native = self._message | {"content": blocks, "usage": self._usage, "stop_reason": stop}
        return Reply(text, reasoning, calls, FINISH_REASONS.get(stop, stop and "stop"), self._counted(), blocks, native)

    @property
    def _is_complete(self) -> bool:
        return self.done or bool(self._message.get("stop_reason"))

    def _take_whole(self, body: Json) -> None:
        self._check_event(body)
        if "content" not in body:
            raise read_error(200, body)
        self._take_message(body)

    def _take_chunk(self, chunk: Json) -> None:
        self._check_event(chunk)
        index = number(chunk.get("index"))
        match chunk.get("type"):
            case "message_start":
                self._take_message(mapping(chunk.get("message")))
            case "content_block_start":
                self._start_block(index, mapping(chunk.get("content_block")))
            case "content_block_delta" if index in self._blocks:
                self._take_delta(index, mapping(chunk.get("delta")))
            case "message_delta":
                rest = {name: value for name, value in chunk.items() if name not in ("type", "delta")}
                self._take_message(rest | mapping(chunk.get("delta")))
            case "message_stop":
                self.done = True

    def _take_message(self, message: Json) -> None:
        """Counts are cumulative. A later event may leave out those that have not changed, or send them as 0."""
        self._message |= message
        self._usage |= {name: n for name, n in mapping(message.get("usage")).items() if n or name not in self._usage}
        for index, block in enumerate(objects(message.get("content"))):
            self._start_block(index, block)
        if message.get("stop_reason") == "schema_enforcement_failed":
            raise ProviderError(Cause.MALFORMED_CALL, "it did not match its schema")
        if message.get("stop_reason") in ("error", "network_error"):
            raise ProviderError(Cause.SERVER_ERROR, f"the reply ended with the stop reason {message['stop_reason']}")

    def _start_block(self, index: int, block: Json) -> None:
        self._blocks[index], self._fragments[index] = block, {}
        self._size += 100
        for name, channel in CHANNELS.items():
            self._write(channel, text_of(block.get(name)))

    def _take_delta(self, index: int, delta: Json) -> None:
        if citation := delta.get("citation"):
            self._blocks[index]["citations"] = [*objects(self._blocks[index].get("citations")), citation]
        for name, value in delta.items():
            if name != "type" and isinstance(value, str):
                self._fragments[index].setdefault(name, []).append(value)
                if name in CHANNELS:
                    self._write(CHANNELS[name], value)

    def _block(self, index: int) -> Json:
        block = self._blocks[index]
        return block | {n: text_of(block.get(n)) + "".join(parts) for n, parts in self._fragments[index].items()}

    def _counted(self) -> Usage:
        """The provider's own compaction is billed too, but is listed apart from the totals."""
        parts = [self._usage, *(p for p in objects(self._usage.get("iterations")) if p.get("type") == "compaction")]

        def total(name: str, within: str = "") -> int:
            return sum(number((mapping(part.get(within)) if within else part).get(name)) for part in parts)

        cached, written = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
        return Usage(
            prompt=total("input_tokens") + cached + written,
            completion=total("output_tokens"),
            cached=cached,
            cache_write=written,
            long_cache_write=total("ephemeral_1h_input_tokens", "cache_creation"),
            reasoning=total("thinking_tokens", "output_tokens_details"),
            cost=billed_cost(self._usage),
        )


def _arguments(block: Json) -> str:
    return text_of(block.get("partial_json")) or json.dumps(block.get("input") or {}, ensure_ascii=False)


def _with_input(block: Json) -> Json:
    if "partial_json" not in block:
        return block
    whole = {name: value for name, value in block.items() if name != "partial_json"}
    return whole | {"input": mapping(parse(_arguments(block)))}
