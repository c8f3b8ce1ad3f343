"""Runs every step of a test command such as `pytest && ruff check`, which a failing test would stop early."""

import re
from dataclasses import replace

from arena_mcp.judge.comparing.ids import find_renames, renamed
from arena_mcp.judge.jobs import TestJob
from arena_mcp.judge.results import TestRun
from arena_mcp.judge.testing import WENT_ON

# These two are added to a run's `errors`.
LATER_STEP_FAILS = "A later step of the test command fails."
STEPS_NOT_RUN = "A test fails, so any step after its `&&` in the test command did not run. Audit each step by itself."

_PRELUDE = re.compile(r"\s*(?:(?:cd|export|source|\.) [^&;\n]*&&\s*)*")
_ONLY_A_RUNNER = re.compile(
    r"(?:\w+=\S* )*(?:\S*python[\d.]* -m |npx )?(?:\S*/)?"
    r"(?:pytest|unittest|jest|vitest|mocha|go test|cargo test|node --test)(?: [^&;\n]*)?"
)
"""Any other command, such as `npm test` or `make check`, may have steps that it does not show."""


async def run_every_step(job: TestJob, timeout: float, *, alone: bool) -> TestRun:
    """The ordinary run comes first, because going on hides a runner's exit status, and with it a crash."""
    run = await job.run(timeout, alone=alone)
    command = _PRELUDE.sub("", job.challenge.test_command, count=1).strip()
    if not _stopped_by_tests(run) or _ONLY_A_RUNNER.fullmatch(command):
        return run
    whole = await replace(job, keep_going=True).run(timeout, alone=alone)
    if _stopped_by_tests(whole) and WENT_ON not in whole.output:  # The runner was started in a way that Arena misses.
        return run.model_copy(update={"errors": [*run.errors, STEPS_NOT_RUN]}) if "&&" in command else run
    whole = renamed(whole, find_renames(run.results, whole, unstable=run.results))
    whole.results |= {test: run.results[test] for test in run.with_outcome("failed")}
    whole.errors = sorted({*run.errors, *whole.errors, *([] if whole.green else [LATER_STEP_FAILS])})
    whole.exit_code = whole.exit_code or run.exit_code
    return whole


def _stopped_by_tests(run: TestRun) -> bool:
    failed = run.with_outcome("failed") or run.unloaded or run.errors
    return bool(failed) and not (run.green or run.cut_short or run.build_error)
