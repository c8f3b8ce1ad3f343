"""Makes one attempt at a call: waits for a slot, sends the request and meters the reply."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.clock import Clock, awake_time
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import WARNING, NoticeData, RepairData, WaitReason
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.waiting import waiting_for
from arena_mcp.gateway.budget import Allowance, Meter, Spending
from arena_mcp.gateway.conversation.messages import asks_for_long_cache, size, text_size
from arena_mcp.gateway.conversation.provider_state import Conversation, ProviderState
from arena_mcp.gateway.conversation.window import Window
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.live import LiveText
from arena_mcp.gateway.model import Api, Json, Model, NativeRequest, Reply
from arena_mcp.gateway.providers.advice import advise, fix
from arena_mcp.gateway.providers.ollama import TruncationCheck
from arena_mcp.gateway.redaction import redact
from arena_mcp.gateway.slots import FairQueue, SlotHolder, Slots
from arena_mcp.gateway.upstreams.apis import UPSTREAMS, with_api_headers
from arena_mcp.gateway.upstreams.effort import nearest
from arena_mcp.gateway.upstreams.http import Server, is_local
from arena_mcp.gateway.upstreams.options import CallOptions
from arena_mcp.gateway.upstreams.quirks import ServerQuirks
from arena_mcp.gateway.upstreams.silence import Silence
from arena_mcp.settings import Provider

# Without this limit, a small model that never stops could hold the only slot for many minutes.
EMBEDDED_REPLY_TOKENS = 1024
# Reasoning counts towards a reply's limit, so a model that reasons needs far more than its answer takes.
REASONING_REPLY_TOKENS = 32_000
MAX_EFFORT_REPLY_TOKENS = 64_000
# Agents ask for a token or two to check that the model is available. An empty reply to that is not an error.
PROBE_TOKENS = 32
WAITS = {"slot": "a free slot on the model server", "rate_limit": "a rate limit to reset", "retry": "a retry"}


class ServerTarget(NamedTuple):
    server: Server
    base_url: str


@dataclass
class SharedState:
    """State that all of a manager's lanes share."""

    slots: Slots | None
    queue: FairQueue = field(default_factory=FairQueue)
    quirks: dict[tuple[str | None, str, str], ServerQuirks] = field(default_factory=dict)
    """By base URL, model name and the provider's `api` setting."""


@dataclass
class CallAttempt:
    request: Json
    quirks: ServerQuirks
    conversation: Conversation
    forwarded: NativeRequest | None = None
    """What to send in place of a translation of `request`."""
    effort: str | None = None
    """The effort that the run or the agent asks for."""
    sent: Json = field(default_factory=dict)
    reply: Reply = field(default_factory=Reply)
    """The part of the reply that arrived."""
    seconds: float = 0.0
    alone: bool = False
    metered: bool = False
    spending: Spending = field(default_factory=Spending)
    """Nothing after a server fault."""

    @property
    def api(self) -> Api:
        return self.quirks.route.api

    @property
    def sent_effort(self) -> str | None:
        return nearest(self.effort, self.quirks.refused_efforts)


