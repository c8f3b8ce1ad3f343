"""JavaScript's test runners, recorded by a probe that every Node process of the command loads."""

import json

from arena_mcp.judge.results import ProbeRecord
from arena_mcp.judge.runners.base import TestSession


class NodeRunner:
    name: str
    probes: tuple[str, ...]
    program: str
    """The command that runs the test files named after it."""
    suffixes: tuple[str, ...] = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
    narrows = True

    async def hook(self, session: TestSession) -> None:
        session.install("node", "preload.cjs", "report.cjs", *self.probes, into="node")
        preload = json.dumps(f"{session.folder}/node/preload.cjs", ensure_ascii=False)
        session.prepend("NODE_OPTIONS", f"--require {preload}", " ", ["node"])

    async def read(self, session: TestSession) -> list[ProbeRecord]:
        return await session.reported(self.name)

    async def command_for(self, session: TestSession) -> str:
        return f"{self.program} {session.relative(session.only)}"


class Node(NodeRunner):
    """Recorded inside each test process, because its reporters only relay that process's output."""

    name = "node"
    probes = ("for-node.cjs",)
    program = "node --test"


class Jest(NodeRunner):
    """Recorded by a test runner that wraps jest-circus."""

    name = "jest"
    probes = ("for-jest.cjs",)
    program = "npx --no -- jest --testMatch '**/*' --runTestsByPath"


class Vitest(NodeRunner):
    """Recorded by a reporter. A setup file adds the canary."""

    name = "vitest"
    probes = ("for-vitest.mjs", "vitest-canary.mjs")
    program = "npx --no -- vitest run"


class Mocha(NodeRunner):
    name = "mocha"
    probes = ("for-mocha.cjs",)
    program = "npx --no -- mocha"


class Ava(NodeRunner):
    name = "ava"
    probes = ("for-ava.cjs",)
    program = "npx --no -- ava"


class Tape(NodeRunner):
    """Each `test()` is one test, and its assertions are subtests."""

    name = "tape"
    probes = ("for-tape.cjs",)

    async def command_for(self, session: TestSession) -> str:
        return f'for file in {session.relative(session.only)}; do node "$file"; done'
