"""Explains why a challenge's tests cannot run, and how to fix it."""

import re
from difflib import get_close_matches
from pathlib import Path

from arena_mcp.domain.challenge import NO_TEST_COMMAND, Challenge
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.text import decode, one_line, printable
from arena_mcp.judge.build import check_build
from arena_mcp.judge.results import TestRun
from arena_mcp.sandbox import Sandbox

MISSING_PROGRAM = re.compile(r"([^\s:]+): (?:command not found|not found|No such file or directory|Permission denied)")
MISSING_MODULE = re.compile(r"""No module named '?(\w+)|Cannot find (?:module|package) ['"]((?:@[\w.-]+/)?\w[\w.-]*)""")
NOT_RUNNABLE = re.compile(
    r"no test specified|Missing script|No rule to make target|No targets specified|Could not read package\.json"
    r"|can't open file|^Could not find '|could not find `Cargo\.toml`|go\.mod file not found|cannot find main module"
    r"|^ERROR: file or directory not found|Start directory is not importable|module lookup disabled"
    r"|no matching package named|No test files found|No tests found, exiting|Couldn.t find any files to test"
    r"|\beval: .*(?:syntax error|unexpected EOF)|^(?:ba)?sh: .*cd: .*No such file",
    re.MULTILINE,
)
# Only a runner's own usage error counts. The user's program may print one too, and that can be the bug to fix.
MISTYPED = re.compile(
    r"^(?:\S*python\S* -m )?(?:py\.?test|unittest|tox|nox|manage\.py test|django-admin test)(?: \w+)?: error: "
    r"|^ERROR: usage: |^\S*node: bad option:|Unrecognized CLI Parameter|^CACError: Unknown option(?=[\s\S]*vitest)"
    r"|^go(?: \S+)?: unknown command|^usage: go test|^Usage of \S+\.test:|^Usage: cargo|^error: no such (?:sub)?command"
    r'|^Unknown command: ".*"(?=[\s\S]*npm help)|^make: (?:invalid|unrecognized) option'
    r"|^Unknown command: '.*'(?=[\s\S]*manage\.py help)",
    re.MULTILINE,
)
TOX_INSTALL = re.compile(
    r"^\S+: exit \d+ .*> .*\bpip install|could not install deps|^nox > .*\bpip install.* failed", re.M
)
OFFLINE = re.compile(r"No matching distribution found|Failed to establish a new connection|network was disabled")
MISSING_MAIN = re.compile(r"^\S*python\S*: No module named (\w+)", re.MULTILINE)
NO_TESTS = re.compile(r"^# tests 0$|^ℹ tests 0$|\[no test files\]|no test specified", re.MULTILINE)
NO_TEST_FILES = re.compile(r"No test files found|No tests found, exiting|Couldn.t find any files to test")
RUNNER_STOPPED = (2, 3, 4)
"""How pytest exits if it is interrupted, crashes or is misconfigured. With no tests, it exits with 5."""
NO_TESTS_UNDER_MAKE = re.compile(r"^make\S*: .* Error 5$", re.MULTILINE)
MANIFESTS = ("requirements*.txt", "requirements/*.txt", "pyproject.toml", "setup.py", "setup.cfg", "package.json")
BARE_REFUSAL = re.compile(r"(?:Permission denied|Operation not permitted)(?!: b?['\"])")
"""Without the file name that Python adds when a file is refused."""
SANDBOX_ADVICE = (
    "If a program needs a file that the sandbox does not show, add its folder to ARENA_SANDBOX_PATHS. "
    "Or choose another sandbox with ARENA_SANDBOX."
)
WELL_KNOWN = re.compile(
    "pytest|django|flask|fastapi|numpy|pandas|scipy|requests|httpx|yaml|pydantic|sqlalchemy|hypothesis|mock|torch"
    "|jest|vitest|mocha|chai|react|express|lodash|typescript"
)


