"""Stand-ins for Anthropic, OpenAI and OpenRouter that enforce the vendors' rules. They take `ModelServer`'s scripts.

    with MessagesServer(fixes("src/add.js", "a - b", "a + b")) as server:
        (home / "config.toml").write_text(server.prices)
        await arena.finish("start_race", {}, env=server.environ)
    assert not server.refusals

A script always sees a Chat Completions request. `requests` holds the bodies as they arrived. Every reply has signed or
encrypted reasoning, which must come back unchanged. Each server has a prompt cache and keeps its own bill.
"""

import hashlib
import itertools
import json
from dataclasses import dataclass

from tests.support.model_server import ModelServer, Raw, Reply, does_nothing, error

PRICE = {"input": 3, "output": 15, "cached": 0.3, "cache_write": 3.75}
KEY = "sk-strict-0123456789abcdef"
# Ids have a constant length, so that the size of a reply does not depend on earlier tests.
_ids = itertools.count(10**8)


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


def sign(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def unmarked(block):
    return {name: value for name, value in block.items() if name != "cache_control"}


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_in(content):
    return "\n\n".join(block["text"] for block in blocks_of(content) if "text" in block)


def tools_in(holder):
    """The tools of a Responses request. Codex also puts them in input items and in namespaces."""
    nested = [
        tool
        for part in (*holder.get("tools", []), *holder.get("input", []))
        if "tools" in part
        for tool in tools_in(part)
    ]
    return [tool for tool in holder.get("tools", []) if "tools" not in tool] + nested


def chat_call(id, name, arguments):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def chat_tool(name, parameters):
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def event(type, **fields):
    return f"event: {type}\ndata: {json.dumps({'type': type, **fields})}\n\n"


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


@dataclass
class Bill:
    prompt: int
    cached: int
    written: int
    completion: int
    reasoning: int

    @property
    def cost(self):
        plain = self.prompt - self.cached - self.written
        tokens = {"input": plain, "output": self.completion, "cached": self.cached, "cache_write": self.written}
        return sum(count * PRICE[kind] for kind, count in tokens.items()) / 1e6


class StrictServer(ModelServer):
    provider = model = route = None

    def __init__(self, script=does_nothing, *, models=None, efforts=None, thinking_tokens=200, pages=None, **options):
        """`efforts` lists the levels that the model takes. Each reply reasons for `thinking_tokens`."""
        pages = {self.route: self._handle} | (pages or {})
        super().__init__(script, models=models or [self.model], pages=pages, **{"key": KEY} | options)
        self.efforts, self.thinking_tokens = (
            efforts or ["none", "low", "medium", "high", "xhigh", "max"],
            thinking_tokens,
        )
        self.refusals = []
        """The message of each 400."""
        self.bills = []
        self.issued = {}
        """The reasoning that must come back, by the call or text that followed it."""
        self._cache = set()

    @property
    def environ(self):
        values = {"BASE_URL": self.url, "API_KEY": self.key, "MODEL": super().environ["CUSTOM_MODEL"]}
        return {"AI_PROVIDER": self.provider} | {f"{self.provider.upper()}_{k}": v for k, v in values.items()}

    @property
    def prices(self):
        """What config.toml needs to price this server's model."""
        rates = "".join(f"{kind} = {rate}\n" for kind, rate in PRICE.items())
        return f'[prices."{self.provider}:{super().environ["CUSTOM_MODEL"]}"]\n{rates}'

    def total(self, field):
        return sum(getattr(bill, field) for bill in self.bills)

    @property
    def cost(self):
        return self.total("cost")

    def _handle(self, request):
        with self.lock:
            self.requests.append(request)
            self.calls += 1
        try:
            segments = self.check(request)
        except Refused as refusal:
            self.refusals.append(str(refusal))
            return error(400, str(refusal), type="invalid_request_error")
        reply = self.script(self.as_chat(request))
        reply = Reply(reply) if isinstance(reply, str) else reply
        if isinstance(reply, Raw):
            return reply
        self.closing.wait(None if reply.hang else reply.delay)
        calls = [(name, given if isinstance(given, str) else json.dumps(given)) for name, given in reply.calls]
        reply = Reply(**vars(reply) | {"calls": calls, "reasoning": reply.reasoning or "Let me think."})
        bill = self._bill(request, segments, reply)
        sent = self.render(request, segments, reply, bill)
        sent = reply.mangle(sent) if reply.mangle else sent
        return sent if isinstance(sent, Raw) else Raw(sent)

    def _bill(self, request, segments, reply):
        """Cuts a reply that is over the request's limit. Reasoning that is sent back counts as part of the prompt."""
        sizes = [len(json.dumps(s)) // 4 + self.thinking_tokens * self.is_reasoning(s) for s in segments]
        prefixes = list(itertools.accumulate(segments, sign, initial=request["model"]))[1:]
        reasoning = self.thinking_tokens if self.effort(request) != "none" else 0
        completion = reasoning + len((reply.text or "") + "".join(given for _, given in reply.calls)) // 4 + 1
        limit = request.get("max_tokens") or request.get("max_output_tokens")
        if limit and completion > limit:
            reply.text, reply.calls, reply.finish = None, [], "length"
            completion, reasoning = limit, min(reasoning, limit)
        with self.lock:
            cached = written = 0
            if self.caches(request):
                cached = sum(size for size, prefix in zip(sizes, prefixes, strict=True) if prefix in self._cache)
                written = sum(sizes) - cached
                self._cache.update(prefixes)
            self.bills.append(bill := Bill(sum(sizes), cached, written, completion, reasoning))
            self.prompt_tokens += bill.prompt
            self.completion_tokens += bill.completion
        return bill

    def caches(self, request):
        return '"cache_control"' in json.dumps(request)

    def check_effort(self, request):
        effort, levels = self.effort(request), ", ".join(map(repr, self.efforts))
        message = f"Unsupported value: the effort '{effort}' is not supported with this model."
        require(effort in (None, *self.efforts), f"{message} Supported values are: {levels}.")


class MessagesServer(StrictServer):
    """Thinking is signed for everything before it, so it is refused after any edit to the conversation."""

    provider, model, route = "anthropic", "claude-sonnet-5-5", "/v1/messages"
    STOP_REASONS = {"length": "max_tokens", "stop": "end_turn", "tool_calls": "tool_use"}

    def effort(self, request):
        disabled = request.get("thinking", {}).get("type") == "disabled"
        return "none" if disabled else request.get("output_config", {}).get("effort")

    def is_reasoning(self, segment):
        return segment[1].get("type") == "thinking"

    def check(self, request):
        require(request.get("max_tokens"), "max_tokens: Field required")
        require("temperature" not in request, "`temperature` is deprecated for this model.")
        require(json.dumps(request).count('"cache_control":') <= 4, "A maximum of 4 cache breakpoints may be provided.")
        require(request["messages"][0]["role"] == "user", "messages.0: the first message must be the user's")
        self.check_effort(request)
        segments = [("tool", unmarked(tool)) for tool in request.get("tools", [])]
        system = [b for b in blocks_of(request.get("system")) if not b["text"].startswith("x-anthropic-billing")]
        segments += [("system", unmarked(block)) for block in system]
        unanswered = set()
        for message in request["messages"]:
            blocks = [unmarked(block) for block in blocks_of(message.get("content"))]
            require(blocks or message["role"] == "system", "messages: content must not be empty")
            results = {block["tool_use_id"] for block in blocks if block["type"] == "tool_result"}
            require(results == unanswered, "each `tool_use` needs a `tool_result` in the next message")
            unanswered = {block["id"] for block in blocks if block["type"] == "tool_use"}
            before = sign(segments)
            for block in blocks:
                needed = self.issued.get((before, block.get("id") or block.get("text")), [])
                require(blocks[: len(needed)] == needed, "messages: an assistant turn has lost its signed blocks")
                self._check_block(block, segments)
                segments.append((message["role"], block))
        return segments

    def _check_block(self, block, segments):
        require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
        if block["type"] == "thinking":
            valid = block.get("signature") == sign(segments, block["thinking"])
            require(valid, "Invalid `signature` in `thinking` block")
        if block["type"] == "redacted_thinking":
            require(block["data"] == sign(segments[-1]), "Invalid `data` in `redacted_thinking` block")

    def as_chat(self, request):
        messages = [{"role": "system", "content": text_in(request["system"])}] if request.get("system") else []
        for message in request["messages"]:
            blocks = blocks_of(message.get("content"))
            for block in blocks:
                if block["type"] == "tool_result":
                    result = text_in(block.get("content"))
                    messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": result})
            calls = [chat_call(b["id"], b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"]
            if calls or text_in(blocks):
                messages.append({"role": message["role"], "content": text_in(blocks), "tool_calls": calls})
        tools = [chat_tool(tool["name"], tool.get("input_schema")) for tool in request.get("tools", [])]
        return {"model": request["model"], "messages": messages, "tools": tools}

    def render(self, request, segments, reply, bill):
        thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": sign(segments, reply.reasoning)}
        signed = [thinking, {"type": "redacted_thinking", "data": sign(("assistant", thinking))}] * bool(bill.reasoning)
        said = [{"type": "text", "text": reply.text}] if reply.text else []
        said += [{"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": n, "input": a} for n, a in reply.calls]
        self.issued |= {(sign(segments), block.get("id") or block["text"]): signed for block in said}
        usage = {
            "input_tokens": bill.prompt - bill.cached - bill.written,
            "cache_read_input_tokens": bill.cached,
            "cache_creation_input_tokens": bill.written,
        }
        written = {"output_tokens": bill.completion, "output_tokens_details": {"thinking_tokens": bill.reasoning}}
        finish = reply.finish or ("tool_calls" if reply.calls else "stop")
        ending = {"stop_reason": self.STOP_REASONS.get(finish, finish), "stop_sequence": None}
        head = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": request["model"]}
        if not (request.get("stream") and self.streams):
            said = [block | {"input": json.loads(block["input"])} if "input" in block else block for block in said]
            return head | ending | {"content": signed + said, "usage": usage | written}
        opening = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        events = [event("message_start", message=opening), event("ping")]
        for index, block in enumerate(signed + said):
            events += self._block_events(index, block)
        return [*events, event("message_delta", delta=ending, usage=written), event("message_stop")]

    def _block_events(self, index, block):
        empty = {
            name: {} if name == "input" else "" for name in ("text", "thinking", "signature", "input") if name in block
        }
        yield event("content_block_start", index=index, content_block=block | empty)
        for name in empty:
            kind, field = ("input_json", "partial_json") if name == "input" else (name, name)
            for piece in [block[name]] if name == "signature" else halves(block[name]):
                yield event("content_block_delta", index=index, delta={"type": f"{kind}_delta", field: piece})
        yield event("content_block_stop", index=index)


class ResponsesServer(StrictServer):
    """Like OpenAI's newest models, it refuses Chat Completions."""

    provider, model, route = "openai", "gpt-5.6", "/v1/responses"

    def __init__(self, *args, **options):
        refusal = error(400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses instead.")
        super().__init__(*args, **{"pages": {"/v1/chat/completions": refusal}} | options)
        self.phases = {}

    def effort(self, request):
        return (request.get("reasoning") or {}).get("effort")

    def is_reasoning(self, segment):
        return segment.get("type") == "reasoning"

    def caches(self, request):
        return True

    def check(self, request):
        require(request.get("store") is False, "This organization retains no data, so responses cannot be kept.")
        require("temperature" not in request, "Unsupported parameter: 'temperature' is not supported with this model.")
        require(request.get("max_output_tokens", 16) >= 16, "Invalid 'max_output_tokens': integer below minimum value.")
        functions = [tool for tool in request.get("tools", []) if tool["type"] == "function"]
        require(all("strict" in tool for tool in functions), "Missing required parameter: 'tools[0].strict'.")
        self.check_effort(request)
        items = request["input"]
        ids = [item["id"] for item in items if item.get("id")]
        require(len(ids) == len(set(ids)), "Duplicate item found.")
        asked, answered = ({i["call_id"] for i in items if i.get("type", "").endswith(e)} for e in ("_call", "_output"))
        require(asked == answered, "No tool output found for a function call.")
        latest = None
        for item in items:
            if item.get("type") == "reasoning":
                latest = item.get("encrypted_content")
                require(latest in self.issued.values(), "The encrypted content for an item could not be verified.")
            elif item.get("role") == "assistant" and (phase := self.phases.get(text_in(item["content"]))):
                require(item.get("phase") == phase, "An assistant message has lost its phase.")
                require(latest or not self.issued, "A message was provided without the item that precedes it.")
            elif item.get("type", "").endswith("_call"):
                require(self.issued.get(item["call_id"], latest) == latest, "A call lacks the item that precedes it.")
            elif item.get("role") != "assistant":
                latest = None
        return [*request.get("tools", []), {"instructions": request.get("instructions")}, *items]

    def as_chat(self, request):
        messages = [{"role": "system", "content": request["instructions"]}] if request.get("instructions") else []
        for item in request["input"]:
            kind = item.get("type", "message")
            if kind == "message":
                messages.append({"role": item["role"], "content": text_in(item["content"])})
            elif kind.endswith("_call"):
                if messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                arguments = item.get("arguments") or json.dumps({"input": item.get("input")})
                messages[-1].setdefault("tool_calls", []).append(chat_call(item["call_id"], item["name"], arguments))
            elif kind.endswith("_output"):
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": text_in(item["output"])})
        tools = [chat_tool(tool["name"], tool.get("parameters")) for tool in tools_in(request) if "name" in tool]
        return {"model": request["model"], "messages": messages, "tools": tools}

    def render(self, request, segments, reply, bill):
        output = self._output(request, reply, bill)
        usage = {
            "input_tokens": bill.prompt,
            "input_tokens_details": {"cached_tokens": bill.cached, "cache_write_tokens": bill.written},
            "output_tokens": bill.completion,
            "output_tokens_details": {"reasoning_tokens": bill.reasoning},
            "total_tokens": bill.prompt + bill.completion,
        }
        reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(reply.finish)
        head = {"id": f"resp_{next(_ids)}", "object": "response", "created_at": 0, "model": request["model"]}
        response = head | {"status": "incomplete" if reason else "completed", "output": output, "usage": usage}
        response |= {"error": None, "incomplete_details": reason and {"reason": reason}}
        if not (request.get("stream") and self.streams):
            return response
        events = [event("response.created", response=head | {"status": "in_progress", "output": []})]
        for index, item in enumerate(output):
            events += self._item_events(index, item)
        return [*events, event(f"response.{response['status']}", response=response)]

    def _output(self, request, reply, bill):
        number, output = next(_ids), []
        if bill.reasoning:
            summary = [{"type": "summary_text", "text": reply.reasoning}]
            output.append({"id": f"rs_{number}", "type": "reasoning", "summary": summary})
            output[0]["encrypted_content"] = self.issued[number] = sign(number)
        if reply.text:
            phase = self.phases[reply.text] = "commentary" if reply.calls else "final_answer"
            content = [{"type": "output_text", "text": reply.text, "annotations": []}]
            message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "status": "completed"}
            output.append(message | {"phase": phase, "content": content})
        custom = [tool["name"] for tool in tools_in(request) if tool["type"] == "custom"]
        for name, arguments in reply.calls:
            made = {"id": f"fc_{next(_ids)}", "call_id": f"call_{next(_ids)}", "name": name, "status": "completed"}
            if name in custom:
                output.append(made | {"type": "custom_tool_call", "input": json.loads(arguments)["input"]})
            else:
                output.append(made | {"type": "function_call", "arguments": arguments})
            self.issued |= {made["call_id"]: sign(number)} if bill.reasoning else {}
        return output

    def _item_events(self, index, item):
        # As at OpenAI, the encrypted content is not complete until the item is done.
        begun = item | ({"encrypted_content": "partial"} if item["type"] == "reasoning" else {})
        yield event("response.output_item.added", output_index=index, item=begun)
        topic, text = {
            "reasoning": ("reasoning_summary_text", text_in(item.get("summary"))),
            "message": ("output_text", text_in(item.get("content"))),
            "function_call": ("function_call_arguments", item.get("arguments")),
            "custom_tool_call": ("custom_tool_call_input", item.get("input")),
        }[item["type"]]
        for piece in halves(text):
            yield event(f"response.{topic}.delta", output_index=index, item_id=item["id"], delta=piece)
        yield event("response.output_item.done", output_index=index, item=item)


class OpenRouterServer(StrictServer):
    """It lists its prices and reports each call's cost. With `own_key`, the vendor bills the user directly."""

    provider, model, route = "openrouter", "anthropic/claude-stand-in", "/v1/chat/completions"
    prices = ""

    def __init__(self, *args, model=model, own_key=False, **options):
        names = {
            "prompt": "input",
            "completion": "output",
            "input_cache_read": "cached",
            "input_cache_write": "cache_write",
        }
        pricing = {name: str(PRICE[kind] / 1e6) for name, kind in names.items()}
        super().__init__(*args, **{"models": [{"id": model, "pricing": pricing}]} | options)
        self.own_key = own_key

    def effort(self, request):
        return request.get("reasoning", {}).get("effort")

    def is_reasoning(self, segment):
        return bool(segment.get("reasoning_details"))

    def check(self, request):
        self.check_effort(request)
        for message in request["messages"]:
            for made in message.get("tool_calls") or []:
                details = message.get("reasoning_details")
                require(
                    self.issued.get(made["id"], details) == details, "Function call is missing a thought_signature."
                )
        messages = [message | {"content": text_in(message["content"])} for message in request["messages"]]
        return [*request.get("tools", []), *messages]

    def as_chat(self, request):
        return request

    def render(self, request, segments, reply, bill):
        number = next(_ids)
        thought = {"type": "reasoning.text", "index": 0, "format": "anthropic-claude-v1"}
        encrypted = {"type": "reasoning.encrypted", "index": 1, "data": sign(number)}
        details = [thought | {"text": reply.reasoning, "signature": sign(number, "text")}, encrypted] * bool(
            bill.reasoning
        )
        calls = [chat_call(f"tool_{next(_ids)}", name, arguments) for name, arguments in reply.calls]
        self.issued |= {made["id"]: details or None for made in calls}
        usage = {
            "prompt_tokens": bill.prompt,
            "completion_tokens": bill.completion,
            "total_tokens": bill.prompt + bill.completion,
            "prompt_tokens_details": {"cached_tokens": bill.cached, "cache_write_tokens": bill.written},
            "completion_tokens_details": {"reasoning_tokens": bill.reasoning},
            "cost": 0 if self.own_key else bill.cost,
            "is_byok": self.own_key,
            "cost_details": {"upstream_inference_cost": bill.cost},
        }
        finish = reply.finish or ("tool_calls" if calls else "stop")
        if not (request.get("stream") and self.streams):
            message = {"content": reply.text, "reasoning_details": details, "tool_calls": calls}
            message |= {"reasoning": reply.reasoning} if details else {}
            return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}
        deltas = []
        if details:
            deltas += [{"reasoning": p, "reasoning_details": [thought | {"text": p}]} for p in halves(reply.reasoning)]
            deltas += [{"reasoning_details": [thought | {"signature": details[0]["signature"]}]}]
            deltas += [{"reasoning_details": [encrypted]}]
        deltas += [{"content": piece} for piece in halves(reply.text or "")]
        deltas += [{"tool_calls": [made | {"index": index}]} for index, made in enumerate(calls)]
        ending = {"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage}
        return [
            ": OPENROUTER PROCESSING\n\n",
            *({"choices": [{"delta": d}]} for d in deltas),
            ending,
            "data: [DONE]\n\n",
        ]
