import json
from types import SimpleNamespace

import pytest

from arena_mcp.judge import jobs
from tests.judge.cases import CaseFactory
from tests.support.environment import load_settings


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    """Snapshots and calibrations are cached by content, so tests that share a challenge set it up once."""
    folder = tmp_path_factory.mktemp("cases")
    return CaseFactory(folder / "challenges", load_settings(folder / "home"))


@pytest.fixture
def machine(monkeypatch):
    """Tells each test run its number and the state of the machine, so that flakes and clocks are repeatable."""
    machine, run_tests = SimpleNamespace(runs=0, busy=lambda number: False, day=0), jobs.run_tests

    async def informed(workspace, *arguments, **options):
        machine.runs += 1
        state = {"run": machine.runs, "busy": machine.busy(machine.runs), "day": machine.day}
        await workspace.write("machine.json", json.dumps(state).encode())
        return await run_tests(workspace, *arguments, **options)

    monkeypatch.setattr(jobs, "run_tests", informed)
    return machine
