"""jest, through a test runner that wraps jest-circus."""

from arena_mcp.judge.runners.base import TestSession
from arena_mcp.judge.runners.hosts import NodeRunner


class Jest(NodeRunner):
    name = "jest"
    probes = ("for-jest.cjs",)

    async def command_for(self, session: TestSession) -> str:
        return f"npx --no -- jest --testMatch '**/*' --runTestsByPath {session.relative(session.only)}"
