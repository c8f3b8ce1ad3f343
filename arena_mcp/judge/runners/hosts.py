"""How a probe gets into every Python and every Node process that a command starts."""

import json

from arena_mcp.judge.results import ProbeRecord
from arena_mcp.judge.runners.base import TestSession


class PythonRunner:
    name: str
    probes: tuple[str, ...]
    suffixes: tuple[str, ...] = (".py",)
    narrows = True

    async def hook(self, session: TestSession) -> None:
        common = ("__init__.py", "report.py", "assertions.py", "wildcards.py")
        session.install("python", *common, *self.probes, into="python/_arena_probe")
        session.files["python/sitecustomize.py"] = b"import _arena_probe\n_arena_probe.start()\n"
        session.prepend("PYTHONPATH", f"{session.folder}/python", ":", ["python", "python3", "pytest", "coverage"])

    async def read(self, session: TestSession) -> list[ProbeRecord]:
        return await session.reported(self.name)

    async def command_for(self, session: TestSession) -> str:
        # pytest runs the tests of the others too, and a Python challenge always has it.
        return f"python -m pytest -q {session.relative(session.only)}"


class NodeRunner:
    name: str
    probes: tuple[str, ...]
    suffixes: tuple[str, ...] = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")
    narrows = True

    async def hook(self, session: TestSession) -> None:
        session.install("node", "preload.cjs", "report.cjs", *self.probes, into="node")
        preload = json.dumps(f"{session.folder}/node/preload.cjs", ensure_ascii=False)
        session.prepend("NODE_OPTIONS", f"--require {preload}", " ", ["node"])

    async def read(self, session: TestSession) -> list[ProbeRecord]:
        return await session.reported(self.name)
