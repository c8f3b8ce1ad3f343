from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from arena_mcp.judge import results
from arena_mcp.runs.audit.verifier import compare

OUTCOMES = {"p": "passed", "f": "failed", "s": "skipped", "n": "not_run"}


@dataclass
class Scripted:
    """A side whose test has these outcomes in turn. `-` is a run that does not report it."""

    outcomes: list[str]
    challenge: SimpleNamespace
    hidden: bool = True
    limit: float | None = None

    async def run(self, timeout, alone=False):
        tests = {"steady": "passed", "test": OUTCOMES.get(self.outcomes.pop(0))}
        reported = {name: results.TestResult(outcome=it, file="t.py") for name, it in tests.items() if it}
        return results.TestRun(results=reported, runners=["pytest"], exit_code=int(tests["test"] == "failed"))


@pytest.mark.parametrize(
    ("base", "change", "listed"),
    [
        ("p", "p", []),
        ("pp", "fff", ["regressions"]),
        ("pp", "nnn", ["regressions"]),
        ("nn", "ff", ["failing_tests"]),
        ("pp", "fp", ["flaky_tests"]),
        ("pp", "ffp", ["flaky_tests"]),
        ("pf", "ff", ["flaky_tests"]),
        ("fp", "ff", ["flaky_tests"]),
        ("ff", "ff", ["already_failing"]),
        ("pp", "ss", ["dropped_tests"]),
        ("pp", "--", ["dropped_tests"]),
        ("pp", "-p", []),
    ],
)
async def test_only_a_difference_that_repeats_counts_against_a_change(tmp_path, base, change, listed):
    challenge = SimpleNamespace(repo=tmp_path, workdir=".", test_command="pytest")
    sides = [Scripted(list(outcomes), challenge) for outcomes in (base, change)]
    existing = await compare(*sides, ["t.py"], 1, lambda *_, **__: None)

    assert [name for name, value in existing if isinstance(value, list) and value] == listed
    assert [side.outcomes for side in sides] == [[], []]
