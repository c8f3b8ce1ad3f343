"""Running one command to completion, within limits on time, output, memory and processes."""

import asyncio
from dataclasses import dataclass

from arena_mcp.domain.blame import Failure, LaneFailure
from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.errors import cause_of
from arena_mcp.sandbox.base import ForkPaths, Job, Process, Sandbox
from arena_mcp.sandbox.processes.watchdog import overuse
from arena_mcp.settings import Settings

KEPT_OUTPUT_BYTES = 4_000_000
"""Half from the start and half from the end."""
MAX_OUTPUT_BYTES = 256_000_000
MAX_FILE_BYTES = 2 * 1024**3
TIMED_OUT, KILLED = 124, 137
AS_INIT = ("/bin/sh", "-c", '"$@"; exit $?', "sh")
"""Process 1 of a namespace: it reaps orphans, and does not finish exiting until every other process there has."""
_DRAIN_SECONDS = 2


@dataclass(frozen=True)
class Completed:
    exit_code: int
    output: str
    """stdout and stderr, in the order they were written."""
    timed_out: bool = False
    truncated: bool = False
    seconds: float = 0
    overran: bool = False
    """It timed out at `ProgressCheck.limit`, although it was still making progress."""


@dataclass(frozen=True)
class ProgressCheck:
    """Makes a command's timeout count from its last sign of progress, instead of from its start.

    The sign is `marker` in the output, or any output until the first marker. Markers are removed from the output.
    """

    marker: bytes
    limit: float
    """The most seconds that the whole command may take."""


def shell(command: str, cwd: str, settings: Settings, *, processes: int | None = None) -> list[str]:
    """The argv that runs a command under the limits. It uses bash if available, because models assume bash."""
    # RLIMIT_DATA, because node and the JVM reserve more address space than RLIMIT_AS would allow.
    limits = {"c": 0, "d": settings.memory_mb * 1024, "f": MAX_FILE_BYTES // 512}
    script = "".join(f"ulimit -{flag} {value}; " for flag, value in limits.items())
    if processes:
        script += f"ulimit -u {processes} || ulimit -p {processes}; "
    start = 'cd "$1" || exit; for s in /bin/bash /bin/sh; do [ -x $s ] && exec $s -c -- "$2" bash; done'
    return ["/bin/sh", "-c", f"{{ {script}}} 2>/dev/null; {start}", "sh", cwd, command]


class _Output:
    def __init__(self, progress: ProgressCheck | None) -> None:
        self.head, self.tail, self.size = bytearray(), bytearray(), 0
        self.progress, self.marked = progress, False
        self.started = self.progressed = awake_time()

    def deadline(self, timeout: float) -> float:
        return min(self.progressed + timeout, self.started + (self.progress.limit if self.progress else timeout))

    async def read(self, stream: asyncio.StreamReader) -> None:
        half = KEPT_OUTPUT_BYTES // 2
        while self.size <= MAX_OUTPUT_BYTES and (chunk := await stream.read(1 << 18)):
            self.size += len(chunk)
            free_bytes = half - len(self.head)
            self.head += chunk[:free_bytes]
            self.tail += chunk[free_bytes:]
            del self.tail[:-half]
            if self.progress:
                # A marker may be split between two chunks.
                recent = len(chunk) + len(self.progress.marker) - 1
                marked = self.progress.marker in (self.head[-recent:] + self.tail[-recent:])[-recent:]
                if marked or not self.marked:
                    self.progressed, self.marked = awake_time(), marked

    def text(self) -> str:
        left_out = self.size - len(self.head) - len(self.tail)
        gap = f"\n[… {left_out:,} bytes left out …]\n".encode() if left_out else b""
        kept = self.head + gap + self.tail
        kept = kept.replace(self.progress.marker, b"") if self.progress else kept
        return kept.decode(errors="replace").replace("\0", "\ufffd")


async def execute(
    sandbox: Sandbox, paths: ForkPaths, job: Job, timeout: float, progress: ProgressCheck | None = None
) -> Completed:
    called = awake_time()
    try:
        async with sandbox.start(paths, job) as process:
            output = _Output(progress)
            code, stopped = await _finish(process, output, timeout, sandbox.settings)
    except OSError as error:
        message = f"The {sandbox.name} sandbox could not run a command: {cause_of(error)}."
        raise LaneFailure(Failure.SANDBOX, message) from error
    text = output.text() + (f"\n[Stopped: {stopped}.]" if stopped else "")
    exit_code = TIMED_OUT if code is None else code
    overran = code is None and progress is not None and output.deadline(timeout) < output.progressed + timeout
    return Completed(exit_code, text, code is None, output.size > KEPT_OUTPUT_BYTES, awake_time() - called, overran)


async def _finish(process: Process, output: _Output, timeout: float, settings: Settings) -> tuple[int | None, str]:
    """The exit code, or None after a time-out, and the limit that stopped the command, if another did."""
    reading = asyncio.ensure_future(output.read(process.stdout))
    exiting = asyncio.ensure_future(process.wait())
    watching = asyncio.ensure_future(overuse(process.pid, settings))
    pending: set[asyncio.Future[object]] = {reading, exiting, watching}  # type: ignore[arg-type]
    try:
        while not exiting.done():
            wait = output.deadline(timeout) - awake_time()
            done, pending = await asyncio.wait(pending, timeout=wait, return_when=asyncio.FIRST_COMPLETED)
            if not done and awake_time() >= output.deadline(timeout):
                return None, ""
            if output.size > MAX_OUTPUT_BYTES:
                return KILLED, f"it printed more than {MAX_OUTPUT_BYTES // 1_000_000} MB"
            if watching.done():
                return KILLED, watching.result()
        await asyncio.wait([reading], timeout=_DRAIN_SECONDS)
        return exiting.result(), ""
    finally:
        for task in (reading, exiting, watching):
            task.cancel()
