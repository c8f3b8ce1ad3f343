"""Counts what a lane uses and enforces its budgets, including while several calls are in progress."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.event_data import Metrics
from arena_mcp.domain.requests import Limits
from arena_mcp.domain.text import count
from arena_mcp.gateway.model import Usage
from arena_mcp.gateway.providers.prices import PriceFunction

# With a budget, every reply needs a length limit. Otherwise a call's worst-case cost would be unbounded.
BUDGETED_REPLY_TOKENS = 16_384
SHORTEST_REPLY_TOKENS = 16
PROMPT_MARGIN = 1.25
# How fast a paid model is assumed to have written, in a call that broke off before its usage arrived.
TOKENS_PER_SECOND = 100
# If failed calls took this much of a limit, the lane is not to blame for reaching it.
OUTAGE_SHARE = 0.25


class RunBudget(Protocol):
    """A run's total cost limit, shared by its lanes."""

    async def reserve(self, usd: float) -> None:
        """Waits while other reservations use up the limit. Raises LaneFailure(RUN_BUDGET) if `usd` can never fit."""

    async def settle(self, reserved: float, spent: float) -> None: ...

    async def remaining(self) -> float: ...


@dataclass(frozen=True)
class Spending:
    """What a lane's limits count."""

    calls: int = 0
    tokens: int = 0
    usd: float = 0.0

    @classmethod
    def of(cls, metrics: Metrics) -> "Spending":
        return cls(metrics.model_calls, metrics.tokens, metrics.cost_usd or 0.0)

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(self.calls + other.calls, self.tokens + other.tokens, self.usd + other.usd)

    def __sub__(self, other: "Spending") -> "Spending":
        return Spending(self.calls - other.calls, self.tokens - other.tokens, self.usd - other.usd)


@dataclass(eq=False)
class Allowance:
    """The tokens that one call may use."""

    prompt: int
    reply: int | None
    failure_if_cut: LaneFailure | None = None
    """Set if a budget shortened the reply limit. A reply that reaches the limit has then used up the budget."""
    spent: float = 0.0
    long_cache: bool = False
    """The request asks for the cache that lasts longer and costs more."""
    reasoning: int = 0
    """Reasoning tokens that the reply limit does not cover."""
    used: int = 0
    """The tokens that were recorded for the call."""

    @property
    def most_output(self) -> int:
        return (self.reply or 0) + self.reasoning


