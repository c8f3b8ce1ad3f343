"""The child process: one order on stdin, JSON lines on stdout, and an end as soon as the manager's pipe closes."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any, TextIO

import psutil

from arena_mcp.domain.errors import ArenaError
from arena_mcp.gateway.embedded.names import Location

_LONGEST_REPLY = 2048
_PROMPT_CACHE_MIB = 2048


class Reporter:
    def __init__(self, pipe: TextIO) -> None:
        self._pipe = pipe
        self._last = 0.0

    def say(self, **fields: Any) -> None:
        print(json.dumps(fields), file=self._pipe, flush=True)

    def progress(self, what: str, done: int, total: int, unit: str) -> None:
        if done in (0, total) or time.monotonic() - self._last > 0.5:
            self._last = time.monotonic()
            self.say(progress={"what": what, "done": done, "total": total, "unit": unit})


def main() -> None:
    order = json.loads(sys.stdin.readline())
    _die_with_the_manager()
    # llama.cpp writes to stdout too.
    reporter = Reporter(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)
    try:
        if order["job"] == "fetch":
            from arena_mcp.gateway.embedded.fetch import fetch

            weights = Path(order["weights"]) if order["weights"] else None
            fetch(Location(Path(order["gguf"]), weights, order["repository"], order["wanted"]), reporter.progress)
            reporter.say(fetched=True)
        else:
            server = _serve(order)
            reporter.say(address=server.listening_address)
            while True:
                signal.pause()
    except ArenaError as error:
        reporter.say(error=str(error))


def _die_with_the_manager() -> None:
    """A process watches the pipe, because no thread would run while llama.cpp holds the GIL to load a model."""
    worker = os.getpid()
    if os.fork() == 0:
        os.close(1)
        sys.stdin.read()
        if os.getppid() == worker:
            os.kill(worker, signal.SIGKILL)
        os._exit(0)


def _serve(order: dict[str, Any]) -> Any:
    # By default a thread spins for milliseconds at every barrier, and the model crawls once tests share its cores.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = order["file"]
    params.model_alias = {order["name"]}
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [order["key"]]
    params.ui = params.endpoint_slots = params.warmup = False
    params.verbosity = 1
    params.n_parallel = order["slots"]
    params.n_ctx = order["window"] * order["slots"]
    params.n_predict = _LONGEST_REPLY
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _cores()
    # Lanes take turns and their prompts start alike. Matched by similarity, each would overwrite the other's cache;
    # without it the server parks the outgoing prompt in memory and brings back the one that fits best.
    params.slot_prompt_similarity = 0.0
    params.cache_ram_mib = _PROMPT_CACHE_MIB
    return xllamacpp.Server(params)


def _cores() -> int:
    """More threads than cores slow llama.cpp down many times over, as its threads wait by spinning."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(allowed, max(2, psutil.cpu_count(logical=False) or allowed), 8)


if __name__ == "__main__":
    main()
