import asyncio

import pytest

from arena_mcp.domain.blame import LaneFailure
from arena_mcp.sandbox import quota
from tests.sandbox.helpers import TIMEOUT, on, sh


@on("bubblewrap", "overlay", "local")
async def test_a_fork_that_outgrows_its_limit_ends_as_a_loss(tester, monkeypatch):
    # Other tests free space on the same disk, which could hide what this one takes.
    usage, free = quota.shutil.disk_usage("/"), iter(range(10**15, 0, -(10**7)))
    monkeypatch.setattr(quota.shutil, "disk_usage", lambda _: usage._replace(free=next(free)))
    await tester.snapshot()  # An earlier run with the default limit must not decide this one's.
    async with tester.with_settings(ARENA_MAX_FORK_MB=2).fork() as fork:
        await sh(fork, "head -c 1500000 /dev/urandom > first")
        with pytest.raises(LaneFailure, match=r"more than 2 MB .*ARENA_MAX_FORK_MB") as stopped:
            await fork.run("head -c 1500000 /dev/urandom > ~/second; sleep 600", timeout=TIMEOUT)
        assert stopped.value.blame.counts
        with pytest.raises(LaneFailure, match="ARENA_MAX_FORK_MB"):
            await fork.diff()


async def test_within_its_limit_only_an_agents_fork_is_stopped_and_only_on_a_nearly_full_disk(
    settings, tmp_path, monkeypatch
):
    async def write_3_gb(*, leaving_mb, spare_disk):
        free = iter([(3000 + leaving_mb) << 20])
        monkeypatch.setattr(quota.shutil, "disk_usage", lambda _: usage._replace(free=next(free, leaving_mb << 20)))
        return await quota.Quota(tmp_path, 0, settings, spare_disk=spare_disk).limit(asyncio.sleep(0, "written"))

    usage = quota.shutil.disk_usage("/")
    monkeypatch.setattr(quota, "_written", lambda *_: 3000 << 20)
    assert await write_3_gb(leaving_mb=2000, spare_disk=True) == "written"
    assert await write_3_gb(leaving_mb=500, spare_disk=False) == "written"
    with pytest.raises(LaneFailure, match="the disk had only 500 MB left") as stopped:
        await write_3_gb(leaving_mb=500, spare_disk=True)
    assert not stopped.value.blame.counts