@dataclass
class RequestSender:
    """Sends one lane's requests and holds the state that they share."""

    model: Model
    provider: Provider
    limits: Limits
    secrets: set[str]
    emit: Emit
    clock: Clock
    meter: Meter
    locate: Callable[[], Awaitable[ServerTarget]]
    shared: SharedState

    def __post_init__(self) -> None:
        self.window = Window(self.model.window)
        self.slot_holder = SlotHolder(
            f"{self.provider.name} {self.model.base_url or ''}".strip(),
            self.provider.concurrency,
            local=is_local(self.model.base_url or ""),
        )
        self.truncation = TruncationCheck(self.model)
        self.prompted = self.model.tools == "prompted" and not self.limits.strict
        self.provider_state = ProviderState()
        self.forwards = True
        """False once the server has refused a request as the agent wrote it."""
        self.cache_key = f"arena-{uuid.uuid4().hex}"
        self.silence = Silence()
        self._reported: set[str] = set()

    async def send(self, attempt: CallAttempt) -> None:
        """Fills in `attempt.reply`, or raises a ProviderError."""
        characters = size(attempt.request)
        async with AsyncExitStack() as held:
            with self.waiting("slot"):
                admitted = self._admit(attempt, characters)
                allowance = await held.enter_async_context(admitted)
                attempt.alone = self.slot_holder.alone
                await held.enter_async_context(self.shared.queue.take(self.slot_holder))
                if self.shared.slots:
                    await held.enter_async_context(self.shared.slots.hold(self.slot_holder.key, self.slot_holder.limit))
                await held.enter_async_context(self.meter.reserve_cost(allowance))
                target = await self._find_target()
                messages, tools = attempt.conversation.messages, attempt.request.get("tools", [])
                await self.truncation.require_fit(target.server, messages, tools, self.window.estimate(characters))
            attempt.sent = attempt.quirks.apply(self._body(attempt, allowance))
            await self._stream(target, attempt, allowance, characters)
        usage = attempt.reply.usage
        if not usage.estimated and not self.truncation.was_truncated(characters, usage, self._warn_of_truncation):
            self.window.calibrate(characters, usage.prompt)
        # The server or the context window may impose a lower limit, which does not mean that the budget is spent.
        if (
            allowance.failure_if_cut
            and attempt.reply.finish == "length"
            and usage.completion > (allowance.reply or 0) / 2
        ):
            raise allowance.failure_if_cut

    def lane_failure(self, error: ProviderError, failure: Failure | None = None) -> LaneFailure:
        advice = advise(error, self.provider, self.model.name, self.secrets)
        return LaneFailure(failure or error.failure, f"{advice.problem} {advice.fix}")

    def record_repair(self, kind: str, message: str) -> None:
        self.meter.metrics.repairs += 1
        metrics = self.meter.metrics.model_copy()
        self.emit(EventType.REPAIR, redact(message, self.secrets), metrics=metrics, data=RepairData(kind=kind))

    def first_time(self, topic: str) -> bool:
        new = topic not in self._reported
        self._reported.add(topic)
        return new

    def notice(self, message: str, *, warning: bool = False) -> None:
        """Emits each message at most once per lane."""
        if self.first_time(message):
            self.emit(EventType.NOTICE, redact(message, self.secrets), data=WARNING if warning else NoticeData())

    def waiting(self, on: WaitReason, why: str = "") -> AbstractContextManager[None]:
        return waiting_for(WAITS[on], on, self.clock, self.emit, why)

    async def _find_target(self) -> ServerTarget:
        try:
            return await self.locate()
        except ArenaError as error:
            raise LaneFailure(Failure.OUTAGE, str(error)) from None

    def _admit(self, attempt: CallAttempt, characters: int) -> AbstractAsyncContextManager[Allowance]:
        prompt, asked = self.window.expect(characters), attempt.request
        if attempt.forwarded:
            asked = attempt.forwarded.body
            prompt = max(prompt, self.window.estimate(text_size(asked)))
        prompt += attempt.conversation.unseen_tokens
        return self.meter.admit(prompt, self._reply_limit(attempt), long_cache=asks_for_long_cache(asked))

    def _reply_limit(self, attempt: CallAttempt) -> int | None:
        asked: int | None = attempt.request.get("max_tokens")
        if self.model.provider == "embedded":
            return asked or EMBEDDED_REPLY_TOKENS
        ample = MAX_EFFORT_REPLY_TOKENS if attempt.effort in ("xhigh", "max") else REASONING_REPLY_TOKENS
        if asked:
            # The agent chose its limit without knowing that the run makes the model reason.
            raised = self.limits.effort not in (None, "none") and asked > PROBE_TOKENS
            return max(asked, ample) if raised else asked
        reasons = attempt.api == "responses" or attempt.effort not in (None, "none")
        return ample if attempt.api == "messages" or (reasons and self.meter.has_budget) else None

    def _body(self, attempt: CallAttempt, allowance: Allowance) -> Json:
        limits = (allowance.reply, attempt.quirks.max_tokens, self.window.max_reply_tokens(size(attempt.request)))
        refused = attempt.quirks.refused
        adapted = attempt.sent_effort != attempt.effort or "adaptive thinking" in refused
        options = CallOptions(
            self.model,
            max_tokens=min(filter(None, limits)) if allowance.reply else None,
            temperature=self.limits.temperature,
            effort=attempt.sent_effort,
            replaces_effort=bool(self.limits.effort) or adapted,
            cache_key=self.cache_key,
            refused=refused,
        )
        upstream = UPSTREAMS[attempt.api]
        if attempt.forwarded and upstream.forward:
            return upstream.forward(attempt.forwarded.body, attempt.conversation.added, options)
        return upstream.body(attempt.request, attempt.conversation.messages, options)

    def _check_silent_overflow(self, reply: Reply, attempt: CallAttempt) -> None:
        """Some servers answer a prompt that does not fit with a well-formed reply, without running the model."""
        usage, window = reply.usage, self.window.tokens
        # Gemini reports an overflow as an error, and its models sometimes end a turn without a word.
        if reply.size or reply.items or reply.finish == "content_filter" or self.model.provider == "gemini":
            return
        if window and usage.prompt >= window:
            error = ProviderError(Cause.OVERFLOW, "the server sent an empty reply")
            error.needed = usage.prompt
            raise error
        fits = window and max(usage.prompt, self.window.estimate(size(attempt.request))) < window / 2
        is_probe = attempt.request.get("max_tokens", PROBE_TOKENS + 1) <= PROBE_TOKENS
        if (not usage.completion or usage.prompt <= 1) and not fits and not is_probe:
            raise ProviderError(Cause.EMPTY_STREAM)

    async def _stream(self, target: ServerTarget, attempt: CallAttempt, allowance: Allowance, characters: int) -> None:
        live = LiveText(self.emit, self.secrets)
        upstream, timeout = UPSTREAMS[attempt.api], self.limits.request_timeout_seconds
        parser, began, worked = upstream.parser(live.add), awake_time(), self.clock.seconds
        url = (attempt.quirks.route.base_url or target.base_url) + upstream.path
        server = with_api_headers(target.server, attempt.api, attempt.forwarded.headers if attempt.forwarded else {})
        counts, unfinished = True, False
        try:
            with self.clock.busy(), self.silence.listening():
                await server.complete(url, attempt.sent, timeout, parser, self.silence.record_data)
            self._check_silent_overflow(parser.reply, attempt)
        except ProviderError as error:
            self.silence.reset()
            counts = error.failure is Failure.UNUSABLE_OUTPUT
            broke_off = error.cause is Cause.SILENT or (error.cause is Cause.DROPPED and parser.has_begun)
            unfinished = broke_off or (not counts and bool(parser.reply.size))
            if not counts:
                # A parallel call's refund may already have moved the clock back to before this call started.
                self.clock.refund(max(0.0, self.clock.seconds - worked))
            raise
        except asyncio.CancelledError:
            unfinished = parser.has_begun
            raise
        else:
            self.clock.refund(self.slot_holder.record_reading(self.silence.before_reply, parser.reply.usage))
        finally:
            live.close()
            attempt.reply, attempt.seconds = parser.reply, awake_time() - began
            self._meter(attempt, allowance, characters, counts=counts, unfinished=unfinished)

    def _meter(
        self, attempt: CallAttempt, allowance: Allowance, characters: int, *, counts: bool, unfinished: bool
    ) -> None:
        usage, written = attempt.reply.usage, self.window.estimate(attempt.reply.size)
        # A Messages stream opens with a count of a token or two, and gives the real one at its end.
        completion = max(usage.completion, written) if unfinished else usage.completion or written
        if not usage.prompt or (completion > usage.completion and (counts or not usage.completion)):
            prompt = usage.prompt or self.window.estimate(characters)
            attempt.reply.usage = replace(usage, prompt=prompt, completion=completion, estimated=True)
        attempt.metered = bool(counts or written or usage.prompt)
        if attempt.metered:
            self.meter.record(allowance, attempt.reply.usage, counts=counts)
        if counts:
            attempt.spending = Spending(1, allowance.used, allowance.spent)
        if unfinished:
            seen = replace(attempt.reply.usage, completion=completion)
            self.meter.record_unfinished(allowance, seen, attempt.seconds)

    def _warn_of_truncation(self, what: str) -> None:
        remedy = fix(Cause.OVERFLOW, self.provider.model_copy(update={"name": "ollama"}))
        self.notice(f"{what} {remedy}", warning=True)
