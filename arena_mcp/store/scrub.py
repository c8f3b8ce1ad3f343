"""Overwrites what is left of deleted rows in a SQLite file that is in use: `python scrub.py FILE [--compact]`.

`secure_delete` clears a row where it lies. But when rows move between pages, their old bytes stay in the unallocated
space of those pages (https://sqlite.org/fileformat2.html#b_tree_pages), which SQLite never reads. VACUUM would drop
them too, but it copies the whole database and keeps every writer out meanwhile.

It is a program of its own, because closing the file in the manager would release the locks that SQLite holds there.
"""

import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By the first byte of a b-tree page."""
MAX_PAGES = 2**25
"""Other pages start with a page number. Below this, its first byte cannot be taken for one of those above."""
PAGES_PER_LOCK = 2000
WAIT_SECONDS = 30


class Scrubber:
    def __init__(self, path: str, descriptor: int, connection: sqlite3.Connection) -> None:
        self._log, self._descriptor, self._connection = f"{os.path.realpath(path)}-wal", descriptor, connection
        self._page_size = self._pragma("page_size")

    def compact(self) -> None:
        """Give the free pages back to the disk, if that copies less than has been deleted."""
        if 2 * self._pragma("freelist_count") >= self._pragma("page_count"):
            try:
                self._connection.execute("VACUUM")
            except sqlite3.OperationalError:  # There is no space for the copy, or another writer is busy.
                return

    def scrub(self) -> None:
        # In such a file the first byte does not tell a page's kind, so overwriting anything could damage it.
        must_rebuild = self._pragma("auto_vacuum") or self._pragma("page_count") >= MAX_PAGES
        if must_rebuild:
            self._connection.execute("VACUUM")
        with self._whole_file():
            pages = self._pragma("page_count")
        if not must_rebuild:
            self._overwrite_leftovers(pages)

    def _overwrite_leftovers(self, pages: int) -> None:
        dirty = [number for number in range(1, pages) if self._leftovers(number)]  # Page 0 has only the schema.
        for first in range(0, len(dirty), PAGES_PER_LOCK):
            with self._whole_file():
                for number in dirty[first : first + PAGES_PER_LOCK]:
                    if span := self._leftovers(number):
                        os.pwrite(self._descriptor, bytes(len(span)), span.start)
                # Any commit makes the other connections drop their cached pages, which they might write back.
                self._connection.execute(f"PRAGMA user_version={self._pragma('user_version')}")
            time.sleep(0.02)  # Let the writers that waited have their turn.
        os.fsync(self._descriptor)

    def _leftovers(self, number: int) -> range | None:
        """Where the page's unallocated space is in the file, unless it is all zeros."""
        offset = number * self._page_size
        page = os.pread(self._descriptor, self._page_size, offset)
        if len(page) < self._page_size or page[0] not in HEADER_BYTES:
            return None
        cells, content = struct.unpack_from(">HH", page, 3)
        start, end = HEADER_BYTES[page[0]] + 2 * cells, content or 65536
        is_dirty = start < end <= len(page) and page[start:end] != bytes(end - start)
        return range(offset + start, offset + end) if is_dirty else None

    @contextmanager
    def _whole_file(self) -> Iterator[None]:
        """With the write-ahead log empty and the write lock held, the file is complete and nobody can change it."""
        deadline = time.monotonic() + WAIT_SECONDS
        while not self._try_to_lock():
            if time.monotonic() > deadline:
                raise sqlite3.OperationalError("another program keeps the database locked")
            time.sleep(0.02)
        with self._connection:
            yield

    def _try_to_lock(self) -> bool:
        self._pragma("wal_checkpoint(PASSIVE)")  # This does most of the copying, and keeps no writer out.
        if self._pragma("wal_checkpoint(TRUNCATE)"):
            return False
        try:
            self._connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
            return False
        if os.path.getsize(self._log):
            self._connection.rollback()
        return self._connection.in_transaction

    def _pragma(self, name: str) -> int:
        return int(self._connection.execute(f"PRAGMA {name}").fetchall()[0][0])


def main(path: str, *options: str) -> None:
    with open(path, "r+b") as file, closing(sqlite3.connect(path, timeout=0.2, isolation_level=None)) as connection:
        connection.execute("PRAGMA synchronous=NORMAL")
        scrubber = Scrubber(path, file.fileno(), connection)
        if "--compact" in options:
            scrubber.compact()
        scrubber.scrub()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (sqlite3.Error, OSError) as error:
        sys.exit(str(error))
