"""Counts what a lane uses and enforces its budgets, including while several calls are in progress."""

import asyncio
from bisect import bisect_right
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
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


class RunBudget(Protocol):
    """A run's total cost limit, shared by its lanes."""

    async def reserve(self, usd: float) -> None:
        """Waits while other reservations use up the limit. Raises LaneFailure(RUN_BUDGET) if `usd` can never fit."""

    async def settle(self, reserved: float, spent: float) -> None: ...

    async def remaining(self) -> float: ...


@dataclass(eq=False)
class Allowance:
    """The tokens that one call may use."""

    prompt: int
    reply: int | None
    failure_if_cut: LaneFailure | None = None
    """Set if a budget shortened the reply limit. A reply that reaches the limit has then used up the budget."""
    spent: float = 0.0

    @property
    def worst_case(self) -> Usage:
        return Usage(int(self.prompt * PROMPT_MARGIN), self.reply or 0)


class Meter:
    def __init__(
        self, limits: Limits, price_function: PriceFunction | None, run_budget: RunBudget | None, spent: Metrics | None
    ) -> None:
        self.metrics = spent.model_copy() if spent else Metrics()
        if price_function and self.metrics.cost_usd is None:
            self.metrics.cost_usd = 0.0
        self._limits, self._price_function, self._run_budget = (
            limits,
            price_function,
            run_budget if price_function else None,
        )
        self._in_progress: set[Allowance] = set()
        self._call_finished = asyncio.Event()

    @asynccontextmanager
    async def admit(self, prompt: int, reply: int | None) -> AsyncIterator[Allowance]:
        """A call that does not fit the budget waits for those in progress, which may use less than they reserved."""
        if self._limits.max_tokens or self._limits.max_cost_usd or self._run_budget:
            reply = reply or BUDGETED_REPLY_TOKENS
        while True:
            allowance = self._allow(prompt, reply)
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
        allowance.spent = self.cost(usage)
        metrics.model_calls += counts
        if usage.estimated and not counts:
            return
        metrics.prompt_tokens += usage.prompt
        metrics.completion_tokens += usage.completion
        metrics.cached_tokens += usage.cached
        metrics.reasoning_tokens += usage.reasoning
        metrics.tokens += usage.prompt + usage.completion
        metrics.tokens_estimated |= usage.estimated
        if self._price_function or usage.cost is not None:
            metrics.cost_usd = round((metrics.cost_usd or 0) + allowance.spent, 12)

    def cost(self, usage: Usage) -> float:
        return self._price_function(usage) if self._price_function else usage.cost or 0.0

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
                await run_budget.reserve(reserved := self.cost(allowance.worst_case))
            except LaneFailure as failure:
                refusal = failure
            else:
                return reserved

    def _allow(self, prompt: int, reply: int | None) -> Allowance:
        limits, used, allowance = self._limits, self.metrics, Allowance(prompt, reply)
        if used.model_calls + len(self._in_progress) >= limits.max_model_calls:
            _shorten(allowance, 0, count(limits.max_model_calls, "model call"), "max_model_calls")
            return allowance
        if limits.max_tokens:
            left = limits.max_tokens - used.tokens - sum(a.prompt + (a.reply or 0) for a in self._in_progress) - prompt
            _shorten(allowance, left, count(limits.max_tokens, "token"), "max_tokens")
        if limits.max_cost_usd and self._price_function:
            usd = limits.max_cost_usd - (used.cost_usd or 0) - sum(self.cost(a.worst_case) for a in self._in_progress)
            _shorten(allowance, self._affordable(allowance, usd), f"${limits.max_cost_usd:g}", "max_cost_usd")
        return allowance

    def _affordable(self, allowance: Allowance, usd: float) -> int:
        """The longest reply that `usd` pays for, or 0 if that is too short to be useful."""
        worst_case = allowance.worst_case
        if self.cost(worst_case) <= usd:
            return worst_case.completion
        length = (
            bisect_right(range(worst_case.completion), usd, key=lambda n: self.cost(Usage(worst_case.prompt, n))) - 1
        )
        return length if length >= SHORTEST_REPLY_TOKENS else 0


def _shorten(allowance: Allowance, most: int, budget: str, limit: str) -> None:
    if allowance.reply is None or most < allowance.reply:
        allowance.reply = most if most >= SHORTEST_REPLY_TOKENS else 0
        allowance.failure_if_cut = LaneFailure(
            Failure.OUT_OF_BUDGET, f"The lane's budget of {budget} ({limit}) does not cover another call."
        )
