"""Each coordinator and each lane is a DBOS workflow, which DBOS queues, and starts again if its worker dies.

A workflow holds only a run's id and a lane's number. Its progress is in the event log, so it needs no steps.
"""

import asyncio
import contextvars
import json
import logging
import sqlite3
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, Serializer, SetWorkflowID
from dbos import error as dbos_errors

from arena_mcp.domain.text import one_line
from arena_mcp.store import Database, DatabaseUnavailable
from arena_mcp.store.database import STALLED_SECONDS, forget_deleted, is_damage, sqlite_engine

COORDINATOR = 0
QUEUE = "lanes"
WORKFLOW_VERSION = "1"
"""DBOS recovers only workflows of its own version, so this stays while their arguments do."""

Work = Callable[[str, int], Coroutine[Any, Any, None]]


class JsonSerializer(Serializer):
    """DBOS would otherwise unpickle whatever the database holds."""

    def serialize(self, data: Any) -> str:
        return json.dumps(data, default=repr)

    def deserialize(self, serialized_data: str) -> Any:
        return json.loads(serialized_data)

    def name(self) -> str:
        return "json"


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """A run may be deleted just as its workflows end. That is no error, and logging it would keep the run's id."""
    return not (record.exc_info and isinstance(record.exc_info[1], dbos_errors.DBOSNonExistentWorkflowError))


logging.getLogger("dbos").addFilter(_is_worth_logging)


class WorkQueue:
    def __init__(self, database: Database, home: Path, worker: str) -> None:
        self.worker = worker
        self._tasks: dict[tuple[str, int], asyncio.Task[None]] = {}
        self._closing = False
        self._file = home / "queue.db"
        self.damaged = False
        """Its file became corrupt while in use. The manager then exits, and the next one makes a new file."""
        self._config: DBOSConfig = {
            "name": "arena",
            "application_version": WORKFLOW_VERSION,
            "executor_id": worker,
            "serializer": JsonSerializer(),
            "log_level": "ERROR",
            "use_listen_notify": False,
            "notification_listener_polling_interval_sec": 5,
            "sys_db_idle_transaction_timeout_sec": STALLED_SECONDS,
        }
        self._sqlite: sa.Engine | None = None
        if database.shared:
            self._config["system_database_url"] = database.url.render_as_string(hide_password=False)
        else:
            # A file of its own, so that DBOS's threads never hold the lock that the event log needs.
            url = sa.URL.create("sqlite", database=str(self._file))
            self._sqlite = self._config["system_database_engine"] = sqlite_engine(url, isolation_level="IMMEDIATE")
            self._config["system_database_url"] = "sqlite:///queue.db"
            sa.event.listen(self._sqlite, "handle_error", self._notice_damage)

    @property
    def working(self) -> bool:
        return bool(self._tasks)

    async def launch(self, work: Work, lanes: int) -> None:
        with self._errors_explained():
            if self._sqlite is not None and await asyncio.to_thread(_is_damaged, self._file):
                self._discard_file()
        DBOS(config=self._config)

        @DBOS.workflow(name="work", max_recovery_attempts=None)
        async def workflow(run_id: str, lane: int) -> None:
            await self._run_workflow(work, run_id, lane)

        self._workflow = workflow
        with self._errors_explained():
            DBOS.launch()
            await DBOS.register_queue_async(QUEUE, worker_concurrency=lanes, polling_interval_sec=0.5)

    async def start(self, run_id: str, lanes: Iterable[int]) -> None:
        """Start a coordinator here and now; queue lanes for any worker. What has started already is left alone."""
        for lane in lanes:
            with self._errors_explained(), SetWorkflowID(f"{run_id}/{lane}"):
                if lane == COORDINATOR:
                    await DBOS.start_workflow_async(self._workflow, run_id, lane)
                else:
                    await DBOS.enqueue_workflow_async(QUEUE, self._workflow, run_id, lane)
        DBOS.wake_queue(QUEUE)

    async def restart(self, run_id: str, lanes: list[int]) -> None:
        await DBOS.delete_workflows_async([f"{run_id}/{lane}" for lane in lanes])
        await self.start(run_id, lanes)

    async def workflows(self, run_id: str) -> dict[int, bool]:
        """Each of the run's workflows by lane, and whether it is over."""
        found = await DBOS.list_workflows_async(workflow_id_prefix=f"{run_id}/", load_input=False, load_output=False)
        return {int(w.workflow_id.split("/")[1]): w.status not in ("PENDING", "ENQUEUED") for w in found}

    async def recover(self, workers: list[str]) -> None:
        await DBOS.recover_workflows_async(workers)
        DBOS.wake_queue(QUEUE)

    async def stop(self, run_id: str, lane: int | None = None) -> None:
        """Stop this machine's work on a run or a lane, and wait until it has cleaned up."""
        await _stop([task for key, task in self._tasks.items() if key[0] == run_id and lane in (None, key[1])])

    async def forget(self, run_id: str) -> None:
        with self._errors_explained():
            await DBOS.delete_workflows_async([f"{run_id}/{lane}" for lane in await self.workflows(run_id)])
            if self._sqlite:
                await asyncio.to_thread(forget_deleted, self._sqlite)

    async def close(self) -> None:
        """Stop all work here but leave its workflows pending, for the next manager or another worker."""
        self._closing = True
        await _stop(list(self._tasks.values()))
        if self.damaged:
            self._discard_file()

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error) as error:
            if not self._sqlite:
                raise
            self.damaged |= is_damage(error)
            cause = one_line(str(getattr(error, "orig", error)), 160)
            raise DatabaseUnavailable(
                f"Cannot use the work queue {self._file}: {cause}. If the disk is full, free some space "
                "(`arena prune` helps). Otherwise run `arena stop` and delete the file, which is made again."
            ) from error

    def _notice_damage(self, context: sa.engine.ExceptionContext) -> None:
        self.damaged |= is_damage(context.original_exception)

    def _discard_file(self) -> None:
        """Nothing is lost: the reconciler starts each unfinished run's coordinator, which queues its lanes again."""
        logging.getLogger(__name__).warning("%s is damaged, so the queue is rebuilt from the log", self._file)
        for suffix in ("-wal", "-shm", ""):
            Path(f"{self._file}{suffix}").unlink(missing_ok=True)

    async def _run_workflow(self, work: Work, run_id: str, lane: int) -> None:
        await self.stop(run_id, lane)  # a worker that was paused may be handed its own lane again
        if not self._closing:
            # A task of its own can be cancelled without DBOS, and an empty context hides this workflow from `start`.
            task = self._tasks[run_id, lane] = asyncio.create_task(work(run_id, lane), context=contextvars.Context())
            try:
                await asyncio.wait([task])
            finally:
                task.cancel()
                if self._tasks.get((run_id, lane)) is task:
                    del self._tasks[run_id, lane]
            if not task.cancelled() and task.exception():
                logging.getLogger(__name__).error("Work was cut short and will start again", exc_info=task.exception())
        if self._closing:
            await asyncio.Future()
        if lane != COORDINATOR:
            # Its place in the queue is free only once DBOS has recorded that this workflow is over.
            asyncio.get_running_loop().call_later(0.05, DBOS.wake_queue, QUEUE)


def _is_damaged(file: Path) -> bool:
    """Checked first, because DBOS would retry for minutes."""
    try:
        with closing(sqlite3.connect(file)) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",))
    except sqlite3.Error as error:
        if is_damage(error):
            return True
        raise


async def _stop(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        if not task.cancelling():  # a second cancellation would interrupt the clean-up of the first
            task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=20)
