"""A lane's working time, and the manager's time without its pauses."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_GAP_SECONDS = 1.0
"""If the manager shows no sign of running for longer than this, the rest of the gap is a pause."""

_last_awake = math.inf, 0.0
"""The monotonic time of the latest `mark_awake`, and the length of all pauses before it."""


def awake_time() -> float:
    """`time.monotonic`, except that it stands still while the manager is paused. Measure every limit with this."""
    marked, paused = _last_awake
    return min(time.monotonic(), marked + LONGEST_GAP_SECONDS) - paused


def mark_awake() -> None:
    """A process that calls this once must keep calling it, more often than `LONGEST_GAP_SECONDS`."""
    global _last_awake
    (marked, paused), now = _last_awake, time.monotonic()
    _last_awake = now, paused + max(0.0, now - marked - LONGEST_GAP_SECONDS)


class Clock:
    """Runs from its creation, except while the lane only waits.

    Subagents work in parallel, so one of them waiting stops the clock only if no other is busy.
    """

    def __init__(self) -> None:
        self._elapsed = 0.0
        self._since = awake_time()
        self._waiting = 0
        self._busy = 0

    @property
    def seconds(self) -> float:
        stopped = self._waiting and not self._busy
        return self._elapsed + (0.0 if stopped else awake_time() - self._since)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """For a model slot, a rate limit, a retry, the judge: whatever the entrant cannot hurry."""
        self._adjust(waiting=1)
        try:
            yield
        finally:
            self._adjust(waiting=-1)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Around a model call that holds its slot, or a command."""
        self._adjust(busy=1)
        try:
            yield
        finally:
            self._adjust(busy=-1)

    def refund(self, seconds: float) -> None:
        """Give back time that turns out to have been lost to a server's fault."""
        self._elapsed -= seconds

    def add(self, seconds: float) -> None:
        """Count time that was worked before an interruption."""
        self._elapsed += seconds

    def _adjust(self, waiting: int = 0, busy: int = 0) -> None:
        self._elapsed, self._since = self.seconds, awake_time()
        self._waiting += waiting
        self._busy += busy
