"""Finds a Node and an npm that are new enough for an agent. They need not be the first on PATH."""

import os
import re
import shutil
from pathlib import Path

from arena_mcp.agents.acp.packages import AgentPackage
from arena_mcp.domain.errors import ArenaError
from arena_mcp.sandbox.host.programs import search_path
from arena_mcp.sandbox.processes.launch import run_on_host
from arena_mcp.settings import Settings

_OLDEST_NPM = 7
"""The first that installs peer dependencies."""
_suitable: set[tuple[str, int, int]] = set()
"""Only successes are remembered, so that an upgrade is noticed at once."""


async def find_node(package: AgentPackage, settings: Settings) -> Path:
    """The interpreter itself, because a version manager's shim does not work in the sandbox."""
    oldest, env = package.oldest_node, client_env(settings)
    fix = (
        f"Install Node {oldest} from https://nodejs.org or with `nvm install {oldest}`. "
        "It can be last on PATH, so that your tests keep the Node that they use now."
    )
    node = await _find("node", oldest, env, f"{package.name} needs Node {oldest} or later", fix)
    works, real = await run_on_host([node, "-p", "process.execPath"], env)
    return Path(real if works and os.path.isfile(real) else node).resolve()


async def find_npm(package: AgentPackage, node: Path, settings: Settings) -> str:
    need = f"Installing {package.name} needs npm {_OLDEST_NPM} or later"
    fix = "Install npm with your package manager, or Node from https://nodejs.org, which includes it."
    env = client_env(settings, node)
    return await _find("npm", _OLDEST_NPM, env, need, fix, [*search_path(settings), str(node.parent)])


def client_env(settings: Settings, node: Path | None = None) -> dict[str, str]:
    """The client's environment, which has its registry, proxy and tokens, with `node` first on PATH."""
    folders = [*([str(node.parent)] if node else []), *search_path(settings)]
    return settings.environ | {"PATH": os.pathsep.join(folders)}


async def _find(
    name: str, oldest: int, env: dict[str, str], need: str, fix: str, folders: list[str] | None = None
) -> str:
    found = filter(None, (shutil.which(name, path=folder) for folder in folders or env["PATH"].split(os.pathsep)))
    unsuitable: dict[str, str] = {}
    for program in found:
        if (real := os.path.realpath(program)) in unsuitable:
            continue
        key = real, os.stat(real).st_mtime_ns, oldest
        if key in _suitable:
            return program
        works, answer = await run_on_host([program, "--version"], env)
        version = re.search(r"(?m)^v?((\d+)\.\d+\.\d+)", answer) if works else None
        if version and int(version[2]) >= oldest:
            _suitable.add(key)
            return program
        unsuitable[real] = f"{program} is version {version[1]}" if version else f"{program} does not start"
    raise ArenaError(f"{need}, but {' and '.join(unsuitable.values()) or 'none is installed'}. {fix}")
