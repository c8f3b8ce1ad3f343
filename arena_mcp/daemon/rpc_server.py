"""Answers clients until told to stop or idle for too long."""

import asyncio
import hmac
import logging
import os
import secrets
import shutil
import signal
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from arena_mcp import __version__, wire
from arena_mcp.daemon.dashboard import bind, serve_dashboard
from arena_mcp.domain.errors import ArenaError, InternalError
from arena_mcp.manager.operations import STARTS, Manager
from arena_mcp.settings import Settings
from arena_mcp.store.database import parse_url


async def serve(settings: Settings, tell_client: Callable[[], None] | None) -> None:
    """With no client to tell, this is a worker, which never exits by itself."""
    manager = Manager(settings)
    rpc = RpcServer(manager)
    previous = wire.Address.read(settings.home)
    if previous and not wire.listens(previous):
        with suppress(OSError):
            os.unlink(previous.socket)
            os.rmdir(os.path.dirname(previous.socket))
    listener = bind(settings.dashboard_port, previous.port if previous else 0)
    manager.dashboard = f"http://127.0.0.1:{listener.getsockname()[1]}"
    folder = tempfile.mkdtemp(prefix="arena-", dir="/tmp" if os.access("/tmp", os.W_OK) else None)
    try:
        address = wire.Address(f"{folder}/socket", rpc.secret, os.getpid(), listener.getsockname()[1])
        await manager.open()
        server = await asyncio.start_unix_server(rpc.answer, address.socket, limit=wire.MAX_MESSAGE_BYTES)
        address.write(settings.home)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, rpc.exiting.set)
        if tell_client:
            tell_client()
        else:
            print(f"Working for {manager.database}, up to {settings.lanes} lanes. Ctrl-C hands them back.", flush=True)
        dashboard = asyncio.create_task(serve_dashboard(listener, rpc, manager.token, settings.public_url))
        await rpc.until_done(address, settings.idle_seconds if tell_client else None)
        server.close()
        dashboard.cancel()
        with suppress(ArenaError):
            await manager.close(cancel_runs=rpc.stopped)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


class RpcServer:
    def __init__(self, manager: Manager) -> None:
        self.secret = secrets.token_hex(24)
        self.exiting = asyncio.Event()
        self.stopped = False
        """By `arena stop`, rather than by a signal or for being idle."""
        self._manager = manager
        self._settings = manager.credentials.own
        self._open_calls = 0
        self._last_call = time.monotonic()

    async def until_done(self, address: wire.Address, idle_seconds: float | None) -> None:
        while not self.exiting.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self.exiting.wait(), 1)
            if not await self._unused():
                self._last_call = time.monotonic()
            elif idle_seconds and time.monotonic() - self._last_call > idle_seconds:
                self.exiting.set()
            # With its home or its socket deleted, no client can reach it again.
            if not os.path.exists(address.socket) or not (self._settings.home / wire.LOCK).exists():
                self.exiting.set()
            if self._manager.must_restart:
                self.exiting.set()

    async def call(
        self, operation: str, arguments: Mapping[str, Any] | None = None, *, page_bytes: int | None = None
    ) -> dict[str, Any]:
        """For the dashboard, which has no environment of its own and borrows the latest client's."""
        latest = self._manager.credentials.latest
        settings = Settings.load(latest.environ, latest.cwd).model_copy(update={"public_url": None})
        return await self._perform(operation, arguments or {}, settings, page_bytes)

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            message = await wire.receive(reader)
            if hmac.compare_digest(str(message.get("secret")), self.secret):
                replying = asyncio.create_task(self._reply(message))
                hung_up = asyncio.create_task(reader.read())
                await asyncio.wait([replying, hung_up], return_when=asyncio.FIRST_COMPLETED)
                hung_up.cancel()
                if not replying.cancel() and (reply := replying.result()):
                    await wire.send(writer, reply)
        except (OSError, ValueError):
            pass  # a probe, or a client that went away
        finally:
            writer.close()

    async def _reply(self, message: dict[str, Any]) -> dict[str, Any] | None:
        """None makes the client start another manager and ask again."""
        operation = message["operation"]
        if operation == "stop":
            self.stopped = True
            self.exiting.set()
            return {"result": {}}
        try:
            settings = Settings.load(message["environ"], Path(message["cwd"]))
            if self.exiting.is_set() or await self._yield_to_client(message["version"], settings):
                return None
            self._manager.credentials.learn(settings)
            arguments = message["arguments"]
            if operation in STARTS and not arguments.get("request_id"):
                arguments |= {"request_id": f"call-{message['id']}"}
            return {"result": await self._perform(operation, arguments, settings, message.get("page_bytes"))}
        except ArenaError as error:
            if isinstance(error, InternalError) and self._manager.must_restart:
                self.exiting.set()
                return None
            return {"error": str(error), "trouble": isinstance(error, InternalError)}

    async def _perform(
        self, operation: str, arguments: Mapping[str, Any], settings: Settings, page_bytes: int | None
    ) -> dict[str, Any]:
        self._open_calls += 1
        try:
            return await self._manager.perform(operation, arguments, settings, page_bytes)
        except ArenaError as error:
            raise (InternalError if isinstance(error, InternalError) else ArenaError)(
                settings.scrub(str(error))
            ) from None
        except Exception:
            logging.getLogger(__name__).exception("%s failed", operation)
            log = self._settings.home / "manager.log"
            raise InternalError(f"Arena hit an error of its own. Please report it, with {log}.") from None
        finally:
            self._open_calls -= 1
            self._last_call = time.monotonic()

    async def _yield_to_client(self, version: str, settings: Settings) -> bool:
        """An idle manager exits for a newer client, or for one that names another database."""
        elsewhere = bool(settings.database_url) and parse_url(settings.database_url or "") != self._manager.database.url
        if (elsewhere or _release(version) > _release(__version__)) and await self._unused():
            self.exiting.set()
        elif elsewhere:
            raise ArenaError(
                f"This home's manager is busy on {self._manager.database}, not on your ARENA_DATABASE_URL. "
                "Wait for its runs, run `arena stop`, or set another ARENA_HOME."
            )
        return self.exiting.is_set()

    async def _unused(self) -> bool:
        return await self._manager.idle() and not self._open_calls


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdigit()]
