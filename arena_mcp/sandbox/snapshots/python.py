"""The steps that give a challenge its Python, before and after its setup command. Their scripts are in inside/."""

import re
import shlex

from arena_mcp.domain.challenge import Challenge
from arena_mcp.sandbox.base import ForkPaths, Sandbox
from arena_mcp.sandbox.host.programs import OLDEST_PYTHON
from arena_mcp.sandbox.host.python_tools import is_part_of_pytest
from arena_mcp.sandbox.inside.pytest_bytecode import REWRITING_OPTION

INSTALLER = "arena-install"
ONLY_INSTALLS = re.compile(rf"(git tag -- \S+; )?(\w+=[\w.]+ )*{INSTALLER}( ('[^']*'|[\w=./,:@+-]+))+")
MANAGERS = ("uv", "poetry", "pdm", "hatch", "pipenv")


def prepare_command(sandbox: Sandbox, paths: ForkPaths) -> str | None:
    """The step with network access that comes before setup, unless this machine's Python and pip will do."""
    challenge = paths.challenge
    setup, tools = challenge.setup_command or "", managers(challenge)
    if not (paths.python_tools and (challenge.python or (setup and (challenge.date or tools or INSTALLER in setup)))):
        return None
    options = [f"--tool={tool}" for tool in tools if tool != "uv"]
    options += [f"--python={challenge.python}"] if challenge.python else []
    if _is_old(challenge) and INSTALLER not in setup:
        options += ["--with=pytest", "--with=pip"]
    options += ["--as-pip"] if challenge.date or INSTALLER in setup else []
    create = _script(sandbox, paths, "python_create.py", *options)
    return create if ONLY_INSTALLS.fullmatch(setup) else f"{create} && {step_command(sandbox, paths, 'create')}"


def managers(challenge: Challenge) -> list[str]:
    """The package managers that the challenge's commands call, and that its setup does not install itself."""
    setup = challenge.setup_command or ""
    commands = "\n".join(filter(None, [setup, challenge.build_command, challenge.test_command, challenge.judged_by]))
    called = re.findall(r"(?<![^\s;&|(])(\w+) +(?:run|install|sync|pip|test|venv|export)\b", commands)
    return [name for name in MANAGERS if name in called and not re.search(rf"install [^;&|]*\b{name}\b(?!\.)", setup)]


def step_command(sandbox: Sandbox, paths: ForkPaths, step: str) -> str:
    root = f"{sandbox.inside(paths)}/challenge"
    return _script(sandbox, paths, "python_env.py", step, root, f"{root}/{paths.challenge.workdir}")


def compile_tests_command(sandbox: Sandbox, paths: ForkPaths, cache: str) -> str | None:
    """`cache` is a folder in `deps`. Older pytest keeps a file's path in its bytecode, so paths must be fixed."""
    challenge, tree = paths.challenge, sandbox.inside(paths)
    if not (paths.python_tools and sandbox.fixed_paths and "pytest" in challenge.judged_by):
        return None
    if is_part_of_pytest(challenge.repo / challenge.workdir):  # A patch may change how tests are rewritten.
        return None
    if REWRITING_OPTION in f"{challenge.test_command} {challenge.judged_by} {challenge.env}":
        return None
    script = f"{sandbox.python_tools_inside(paths)}/pytest_bytecode.py"
    return shlex.join([f"{tree}/deps/python/bin/python", "-IB", script, f"{tree}/challenge", f"{tree}/deps/{cache}"])


def _script(sandbox: Sandbox, paths: ForkPaths, name: str, *arguments: str) -> str:
    script, environment = f"{sandbox.python_tools_inside(paths)}/{name}", f"{sandbox.inside(paths)}/deps/python"
    return shlex.join([paths.toolchain.python, "-I", script, environment, *arguments])


def _is_old(challenge: Challenge) -> bool:
    """Whether Arena's own pytest and pip may not run on the challenge's Python."""
    return bool(challenge.python) and tuple(map(int, f"{challenge.python}.99".split(".")[:2])) < OLDEST_PYTHON
