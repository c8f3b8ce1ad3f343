"""The child process. It reads one job from stdin, writes JSON lines to stdout, and exits when stdin closes."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any, TextIO

import psutil

from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway.embedded.names import ModelLocation

_LONGEST_REPLY = 2048
_PROMPT_CACHE_MIB = 2048


class Reporter:
    def __init__(self, pipe: TextIO) -> None:
        self._pipe = pipe
        self._last = 0.0

    def send(self, **fields: Any) -> None:
        print(json.dumps(fields), file=self._pipe, flush=True)

    def progress(self, what: str, done: int, total: int, unit: str) -> None:
        if done in (0, total) or time.monotonic() - self._last > 0.5:
            self._last = time.monotonic()
            self.send(progress={"what": what, "done": done, "total": total, "unit": unit})


def main() -> None:
    job = json.loads(sys.stdin.readline())
    _die_with_the_manager()
    # llama.cpp writes to stdout too.
    reporter = Reporter(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)
    try:
        if job["kind"] == "fetch":
            from arena_mcp.gateway.embedded.fetch import fetch

            weights = Path(job["weights"]) if job["weights"] else None
            fetch(ModelLocation(Path(job["gguf"]), weights, job["repository"], job["wanted"]), reporter.progress)
            reporter.send(fetched=True)
        else:
            server = _serve(job)
            reporter.send(address=server.listening_address)
            while True:
                signal.pause()
    except ArenaError as error:
        reporter.send(error=str(error))


def _die_with_the_manager() -> None:
    """A separate process watches stdin, because no thread can run while llama.cpp holds the GIL to load a model."""
    worker = os.getpid()
    if os.fork() == 0:
        os.close(1)
        sys.stdin.read()
        if os.getppid() == worker:
            os.kill(worker, signal.SIGKILL)
        os._exit(0)


def _serve(job: dict[str, Any]) -> Any:
    # By default a thread spins for milliseconds at every barrier, which is very slow when tests share the cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = job["file"]
    params.model_alias = {job["name"]}
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [job["key"]]
    params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = 1
    params.n_parallel = job["slots"]
    params.n_ctx = job["window"] * job["slots"]
    params.n_predict = _LONGEST_REPLY
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    # Lanes alternate and their prompts start alike, so matching by similarity would overwrite each other's cache.
    # With it off, the server saves the previous prompt in memory and restores the one that matches best.
    params.slot_prompt_similarity = 0.0
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    return xllamacpp.Server(params)


def _cores() -> int:
    """llama.cpp's threads wait by spinning, so it is many times slower with more threads than cores."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, max(2, psutil.cpu_count(logical=False) or allowed), 8)


if __name__ == "__main__":
    main()
