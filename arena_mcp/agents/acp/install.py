"""Installs an agent's npm packages in the home folder, and deletes them again.

An installation is built in a draft folder and then renamed, so a folder with the final name is always complete.
"""

import asyncio
import hashlib
import json
import os
import platform
import re
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from arena_mcp.agents.acp.node import client_env, find_node, find_npm
from arena_mcp.agents.acp.packages import PACKAGES, AgentPackage
from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import ProgressData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import one_line
from arena_mcp.sandbox import leases
from arena_mcp.sandbox.processes.launch import run_on_host
from arena_mcp.sandbox.trees import measure, off_loop, remove_tree
from arena_mcp.settings import Settings

FOLDER = "agents"
_DRAFT = "draft-"
_PROGRESS_SECONDS = 2
_NPM_OPTIONS = (
    *("--ignore-scripts", "--include=optional", "--global=false", "--install-strategy=hoisted"),
    *("--audit=false", "--fund=false", "--update-notifier=false", "--loglevel=error", "--color=false"),
)
"""These override the user's configuration, which still chooses the registry."""


def package_folder(package: AgentPackage, home: Path) -> Path:
    contents = json.dumps([package.versions, sys.platform, platform.machine()])
    return home / FOLDER / f"{package.name}-{package.version}-{hashlib.sha256(contents.encode()).hexdigest()[:8]}"


async def check_requirements(package: AgentPackage, settings: Settings) -> None:
    node = await find_node(package, settings)
    if not package_folder(package, settings.home).exists():
        await find_npm(package, node, settings)


async def install(package: AgentPackage, settings: Settings, emit: Emit) -> leases.Lease:
    """Install the package unless it is there already. `prune` leaves the folder alone while the lease lasts."""
    folder = package_folder(package, settings.home)
    try:
        while not (installed := leases.lease(folder)):
            async with leases.exclusive_lock(folder.parent / f"{package.name}.lock"):
                if not folder.exists():
                    await _build(package, folder, settings, emit)
            await asyncio.sleep(0.02)  # `prune` may have locked it.
    except (ArenaError, OSError) as error:
        raise LaneFailure(Failure.AGENT_UNAVAILABLE, f"Could not install {package.name}. {error}") from None
    return installed


async def prune(home: Path, *, everything: bool) -> int:
    """Delete other versions than the pinned ones, or all that no lane is using. Returns the bytes freed."""
    kept = set() if everything else {package_folder(package, home) for package in PACKAGES.values()}
    return await off_loop(_delete_unused, [folder for folder in (home / FOLDER).glob("*-*/") if folder not in kept])


async def _build(package: AgentPackage, folder: Path, settings: Settings, emit: Emit) -> None:
    node = await find_node(package, settings)
    npm = await find_npm(package, node, settings)
    await off_loop(_delete_unused, list(folder.parent.glob(f"{_DRAFT}*")))
    draft = leases.new_folder(folder.parent, _DRAFT)
    built, scratch = draft.path / "built", draft.path / "scratch"
    try:
        built.mkdir()
        (built / "package.json").write_text(json.dumps({"private": True, "dependencies": package.versions}))
        async with _reporting_progress(package, built, emit):
            # Not --prefix, which would also move npm's global configuration file.
            command = [npm, "install", *_NPM_OPTIONS, f"--cache={scratch}"]
            await _run("npm", command, client_env(settings, node), built, settings)
            _check_binaries(package, built / "node_modules")
            if package.install_script:
                # The script starts the agent once. It gets neither the user's home folder nor their keys.
                script = [str(node), f"node_modules/{package.install_script}"]
                env = {"HOME": str(scratch), "TMPDIR": str(scratch), "PATH": os.defpath}
                await _run("Its install script", script, env, built, settings)
            built.rename(folder)
    finally:
        await off_loop(remove_tree, draft.path)
        draft.release()


async def _run(what: str, command: list[str], env: dict[str, str], folder: Path, settings: Settings) -> None:
    works, output = await run_on_host(command, env, settings.setup_timeout_seconds, cwd=folder)
    if not works:
        lines = (re.sub(r"^npm (error|ERR!)", "", line) for line in output.splitlines() if "complete log" not in line)
        raise ArenaError(
            f"{what} failed: {one_line(' '.join(lines), 500).rstrip('.')}. "
            "Check your network and `npm config get registry`, then start the run again."
        )


def _check_binaries(package: AgentPackage, modules: Path) -> None:
    for pattern in package.binaries:
        if not any(modules.glob(pattern)):
            raise ArenaError(
                f"npm did not download {pattern} for {sys.platform} on {platform.machine()}. "
                "Check that your registry has that package, then start the run again."
            )


@asynccontextmanager
async def _reporting_progress(package: AgentPackage, folder: Path, emit: Emit) -> AsyncIterator[None]:
    """npm reports no progress to a pipe, so this measures its folder."""
    what, done, total = f"Installing {package.name} {package.version}", 0, package.megabytes * 10**6

    def report() -> None:
        emit(EventType.PROGRESS, what, data=ProgressData(what=what, done=done, total=total, unit="bytes"))

    async def keep_reporting() -> None:
        nonlocal done
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            with suppress(OSError):  # npm moves files meanwhile.
                done = min(await asyncio.to_thread(measure, folder), total - 1)
                report()

    report()
    reporting = asyncio.create_task(keep_reporting())
    try:
        yield
        done = total
    finally:
        reporting.cancel()
        total = done  # Reaching the total removes the progress bar, which a failure must do too.
        report()


def _delete_unused(folders: list[Path]) -> int:
    freed = 0
    for folder in folders:
        if held := leases.lease(folder, exclusive=True):
            # Renamed first, so that a half-deleted folder never looks installed.
            doomed = folder.rename(folder.with_name(f"{_DRAFT}{secrets.token_hex(4)}"))
            with suppress(OSError):
                freed += measure(doomed)
            remove_tree(doomed)
            held.release()
    return freed
