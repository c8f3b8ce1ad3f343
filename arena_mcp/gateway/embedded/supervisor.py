"""Starts, monitors and stops the child processes that download and serve models."""

import asyncio
import json
import os
import secrets
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.event_data import ProgressData
from arena_mcp.domain.events import Emit, EventType
from arena_mcp.domain.text import one_line
from arena_mcp.gateway.embedded.names import ModelLocation, locate_model
from arena_mcp.settings import Settings

DEFAULT_WINDOW = 8192
_LOAD_SECONDS = 600
_PASSED_ON = ("PATH", "HOME", "TMPDIR", "PYTHONPATH", "LD_LIBRARY_PATH")
_FOR_THE_HUB = ("HF_", "HUGGING", "XDG_CACHE_HOME", "SSL_CERT_", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_FOR_LLAMA = ("GGML_", "CUDA_", "OMP_", "GOMP_")


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    api_key: str = field(repr=False)


@dataclass
class _ServerProcess:
    """One model's server process, and the callers that are waiting for it."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    listeners: list[Emit] = field(default_factory=list)
    process: asyncio.subprocess.Process | None = None
    endpoint: Endpoint | None = None


class Embedded:
    def __init__(self) -> None:
        self._servers: dict[tuple[Path, int, int], _ServerProcess] = defaultdict(_ServerProcess)

    async def endpoint(self, settings: Settings, name: str, emit: Emit) -> Endpoint:
        """Downloads and starts the model unless it is running. If the caller is cancelled, the next one resumes."""
        location = locate_model(settings, name)
        provider = settings.providers["embedded"]
        window = provider.context_window or DEFAULT_WINDOW
        server = self._servers[location.gguf, window, provider.concurrency]
        server.listeners.append(emit)
        try:
            async with server.lock:
                if not (server.endpoint and server.process and server.process.returncode is None):
                    server.endpoint = None
                    if not location.file():
                        await _fetch(server, settings, name, location)
                    server.endpoint = await _serve(server, settings, name, location, window)
                return server.endpoint
        finally:
            server.listeners.remove(emit)

    async def aclose(self) -> None:
        for server in list(self._servers.values()):
            await _stop(server)


async def _fetch(server: _ServerProcess, settings: Settings, name: str, location: ModelLocation) -> None:
    try:
        await _run(server, settings, name, _FOR_THE_HUB, {"kind": "fetch", **vars(location)})
    finally:
        await _stop(server)


async def _serve(
    server: _ServerProcess, settings: Settings, name: str, location: ModelLocation, window: int
) -> Endpoint:
    for emit in server.listeners:
        emit(EventType.NOTICE, f"Loading {name}.")
    key = secrets.token_urlsafe(24)
    slots = settings.providers["embedded"].concurrency
    job = {"kind": "serve", "file": location.file(), "name": name, "key": key, "window": window, "slots": slots}
    try:
        async with asyncio.timeout(_LOAD_SECONDS):
            answer = await _run(server, settings, name, _FOR_LLAMA, job)
    except BaseException as error:
        await _stop(server)
        if isinstance(error, TimeoutError):
            raise ArenaError(f"{name} did not load in {_LOAD_SECONDS} s. Choose a smaller EMBEDDED_MODEL.") from None
        raise
    return Endpoint(f"{answer['address']}/v1", key)


async def _run(
    server: _ServerProcess, settings: Settings, name: str, variables: tuple[str, ...], job: dict[str, Any]
) -> dict[str, Any]:
    """Sends a job to a new child on stdin, where `ps` cannot show it, and relays progress until it answers."""
    log = settings.home / "models" / "embedded.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    environ = {key: os.environ[key] for key in _PASSED_ON if key in os.environ}
    environ |= {key: value for key, value in settings.environ.items() if key.upper().startswith(variables)}
    with log.open("wb") as stderr:
        server.process = child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "arena_mcp.gateway.embedded.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            env=environ,
            cwd=settings.cwd if settings.cwd.is_dir() else log.parent,
        )
    assert child.stdin and child.stdout
    child.stdin.write(json.dumps(job, default=str).encode() + b"\n")
    async for line in child.stdout:
        message: dict[str, Any] = json.loads(line)
        if "error" in message:
            raise ArenaError(message["error"])
        if "progress" not in message:
            return message
        for emit in server.listeners:
            progress = ProgressData.model_validate(message["progress"])
            emit(EventType.PROGRESS, progress.what, data=progress)
    status = await child.wait()
    last_line = one_line(" ".join(log.read_text(errors="replace").splitlines()[-1:]), 200)
    raise ArenaError(
        f"The embedded model {name} could not start (exit status {status}): {last_line} The file may be damaged, "
        f"of an unknown architecture or too large for this machine's memory. See {log}, or set another EMBEDDED_MODEL."
    )


async def _stop(server: _ServerProcess) -> None:
    child, server.process, server.endpoint = server.process, None, None
    if child and child.stdin:
        child.stdin.close()
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
