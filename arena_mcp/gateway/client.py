"""One lane's clean OpenAI endpoint."""

import asyncio
import secrets
import time
from dataclasses import replace

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.event_data import CallUsage, Metrics, ReplyData, ToolCall
from arena_mcp.domain.events import EventType
from arena_mcp.gateway.conversation.messages import check_progress, has_images, size, tidy, tool_call
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Call, Json, Reply, Usage
from arena_mcp.gateway.recovery import Recovery
from arena_mcp.gateway.redaction import redact, redact_last
from arena_mcp.gateway.repairs.text_calls import split_reasoning
from arena_mcp.gateway.repairs.tool_calls import ToolCallRepairer, offered_tools
from arena_mcp.gateway.sender import CallAttempt, RequestSender
from arena_mcp.gateway.upstreams.stream_parser import parse

# Agents ask for a token or two to see that the model is there, and an empty answer to that is no fault.
PROBE_TOKENS = 32


class ModelClient:
    def __init__(self, link: RequestSender) -> None:
        self.model = link.model
        self.clock = link.clock
        self.fault: LaneFailure | None = None
        """Why the lane must end. It stays set even if the agent swallows the exception."""
        self.ended = asyncio.Event()
        self._link = link
        self._calls: set[asyncio.Task[Json]] = set()
        self._closed = False

    @property
    def window(self) -> int | None:
        return self._link.window.tokens

    @property
    def metrics(self) -> Metrics:
        return self._link.meter.metrics.model_copy()

    async def complete(self, request: Json, *, accept_empty: bool = False) -> Json:
        """An OpenAI chat completion, whole and repaired. With `accept_empty`, an empty reply draws no nudge."""
        if self.fault or self._closed:
            raise self.fault or LaneFailure(Failure.CANCELLED, "The lane has ended.")
        # A task of its own, so that closing the line stops a call that its agent left behind.
        call = asyncio.create_task(self._answer(tidy(request), accept_empty))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        try:
            return await call
        except LaneFailure as fault:
            self.fault = self.fault or fault
            self.ended.set()
            raise

    def stalled(self, limit: float) -> LaneFailure | None:
        """For a lane whose `limit` seconds are up: the outage to blame, if a silent server is what used them."""
        silence = self._link.silence
        if not silence.is_stall(limit):
            return None
        detail = f"nothing for the last {silence.seconds:.1f} of the lane's {limit:g} seconds"
        return self._link.fault(ProviderError(Cause.STALLED, detail))

    def count_tokens(self, request: Json) -> int:
        """An estimate, which costs no call."""
        return self._link.window.estimate(size(tidy(request)))

    async def aclose(self) -> None:
        self._closed = True
        for call in self._calls:
            if not call.cancelling():
                call.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)

    async def _answer(self, request: Json, accept_empty: bool) -> Json:
        link = self._link
        check_progress(request["messages"])
        if self.model.vision is False and has_images(request):
            raise link.fault(ProviderError(Cause.NO_IMAGES))
        if self.model.tools == "prompted" and link.limits.strict and "tools" in request:
            link.notice(f"{self.model.name} takes no tool calls, and `strict` turns prompted tools off.", warning=True)
        accept_empty |= "tools" not in request and request.get("max_tokens", PROBE_TOKENS + 1) <= PROBE_TOKENS
        recovery = Recovery(link, request)
        while True:
            attempt = recovery.next_attempt()
            try:
                await link.send(attempt)
                recovery.succeeded()
                reply = self._mend(attempt, request, accept_empty)
            except ProviderError as setback:
                self._discard(attempt)
                await recovery.recover(setback, attempt)
            except BaseException:
                self._discard(attempt)
                raise
            else:
                self._record(reply, attempt)
                return self._completion(reply)

    def _mend(self, attempt: CallAttempt, request: Json, accept_empty: bool) -> Reply:
        link, tools = self._link, offered_tools(request)
        thought, text = split_reasoning(attempt.reply.text, tools)
        reply = attempt.reply = replace(attempt.reply, text=text, reasoning=attempt.reply.reasoning + thought)
        if accept_empty and not reply.calls and not text.strip():
            return self._redacted(replace(reply, finish=reply.finish or "stop"))
        if "tools" in request and "tools" not in attempt.request:
            reply = _from_prompted(reply, request)
        mender = ToolCallRepairer(tools, link.limits.strict)
        reply = self._redacted(mender.mend(reply))
        link.transcript.add(reply)
        for kind, message in mender.repairs:
            link.repaired(kind, message)
        return reply

    def _redacted(self, reply: Reply) -> Reply:
        keys = self._link.secrets
        calls = [
            Call(redact(c.name, keys), redact(c.arguments, keys), redact(c.id, keys), c.extra) for c in reply.calls
        ]
        text, reasoning = redact_last(reply.text, keys), redact_last(reply.reasoning, keys)
        return replace(reply, text=text, reasoning=reasoning, calls=calls, finish=redact(reply.finish, keys))

    def _discard(self, attempt: CallAttempt) -> None:
        """A reply that is not used has still been paid for, so the log shows it, without its calls."""
        if attempt.metered:
            self._record(self._redacted(replace(attempt.reply, calls=[])), attempt, discarded=True)

    def _record(self, reply: Reply, attempt: CallAttempt, *, discarded: bool = False) -> None:
        self._link.meter.metrics.tool_calls += len(reply.calls)
        data = ReplyData(
            reasoning=reply.reasoning,
            tool_calls=[ToolCall(id=c.id, name=c.name, arguments=parse(c.arguments)) for c in reply.calls],
            usage=_logged(reply.usage, self._link.meter.cost(reply.usage) if self.metrics.cost_usd else None),
            finish=reply.finish,
        )
        if discarded:
            data.discarded = True
        duration_ms = round(attempt.seconds * 1000)
        self._link.emit(EventType.LLM_END, reply.text, duration_ms=duration_ms, metrics=self.metrics, data=data)

    def _completion(self, reply: Reply) -> Json:
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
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
        reasoning_tokens=usage.reasoning,
        estimated=usage.estimated,
        cost_usd=cost,
    )
