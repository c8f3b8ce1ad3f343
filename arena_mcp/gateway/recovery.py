"""The one retry layer: what to do about each setback of a call, and when to give up."""

import asyncio
import random
import time
from collections import Counter
from dataclasses import replace

from arena_mcp.domain.blame import BLAME, Failure, LaneFailure
from arena_mcp.domain.text import count
from arena_mcp.gateway.conversation.messages import has_images, message_size, size
from arena_mcp.gateway.conversation.window import compact
from arena_mcp.gateway.errors import Cause, ProviderError
from arena_mcp.gateway.model import Json
from arena_mcp.gateway.providers.advice import advise, fix
from arena_mcp.gateway.sender import CallAttempt, RequestSender
from arena_mcp.gateway.upstreams.http import api_roots
from arena_mcp.gateway.upstreams.quirks import ServerQuirks

PAUSES: dict[Failure, tuple[float, ...]] = {
    Failure.OUTAGE: (0.25, 1, 3, 6),
    Failure.RATE_LIMITED: (1, 2, 4, 8, 15, 30, 30, 30),
    Failure.UNUSABLE_OUTPUT: (0, 0),
    Failure.CONTEXT_OVERFLOW: (0, 0, 0, 0, 0),
}
"""The seconds before each retry, and so how many there are, of every failure that the blame table retries."""
OUTAGE_SECONDS = 20
LONGEST_PAUSE_SECONDS = 60
HOPELESS_SECONDS = 600
HOPELESS_PAUSE_SECONDS = 10

NUDGES = {
    Cause.CUT_OFF: "Your last tool call was cut off before its end, so it was not run. Make a shorter one.",
    Cause.MALFORMED_CALL: "Your last tool call could not be read, so it was not run. Send it again as valid JSON.",
    Cause.EMPTY_REPLY: "Your last reply was empty. Go on with the task: call a tool if you have one, or answer.",
}


