"""Django's runner, which hands its suite to unittest's."""

from arena_mcp.judge.runners.hosts import PythonRunner


class Django(PythonRunner):
    name = "django"
    probes = ("for_unittest.py", "for_django.py")
