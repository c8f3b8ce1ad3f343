"""Decides how to retry a failed call and when to give up. No other layer retries model calls."""

import asyncio
import random
import re
from collections import Counter
from dataclasses import replace

from arena_mcp.domain.blame import BLAME, Failure, LaneFailure
from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.text import count
from arena_mcp.gateway.conversation.messages import has_images, message_size, size
from arena_mcp.gateway.conversation.provider_state import Conversation, to_message
from arena_mcp.gateway.conversation.window import compact, cuts_task
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Json, Message, NativeRequest, Reply, TurnState
from arena_mcp.gateway.providers.advice import advise, fix
from arena_mcp.gateway.repairs.text_calls import find_calls
from arena_mcp.gateway.repairs.tool_calls import offered_tools
from arena_mcp.gateway.sender import CallAttempt, RequestSender
from arena_mcp.gateway.upstreams.apis import UPSTREAMS, Route, RouteFinder
from arena_mcp.gateway.upstreams.quirks import REPLY_LIMITS, ServerQuirks

PAUSES: dict[Failure, tuple[float, ...]] = {
    Failure.OUTAGE: (0.25, 1, 3, 6),
    Failure.RATE_LIMITED: (1, 2, 4, 8, 15, 30, 30, 30),
    Failure.UNUSABLE_OUTPUT: (0, 0),
    Failure.CONTEXT_OVERFLOW: (0, 0, 0, 0, 0),
}
"""For each failure that the blame table retries, the delay in seconds before each retry."""
OUTAGE_SECONDS = 20
LONGEST_PAUSE_SECONDS = 60
LONG_WAIT_SECONDS = 600
LONG_WAIT_PAUSE_SECONDS = 10

CORRECTIONS = {
    Cause.CUT_OFF: "Your last tool call was cut off before its end, so it was not run. Make a shorter one.",
    Cause.MALFORMED_CALL: "Your last tool call could not be read, so it was not run. Send it again as valid JSON.",
    Cause.EMPTY_REPLY: "Your last reply was empty. Go on with the task: call a tool if you have one, or answer.",
}
CALL_IN_REASONING = "Your last tool call was inside your reasoning, so it was not run. Make it after you finish."
_STATE_REFUSED = re.compile(
    r"(invalid|corrupted) .{0,12}signature|thinking. blocks? .{0,80}cannot be modified|prefix.binding"
    r"|encrypted.content .{0,80}could not be|item with id .* not found|provided without its required",
    re.IGNORECASE,
)


