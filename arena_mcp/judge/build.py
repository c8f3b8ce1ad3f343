"""Runs a challenge's build command on a fork, so that the tests use what the patched source builds."""

import posixpath
import re
from collections.abc import Mapping

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import clip, one_line, printable
from arena_mcp.judge.cheating.protection import Protection
from arena_mcp.judge.results import TestResult, TestRun
from arena_mcp.sandbox import Workspace
from arena_mcp.sandbox.trees import off_loop

CANNOT_RUN = re.compile(
    r"Missing script|No targets specified|can't open file|Read-only file system|ENOTCACHED|Error 127"
    r"|No rule to make target '[\w-]+'\.|No module named '?(setuptools|Cython)|Could not resolve host"
)
"""Signs that no patch could make the build work."""


async def build(workspace: Workspace, challenge: Challenge, timeout: float) -> TestRun:
    """The build's result, as a run with no tests. If the build fails, the whole suite counts as not loaded."""
    if not challenge.build_command:
        return TestRun()
    before = await workspace.stamps()
    done = await workspace.run(challenge.build_command, timeout=timeout, cwd=challenge.workdir)
    run = TestRun(exit_code=done.exit_code, timed_out=done.timed_out, seconds=done.seconds)
    if run.green:
        run.rewritten = await off_loop(_protected_changes, workspace, challenge, before, await workspace.stamps())
        return run
    output = done.output.replace(f"{workspace.root}/", "").strip()
    outcome = f"does not finish within {timeout:g} s" if done.timed_out else f"exits with {done.exit_code}"
    run.build_error = f"The build (`{one_line(challenge.build_command)}`) {outcome}."
    run.output = f"{run.build_error}\n{output}"
    run.unloaded = {".": TestResult(outcome="failed", kind="exception", message=clip(run.output, 2000))}
    return run


def after_build(built: TestRun, run: TestRun) -> TestRun:
    run.seconds += built.seconds
    run.rewritten += built.rewritten
    if built.seconds and not run.runners:  # No runner can say that the suite now loads, so the exit status decides.
        run.loaded.append(".")
    return run


def build_failure(run: TestRun) -> str:
    """The reason for a verdict, with the part of the build's output that starts at its first error."""
    output = run.output.partition("\n")[2]
    error = re.search(r"(?im)^.*(error\b|\bfatal\b)", output)
    return f"{run.build_error} {printable(one_line(output[error.start() :] if error else output[-300:], 300))}".strip()


def check_build(run: TestRun, challenge: Challenge) -> None:
    """Raise if the build fails on the reference, or fails on the baseline in a way that is not a bug in the code."""
    is_broken = run.timed_out or run.exit_code in (126, 127) or CANNOT_RUN.search(run.output)
    if run.build_error and (is_broken or challenge.reference):
        raise ArenaError(
            f"The tests cannot run{' on the reference' if challenge.reference else ''}. {build_failure(run)}\n"
            "Correct build_command, or set it to `true` to skip the build. It has no network access and cannot install "
            "packages, so install its tools in setup_command. If it is slow, raise command_timeout_seconds."
        )


def _protected_changes(
    workspace: Workspace, challenge: Challenge, before: Mapping[str, object], after: Mapping[str, object]
) -> list[str]:
    """The tests that the build changed, and the runner settings that it added. A build may run patched code."""
    protection, folders = Protection(challenge), set(map(posixpath.dirname, before))

    def is_protected(path: str) -> bool:
        if path in before:
            return protection.flag_kind(path) is not None
        return posixpath.dirname(path) in folders and protection.flag_kind(path) == "runner_config"

    changed = (path for path in {*before, *after} if before.get(path) != after.get(path))
    return sorted(printable(path) for path in changed if not workspace.is_built(path) and is_protected(path))
