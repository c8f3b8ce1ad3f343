"""Python's test runners, recorded by a probe that every Python process of the command loads."""

import re

from arena_mcp.judge.results import ProbeRecord
from arena_mcp.judge.runners.base import TestSession

PROGRAMS = ("python", "python3", "pytest", "coverage")
# A probe cannot see a crash while the interpreter shuts down, so the shim waits for the runner's exit status.
WAIT = """
case "${{_ARENA_INSIDE-}}${{_ARENA_WAITING-}}${{0##*/}} $* " in
    pytest\\ * | [pc]*" -m pytest "* | [pc]*" -m unittest "* | [pc]*"manage.py test "*)
        _ARENA_WAITING=1 "$0" "$@"
        status=$?
        echo $status >>{log}
        exit $status
esac
"""
NO_TESTS = 5
"""The exit status of pytest and unittest when they select no tests."""


class PythonRunner:
    name: str
    probes: tuple[str, ...]
    suffixes: tuple[str, ...] = (".py",)
    narrows = True

    async def hook(self, session: TestSession) -> None:
        common = ("__init__.py", "report.py", "assertions.py", "wildcards.py", "for_tox.py")
        session.install("python", *common, *self.probes, into="python/_arena_probe")
        session.files["python/sitecustomize.py"] = b"import _arena_probe\n_arena_probe.start()\n"
        session.prepend("PYTHONPATH", f"{session.folder}/python", ":", PROGRAMS)
        session.shims |= dict.fromkeys(PROGRAMS, WAIT.format(log=session.quoted("python/exits")))

    async def read(self, session: TestSession) -> list[ProbeRecord]:
        if not (records := await session.reported(self.name)):
            return []
        records += await session.exits(self.name, "python/exits")
        for record in records:
            record.status = 0 if record.status == NO_TESTS else record.status
        return records + await self._tox_failures(session)

    async def command_for(self, session: TestSession) -> str:
        # pytest runs the tests of the others too, and a Python challenge always has it.
        return f"python -m pytest -q {session.relative(session.only)}"

    async def _tox_failures(self, session: TestSession) -> list[ProbeRecord]:
        """The tox environments that failed without starting a test runner."""
        records = await session.reported(Pytest.name, Unittest.name, Django.name)
        with_tests = {record.id for record in records if record.outcome == "started"}
        failed = re.findall(r"^ *(\S+): FAIL (?:code|✖)", session.output, re.MULTILINE)
        return [
            ProbeRecord(runner=self.name, process="", outcome="error", message=f"The tox environment {name} fails.")
            for name in failed
            if name not in with_tests and with_tests != {""}
        ]


class Pytest(PythonRunner):
    """Recorded by a plugin."""

    name = "pytest"
    probes = ("for_pytest.py",)


class Unittest(PythonRunner):
    """Recorded through its text runner, however that is started."""

    name = "unittest"
    probes = ("for_unittest.py",)


class Django(PythonRunner):
    """Django's runner passes its suite to unittest."""

    name = "django"
    probes = ("for_unittest.py", "for_django.py")
