"""Node's test runner, recorded inside each test process because its reporters only relay that process's output."""

from arena_mcp.judge.runners.base import TestSession
from arena_mcp.judge.runners.hosts import NodeRunner


class Node(NodeRunner):
    name = "node"
    probes = ("for-node.cjs",)

    async def command_for(self, session: TestSession) -> str:
        return f"node --test {session.relative(session.only)}"
