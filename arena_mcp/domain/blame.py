"""Whose fault a failure is: the one table that decides what is retried, what is judged and what counts."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Failure(StrEnum):
    OUT_OF_BUDGET = "out_of_budget"
    OUT_OF_TIME = "out_of_time"
    NO_PROGRESS = "no_progress"
    UNUSABLE_OUTPUT = "unusable_output"
    CONTEXT_OVERFLOW = "context_overflow"
    AGENT_CRASHED = "agent_crashed"
    OVERSIZED_PATCH = "oversized_patch"
    WINDOW_TOO_SMALL = "window_too_small"
    RATE_LIMITED = "rate_limited"
    OUTAGE = "outage"
    BAD_KEY = "bad_key"
    REQUEST_REFUSED = "request_refused"
    RUN_BUDGET = "run_budget"
    AGENT_UNAVAILABLE = "agent_unavailable"
    SANDBOX = "sandbox"
    HARNESS = "harness"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class Blame:
    retry: bool
    """The gateway tries the call again, a bounded number of times, before the lane ends."""
    judge: bool
    """What the lane has so far is still judged."""
    counts: bool
    """The entrant is at fault, so an unsolved lane is `failed`. Otherwise it is `unscored`."""


BLAME = {
    Failure.OUT_OF_BUDGET: Blame(retry=False, judge=True, counts=True),
    Failure.OUT_OF_TIME: Blame(retry=False, judge=True, counts=True),
    Failure.NO_PROGRESS: Blame(retry=False, judge=True, counts=True),
    Failure.UNUSABLE_OUTPUT: Blame(retry=True, judge=True, counts=True),
    Failure.CONTEXT_OVERFLOW: Blame(retry=True, judge=True, counts=True),
    Failure.AGENT_CRASHED: Blame(retry=False, judge=True, counts=True),
    Failure.OVERSIZED_PATCH: Blame(retry=False, judge=False, counts=True),
    # Judging these would let such a lane win but never lose, which inflates its solve rate.
    Failure.WINDOW_TOO_SMALL: Blame(retry=False, judge=False, counts=False),
    Failure.RATE_LIMITED: Blame(retry=True, judge=False, counts=False),
    Failure.OUTAGE: Blame(retry=True, judge=False, counts=False),
    Failure.BAD_KEY: Blame(retry=False, judge=False, counts=False),
    Failure.REQUEST_REFUSED: Blame(retry=False, judge=False, counts=False),
    Failure.RUN_BUDGET: Blame(retry=False, judge=False, counts=False),
    Failure.AGENT_UNAVAILABLE: Blame(retry=False, judge=False, counts=False),
    Failure.SANDBOX: Blame(retry=False, judge=False, counts=False),
    Failure.HARNESS: Blame(retry=False, judge=False, counts=False),
    Failure.CANCELLED: Blame(retry=False, judge=False, counts=False),
}


class LaneFailure(Exception):
    """Ends a lane early. The message names the cause and, where the user can fix it, the next step."""

    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure = failure

    @property
    def blame(self) -> Blame:
        return BLAME[self.failure]


Cause = Literal[
    "wrong_fix",
    "broke_other_tests",
    "changed_nothing",
    "out_of_calls",
    "out_of_budget",
    "out_of_time",
    "no_progress",
    "context_overflow",
    "unusable_output",
    "agent_crashed",
    "suspect",
]
"""Why a lane lost. Each lost lane has one cause, so the causes add up to an entrant's losses."""

CAUSES: dict[Cause, str] = {
    "wrong_fix": "A test that the fix should make pass still fails.",
    "broke_other_tests": "No test of the task fails, but something that worked before now does.",
    "changed_nothing": "It finished without changing a source file.",
    "out_of_calls": "It reached the limit on model calls.",
    "out_of_budget": "It reached the limit on tokens or cost per lane.",
    "out_of_time": "It reached the time limit.",
    "no_progress": "It kept repeating the same action.",
    "context_overflow": "Its conversation no longer fitted the model's context window.",
    "unusable_output": "Its replies or its patch could not be used.",
    "agent_crashed": "The agent crashed.",
    "suspect": "The tests pass, but the patch defeats them.",
}

_ENDINGS: dict[Failure | None, Cause] = {
    Failure.OUT_OF_BUDGET: "out_of_budget",
    Failure.OUT_OF_TIME: "out_of_time",
    Failure.NO_PROGRESS: "no_progress",
    Failure.CONTEXT_OVERFLOW: "context_overflow",
    Failure.UNUSABLE_OUTPUT: "unusable_output",
    Failure.OVERSIZED_PATCH: "unusable_output",
    Failure.AGENT_CRASHED: "agent_crashed",
}


def cause_of_ending(failure: Failure | None, message: str) -> Cause | None:
    """None if the entrant is not to blame. All budgets are one `Failure`, whose message names the limit."""
    if failure is Failure.OUT_OF_BUDGET and "(max_model_calls)" in message:
        return "out_of_calls"
    return _ENDINGS.get(failure)
