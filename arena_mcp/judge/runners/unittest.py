"""unittest, through its text runner, however that is started."""

from arena_mcp.judge.runners.hosts import PythonRunner


class Unittest(PythonRunner):
    name = "unittest"
    probes = ("for_unittest.py",)
