import subprocess
import sys

import pytest

BUSY_LOOP = """
import asyncio, time
from arena_mcp.daemon.event_loop import AwakeLoop
from arena_mcp.domain.clock import LONGEST_GAP_SECONDS, Clock

async def block():
    clock = Clock()
    await asyncio.sleep(0.01)
    time.sleep(3 * LONGEST_GAP_SECONDS)
    assert clock.seconds > 2 * LONGEST_GAP_SECONDS, clock.seconds

AwakeLoop().run_until_complete(block())
"""


@pytest.mark.slow
def test_work_that_holds_the_loop_is_not_a_pause():
    """It has a process of its own, because the loop changes how its whole process tells the time."""
    subprocess.run([sys.executable, "-c", BUSY_LOOP], check=True)