class Meter:
    def __init__(
        self,
        limits: Limits,
        price_function: PriceFunction | None,
        run_budget: RunBudget | None,
        spent: Metrics | None,
        interrupted: Metrics | None = None,
    ) -> None:
        """It counts on from `spent`. `interrupted` is the part of that which earlier attempts at the lane used."""
        self.metrics = spent.model_copy() if spent else Metrics()
        self._not_replayed = Spending.of(interrupted or Metrics())
        if price_function and self.metrics.cost_usd is None:
            self.metrics.cost_usd = 0.0
        self._limits, self._price_function, self._run_budget = (
            limits,
            price_function,
            run_budget if price_function else None,
        )
        self._in_progress: set[Allowance] = set()
        self._reasoning_apart = self._most_reasoning = 0
        self._unreported_tokens, self._unreported_usd = 0, 0.0
        self._failed_tokens, self._failed_usd = 0, 0.0
        self._call_finished = asyncio.Event()

    @property
    def used(self) -> Spending:
        """Leaves out the calls of earlier attempts that this one has no use for, so that a crash causes no loss."""
        return Spending.of(self.metrics) - self._not_replayed

    @property
    def has_budget(self) -> bool:
        return bool(self._limits.max_tokens or self._limits.max_cost_usd or self._run_budget)

    @asynccontextmanager
    async def admit(self, prompt: int, reply: int | None, *, long_cache: bool = False) -> AsyncIterator[Allowance]:
        """A call that does not fit the budget waits for those in progress, which may use less than they reserved."""
        if self.has_budget:
            reply = reply or BUDGETED_REPLY_TOKENS
        while True:
            allowance = self._allow(Allowance(prompt, reply, long_cache=long_cache, reasoning=self._reasoning_apart))
            if not (allowance.failure_if_cut and self._in_progress):
                break
            self._call_finished.clear()
            await self._call_finished.wait()
        if allowance.failure_if_cut and not allowance.reply:
            raise allowance.failure_if_cut
        self._in_progress.add(allowance)
        try:
            yield allowance
        finally:
            self._in_progress.remove(allowance)
            self._call_finished.set()

    @asynccontextmanager
    async def reserve_cost(self, allowance: Allowance) -> AsyncIterator[None]:
        """Reserves the call's worst-case cost from the run's budget."""
        if not self._run_budget:
            yield
            return
        reserved = await self._reserve(self._run_budget, allowance)
        try:
            yield
        finally:
            await asyncio.shield(self._run_budget.settle(reserved, allowance.spent))

    def record(self, allowance: Allowance, usage: Usage, *, counts: bool = True) -> None:
        """`counts` is False after a server fault: the call is not counted, and only reported tokens are."""
        metrics = self.metrics
        metrics.model_calls += counts
        self._most_reasoning = max(self._most_reasoning, usage.reasoning)
        if usage.reasoning_apart:
            self._reasoning_apart = max(self._reasoning_apart, usage.reasoning)
        if usage.estimated and not counts:
            return
        allowance.spent, allowance.used = self.cost(usage), usage.prompt + usage.completion
        if not counts:
            self._failed_tokens += allowance.used
            self._failed_usd += allowance.spent
        metrics.prompt_tokens += usage.prompt
        metrics.completion_tokens += usage.completion
        metrics.cached_tokens += usage.cached
        metrics.cache_write_tokens += usage.cache_write
        metrics.reasoning_tokens += usage.reasoning
        metrics.tokens += usage.prompt + usage.completion
        metrics.tokens_estimated |= usage.estimated
        if self._price_function or usage.cost is not None:
            metrics.cost_usd = round((metrics.cost_usd or 0) + allowance.spent, 12)

    def record_replayed(self, spending: Spending) -> None:
        self._not_replayed -= spending

    def record_unfinished(self, allowance: Allowance, seen: Usage, seconds: float) -> None:
        """Counts towards the limits what a call that broke off may be billed for, beyond what was recorded.

        Reasoning is hidden or summarized, so it is assumed to be as long as the lane's longest so far.
        """
        by_time = int(seconds * TOKENS_PER_SECOND) if self._price_function else 0
        output = max(seen.completion + self._most_reasoning, by_time)
        billed = replace(seen, completion=min(output, allowance.most_output or output))
        if seen.estimated and not (seen.cached or seen.cache_write):
            prompt = max(seen.prompt, allowance.prompt)
            billed = replace(billed, prompt=prompt, cache_write=prompt, long_cache_write=prompt * allowance.long_cache)
        usd = max(0.0, self.cost(billed) - allowance.spent)
        self._unreported_tokens += max(0, billed.prompt + billed.completion - allowance.used)
        self._unreported_usd += usd
        allowance.spent += usd

    def cost(self, usage: Usage) -> float:
        return self._price_function(usage) if self._price_function else usage.cost or 0.0

    def _worst_cost(self, allowance: Allowance) -> float:
        """The cache may have expired, so the whole prompt may be written to it, which usually costs more."""
        plain = Usage(int(allowance.prompt * PROMPT_MARGIN), allowance.most_output)
        written = replace(plain, cache_write=plain.prompt, long_cache_write=plain.prompt * allowance.long_cache)
        return max(self.cost(plain), self.cost(written))

    async def _reserve(self, run_budget: RunBudget, allowance: Allowance) -> float:
        """Other lanes keep spending while this one waits, so after a refusal it tries again with a shorter reply."""
        refusal: LaneFailure | None = None
        while True:
            affordable = self._affordable(allowance, await run_budget.remaining())
            if 0 < affordable < (allowance.reply or 0):
                allowance.reply = affordable
                allowance.failure_if_cut = LaneFailure(
                    Failure.RUN_BUDGET, "The run reached its cost limit. Raise max_total_cost_usd."
                )
            elif refusal:
                raise refusal
            try:
                await run_budget.reserve(reserved := self._worst_cost(allowance))
            except LaneFailure as failure:
                refusal = failure
            else:
                return reserved

    def _allow(self, allowance: Allowance) -> Allowance:
        limits, used = self._limits, self.used
        if used.calls + len(self._in_progress) >= limits.max_model_calls:
            _shorten(allowance, 0, count(limits.max_model_calls, "model call"), "max_model_calls", 0)
            return allowance
        if limits.max_tokens:
            reserved = sum(a.prompt + a.most_output for a in self._in_progress)
            left = limits.max_tokens - used.tokens - reserved - allowance.prompt - allowance.reasoning
            left -= self._unreported_tokens
            lost_share = (self._failed_tokens + self._unreported_tokens) / limits.max_tokens
            _shorten(allowance, left, count(limits.max_tokens, "token"), "max_tokens", lost_share)
        if limits.max_cost_usd and self._price_function:
            usd = limits.max_cost_usd - used.usd - sum(self._worst_cost(a) for a in self._in_progress)
            most = self._affordable(allowance, usd - self._unreported_usd)
            lost_share = (self._failed_usd + self._unreported_usd) / limits.max_cost_usd
            _shorten(allowance, most, f"${limits.max_cost_usd:g}", "max_cost_usd", lost_share)
        return allowance

    def _affordable(self, allowance: Allowance, usd: float) -> int:
        """The longest reply that `usd` pays for, or 0 if that is too short to be useful."""
        if self._worst_cost(allowance) <= usd:
            return allowance.reply or 0
        lengths = range(allowance.reply or 0)
        length = bisect_right(lengths, usd, key=lambda n: self._worst_cost(replace(allowance, reply=n))) - 1
        return length if length >= SHORTEST_REPLY_TOKENS else 0


def _shorten(allowance: Allowance, most: int, budget: str, limit: str, lost_share: float) -> None:
    if allowance.reply is None or most < allowance.reply:
        allowance.reply = most if most >= SHORTEST_REPLY_TOKENS else 0
        message = f"The lane's budget of {budget} ({limit}) does not cover another call."
        if lost_share >= 0.01:
            message += f" About {min(lost_share, 1):.0%} of it went on calls that failed but may still be billed."
        failure = Failure.OUTAGE if lost_share >= OUTAGE_SHARE else Failure.OUT_OF_BUDGET
        allowance.failure_if_cut = LaneFailure(failure, message)
