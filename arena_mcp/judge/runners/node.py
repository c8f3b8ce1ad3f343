"""Node's own test runner, heard inside each test process: its reporters only relay what that process prints."""

from arena_mcp.judge.runners.base import TestSession
from arena_mcp.judge.runners.hosts import NodeRunner


class Node(NodeRunner):
    name = "node"
    probes = ("for-node.cjs",)

    async def command_for(self, session: TestSession) -> str:
        return f"node --test {session.relative(session.only)}"
