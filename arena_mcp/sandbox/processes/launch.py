"""Child processes of the manager: starting one without a leak, and reading its output within bounds."""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from arena_mcp.sandbox.base import Process
from arena_mcp.sandbox.trees import despite_cancellation

LINE_LIMIT = 64 * 1024 * 1024
"""An outside agent sends a whole file as one line."""
FORK_VARIABLE = "ARENA_FORK"
_GRACE_SECONDS = 10


@asynccontextmanager
async def launch(
    argv: Sequence[str | Path],
    *,
    env: Mapping[str, str] = {},
    cwd: Path | str = "/",
    duplex: bool = False,
    pass_fds: Sequence[int] = (),
    stop: signal.Signals = signal.SIGKILL,
) -> AsyncIterator[Process]:
    """Run `argv` in a process group of its own, which ends with the context. `stop` lets it clean up first."""
    # Not asyncio's subprocess: that waits for grandchildren to close the pipes, and can be cancelled half started.
    child = subprocess.Popen(
        argv,
        env=env,
        cwd=cwd,
        stdin=subprocess.PIPE if duplex else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE if duplex else subprocess.STDOUT,
        pass_fds=pass_fds,
        start_new_session=True,
        bufsize=0,
    )
    ended = _watch(child)

    def end() -> None:
        if not ended.done():
            _signal(child, stop)
            timer = asyncio.get_running_loop().call_later(_GRACE_SECONDS, _signal, child, signal.SIGKILL)
            ended.add_done_callback(lambda _: timer.cancel())

    async with AsyncExitStack() as pipes:
        try:
            assert child.stdout
            stdout = await _reader(child.stdout, pipes)
            stderr = await _reader(child.stderr, pipes) if child.stderr else None
            stdin = await _writer(child.stdin, pipes) if child.stdin else None
            yield Process(stdin, stdout, stderr, lambda: asyncio.shield(ended), child.pid, stop=end)
        finally:
            end()
            await despite_cancellation(ended)


def _watch(child: "subprocess.Popen[bytes]") -> "asyncio.Future[int]":
    loop = asyncio.get_running_loop()
    ended: asyncio.Future[int] = loop.create_future()

    def wait() -> None:
        code = child.wait()
        _signal(child, signal.SIGKILL)
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(ended.set_result, code if code >= 0 else 128 - code)

    threading.Thread(target=wait, daemon=True).start()
    return ended


def _signal(child: "subprocess.Popen[bytes]", number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)


async def _reader(pipe: IO[bytes], pipes: AsyncExitStack) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(LINE_LIMIT)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipe
    )
    pipes.callback(transport.close)
    return reader


async def _writer(pipe: IO[bytes], pipes: AsyncExitStack) -> asyncio.StreamWriter:
    loop = asyncio.get_running_loop()
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), pipe
    )
    pipes.callback(lambda: None if transport.is_closing() else transport.abort())
    return asyncio.StreamWriter(transport, protocol, None, loop)


async def run_on_host(
    argv: Sequence[str | Path], env: Mapping[str, str] = {}, timeout: float = 30, cwd: Path | str = "/"
) -> tuple[bool, str]:
    """Whether one of the host's own programs succeeded, and what it printed."""
    try:
        async with asyncio.timeout(timeout), launch(argv, env=env, cwd=cwd) as process:
            output = await process.stdout.read()
            return await process.wait() == 0, output.decode(errors="replace").strip()
    except TimeoutError:
        return False, f"no answer within {timeout:g} s"
    except OSError as error:
        return False, error.strerror or str(error)


class Feed(asyncio.ReadTransport):
    """An in-memory stream that makes its writer wait when the buffer is full, as a pipe does."""

    def __init__(self) -> None:
        super().__init__()
        self._writable, self._discarding = asyncio.Event(), False
        self._writable.set()
        self.reader = asyncio.StreamReader(LINE_LIMIT)
        self.reader.set_transport(self)

    async def put(self, data: bytes) -> None:
        if not self._discarding:
            self.reader.feed_data(data)
            await self._writable.wait()

    def discard(self) -> None:
        """Drop all further data, because the reader has gone."""
        self._discarding = True
        self._writable.set()

    def pause_reading(self) -> None:
        self._writable.clear()

    def resume_reading(self) -> None:
        self._writable.set()


def kill_leftover_processes(folders: Iterable[Path]) -> None:
    """Kill the processes that were started in these forks, identified by an environment variable."""
    import psutil

    marks = set(map(str, folders))
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if (process := psutil.Process(pid)).environ().get(FORK_VARIABLE) in marks:
                process.kill()
