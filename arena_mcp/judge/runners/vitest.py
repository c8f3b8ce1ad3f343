"""vitest, through a reporter and a setup file."""

from arena_mcp.judge.runners.base import TestSession
from arena_mcp.judge.runners.hosts import NodeRunner


class Vitest(NodeRunner):
    name = "vitest"
    probes = ("for-vitest.mjs", "vitest-canary.mjs")

    async def command_for(self, session: TestSession) -> str:
        return f"npx --no -- vitest run {session.relative(session.only)}"
