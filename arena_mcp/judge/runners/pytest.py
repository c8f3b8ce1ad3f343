"""pytest, through a plugin."""

from arena_mcp.judge.runners.hosts import PythonRunner


class Pytest(PythonRunner):
    name = "pytest"
    probes = ("for_pytest.py",)
