"""The connection to SQLite or Postgres, its migrations, and what to say when it fails."""

import asyncio
import sqlite3
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from arena_mcp.domain.clock import awake_time
from arena_mcp.domain.errors import ArenaError, InternalError
from arena_mcp.domain.text import one_line
from arena_mcp.store.tables import FORMAT

T = TypeVar("T")

STALLED_SECONDS = 5
"""Postgres ends a transaction that idles this long, so that a paused worker cannot keep a run's row locked."""
LOCKED_SECONDS = 30
SCRUB = Path(__file__).with_name("scrub.py")


class DatabaseUnavailable(InternalError):
    """The disk is full, or the database is gone or damaged. Trying again later may work."""


class Database:
    def __init__(self, url: str | None, home: Path) -> None:
        self.url = parse_url(url) if url else sa.URL.create("sqlite", database=str(home / "arena.db"))
        self.shared = self.url.get_backend_name() == "postgresql"
        self.engine = postgres_engine(self.url) if self.shared else _log_engine(self.url, LOCKED_SECONDS)
        self._on_loop = None if self.shared else _log_engine(self.url, 0)
        """Its connections do not wait for a lock, because everything else would wait with them."""
        self._long_write = asyncio.Lock()

    def __str__(self) -> str:
        return self.url.set(query={}).render_as_string(hide_password=True) if self.shared else str(self.url.database)

    async def run(self, work: Callable[[sa.Connection], T], *, long_read: bool = False) -> T:
        """Do `work` in one transaction.

        SQLite answers in less time than a thread takes to win the interpreter back from busy agents, so its short
        transactions run on the loop.
        """
        if self._on_loop is None or long_read:
            return await asyncio.to_thread(self.transact, work)
        deadline = awake_time() + LOCKED_SECONDS
        while True:
            try:
                return self._transact(self._on_loop, work)
            except DatabaseUnavailable as error:
                if self._long_write.locked():
                    deadline = awake_time() + LOCKED_SECONDS
                if _sqlite_code(error.__cause__) != sqlite3.SQLITE_BUSY or awake_time() > deadline:
                    raise
            await asyncio.sleep(0.01)

    async def run_long_write(self, work: Callable[[sa.Connection], T]) -> T:
        """`run` for many rows, off the loop. `work` must begin with a write: SQLite waits for the lock only then."""
        async with self._long_write:
            return await asyncio.to_thread(self.transact, work)

    async def scrub(self, *, compact: bool) -> str | None:
        """Overwrite what SQLite's files still hold of deleted rows. Returns the cause if that fails.

        With `compact`, a file that is mostly free space is also made smaller, which keeps writers waiting.
        """
        if self.shared:
            return None
        command = [sys.executable, "-I", "-S", str(SCRUB), str(self), *["--compact"] * compact]
        async with self._long_write:
            done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)
        return one_line(done.stderr, 160) or "it was interrupted" if done.returncode else None

    async def persist(self, work: Callable[[sa.Connection], T]) -> T:
        """`run`, again and again until the database is back."""
        while True:
            with suppress(DatabaseUnavailable):
                return await self.run(work)
            await asyncio.sleep(1)

    def transact(self, work: Callable[[sa.Connection], T]) -> T:
        return self._transact(self.engine, work)

    def _transact(self, engine: sa.Engine, work: Callable[[sa.Connection], T]) -> T:
        try:
            with engine.begin() as connection:
                return work(connection)
        except (sa.exc.IntegrityError, sa.exc.ProgrammingError):
            raise
        except (sa.exc.DataError, UnicodeError):
            raise ArenaError("An argument holds a character that the database cannot store. Remove it.") from None
        except (DBAPIError, sa.exc.TimeoutError) as error:
            raise self._trouble(error) from error

    def migrate(self) -> None:
        """Bring the tables to this version's format, wholly or not at all."""
        self.transact(self._migrate)

    def _migrate(self, connection: sa.Connection) -> None:
        lock(connection, "migrations")
        stored = None
        if sa.inspect(connection).has_table("alembic_version"):
            stored = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if stored == FORMAT:
            return
        if stored is not None and not (stored.isdigit() and int(stored) < int(FORMAT)):
            raise ArenaError(
                f"{self} was written by a newer Arena (format {stored}; this version reads up to {FORMAT}) and was "
                "left as it is. Upgrade arena-mcp, or set ARENA_HOME to another folder."
            )
        from alembic import command, config  # a quarter of a second that most starts can save

        setup = config.Config(attributes={"connection": connection})
        setup.set_main_option("script_location", "arena_mcp.store:migrations")
        command.upgrade(setup, "head")

    def _trouble(self, error: Exception) -> DatabaseUnavailable:
        cause = one_line(str(getattr(error, "orig", error)), 160)
        if is_damage(error):
            return DatabaseUnavailable(
                f"The database {self} is damaged ({cause}), and runs in it may be lost. Run `arena stop`, then restore "
                "it from a backup, or move it away with its -wal and -shm files to start an empty history. "
                "`sqlite3 FILE .recover` prints what can be saved. Collections are not stored in it."
            )
        if any(word in cause.lower() for word in ("disk is full", "no space", "disk i/o")):
            advice = "The disk seems to be full: free some space (`arena prune` helps)"
        elif self.shared:
            advice = "Check that Postgres is running and that ARENA_DATABASE_URL is right"
        elif _sqlite_code(error) == sqlite3.SQLITE_BUSY:
            advice = "Close the program that is writing to it"
        else:
            advice = "Check the file and its permissions, or set ARENA_HOME to another folder"
        return DatabaseUnavailable(f"Cannot use the database {self}: {cause}. {advice}. Runs go on once it works.")


