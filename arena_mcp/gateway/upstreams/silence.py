"""Tells a server that has stopped answering from a model that is only slow."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

SHARE_OF_LIMIT = 0.25
LONG_SECONDS = 120
TIMES_THE_USUAL = 2


class Silence:
    """How long one lane's calls have waited since its server last sent a byte.

    It outlasts a cancelled call, since an agent with a time-out of its own hangs up and asks again.
    """

    def __init__(self) -> None:
        self._calls = 0
        self._banked = self._longest_broken = 0.0
        self._since = time.monotonic()

    @property
    def seconds(self) -> float:
        return self._banked + (time.monotonic() - self._since if self._calls else 0.0)

    def is_stall(self, limit: float) -> bool:
        """It took a real part of `limit`, and is far longer than any that the server came back from."""
        return self.seconds >= max(min(limit * SHARE_OF_LIMIT, LONG_SECONDS), self._longest_broken * TIMES_THE_USUAL)

    @contextmanager
    def listening(self) -> Iterator[None]:
        self._shift(1)
        try:
            yield
        finally:
            self._shift(-1)

    def broken(self) -> None:
        self._longest_broken = max(self._longest_broken, self.seconds)
        self.forget()

    def forget(self) -> None:
        self._banked, self._since = 0.0, time.monotonic()

    def _shift(self, calls: int) -> None:
        self._banked, self._since = self.seconds, time.monotonic()
        self._calls += calls
