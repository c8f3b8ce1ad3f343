"""The manager's event loop, whose time leaves out pauses: a sleeping laptop, SIGSTOP, or a frozen virtual machine."""

import asyncio
import threading
import time

from arena_mcp.domain.clock import LONGEST_GAP_SECONDS, awake_time, mark_awake


class AwakeLoop(asyncio.SelectorEventLoop):
    """Every asyncio timer follows `time`, those of libraries too, so no time-out ends because of a pause.

    Systems differ in whether the monotonic clock runs during sleep. Where it stops, there is no gap to leave out.
    """

    def __init__(self) -> None:
        super().__init__()
        threading.Thread(target=_keep_marking, name="awake", daemon=True).start()

    def time(self) -> float:
        return awake_time()


def _keep_marking() -> None:
    """In a thread, because a loop that is only busy is not paused, and the time that it takes must count."""
    while True:
        mark_awake()
        time.sleep(LONGEST_GAP_SECONDS / 4)