def check_runnable(run: TestRun, challenge: Challenge, sandbox: Sandbox) -> None:
    """Raise if the tests could not run. Pass the reference's run, or the baseline's if there is no reference."""
    command = f"`{one_line(challenge.judged_by)}`"
    check_build(run, challenge)
    if run.timed_out:
        return
    if TOX_INSTALL.search(run.output) and OFFLINE.search(run.output):
        raise ArenaError(
            f"{command} installs packages, but tests have no network. Create its environments in setup_command, with "
            f"`tox --notest` or `nox --install-only` (then test with `nox -R`), or call the runner directly.{tail(run)}"
        )
    if not run.results and not run.unloaded:
        if run.exit_code and (missing := _missing_program(run)):
            raise ArenaError(
                f'{command} cannot run: the sandbox has no program "{missing}". '
                "Install it on this machine or in setup_command. check_setup (`arena doctor`) lists the toolchains."
            )
        if run.exit_code and _is_mistyped(run):
            raise ArenaError(f"{command} found no tests to run, because it is mistyped. Check test_command.{tail(run)}")
        if run.runners or NO_TESTS.search(run.output) or (run.exit_code and NOT_RUNNABLE.search(run.output)):
            raise ArenaError(f"{command} found no tests to run. Check test_command and workdir.{tail(run)}")
    errors = [
        result.message for result in (*run.unloaded.values(), *run.results.values()) if result.outcome == "failed"
    ]
    for python, node in MISSING_MODULE.findall("\n".join(errors) if run.runners else run.output * (not run.green)):
        if _is_dependency(python or node, challenge) and not (challenge.reference and run.passed):
            raise ArenaError(
                f'The environment is broken: the tests need "{python or node}", which is not installed. '
                f"Install it in setup_command.{tail(run)}"
            )
    if not run.green and not run.passed:
        _check_sandbox(run, challenge, sandbox)


def finds_no_tests(run: TestRun, command: str) -> bool:
    """Whether the command works, but has no tests to run."""
    if run.results or run.unloaded or run.cut_short:
        return False
    if command == NO_TEST_COMMAND or NO_TESTS.search(run.output) or NO_TEST_FILES.search(run.output):
        return True
    if run.exit_code in RUNNER_STOPPED and not NO_TESTS_UNDER_MAKE.search(run.output):
        return False
    return bool(run.runners) and not (run.exit_code and (_is_mistyped(run) or NOT_RUNNABLE.search(run.output)))


def _check_sandbox(run: TestRun, challenge: Challenge, sandbox: Sandbox) -> None:
    """Raise if the sandbox is why no test passes. Where it stops only some, calibration leaves those out."""
    others = {*run.unloaded, *run.with_outcome("failed")} - {*refused_tests(run, sandbox)}
    if sandbox.got_in_the_way(run.output) and (challenge.reference or not others):
        raise refusal_error(sandbox)
    if challenge.kind == "bundled" and challenge.reference and not run.results:
        raise ArenaError(f"The {sandbox.name} sandbox cannot run this challenge's tests. {SANDBOX_ADVICE}{tail(run)}")


def refused_tests(run: TestRun, sandbox: Sandbox) -> list[str]:
    """The tests and test files that fail because the sandbox has no private loopback or /tmp."""
    return [
        test
        for test, result in (run.unloaded | run.results).items()
        if result.outcome == "failed" and is_refusal(result.message, run.output, sandbox)
    ]


def is_refusal(message: str, output: str, sandbox: Sandbox) -> bool:
    """A test's message may not say what was refused. The output's traceback then does."""
    return sandbox.got_in_the_way(message) or (bool(BARE_REFUSAL.search(message)) and sandbox.got_in_the_way(output))


def refusal_error(sandbox: Sandbox) -> ArenaError:
    return ArenaError(
        f"The tests need a loopback port or /tmp, which the {sandbox.name} sandbox cannot give each lane here. "
        f"{sandbox.remedy}"
    )


def tail(run: TestRun) -> str:
    lines = [line for line in run.output.strip().splitlines() if line.strip()][-12:]
    return "\nEnd of the output:\n" + printable("\n".join(line[:200] for line in lines)) if lines else ""


def _is_mistyped(run: TestRun) -> bool:
    module = MISSING_MAIN.search(run.output)
    near_miss = module and module[1] != "pytest" and get_close_matches(module[1], ["pytest", "unittest"], cutoff=0.8)
    return bool(near_miss or MISTYPED.search(run.output))


def _missing_program(run: TestRun) -> str | None:
    found = MISSING_PROGRAM.search(run.output)
    return found[1] if found and (run.exit_code in (126, 127) or "Error 127" in run.output) else None


def _is_dependency(module: str, challenge: Challenge) -> bool:
    """Whether a missing module is a dependency, as opposed to one that the entrants are meant to write."""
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
