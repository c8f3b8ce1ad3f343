"""Why a challenge cannot be raced on, in words that say what to do."""

import re
from pathlib import Path

from arena_mcp.domain.challenge import Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import decode, one_line, printable
from arena_mcp.judge.results import TestRun
from arena_mcp.sandbox import Sandbox

MISSING_PROGRAM = re.compile(r"([^\s:]+): (?:command not found|not found|No such file or directory|Permission denied)")
MISSING_MODULE = re.compile(r"""No module named '?(\w+)|Cannot find (?:module|package) ['"]((?:@[\w.-]+/)?\w[\w.-]*)""")
NOT_RUNNABLE = re.compile(
    r"no test specified|Missing script|No rule to make target|No targets specified|Could not read package\.json"
    r"|can't open file|Could not find '|could not find `Cargo\.toml`|go\.mod file not found|cannot find main module"
    r"|error: unrecognized arguments|file or directory not found|Start directory is not importable|bad option:"
    r"|cd: .*No such file|syntax error near|unexpected EOF while|module lookup disabled|no matching package named"
)
NO_TESTS = re.compile(r"^# tests 0$|^ℹ tests 0$|\[no test files\]|no test specified", re.MULTILINE)
MANIFESTS = ("requirements*.txt", "requirements/*.txt", "pyproject.toml", "setup.py", "setup.cfg", "package.json")
WELL_KNOWN = re.compile(
    "pytest|django|flask|fastapi|numpy|pandas|scipy|requests|httpx|yaml|pydantic|sqlalchemy|hypothesis|mock|torch"
    "|jest|vitest|mocha|chai|react|express|lodash|typescript"
)


def check_runnable(run: TestRun, challenge: Challenge, sandbox: Sandbox) -> None:
    """For the run that ought to show the tests working: the reference's, or else the baseline's."""
    command = f"`{one_line(challenge.test_command)}`"
    if run.timed_out:
        return
    if not run.results and not run.unloaded:
        if run.exit_code and (missing := _missing_program(run)):
            raise ArenaError(
                f'{command} cannot run: the sandbox has no program "{missing}". '
                "Install it, or have setup_command install it; check_setup lists the toolchains."
            )
        if run.runners or NO_TESTS.search(run.output) or (run.exit_code and NOT_RUNNABLE.search(run.output)):
            raise ArenaError(
                f"{command} found no tests to run. Give a test_command, and if need be a workdir, that does.{tail(run)}"
            )
    errors = [
        result.message for result in (*run.unloaded.values(), *run.results.values()) if result.outcome == "failed"
    ]
    for python, node in MISSING_MODULE.findall("\n".join(errors) if run.runners else run.output * (not run.green)):
        if _is_dependency(python or node, challenge) and not (challenge.reference and run.passed):
            raise ArenaError(
                f'The environment is broken: the tests need "{python or node}", which is not installed. '
                f"Give a setup_command that installs it.{tail(run)}"
            )
    if not run.green and sandbox.got_in_the_way(run.output):
        raise ArenaError(
            f"The tests use a loopback port or /tmp, which the {sandbox.name} sandbox cannot give each lane. "
            "Install bubblewrap, or set ARENA_SANDBOX=container."
        )


def tail(run: TestRun) -> str:
    lines = [line for line in run.output.strip().splitlines() if line.strip()][-12:]
    return "\nThe output ends:\n" + printable("\n".join(line[:200] for line in lines)) if lines else ""


def _missing_program(run: TestRun) -> str | None:
    found = MISSING_PROGRAM.search(run.output)
    return found[1] if found and (run.exit_code in (126, 127) or "Error 127" in run.output) else None


def _is_dependency(module: str, challenge: Challenge) -> bool:
    """A missing module may also be the very one that the entrants are to write."""
    folders = {challenge.repo, challenge.repo / challenge.workdir}
    if any(any(folder.glob(f"{place}{module}*")) for folder in folders for place in ("", "src/")):
        return False
    name = re.escape(module).replace("_", "[-_]")
    declared = re.compile(
        rf"""(?:^\s*|["'])(?:py(?:thon-)?)?{name}\s*(?:["'<>=~!\[;]|$)""", re.IGNORECASE | re.MULTILINE
    )
    texts = [_declarations(file) for folder in folders for pattern in MANIFESTS for file in folder.glob(pattern)]
    return bool(WELL_KNOWN.fullmatch(module)) or any(declared.search(text) for text in texts)


def _declarations(manifest: Path) -> str:
    text = decode(manifest.read_bytes()) if manifest.is_file() else ""
    return re.sub(r"""(?m)\b(name|packages|py[-_]modules)["']?\s*[=:]\s*\[?\s*["']?[\w.@/-]+""", "", text)