class Recovery:
    """The state of one call across its attempts."""

    def __init__(self, sender: RequestSender, request: Json, native: NativeRequest | None = None) -> None:
        self._sender, self._request, self._native = sender, request, native
        model = sender.model
        self._quirks_key = (model.base_url, model.name, sender.provider.api)
        first_route = Route(model.api, model.base_url)
        self._known_quirks = self._quirks = sender.shared.quirks.get(self._quirks_key, ServerQuirks(first_route))
        self._routes = RouteFinder(sender.provider, model)
        self._tries: Counter[Failure] = Counter()
        self._paused: list[Message] = []
        self._correction: list[Json] = []
        self._compactable_chars = sum(
            message_size(message) for message in request["messages"] if message["role"] != "system"
        )
        self._replied = any(message["role"] == "assistant" for message in request["messages"])
        self._chars_to_remove = 0
        self._outage_began: float | None = None
        self._streams = True

    def next_attempt(self) -> CallAttempt:
        sender = self._sender
        shaped, compacted = self._fitted()
        if (
            self._is_first_prompt
            and sender.window.tokens
            and sender.window.estimate(size(shaped)) * 0.8 > sender.window.tokens
        ):
            raise self._too_small(sender.window.estimate(size(shaped)))
        if compacted:
            sender.notice("The conversation outgrew the context window, so its older parts are being shortened.")
        if sender.prompted and "tools" in self._request and sender.first_time("prompted tools"):
            sender.record_repair(
                "prompted_tools", "The model does not support tool calls, so the tools are described in its prompt."
            )
        unstreamed = replace(self._quirks, refused=self._quirks.refused | {"stream"})
        same_api = self._native and self._native.api == self._quirks.route.api
        forwards = same_api and sender.forwards and not compacted and not sender.prompted
        return CallAttempt(
            shaped,
            self._quirks if self._streams else unstreamed,
            self._conversation(shaped, bool(forwards)),
            self._native if forwards else None,
            sender.limits.effort or self._request.get("reasoning_effort"),
        )

    def resume(self, paused: Reply, state: TurnState) -> None:
        """Makes the next attempt continue a turn that the provider paused."""
        self._paused += [*map(to_message, self._correction), Message("assistant", paused.text, state=state)]
        self._correction = []

    def succeeded(self, attempt: CallAttempt) -> None:
        """Remembers the quirks only after a success, so that a misread error does not affect later runs."""
        sender = self._sender
        if self._quirks != self._known_quirks:
            sender.shared.quirks[self._quirks_key] = self._quirks
        chosen = sender.limits.temperature != Limits().temperature
        if "temperature" in self._quirks.refused or (chosen and attempt.api == "messages" and sender.model.is_claude):
            sender.notice(f"{sender.model.id} refuses `temperature`, so it is left out.", warning=True)
        if attempt.api != sender.model.api:
            used, usual = UPSTREAMS[attempt.api].title, UPSTREAMS[sender.model.api].title
            sender.notice(f"{sender.model.id} is not served through the {usual} API, so the {used} API is used.")
        self._report_effort(attempt)

    async def recover(self, error: ProviderError, attempt: CallAttempt) -> None:
        """Returns if another attempt should be made. Otherwise raises the LaneFailure that ends the lane."""
        sender = self._sender
        if attempt.reply.finish == "content_filter":
            raise sender.lane_failure(error)
        if self._adapted(error, attempt):
            return
        if error.cause is Cause.CONTEXT_FULL:
            error.cause = Cause.OVERFLOW
        if error.cause is Cause.REFUSED and has_images(self._request):
            error.cause = Cause.NO_IMAGES
        failure, tries = error.failure, self._tries[error.failure]
        repairs_disabled = sender.limits.strict and failure is Failure.UNUSABLE_OUTPUT
        # An overloaded provider needs as long to recover as a rate limit does.
        pauses = PAUSES.get(Failure.RATE_LIMITED if error.cause is Cause.OVERLOADED else failure, ())
        if not BLAME[failure].retry or tries >= len(pauses) or repairs_disabled:
            raise sender.lane_failure(error)
        self._tries[failure] += 1
        if failure is Failure.UNUSABLE_OUTPUT:
            self._add_correction(error.cause, attempt.reply)
        elif failure is Failure.CONTEXT_OVERFLOW:
            self._handle_overflow(error, attempt)
        elif not (error.cause is Cause.EMPTY_STREAM and self._shrank(attempt)):
            await self._pause(error, attempt, pauses[tries])

    def _adapted(self, error: ProviderError, attempt: CallAttempt) -> bool:
        """Changes the request to avoid this error, if possible. Each change applies only once, so none is counted."""
        sender, cause = self._sender, error.cause
        if error.failure is Failure.REQUEST_REFUSED and _STATE_REFUSED.search(error.detail):
            return self._drop_state(error, attempt)
        if route := self._routes.after(self._quirks.route, error):
            self._quirks = ServerQuirks(route)
        elif cause is Cause.REFUSED and (adapted := self._quirks.adapt(error, attempt.sent, attempt.sent_effort)):
            self._quirks, change = adapted
            if change:
                sender.notice(f"{sender.model.id} {change}.", warning="temperature" in change)
        elif cause is Cause.NO_TOOLS and "tools" in attempt.sent and self._may_prompt:
            sender.prompted = True
        elif cause is Cause.CONTEXT_FULL and not attempt.alone:
            sender.slot_holder.alone = True
            sender.notice("Parallel calls filled the server's context, so this lane's calls now run alone.")
        elif cause is Cause.REFUSED and attempt.forwarded:
            self._stop_forwarding(error)
        else:
            return False
        return True

    def _drop_state(self, error: ProviderError, attempt: CallAttempt) -> bool:
        """For a provider that refuses earlier reasoning. The lane can continue without it."""
        if attempt.forwarded:
            self._stop_forwarding(error)
        if self._sender.provider_state.forget():
            message = f"{self._sender.model.id} refused its earlier reasoning, so the lane continues without it."
            self._sender.notice(message, warning=True)
            return True
        return bool(attempt.forwarded)

    def _stop_forwarding(self, error: ProviderError) -> None:
        sender = self._sender
        sender.forwards = False
        problem = advise(error, sender.provider, sender.model.name, sender.secrets).problem
        sender.notice(f"{problem} The agent's requests are now rewritten in a simpler form.", warning=True)

    @property
    def _may_prompt(self) -> bool:
        return not self._sender.limits.strict and self._sender.provider.tools == "auto"

    @property
    def _is_first_prompt(self) -> bool:
        """The lane's first prompt is the task itself, so shortening it would change the task."""
        return not (self._replied or self._sender.meter.used.calls)

    def _fitted(self) -> tuple[Json, bool]:
        """The request to send, and whether it had to be compacted."""
        messages = self._request["messages"]
        whole = self._shape(messages)
        characters = size(whole)
        excess = (
            0
            if self._is_first_prompt
            else max(
                self._sender.window.excess(characters, characters - self._compactable_chars), self._chars_to_remove
            )
        )
        shorter = compact(messages, excess) if excess else messages
        if excess and cuts_task(messages, shorter):
            remedy = fix(Cause.OVERFLOW, self._sender.provider, self._sender.model.name)
            self._sender.notice(f"The middle of the task was cut to fit the context window. {remedy}", warning=True)
        return (whole, False) if shorter == messages else (self._shape(shorter), True)

    def _shape(self, messages: list[Json]) -> Json:
        request = self._request | {"messages": messages + self._correction}
        if not self._sender.prompted:
            return request
        from arena_mcp.gateway.repairs.prompted import to_prompted

        return to_prompted(request)

    def _conversation(self, shaped: Json, forwarded: bool) -> Conversation:
        sender, messages = self._sender, shaped["messages"]
        if sender.prompted:
            return Conversation([to_message(message) for message in messages])
        own = shaped | {"messages": messages[: len(messages) - len(self._correction)]}
        added = [*self._paused, *map(to_message, self._correction)]
        # Models that take a thinking budget predate the rule, and need their latest thinking back in any case.
        exact = sender.model.is_claude and "adaptive thinking" not in self._quirks.refused and not forwarded
        conversation = sender.provider_state.restore(own, self._quirks.route.api, added, exact=exact)
        # The provider sees a forwarded request in another form, so its reply is not valid after the translation.
        return replace(conversation, digest="") if forwarded else conversation

    def _report_effort(self, attempt: CallAttempt) -> None:
        sender, wanted, sent = self._sender, attempt.effort, attempt.sent_effort
        if sent != wanted:
            outcome = f"{sent} is used" if sent else "it runs with its own default"
            sender.notice(f"{sender.model.id} does not take the effort {wanted}, so {outcome}.", warning=True)
        elif sender.limits.effort and attempt.api == "chat" and sender.first_time("effort on chat"):
            # Many servers of this API accept any parameter and ignore those that they do not know.
            reply = attempt.reply
            reasoned = bool(reply.reasoning or reply.items or reply.usage.reasoning or "</think>" in reply.text)
            if reasoned == (wanted == "none"):
                seen = "reasoning" if reasoned else "no reasoning"
                sender.notice(
                    f"The first reply of {sender.model.id} shows {seen}, so its server may ignore the effort {wanted}.",
                    warning=True,
                )

    def _add_correction(self, cause: Cause, reply: Reply) -> None:
        """Tells the model what was wrong. The bad reply is left out: llama.cpp returns a 500 for invalid arguments."""
        misplaced = cause is Cause.EMPTY_REPLY and find_calls(reply.reasoning, offered_tools(self._request))
        correction = CALL_IN_REASONING if misplaced else CORRECTIONS[cause]
        self._sender.record_repair(cause.name.lower(), f"Told the model: {correction}")
        self._correction = [{"role": "assistant", "content": "…"}, {"role": "user", "content": correction}]

    def _handle_overflow(self, error: ProviderError, attempt: CallAttempt) -> None:
        window, characters = self._sender.window, size(attempt.request)
        window.overflowed(characters, error.window, error.needed)
        asked = max(attempt.sent.get(name) or 0 for name in REPLY_LIMITS)
        prompt_fits = (error.needed or window.estimate(characters)) < (window.tokens or 0)
        if (prompt_fits and asked > (window.max_reply_tokens(characters) or asked)) or self._shrank(attempt):
            return
        # If even the instructions and tools do not fit, the agent is not to blame.
        fixed = window.estimate(size(self._shape(self._request["messages"])) - self._compactable_chars)
        if not self._replied or (window.tokens and fixed > window.tokens * 0.8):
            raise self._too_small(error.needed or window.estimate(characters))
        raise self._sender.lane_failure(error)

    def _shrank(self, attempt: CallAttempt) -> bool:
        """Compacts further until the request is smaller than the refused one. Returns False if it cannot be."""
        while self._chars_to_remove < self._compactable_chars:
            self._chars_to_remove += (self._compactable_chars - self._chars_to_remove) // 3 + 200
            if size(self._fitted()[0]) < size(attempt.request):
                return True
        self._chars_to_remove = 0
        return False

    def _too_small(self, needed: int) -> LaneFailure:
        sender = self._sender
        window = f"is {count(sender.window.tokens, 'token')}" if sender.window.tokens else "is smaller than that"
        return LaneFailure(
            Failure.WINDOW_TOO_SMALL,
            f"The agent's prompt needs about {count(needed, 'token')}, but the context window of {sender.model.id} "
            f"{window}. {fix(Cause.OVERFLOW, sender.provider, sender.model.name)}",
        )

    async def _pause(self, error: ProviderError, attempt: CallAttempt, usual: float) -> None:
        sender, limited = self._sender, error.failure is Failure.RATE_LIMITED
        # Jitter keeps lanes that were refused at the same time from retrying at the same time.
        pause = usual * random.uniform(0.8, 1.2) if error.wait is None else min(error.wait, LONGEST_PAUSE_SECONDS)
        if error.wait and error.wait > LONG_WAIT_SECONDS:
            error.detail += f"; the server asks to wait {error.wait / 3600:.1f} hours"
            pause = LONG_WAIT_PAUSE_SECONDS
            if self._tries[error.failure] > 1:
                raise sender.lane_failure(error)
        if not limited and error.cause is not Cause.OVERLOADED:
            self._outage_began = self._outage_began or awake_time()
            left = self._outage_began + OUTAGE_SECONDS - awake_time()
            if left <= 0:
                raise sender.lane_failure(error)
            pause = min(pause, left)
        if error.cause is Cause.DROPPED and attempt.reply.calls and not sender.limits.strict:
            self._add_correction(Cause.CUT_OFF, attempt.reply)
        # A server that sent an empty stream gives the reason when it is asked without streaming.
        self._streams &= error.cause is not Cause.EMPTY_STREAM
        why = advise(error, sender.provider, sender.model.name, sender.secrets).problem
        with sender.waiting("rate_limit" if limited else "retry", why):
            await asyncio.sleep(pause)
