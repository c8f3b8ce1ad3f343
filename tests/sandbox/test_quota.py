import pytest

from arena_mcp.domain.blame import LaneFailure
from arena_mcp.sandbox import quota
from tests.sandbox.helpers import TIMEOUT, on, sh


@on("bubblewrap", "overlay", "local")
async def test_a_fork_that_outgrows_its_limit_ends_as_a_loss(tester, monkeypatch):
    # Other tests free space on the same disk, which could hide what this one takes.
    usage, free = quota.shutil.disk_usage("/"), iter(range(10**15, 0, -(10**7)))
    monkeypatch.setattr(quota.shutil, "disk_usage", lambda _: usage._replace(free=next(free)))
    async with tester.with_settings(ARENA_MAX_FORK_MB=2).fork() as fork:
        await sh(fork, "head -c 1500000 /dev/urandom > first")
        with pytest.raises(LaneFailure, match=r"more than 2 MB .*ARENA_MAX_FORK_MB") as stopped:
            await fork.run("head -c 1500000 /dev/urandom > ~/second; sleep 600", timeout=TIMEOUT)
        assert stopped.value.blame.counts
        with pytest.raises(LaneFailure, match="ARENA_MAX_FORK_MB"):
            await fork.diff()
