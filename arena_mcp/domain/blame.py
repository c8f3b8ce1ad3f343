"""Whose fault a failure is: the one table that decides what is retried, what is judged and what counts."""

from dataclasses import dataclass
from enum import StrEnum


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
