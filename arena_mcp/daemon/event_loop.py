"""The manager's event loop, whose time leaves out pauses: a sleeping laptop, SIGSTOP, or a frozen virtual machine."""

import asyncio

from arena_mcp.domain.clock import LONGEST_GAP_SECONDS, awake_time, mark_awake


class AwakeLoop(asyncio.SelectorEventLoop):
    """Every asyncio timer follows `time`, those of libraries too, so no time-out ends because of a pause.

    Systems differ in whether the monotonic clock runs during sleep. Where it stops, there is no gap to leave out.
    """

    def __init__(self) -> None:
        super().__init__()
        self.call_soon(self._tick)

    def time(self) -> float:
        return awake_time()

    def _tick(self) -> None:
        mark_awake()
        self.call_later(LONGEST_GAP_SECONDS / 2, self._tick)
