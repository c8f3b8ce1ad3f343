"""Django's test runner, which passes its suite to unittest."""

from arena_mcp.judge.runners.hosts import PythonRunner


class Django(PythonRunner):
    name = "django"
    probes = ("for_unittest.py", "for_django.py")
