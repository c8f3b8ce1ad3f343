"""Counts what a lane uses, and holds it to its budgets even while several of its calls are in flight."""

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

# Under a budget every reply needs a bound, or a call would have no worst case.
BUDGETED_REPLY_TOKENS = 16_384
SHORTEST_REPLY_TOKENS = 16
PROMPT_MARGIN = 1.25


class RunBudget(Protocol):
    """A run's total cap, shared by its lanes."""

    async def reserve(self, usd: float) -> None:
        """Waits while other reservations fill the cap. LaneFailure(RUN_BUDGET) if it can never fit."""

    async def settle(self, reserved: float, spent: float) -> None: ...

    async def remaining(self) -> float: ...


@dataclass(eq=False)
class Allowance:
    """What one call may use."""

    prompt: int
    reply: int | None
    if_cut: LaneFailure | None = None
    """Set where a budget shortened the reply: reaching that length means the budget is spent."""
    spent: float = 0.0

    @property
    def worst(self) -> Usage:
        return Usage(int(self.prompt * PROMPT_MARGIN), self.reply or 0)


class Meter:
    def __init__(
        self, limits: Limits, tariff: PriceFunction | None, purse: RunBudget | None, spent: Metrics | None
    ) -> None:
        self.metrics = spent.model_copy() if spent else Metrics()
        if tariff and self.metrics.cost_usd is None:
            self.metrics.cost_usd = 0.0
        self._limits, self._tariff, self._purse = limits, tariff, purse if tariff else None
        self._flying: set[Allowance] = set()
        self._landed = asyncio.Event()

    @asynccontextmanager
    async def admit(self, prompt: int, reply: int | None) -> AsyncIterator[Allowance]:
        """A call that does not fit waits for those in flight, which may use less than they set aside."""
        if self._limits.max_tokens or self._limits.max_cost_usd or self._purse:
            reply = reply or BUDGETED_REPLY_TOKENS
        while True:
            allowance = self._allow(prompt, reply)
            if not (allowance.if_cut and self._flying):
                break
            self._landed.clear()
            await self._landed.wait()
        if allowance.if_cut and not allowance.reply:
            raise allowance.if_cut
        self._flying.add(allowance)
        try:
            yield allowance
        finally:
            self._flying.remove(allowance)
            self._landed.set()

    @asynccontextmanager
    async def fund(self, allowance: Allowance) -> AsyncIterator[None]:
        """Sets the call's worst case aside from the run's cap."""
        if not self._purse:
            yield
            return
        reserved = await self._reserve(self._purse, allowance)
        try:
            yield
        finally:
            await asyncio.shield(self._purse.settle(reserved, allowance.spent))

    def record(self, allowance: Allowance, usage: Usage, *, counts: bool = True) -> None:
        """An attempt that the server spoiled is no call of the lane's, and only its reported tokens are."""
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
        if self._tariff or usage.cost is not None:
            metrics.cost_usd = round((metrics.cost_usd or 0) + allowance.spent, 12)

    def cost(self, usage: Usage) -> float:
        return self._tariff(usage) if self._tariff else usage.cost or 0.0

    async def _reserve(self, purse: RunBudget, allowance: Allowance) -> float:
        """Other lanes spend while this one waits, so after a refusal it asks again for a shorter reply."""
        refusal: LaneFailure | None = None
        while True:
            affordable = self._affordable(allowance, await purse.remaining())
            if 0 < affordable < (allowance.reply or 0):
                allowance.reply = affordable
                allowance.if_cut = LaneFailure(Failure.RUN_BUDGET, "The run's money ran out. Raise max_total_cost_usd.")
            elif refusal:
                raise refusal
            try:
                await purse.reserve(reserved := self.cost(allowance.worst))
            except LaneFailure as fault:
                refusal = fault
            else:
                return reserved

    def _allow(self, prompt: int, reply: int | None) -> Allowance:
        limits, used, allowance = self._limits, self.metrics, Allowance(prompt, reply)
        if used.model_calls + len(self._flying) >= limits.max_model_calls:
            _shorten(allowance, 0, count(limits.max_model_calls, "model call"), "max_model_calls")
            return allowance
        if limits.max_tokens:
            left = limits.max_tokens - used.tokens - sum(a.prompt + (a.reply or 0) for a in self._flying) - prompt
            _shorten(allowance, left, count(limits.max_tokens, "token"), "max_tokens")
        if limits.max_cost_usd and self._tariff:
            money = limits.max_cost_usd - (used.cost_usd or 0) - sum(self.cost(a.worst) for a in self._flying)
            _shorten(allowance, self._affordable(allowance, money), f"${limits.max_cost_usd:g}", "max_cost_usd")
        return allowance

    def _affordable(self, allowance: Allowance, money: float) -> int:
        """The longest reply that the money pays for, or 0 where that is too short to be of use."""
        worst = allowance.worst
        if self.cost(worst) <= money:
            return worst.completion
        length = bisect_right(range(worst.completion), money, key=lambda n: self.cost(Usage(worst.prompt, n))) - 1
        return length if length >= SHORTEST_REPLY_TOKENS else 0


def _shorten(allowance: Allowance, most: int, budget: str, limit: str) -> None:
    if allowance.reply is None or most < allowance.reply:
        allowance.reply = most if most >= SHORTEST_REPLY_TOKENS else 0
        allowance.if_cut = LaneFailure(
            Failure.OUT_OF_BUDGET, f"Its budget of {budget} ({limit}) does not cover another call."
        )
