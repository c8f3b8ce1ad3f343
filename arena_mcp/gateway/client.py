"""The client through which one lane calls its model."""

import asyncio
import secrets
import time
from dataclasses import replace

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.event_data import CallUsage, Metrics, ReplyData, ToolCall
from arena_mcp.domain.events import EventType
from arena_mcp.gateway.budget import Spending
from arena_mcp.gateway.conversation.messages import check_progress, has_images, normalise, size, tool_call
from arena_mcp.gateway.conversation.watch import PromptWatch
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Answer, Call, Json, NativeRequest, Reply, TurnState, Usage
from arena_mcp.gateway.recovery import Recovery
from arena_mcp.gateway.redaction import redact, redact_json, redact_last
from arena_mcp.gateway.repairs.text_calls import split_reasoning
from arena_mcp.gateway.repairs.tool_calls import ToolCallRepairer, offered_tools
from arena_mcp.gateway.replay import Exchange, Replay
from arena_mcp.gateway.sender import PROBE_TOKENS, CallAttempt, RequestSender
from arena_mcp.gateway.upstreams.stream_parser import parse


class ModelClient:
    def __init__(self, sender: RequestSender, replay: Replay | None = None) -> None:
        self.model = sender.model
        self.clock = sender.clock
        self.fault: LaneFailure | None = None
        """The failure that ends the lane. It stays set even if the agent catches the exception."""
        self.ended = asyncio.Event()
        self.watch = PromptWatch()
        self._sender = sender
        self._calls: set[asyncio.Task[Answer]] = set()
        self._closed = False
        self._replay, self._replayed_until = replay, 0.0
        if replay:
            sender.provider_state.reserve(replay.call_ids)

    @property
    def window(self) -> int | None:
        return self._sender.window.tokens

    @property
    def metrics(self) -> Metrics:
        return self._sender.meter.metrics.model_copy()

    async def complete(self, request: Json, *, accept_empty: bool = False) -> Json:
        """Returns a complete, repaired OpenAI chat completion. With `accept_empty`, an empty reply is not retried."""
        return (await self._run(request, None, accept_empty)).completion

    async def forward(self, native: NativeRequest, request: Json) -> Answer:
        """Sends `native` if the provider has the same API. Otherwise sends `request`, which is its translation."""
        return await self._run(request, native, accept_empty=False)

    def notice(self, message: str) -> None:
        """Logs a message about the lane's calls, once."""
        self._sender.notice(message)

    async def _run(self, request: Json, native: NativeRequest | None, accept_empty: bool) -> Answer:
        if self.fault or self._closed:
            raise self.fault or LaneFailure(Failure.CANCELLED, "The lane has ended.")
        # The call runs as a separate task, so that `aclose` can cancel it if the agent abandons it.
        call = asyncio.create_task(self._answer(normalise(request), native, accept_empty))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            return await call
        except LaneFailure as failure:
            self.fault = self.fault or failure
            self.ended.set()
            raise

    def stalled(self, limit: float) -> LaneFailure | None:
        """For a lane that has used its `limit` seconds: returns an outage if an unresponsive server was the cause."""
        silence = self._sender.silence
        if not silence.is_stall(limit):
            return None
        detail = f"nothing for the last {silence.seconds:.1f} of the lane's {limit:g} seconds"
        return self._sender.lane_failure(ProviderError(Cause.STALLED, detail))

    def count_tokens(self, request: Json) -> int:
        """Estimates the prompt's tokens without calling the model."""
        return self._sender.window.estimate(size(normalise(request)))

    async def aclose(self) -> None:
        self._closed = True
        for call in self._calls:
            if not call.cancelling():
                call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        self._sender.shared.queue.leave(self._sender.slot_holder)

    async def _answer(self, request: Json, native: NativeRequest | None, accept_empty: bool) -> Answer:
        check_progress(request["messages"])
        if not (replay := self._replay):
            return (await self._ask(request, native, accept_empty)).answer
        key = replay.key(request)
        if exchange := replay.take(key, request):
            self._repeat(exchange, request, in_step=not replay.has_gone_live)
        else:
            exchange = await self._ask(*replay.as_first_seen(request, native), accept_empty)
            with self.clock.waiting():
                await replay.record(key, request, exchange)
        return exchange.answer

    def _repeat(self, exchange: Exchange, request: Json, *, in_step: bool) -> None:
        """A recorded reply costs nothing, but takes as much of the lane's limits and time as it first did.

        While the lane is `in_step` with its earlier attempt it keeps that attempt's time, in which calls may overlap.
        """
        sender, reply = self._sender, exchange.reply
        self._replayed_until = max(self._replayed_until, exchange.ended)
        self.clock.add(self._replayed_until - self.clock.seconds if in_step else exchange.ended - exchange.began)
        sender.meter.record_replayed(exchange.spending)
        sender.provider_state.add(reply, exchange.state, exchange.conversation)
        if reply.usage.prompt and not reply.usage.estimated:
            sender.window.calibrate(exchange.characters, reply.usage.prompt)
        self.watch.check(request)
        data = _reply_data(reply)
        data.replayed = True
        sender.emit(EventType.LLM_END, reply.text, duration_ms=0, metrics=self.metrics, data=data)

    async def _ask(self, request: Json, native: NativeRequest | None, accept_empty: bool) -> Exchange:
        sender, began, spending = self._sender, self.clock.seconds, Spending()
        if self.model.vision is False and has_images(request):
            raise sender.lane_failure(ProviderError(Cause.NO_IMAGES))
        if self.model.tools == "prompted" and sender.limits.strict and "tools" in request:
            sender.notice(
                f"{self.model.name} does not support tool calls, and `strict` disables prompted tools.", warning=True
            )
        accept_empty |= "tools" not in request and request.get("max_tokens", PROBE_TOKENS + 1) <= PROBE_TOKENS
        recovery, said = Recovery(sender, request, native), ""
        while True:
            attempt = recovery.next_attempt()
            try:
                await sender.send(attempt)
                recovery.succeeded(attempt)
                self.watch.check(attempt.sent)
                received = attempt.reply
                paused = received.finish == "pause" and not received.calls
                reply = self._repair(attempt, request, accept_empty or paused)
            except ProviderError as error:
                self._discard(attempt)
                spending += attempt.spending
                await recovery.recover(error, attempt)
            except BaseException:
                self._discard(attempt)
                raise
            else:
                self._record(reply, attempt)
                spending += attempt.spending
                # A repair that reads calls from the text, or removes a key from it, makes the provider's text wrong.
                same_text = reply.text == received.text
                if paused and not attempt.forwarded:
                    recovery.resume(reply, _state(attempt, reply, same_text))
                    said += reply.text
                    continue
                reply = replace(reply, text=said + reply.text)
                state, conversation = _state(attempt, reply, same_text), attempt.conversation
                sender.provider_state.add(reply, state, conversation)
                repaired = not same_text or _differ(reply.calls, received.calls)
                answer = Answer(self._completion(reply), self._native_reply(attempt), repaired)
                characters = size(attempt.request)
                return Exchange(answer, reply, state, conversation, characters, spending, began, self.clock.seconds)

    def _repair(self, attempt: CallAttempt, request: Json, accept_empty: bool) -> Reply:
        sender, tools = self._sender, offered_tools(request)
        thought, text = split_reasoning(attempt.reply.text, tools)
        reply = attempt.reply = replace(attempt.reply, text=text, reasoning=attempt.reply.reasoning + thought)
        if accept_empty and not reply.calls and (reply.finish == "pause" or not text.strip()):
            return self._redacted(replace(reply, finish=reply.finish or "stop"))
        if "tools" in request and "tools" not in attempt.request:
            reply = _from_prompted(reply, request)
        repairer = ToolCallRepairer(tools, sender.limits.strict)
        reply = self._redacted(repairer.repair(reply))
        sender.provider_state.name_calls(reply)
        for kind, message in repairer.repairs:
            sender.record_repair(kind, message)
        return reply

    def _native_reply(self, attempt: CallAttempt) -> Json | None:
        """Thinking that follows a correction is signed for messages that the agent will not send back."""
        if not attempt.forwarded or (attempt.api == "messages" and attempt.conversation.added):
            return None
        native: Json = redact_json(attempt.reply.native, self._sender.secrets)
        return native

    def _redacted(self, reply: Reply) -> Reply:
        keys = self._sender.secrets
        calls = [
            Call(redact(c.name, keys), redact(c.arguments, keys), redact(c.id, keys), c.extra) for c in reply.calls
        ]
        text, reasoning = redact_last(reply.text, keys), redact_last(reply.reasoning, keys)
        return replace(reply, text=text, reasoning=reasoning, calls=calls, finish=redact(reply.finish, keys))

    def _discard(self, attempt: CallAttempt) -> None:
        """Logs an unused reply without its tool calls, because it has still been paid for."""
        if attempt.metered:
            self._record(self._redacted(replace(attempt.reply, calls=[])), attempt, discarded=True)

    def _record(self, reply: Reply, attempt: CallAttempt, *, discarded: bool = False) -> None:
        self._sender.meter.metrics.tool_calls += len(reply.calls)
        data = _reply_data(reply)
        data.usage = _logged(reply.usage, self._sender.meter.cost(reply.usage) if self.metrics.cost_usd else None)
        if discarded:
            data.discarded = True
        duration_ms = round(attempt.seconds * 1000)
        self._sender.emit(EventType.LLM_END, reply.text, duration_ms=duration_ms, metrics=self.metrics, data=data)

    def _completion(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.items and not reply.native:
            message["reasoning_details"] = redact_json(reply.items, self._sender.secrets)
        if reply.calls:
            message["tool_calls"] = [tool_call(call.id, call.name, call.arguments) for call in reply.calls]
        return {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self.model.name,
            "choices": [{"index": 0, "message": message, "finish_reason": reply.finish}],
            "usage": reply.usage.as_openai(),
        }


def _reply_data(reply: Reply) -> ReplyData:
    calls = [ToolCall(id=call.id, name=call.name, arguments=parse(call.arguments)) for call in reply.calls]
    return ReplyData(reasoning=reply.reasoning, tool_calls=calls, finish=reply.finish)


def _state(attempt: CallAttempt, reply: Reply, same_text: bool) -> TurnState:
    tokens = reply.usage.reasoning if reply.items else 0
    return TurnState(attempt.api, reply.items, reply.text if same_text else None, reply.reasoning, tokens)


def _differ(calls: list[Call], others: list[Call]) -> bool:
    def read(call: Call) -> tuple[str, str, object]:
        return call.id, call.name, parse(call.arguments or "{}") if isinstance(call.arguments, str) else None

    return list(map(read, calls)) != list(map(read, others))


def _from_prompted(reply: Reply, request: Json) -> Reply:
    from arena_mcp.gateway.repairs.prompted import from_prompted

    if reply.finish == "length":
        raise ProviderError(Cause.CUT_OFF)
    if not reply.text.strip():
        return reply
    message = from_prompted(reply.text, request)
    calls = [Call(c["function"]["name"], c["function"]["arguments"]) for c in message.get("tool_calls") or []]
    return replace(reply, text=message.get("content") or "", calls=calls)


def _logged(usage: Usage, cost: float | None) -> CallUsage:
    return CallUsage(
        prompt_tokens=usage.prompt,
        completion_tokens=usage.completion,
        cached_tokens=usage.cached,
        cache_write_tokens=usage.cache_write,
        reasoning_tokens=usage.reasoning,
        estimated=usage.estimated,
        cost_usd=cost,
    )