def is_damage(error: BaseException | None) -> bool:
    """Whether SQLite found that its file is corrupt."""
    return _sqlite_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _sqlite_code(error: BaseException | None) -> int:
    """The primary result code, or 0 for an error that is not SQLite's."""
    return getattr(getattr(error, "orig", error), "sqlite_errorcode", 0) & 0xFF


def lock(connection: sa.Connection, name: str) -> None:
    """Take turns with other workers until the transaction ends."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"arena:{name}"))))


def sqlite_engine(url: sa.URL, isolation_level: str | None, timeout: float = LOCKED_SECONDS) -> sa.Engine:
    engine = sa.create_engine(url, max_overflow=-1, hide_parameters=True, connect_args={"timeout": timeout})

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = isolation_level  # type: ignore[assignment]
        # With a write-ahead log, NORMAL loses nothing to a killed process. secure_delete overwrites deleted runs.
        for pragma in ("journal_mode=WAL", "synchronous=NORMAL", "secure_delete=ON", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _log_engine(url: sa.URL, timeout: float) -> sa.Engine:
    engine = sqlite_engine(url, None, timeout)
    # The driver would run a migration's DDL, and the reads before a write, outside the transaction.
    sa.event.listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
    return engine


def postgres_engine(url: sa.URL) -> sa.Engine:
    options = f"{url.query.get('options', '')} -c idle_in_transaction_session_timeout={STALLED_SECONDS}s"
    arguments = {"connect_timeout": 5, "tcp_user_timeout": 15_000, "options": options.strip()}
    return sa.create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=arguments)


def forget_deleted(engine: sa.Engine) -> None:
    """Rebuild a small SQLite file and empty its write-ahead log, so that nothing of deleted rows is left in them."""
    if engine.dialect.name == "sqlite":
        connection = engine.raw_connection()
        try:
            with suppress(sqlite3.OperationalError):  # It needs free space, and deleting must work on a full disk too.
                connection.cursor().execute("VACUUM")
            connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
        finally:
            connection.close()


def parse_url(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (ArgumentError, ValueError):
        parsed = sa.URL.create("unknown")
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
        return parsed.set(drivername="sqlite")
    raise ArenaError("ARENA_DATABASE_URL must look like postgresql://user:password@host/name. Unset it to use SQLite.")
