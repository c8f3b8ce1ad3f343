"""Choosing a backend from the settings and from what works on this machine."""

from contextlib import suppress
from importlib import import_module

from arena_mcp.domain.errors import ArenaError
from arena_mcp.sandbox.base import Sandbox
from arena_mcp.sandbox.host.programs import MANAGERS, PASSED_ON
from arena_mcp.settings import Settings

BACKENDS = {
    "bubblewrap": ["Bubblewrap"],
    "kernel": ["Namespaces", "Kernel"],
    "container": ["Container"],
    "langsmith": ["LangSmith"],
    "local": ["Local"],
}
"""The classes to try for each name. Each is in the module of `backends` that has its name in lower case."""
AUTO = ("bubblewrap", "kernel", "container")
"""Never `local`: running without isolation must be an explicit choice."""
_DEPENDS_ON = (
    *("sandbox", "home", "cwd", "path", "sandbox_paths", "memory_mb", "max_processes", "container_image"),
    *("container_cpus", "docker_host", "langsmith_endpoint", "langsmith_api_key", "share_loopback"),
    *("max_fork_mb", "setup_timeout_seconds"),
)
"""Every setting that is read through a sandbox, which keeps those that it was made with."""
_MAX_REMEMBERED = 32
_chosen: dict[str, Sandbox] = {}


async def choose_sandbox(settings: Settings) -> Sandbox:
    """Only a success is cached, so a user who fixes the cause of a failure does not need to restart."""
    variables = [settings.environ.get(name) for name in ("HOME", *MANAGERS, *PASSED_ON)]
    key = repr([variables, [getattr(settings, name) for name in _DEPENDS_ON]])
    if key not in _chosen:
        _chosen[key] = await _first_working(settings)
        if len(_chosen) > _MAX_REMEMBERED:
            del _chosen[next(iter(_chosen))]
    return _chosen[key]


async def _first_working(settings: Settings) -> Sandbox:
    reasons = []
    for name in AUTO if settings.sandbox == "auto" else [settings.sandbox]:
        try:
            return await _open(name, settings)
        except ArenaError as error:
            reasons.append(str(error))
    if settings.sandbox != "auto":
        raise ArenaError(f"{reasons[0]} Or unset ARENA_SANDBOX to use another sandbox.")
    raise ArenaError(
        f"No sandbox works on this machine. {' '.join(reasons)} "
        "Or set ARENA_SANDBOX=local to run agents' commands without isolation, with all your permissions."
    )


async def _open(name: str, settings: Settings) -> Sandbox:
    *preferred, last = BACKENDS[name]
    for class_name in preferred:
        with suppress(ArenaError):
            return await _probe(class_name, settings)
    return await _probe(last, settings)


async def _probe(class_name: str, settings: Settings) -> Sandbox:
    # Imported on demand, because some client libraries load slowly.
    sandbox: Sandbox = getattr(import_module(f"arena_mcp.sandbox.backends.{class_name.lower()}"), class_name)(settings)
    await sandbox.probe()
    return sandbox
