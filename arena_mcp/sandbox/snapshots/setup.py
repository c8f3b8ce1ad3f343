"""A challenge's setup command: the only command with network access, and removing credentials afterwards."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import CommandData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import clip, one_line
from arena_mcp.patches.files import MAX_READ_BYTES, REGULAR, Blob, Folder
from arena_mcp.sandbox.base import ForkPaths, Job, Sandbox
from arena_mcp.sandbox.host.indexes import CARGO_CONFIG, Indexes, without_credentials
from arena_mcp.sandbox.processes.commands import Completed, execute
from arena_mcp.sandbox.trees import off_loop
from arena_mcp.settings import Settings

_NOT_FOUND = 127


async def run_setup(sandbox: Sandbox, paths: ForkPaths, job: Job, settings: Settings, emit: Emit) -> set[str]:
    """Returns the credentials that it was given, for `erase_credentials`."""
    indexes = Indexes(settings)
    if sandbox.on_host:  # The user's index settings are private, and would not work on a remote service.
        await off_loop(indexes.gather, job.env["TMPDIR"])
    await off_loop(lambda: _write(paths, sandbox.owner, indexes.files))
    job = replace(job, env={**job.env, **indexes.env, **paths.challenge.env, "PATH": job.env["PATH"]})
    job = replace(job, network=True, readable=indexes.readable)

    emit(EventType.NOTICE, f"Setting up {paths.challenge.id}: {one_line(job.command)}")
    try:
        done = await execute(sandbox, paths, job, settings.setup_timeout_seconds)
    finally:
        lasting = {path: without_credentials(text) for path, text in indexes.files.items() if path == CARGO_CONFIG}
        await off_loop(lambda: _write(paths, sandbox.owner, dict.fromkeys(indexes.files) | lasting))
    done = replace(done, output=indexes.redact(done.output))
    data = CommandData(exit_code=done.exit_code, timed_out=done.timed_out, tests=False, setup=True)
    emit(
        EventType.COMMAND,
        clip(done.output, 20_000),
        command=job.command,
        duration_ms=int(done.seconds * 1000),
        data=data,
    )
    if done.exit_code:
        raise _failure(
            job.command, done, settings, withheld=bool(indexes.credentials) and not settings.setup_credentials
        )
    return indexes.credentials if settings.setup_credentials else set()


def erase_credentials(tree: Path, credentials: set[str]) -> None:
    """Installers copy index addresses into lock files, logs and metadata. Lengths are kept, for binary files."""
    folder, secrets = Folder(tree), sorted(map(os.fsencode, credentials), key=len, reverse=True)
    for path, status in folder.walk(lambda _: True) if secrets else ():
        blob = folder.get(path) if status.st_size <= MAX_READ_BYTES else None
        if blob and any(secret in blob.data for secret in secrets):
            data = blob.data
            for secret in secrets:
                data = data.replace(secret, b"x" * len(secret))
            (tree / path).parent.chmod(0o755)
            folder.put(path, Blob(blob.mode, data))


def _write(paths: ForkPaths, owner: int | None, files: Mapping[str, str | None]) -> None:
    tree = Folder(paths.tree, owner=owner)
    for path, text in files.items():
        paths.written.append(path)
        if text is not None:
            tree.put(path, Blob(REGULAR, text.encode()))
        else:
            with suppress(FileNotFoundError, NotADirectoryError):
                tree.remove(path, links=False)


def _failure(command: str, done: Completed, settings: Settings, *, withheld: bool) -> ArenaError:
    outcome, advice = f"failed with exit status {done.exit_code}", "Correct it, or give another as setup_command."
    if done.timed_out:
        outcome = f"did not finish within {settings.setup_timeout_seconds:g} s"
        advice = "Raise ARENA_SETUP_TIMEOUT_SECONDS, or give a faster setup_command."
    elif done.exit_code == _NOT_FOUND:
        advice += " If a program is installed but the sandbox cannot see it, add its folder to ARENA_SANDBOX_PATHS."
    elif withheld:
        advice += " If the package index needs your credentials, allow them with ARENA_SETUP_CREDENTIALS=true."
    return ArenaError(
        f"The setup command `{one_line(command, 200)}` {outcome}. {advice}\n{clip(done.output.strip(), 3000)}".strip()
    )
