"""`--detach`: a client starts it, with its settings on stdin. `--worker`: it stays in the foreground until stopped.

`--prune` frees disk space and exits, without becoming the manager.
"""

import asyncio
import fcntl
import gc
import json
import logging
import os
import resource
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NoReturn

from arena_mcp import wire
from arena_mcp.daemon.event_loop import AwakeLoop
from arena_mcp.daemon.parser_lock import lock_the_parser
from arena_mcp.domain.errors import ArenaError, InternalError
from arena_mcp.domain.requests import Prune
from arena_mcp.home import make_home
from arena_mcp.settings import Settings

MAX_LOG_BYTES = 5_000_000
OBJECTS_PER_COLLECTION = 30_000
"""At Python's default, looking for garbage takes a quarter of the time that the agents' libraries need to load."""


def main() -> NoReturn:
    detached = "--detach" in sys.argv
    context: dict[str, Any] = json.load(sys.stdin) if detached else {"environ": dict(os.environ), "cwd": os.getcwd()}
    if detached and os.fork():
        os._exit(0)  # no longer the client's child, so a client that kills its process tree spares the manager
    try:
        settings = Settings.load(context["environ"], Path(context["cwd"]))
        with _lock(settings.home):
            _prepare_process(settings)
            gc.disable()  # What the imports make lives for good.
            from arena_mcp.daemon.rpc_server import serve

            gc.freeze()
            gc.enable()
            AwakeLoop().run_until_complete(serve(settings, _tell_client if detached else None))
            _exit(0)
    except (ArenaError, OSError) as error:
        advice = "" if isinstance(error, ArenaError) else ". Check ARENA_HOME, or free some space with `arena prune`."
        print(f"{error}{advice}", end="" if detached else "\n", file=sys.stdout if detached else sys.stderr)
        _exit(2)


def prune() -> None:
    """Answers one request, as the manager would."""
    from arena_mcp.manager import pruning

    message = json.load(sys.stdin)
    try:
        settings, request = Settings.load(message["environ"], Path(message["cwd"])), Prune.parse(message["arguments"])
        deleted = asyncio.run(pruning.prune(settings, everything=request.everything))
        print(json.dumps({"result": deleted.model_dump(mode="json")}))
    except (ArenaError, OSError) as error:
        print(json.dumps({"error": str(error), "trouble": isinstance(error, InternalError | OSError)}))


def _lock(home: Path) -> IO[str]:
    make_home(home)
    lock = (home / wire.LOCK).open("a")
    for _ in range(100):  # a client that checks on the manager holds the lock for an instant
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        time.sleep(0.01)
    raise ArenaError(f"A manager already runs in {home}. Run `arena stop` first, or set another ARENA_HOME.")


def _prepare_process(settings: Settings) -> None:
    # Libraries would act on these for every client's runs. Tracing follows each run's own settings.
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_", "DBOS_", "OTEL_"))]:
        del os.environ[name]
    os.environ["ARENA_HOME"] = str(settings.home)
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    lock_the_parser()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    with suppress(OSError):
        if (settings.home / "manager.log").stat().st_size > MAX_LOG_BYTES:
            os.truncate(settings.home / "manager.log", 0)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)  # macOS starts at 256, too few for 32 lanes
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard if hard > 0 else 8192)), hard))


def _tell_client() -> None:
    with suppress(BrokenPipeError):
        os.write(1, wire.READY.encode())
    os.dup2(2, 1)


def _exit(status: int) -> NoReturn:
    """All work has stopped and all is stored; DBOS's polling threads would only keep the lock held for longer."""
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


if "--prune" in sys.argv:
    prune()
else:
    main()
