"""Calls the home's manager, starting one if none runs. Every front imports this, so it stays light."""

import asyncio
import fcntl
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from arena_mcp import __version__, wire
from arena_mcp.domain.errors import ArenaError, InternalError
from arena_mcp.domain.requests import check_shape
from arena_mcp.home import find_home, make_home

START_SECONDS = 120
STOP_SECONDS = 40
_PRIVATE = re.compile("KEY|TOKEN|SECRET|PASSWORD|DATABASE_URL", re.IGNORECASE)


class Client:
    """Each call carries this client's folder and environment, so one manager serves clients with different settings."""

    def __init__(self, environ: Mapping[str, str] | None = None, cwd: Path | str | None = None) -> None:
        self.environ = dict(os.environ if environ is None else environ)
        self.cwd = Path(cwd or _working_folder())
        self.home = find_home(self.environ, self.cwd)
        self._context = {"version": __version__, "cwd": str(self.cwd), "environ": self.environ}

    async def call(
        self, operation: str, arguments: Mapping[str, Any] | None = None, *, page_bytes: int | None = None
    ) -> dict[str, Any]:
        check_shape(arguments or {})
        # The id makes it safe to ask again if the manager dies: a run is started once.
        message = {"id": secrets.token_hex(8), "operation": operation, "arguments": dict(arguments or {})}
        for _ in range(5):
            try:
                answer = await self._ask({**message, "page_bytes": page_bytes})
            except OSError:
                if operation != "prune":
                    await asyncio.to_thread(self._start)
                    continue
                answer = await asyncio.to_thread(self._prune_without_manager, message)
            if "error" in answer:
                raise (InternalError if answer.get("trouble") else ArenaError)(answer["error"])
            result: dict[str, Any] = answer["result"]
            return result
        raise InternalError(f"The manager keeps stopping. See {self.home / 'manager.log'}.")

    async def stop(self) -> bool:
        """Stop the manager and all it started. False if none was running."""
        if not self._manager_is_running():
            return False
        deadline = time.monotonic() + STOP_SECONDS
        asked = False
        while self._manager_is_running():
            if time.monotonic() > deadline and (address := wire.Address.read(self.home)):
                with suppress(ProcessLookupError):
                    os.kill(address.pid, signal.SIGKILL)
                break
            if not asked:
                with suppress(OSError):  # it may be starting, or on its way out
                    asked = bool(await asyncio.wait_for(self._ask({"operation": "stop"}), 5))
            await asyncio.sleep(0.02)
        return True

    async def _ask(self, message: dict[str, Any]) -> dict[str, Any]:
        if (address := wire.Address.read(self.home)) is None:
            raise ConnectionRefusedError
        reader, writer = await asyncio.open_unix_connection(address.socket, limit=wire.MAX_MESSAGE_BYTES)
        try:
            await wire.send(writer, message | self._context | {"secret": address.secret})
            return await wire.receive(reader)
        finally:
            writer.close()

    def _start(self) -> None:
        """Return once a manager listens: ours, or one that another client started meanwhile."""
        make_home(self.home)
        try:
            with (self.home / "start.lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                deadline = time.monotonic() + START_SECONDS
                while self._manager_is_running():
                    if (address := wire.Address.read(self.home)) and wire.listens(address):
                        return
                    if time.monotonic() > deadline:
                        raise InternalError("The manager does not answer. Run `arena stop`, then try again.")
                    time.sleep(0.02)
                self._launch()
        except OSError as error:
            raise ArenaError(f"Cannot start the manager in {self.home}: {error}. Check ARENA_HOME.") from None

    def _launch(self) -> None:
        with (self.home / "manager.log").open("ab") as log:
            said = self._run_daemon("--detach", self._context, log).stdout.decode()
        if said and said != wire.READY:
            raise ArenaError(said)

    def _prune_without_manager(self, message: dict[str, Any]) -> dict[str, Any]:
        """A manager cannot start on a full disk, which is when pruning is needed most."""
        make_home(self.home)
        done = self._run_daemon("--prune", message | self._context, subprocess.PIPE)
        if done.returncode:
            raise InternalError(f"Pruning {self.home} failed: {done.stderr.decode(errors='replace')[-300:]}")
        answer: dict[str, Any] = json.loads(done.stdout)
        return answer

    def _run_daemon(
        self, mode: str, message: Mapping[str, Any], stderr: IO[bytes] | int
    ) -> subprocess.CompletedProcess[bytes]:
        """Keys reach it through a pipe, because a process's environment can be read for as long as it lives."""
        environ = {name: value for name, value in self.environ.items() if not _PRIVATE.search(name)}
        return subprocess.run(
            [sys.executable, "-P", "-m", "arena_mcp.daemon", mode],
            input=json.dumps(message).encode(),
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=environ | {"ARENA_HOME": str(self.home)},
            cwd=self.home,
            start_new_session=True,
        )

    def _manager_is_running(self) -> bool:
        try:
            with (self.home / wire.LOCK).open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except OSError:
            pass
        return False


def _working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return Path("/")
