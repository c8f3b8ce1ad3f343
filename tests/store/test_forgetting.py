"""Deleted rows leave SQLite's files, and the event loop is free meanwhile."""

import asyncio
import random
import sqlite3
import subprocess
from contextlib import closing

import pytest

from arena_mcp.store import Database
from arena_mcp.store.database import forget_deleted
from tests.support.races import files_holding

DICE = random.Random(9)
RUNS = [f"race-{DICE.getrandbits(40):010x}" for _ in range(100)]


def sql(statement, *parameters):
    def work(connection):
        result = connection.exec_driver_sql(statement, *parameters)
        return result.all() if result.returns_rows else None

    return work


@pytest.fixture
async def database(tmp_path):
    """A third of the runs are deleted, but pages that their rows had moved from still hold some."""
    database = Database(None, tmp_path)
    await database.run(sql("CREATE TABLE events (run TEXT, seq INTEGER, body TEXT, PRIMARY KEY (run, seq))"))
    rows = [(run, n, run * (600 if n == 7 else 1)) for run in RUNS for n in range(20)]
    await database.run(sql("INSERT INTO events VALUES (?, ?, ?)", rows))
    await database.run(sql("DELETE FROM events WHERE run = ?", [(run,) for run in RUNS[::3]]))
    with closing(sqlite3.connect(tmp_path / "arena.db")) as other:
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert deleted_runs_in(tmp_path)
    return database


def deleted_runs_in(home):
    """Closing the files in this process would release SQLite's locks, which the scrubber relies on."""
    content = subprocess.run(["cat", *home.iterdir()], capture_output=True, check=True).stdout
    return [run for run in RUNS[::3] if run.encode() in content]


async def test_scrubbing_leaves_no_piece_of_a_deleted_row_and_loses_no_write_made_meanwhile(database, tmp_path):
    before = await database.run(sql("SELECT * FROM events ORDER BY 1, 2"))
    free_pages = (await database.run(sql("PRAGMA freelist_count")))[0][0]

    scrubbing, written = asyncio.create_task(database.scrub(compact=True)), 0
    while not scrubbing.done():
        written += 1
        await database.run(sql("INSERT INTO events VALUES (?, ?, '')", (RUNS[1 + written % 33 * 3], -written)))
        await asyncio.sleep(0.001)
    # Pages that were cached before the scrub must not bring anything back.
    await database.run(sql("INSERT INTO events VALUES (?, 99, NULL)", [(run,) for run in RUNS[1::3]]))

    assert scrubbing.result() is None and written > 1
    assert await database.run(sql("PRAGMA integrity_check")) == [("ok",)]
    assert await database.run(sql("SELECT * FROM events WHERE seq BETWEEN 0 AND 20 ORDER BY 1, 2")) == before
    assert await database.run(sql("SELECT count(*) FROM events WHERE seq < 0")) == [(written,)]
    assert (await database.run(sql("PRAGMA freelist_count")))[0][0] > free_pages / 2, "The file was copied."
    assert deleted_runs_in(tmp_path) == []


async def test_a_file_that_is_mostly_free_space_shrinks(database, tmp_path):
    size = (tmp_path / "arena.db").stat().st_size
    await database.run_long_write(sql("DELETE FROM events WHERE run != ?", (RUNS[1],)))

    assert await database.scrub(compact=True) is None
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < size / 10
    assert await database.run(sql("SELECT count(*) FROM events")) == [(20,)]


async def test_a_write_waits_for_a_lock_without_holding_the_loop(database, tmp_path):
    with closing(sqlite3.connect(tmp_path / "arena.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        writing = asyncio.create_task(database.run(sql("DELETE FROM events")))
        await asyncio.sleep(0)
        assert await database.run(sql("SELECT count(*) > 0 FROM events")) == [(1,)] and not writing.done()
        other.execute("COMMIT")
    await writing

    assert await database.run(sql("SELECT count(*) FROM events")) == [(0,)]


async def test_rebuilding_a_file_leaves_no_piece_of_a_deleted_row(database, tmp_path):
    forget_deleted(database.engine)

    assert deleted_runs_in(tmp_path) == [] and files_holding(tmp_path, RUNS[1])


async def test_a_file_with_pointer_map_pages_is_not_damaged(tmp_path):
    """With auto_vacuum on, some pages start with the same byte as a b-tree page."""
    with closing(sqlite3.connect(tmp_path / "arena.db", isolation_level=None)) as other:
        other.executescript("PRAGMA page_size=2048; PRAGMA auto_vacuum=FULL; CREATE TABLE events (run, body)")
    database = Database(None, tmp_path)
    await database.run(sql("INSERT INTO events VALUES (?, ?)", [(run, run * 100) for run in RUNS * 10]))
    await database.run(sql("DELETE FROM events WHERE run = ?", [(run,) for run in RUNS[::3]]))

    assert await database.scrub(compact=False) is None
    assert await database.run(sql("PRAGMA integrity_check")) == [("ok",)]
    assert deleted_runs_in(tmp_path) == []
