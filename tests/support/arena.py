"""A home with a real manager in it, reached as users reach it."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from arena_mcp import wire
from arena_mcp.client import Client
from arena_mcp.domain.results import ENDED
from tests.support.environment import isolated_environ

TIMEOUT_SECONDS = 240


class Arena:
    """Settings travel with each call, so tests that share a manager can each pass their own `env`."""

    def __init__(self, home, **env):
        self.home = Path(home)
        self.environ = isolated_environ(self.home, **env)
        self.command = [sys.executable, "-m", "arena_mcp"]

    def client(self, cwd=None, **env):
        return Client(self.environ | {name: str(value) for name, value in env.items()}, cwd or self.home.parent)

    async def call(self, operation, arguments=None, *, env=None, page_bytes=None):
        return await self.client(**env or {}).call(operation, arguments, page_bytes=page_bytes)

    async def finish(self, operation, arguments=None, *, env=None):
        """Start a run and return its last status."""
        return await self.wait((await self.call(operation, arguments, env=env))["run_id"], env=env)

    async def wait(self, run_id, *, env=None):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while True:
                status = await self.call("race_status", {"run_id": run_id, "wait_seconds": 45}, env=env)
                if status["state"] in ENDED:
                    return status

    async def events(self, run_id, *types, lane=None):
        """All that is stored so far, of these types or of every type."""
        found, cursor = [], 0
        while True:
            asked = {"run_id": run_id, "cursor": cursor, "limit": 10_000, "types": list(types) or ["all"], "lane": lane}
            page = await self.call("get_events", asked)
            found, cursor = found + page["events"], page["next_cursor"]
            if len(page["events"]) < 10_000:
                return found

    async def until(self, run_id, wanted, *, env=None):
        """The first event that is of the type `wanted`, or that the function `wanted` accepts."""
        accepts = wanted if callable(wanted) else lambda event: event["type"] == wanted
        cursor = 0
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while True:
                asked = {"run_id": run_id, "cursor": cursor, "types": ["all"], "wait_seconds": 45}
                page = await self.call("get_events", asked, env=env)
                if found := next(filter(accepts, page["events"]), None):
                    return found
                assert not page["done"], f"The run ended without that event: {await self.wait(run_id)}"
                cursor = page["next_cursor"]

    def cli(self, *arguments, env=None, cwd=None, input="", timeout=TIMEOUT_SECONDS):
        return subprocess.run(
            [*self.command, *map(str, arguments)],
            env=self.client(**env or {}).environ,
            cwd=cwd or self.home.parent,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    @property
    def manager(self):
        """The process of the manager that this home started."""
        return psutil.Process(wire.Address.read(self.home).pid)

    def stop(self):
        with ThreadPoolExecutor() as pool:  # the caller may be inside an event loop
            return pool.submit(asyncio.run, self.client().stop()).result()


async def eventually(check, seconds=60):
    """Wait for something that sends no event."""
    async with asyncio.timeout(seconds):
        while not (answer := check()):
            await asyncio.sleep(0.02)
    return answer