class Recovery:
    """The state of one call across its attempts."""

    def __init__(self, link: RequestSender, request: Json) -> None:
        self._link, self._request = link, request
        self._known = self._dialect = link.shared.dialects.get((link.model.base_url, link.model.name), ServerQuirks())
        self._tries: Counter[Failure] = Counter()
        self._nudge: list[Json] = []
        self._movable = sum(message_size(message) for message in request["messages"] if message["role"] != "system")
        self._replied = any(message["role"] == "assistant" for message in request["messages"])
        self._shed = 0
        self._outage_began: float | None = None
        self._streams = True

    def next_attempt(self) -> CallAttempt:
        link = self._link
        shaped, shed = self._fitted()
        if self._opening and link.window.tokens and link.window.estimate(size(shaped)) * 0.8 > link.window.tokens:
            raise self._too_small(link.window.estimate(size(shaped)))
        if shed:
            link.notice("The conversation outgrew the context window, so its older parts are being shortened.")
        if link.prompted and "tools" in self._request and link.first_time("prompted tools"):
            link.repaired("prompted_tools", "The model takes no tool calls, so its prompt describes the tools.")
        unstreamed = replace(self._dialect, refused=self._dialect.refused | {"stream"})
        return CallAttempt(shaped, self._dialect if self._streams else unstreamed)

    def succeeded(self) -> None:
        """Only a change that worked is remembered, so one misread error does not spoil later runs."""
        link = self._link
        if self._dialect != self._known:
            link.shared.dialects[link.model.base_url, link.model.name] = self._dialect
        if "temperature" in self._dialect.refused:
            link.notice(f"{link.model.id} refuses `temperature`, so it is left out.", warning=True)

    async def recover(self, setback: ProviderError, attempt: CallAttempt) -> None:
        """Returns when another attempt is worth making. Otherwise raises the LaneFailure that ends the lane."""
        link = self._link
        if self._adapted(setback, attempt):
            return
        if setback.cause is Cause.CROWDED:
            setback.cause = Cause.OVERFLOW
        if setback.cause is Cause.REFUSED and has_images(self._request):
            setback.cause = Cause.NO_IMAGES
        failure, tries = setback.failure, self._tries[setback.failure]
        unaided = link.limits.strict and failure is Failure.UNUSABLE_OUTPUT
        if not BLAME[failure].retry or tries >= len(PAUSES[failure]) or unaided:
            raise link.fault(setback)
        self._tries[failure] += 1
        if failure is Failure.UNUSABLE_OUTPUT:
            self._tell(setback.cause)
        elif failure is Failure.CONTEXT_OVERFLOW:
            self._make_room(setback, attempt)
        elif not (setback.cause is Cause.EMPTY_STREAM and self._shrank(attempt)):
            await self._pause(setback, attempt, PAUSES[failure][tries])

    def _adapted(self, setback: ProviderError, attempt: CallAttempt) -> bool:
        """Changes how the server is asked. Each change can be made only once, so these need no count."""
        link, cause = self._link, setback.cause
        if cause is Cause.REFUSED and (adapted := self._dialect.adapt(setback, attempt.sent)):
            self._dialect, change = adapted
            link.notice(f"{link.model.id} {change}.", warning="temperature" in change)
        elif cause is Cause.WRONG_URL and link.model.base_url and self._dialect.base_url == self._known.base_url:
            tried = self._dialect.base_url or link.model.base_url
            other = next(root for root in api_roots(link.model.base_url) if root != tried)
            self._dialect = replace(self._dialect, base_url=other)
        elif cause is Cause.NO_TOOLS and "tools" in attempt.sent and self._may_prompt:
            link.prompted = True
        elif cause is Cause.CROWDED and not attempt.alone:
            link.seat.alone = True
            link.notice("Calls side by side filled the server's context, so this lane's calls now run alone.")
        else:
            return False
        return True

    @property
    def _may_prompt(self) -> bool:
        return not self._link.limits.strict and self._link.provider.tools == "auto"

    @property
    def _opening(self) -> bool:
        """The lane's first prompt is the task itself. Cutting it would set a different task."""
        return not (self._replied or self._link.meter.metrics.model_calls)

    def _fitted(self) -> tuple[Json, bool]:
        """The request as the server gets it, and whether it had to be compacted."""
        messages = self._request["messages"]
        whole = self._shape(messages)
        characters = size(whole)
        excess = (
            0 if self._opening else max(self._link.window.excess(characters, characters - self._movable), self._shed)
        )
        shorter = compact(messages, excess) if excess else messages
        return (whole, False) if shorter == messages else (self._shape(shorter), True)

    def _shape(self, messages: list[Json]) -> Json:
        request = self._request | {"messages": messages + self._nudge}
        if not self._link.prompted:
            return self._link.transcript.restore(request, reasoning=self._dialect.echoes_reasoning)
        from arena_mcp.gateway.repairs.prompted import to_prompted

        return to_prompted(request)

    def _tell(self, cause: Cause) -> None:
        """The bad reply itself is never echoed: llama.cpp answers a history with broken arguments with a 500."""
        self._link.repaired(cause.name.lower(), f"Told the model: {NUDGES[cause]}")
        self._nudge = [{"role": "assistant", "content": "…"}, {"role": "user", "content": NUDGES[cause]}]

    def _make_room(self, setback: ProviderError, attempt: CallAttempt) -> None:
        window, characters = self._link.window, size(attempt.request)
        window.overflowed(characters, setback.window, setback.needed)
        asked = attempt.sent.get("max_tokens") or attempt.sent.get("max_completion_tokens") or 0
        prompt_fits = (setback.needed or window.estimate(characters)) < (window.tokens or 0)
        if (prompt_fits and asked > (window.reply_room(characters) or asked)) or self._shrank(attempt):
            return
        # Where even the instructions and the tools do not fit, the agent had no chance.
        fixed = window.estimate(size(self._shape(self._request["messages"])) - self._movable)
        if not self._replied or (window.tokens and fixed > window.tokens * 0.8):
            raise self._too_small(setback.needed or window.estimate(characters))
        raise self._link.fault(setback)

    def _shrank(self, attempt: CallAttempt) -> bool:
        """Sheds more until the request is smaller than the one refused, if it can be."""
        while self._shed < self._movable:
            self._shed += (self._movable - self._shed) // 3 + 200
            if size(self._fitted()[0]) < size(attempt.request):
                return True
        self._shed = 0
        return False

    def _too_small(self, needed: int) -> LaneFailure:
        link = self._link
        window = f"is {count(link.window.tokens, 'token')}" if link.window.tokens else "is smaller"
        return LaneFailure(
            Failure.WINDOW_TOO_SMALL,
            f"The agent's prompt needs about {count(needed, 'token')}, but the context window of {link.model.id} "
            f"{window}. {fix(Cause.OVERFLOW, link.provider, link.model.name)}",
        )

    async def _pause(self, setback: ProviderError, attempt: CallAttempt, usual: float) -> None:
        link, limited = self._link, setback.failure is Failure.RATE_LIMITED
        # Jitter keeps lanes that were refused together from returning together.
        pause = usual * random.uniform(0.8, 1.2) if setback.wait is None else min(setback.wait, LONGEST_PAUSE_SECONDS)
        if setback.wait and setback.wait > HOPELESS_SECONDS:
            setback.detail += f"; it asks for a wait of {setback.wait / 3600:.1f} hours"
            pause = HOPELESS_PAUSE_SECONDS
            if self._tries[setback.failure] > 1:
                raise link.fault(setback)
        if not limited:
            self._outage_began = self._outage_began or time.monotonic()
            left = self._outage_began + OUTAGE_SECONDS - time.monotonic()
            if left <= 0:
                raise link.fault(setback)
            pause = min(pause, left)
        if setback.cause is Cause.DROPPED and attempt.reply.calls and not link.limits.strict:
            self._tell(Cause.CUT_OFF)
        # Asked for the reply in one piece, a server that streamed nothing says why.
        self._streams &= setback.cause is not Cause.EMPTY_STREAM
        why = advise(setback, link.provider, link.model.name, link.secrets).problem
        with link.waiting("rate_limit" if limited else "retry", why):
            await asyncio.sleep(pause)
