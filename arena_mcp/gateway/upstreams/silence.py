"""Distinguishes a server that has stopped responding from a model that is just slow."""

from collections.abc import Iterator
from contextlib import contextmanager

from arena_mcp.domain.clock import awake_time

SHARE_OF_LIMIT = 0.25
LONG_SECONDS = 120
TIMES_THE_USUAL = 2


class Silence:
    """How long one lane's calls have waited since its server last sent a byte.

    The time carries over from a cancelled call, because an agent with its own timeout disconnects and asks again.
    """

    def __init__(self) -> None:
        self.before_reply = 0.0
        """How long the latest call waited for its first byte."""
        self._calls = 0
        self._accumulated = self._longest_ended = 0.0
        self._since = awake_time()

    @property
    def seconds(self) -> float:
        return self._accumulated + (awake_time() - self._since if self._calls else 0.0)

    def is_stall(self, limit: float) -> bool:
        """Whether the silence took a large part of `limit` and is much longer than any earlier one that ended."""
        return self.seconds >= max(min(limit * SHARE_OF_LIMIT, LONG_SECONDS), self._longest_ended * TIMES_THE_USUAL)

    @contextmanager
    def listening(self) -> Iterator[None]:
        self.before_reply = 0.0
        self._shift(1)
        try:
            yield
        finally:
            self._shift(-1)

    def record_data(self) -> None:
        self.before_reply = self.before_reply or awake_time() - self._since
        self._longest_ended = max(self._longest_ended, self.seconds)
        self.reset()

    def reset(self) -> None:
        self._accumulated, self._since = 0.0, awake_time()

    def _shift(self, calls: int) -> None:
        self._accumulated, self._since = self.seconds, awake_time()
        self._calls += calls
