"""Starts, watches and stops the children that fetch and serve models."""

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
from arena_mcp.gateway.embedded.names import Location, locate_model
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
class _Seat:
    """One model's server, and those who wait for it."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    listeners: list[Emit] = field(default_factory=list)
    process: asyncio.subprocess.Process | None = None
    endpoint: Endpoint | None = None


class Embedded:
    def __init__(self) -> None:
        self._seats: dict[tuple[Path, int, int], _Seat] = defaultdict(_Seat)

    async def endpoint(self, settings: Settings, name: str, emit: Emit) -> Endpoint:
        """Fetch and start the model unless it is running. If the caller is cancelled, the next one carries on."""
        location = locate_model(settings, name)
        provider = settings.providers["embedded"]
        window = provider.context_window or DEFAULT_WINDOW
        seat = self._seats[location.gguf, window, provider.concurrency]
        seat.listeners.append(emit)
        try:
            async with seat.lock:
                if not (seat.endpoint and seat.process and seat.process.returncode is None):
                    seat.endpoint = None
                    if not location.file():
                        await _fetch(seat, settings, name, location)
                    seat.endpoint = await _serve(seat, settings, name, location, window)
                return seat.endpoint
        finally:
            seat.listeners.remove(emit)

    async def aclose(self) -> None:
        for seat in list(self._seats.values()):
            await _stop(seat)


async def _fetch(seat: _Seat, settings: Settings, name: str, location: Location) -> None:
    try:
        await _run(seat, settings, name, _FOR_THE_HUB, {"job": "fetch", **vars(location)})
    finally:
        await _stop(seat)


async def _serve(seat: _Seat, settings: Settings, name: str, location: Location, window: int) -> Endpoint:
    for emit in seat.listeners:
        emit(EventType.NOTICE, f"Loading {name}.")
    key = secrets.token_urlsafe(24)
    slots = settings.providers["embedded"].concurrency
    order = {"job": "serve", "file": location.file(), "name": name, "key": key, "window": window, "slots": slots}
    try:
        async with asyncio.timeout(_LOAD_SECONDS):
            answer = await _run(seat, settings, name, _FOR_LLAMA, order)
    except BaseException as error:
        await _stop(seat)
        if isinstance(error, TimeoutError):
            raise ArenaError(f"{name} did not load in {_LOAD_SECONDS} s. Choose a smaller EMBEDDED_MODEL.") from None
        raise
    return Endpoint(f"{answer['address']}/v1", key)


async def _run(
    seat: _Seat, settings: Settings, name: str, variables: tuple[str, ...], order: dict[str, Any]
) -> dict[str, Any]:
    """Give a child its order on stdin, out of sight of `ps`, and relay its progress until it answers."""
    log = settings.home / "models" / "embedded.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    environ = {key: os.environ[key] for key in _PASSED_ON if key in os.environ}
    environ |= {key: value for key, value in settings.environ.items() if key.upper().startswith(variables)}
    with log.open("wb") as stderr:
        seat.process = child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "arena_mcp.gateway.embedded.child"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=stderr,
            env=environ,
            cwd=settings.cwd if settings.cwd.is_dir() else log.parent,
        )
    assert child.stdin and child.stdout
    child.stdin.write(json.dumps(order, default=str).encode() + b"\n")
    async for line in child.stdout:
        said: dict[str, Any] = json.loads(line)
        if "error" in said:
            raise ArenaError(said["error"])
        if "progress" not in said:
            return said
        for emit in seat.listeners:
            progress = ProgressData.model_validate(said["progress"])
            emit(EventType.PROGRESS, progress.what, data=progress)
    status = await child.wait()
    last_words = one_line(" ".join(log.read_text(errors="replace").splitlines()[-1:]), 200)
    raise ArenaError(
        f"The embedded model {name} could not start (exit status {status}): {last_words} The file may be damaged, "
        f"of an unknown architecture or too large for this machine's memory. See {log}, or set another EMBEDDED_MODEL."
    )


async def _stop(seat: _Seat) -> None:
    child, seat.process, seat.endpoint = seat.process, None, None
    if child and child.stdin:
        child.stdin.close()
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
