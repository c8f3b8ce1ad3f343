"""Calibrates a challenge once, and reuses the result for as long as it can be trusted."""

import asyncio
import hashlib
import secrets
import weakref
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from arena_mcp import __version__
from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.event_data import TestResultData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import count, one_line
from arena_mcp.judge.calibration.runs import Calibration, reference_edits
from arena_mcp.judge.comparing.ids import find_renames, renamed
from arena_mcp.judge.expected import ExpectedTests
from arena_mcp.judge.jobs import TestJob
from arena_mcp.judge.source import edits
from arena_mcp.patches.files import Folder
from arena_mcp.sandbox import Snapshot
from arena_mcp.sandbox.trees import off_loop

_DESCRIPTIVE = {"id", "title", "instructions", "digest", "folder", "collection", "commit", "warnings", "failing_tests"}
_locks: weakref.WeakValueDictionary[Path, asyncio.Lock] = weakref.WeakValueDictionary()


async def calibrate(
    snapshot: Snapshot,
    challenge: Challenge,
    timeout: float,
    emit: Emit,
    *,
    must_fail: bool = True,
    any_task: bool = False,
) -> ExpectedTests:
    """Return the expected tests, from the cache if possible. Raises `ArenaError` if the challenge is unusable."""
    calibration = Calibration(snapshot, challenge, timeout, must_fail, any_task)
    cache_file = await asyncio.to_thread(_cache_file, calibration)
    async with _locks.setdefault(cache_file, asyncio.Lock()):
        expected = await asyncio.to_thread(_load, cache_file)
        if expected is None or await _passes_more_now(expected, TestJob(snapshot, challenge), timeout):
            expected = await run_and_save(calibration)
    _announce(expected, emit)
    return expected


async def run_and_save(calibration: Calibration) -> ExpectedTests:
    """Run a calibration, and leave its result for `calibrate` to find."""
    expected = await calibration.run()
    await asyncio.to_thread(lambda: _save(_cache_file(calibration), None if calibration.depends_on_load else expected))
    return expected


def calibration_key(challenge: Challenge) -> str:
    """A hash of all that can change a test's result. The digest will not do, since it includes the instructions."""
    total = hashlib.sha256(challenge.model_dump_json(exclude=_DESCRIPTIVE).encode())
    for tree in ("hidden", "reference"):
        folder = Folder((challenge.folder / tree).resolve())
        for path in sorted(edits.files_under(challenge, tree)):
            if blob := folder.get(path):
                total.update(ascii([tree, path, blob.mode, len(blob.data)]).encode() + blob.data)
    return total.hexdigest()


def _cache_file(calibration: Calibration) -> Path:
    key = f"{__version__} {calibration_key(calibration.challenge)} {calibration.timeout:g} {calibration.must_fail}"
    key += " any task" if calibration.any_task else ""
    # "exam" is the name under which existing homes store these files.
    name = f"exam-{hashlib.sha256(key.encode()).hexdigest()[:24]}.json"
    return calibration.baseline.snapshot.folder / "notes" / name


async def _passes_more_now(expected: ExpectedTests, job: TestJob, timeout: float) -> bool:
    """Whether the reference now passes a test that a cached calibration left out, perhaps because of load."""
    failed = {note.id for note in expected.left_out if note.outcome in ("failed", "not_run")}
    if not failed:
        return False
    patch = edits.as_patch(await off_loop(reference_edits, job.challenge, expected))
    run = await replace(job, patch=patch, runners=expected.runners).run(timeout, alone=True)
    run = renamed(run, find_renames(expected.order, run, set(expected.unstable_ids)))
    return not failed.isdisjoint([*run.with_outcome("passed"), *run.loaded])


def _announce(expected: ExpectedTests, emit: Emit) -> None:
    total, passed = len(expected.expected), len(expected.expected) - len(expected.failing)
    message = f"The baseline passes {passed} of {count(total, 'expected test')}."
    if expected.has_no_tests:
        message = "The baseline has no tests."
    elif not expected.by_id:
        message = f"The baseline {'fails' if expected.baseline_fails else 'passes'}. Only its exit status is available."
    elif expected.baseline_hangs:
        message = f"The baseline hangs. {count(total, 'test')} must pass."
    elif expected.must_load:
        message += f" It cannot import {one_line(', '.join(expected.must_load))}."
    data = TestResultData(stage="baseline", passed=passed, total=total, output=expected.failure_output)
    emit(EventType.TEST_RESULT, message, data=data)
    if expected.validated:
        message = f"The reference passes{f' {total} of {total}' if expected.by_id else ''}."
        message += f" Left out: {count(len(expected.left_out), 'test')}." if expected.left_out else ""
        emit(
            EventType.TEST_RESULT, message, data=TestResultData(stage="reference", passed=total, total=total, output="")
        )


def _load(cache_file: Path) -> ExpectedTests | None:
    with suppress(OSError, ValidationError):
        return ExpectedTests.model_validate_json(cache_file.read_bytes())
    return None


def _save(cache_file: Path, expected: ExpectedTests | None) -> None:
    with suppress(OSError):
        if expected is None:
            cache_file.unlink()
            return
        cache_file.parent.mkdir(exist_ok=True)
        draft = cache_file.with_suffix(f".{secrets.token_hex(4)}")
        draft.write_text(expected.model_dump_json())
        draft.replace(cache_file)
