"""What is kept between the pages of a long answer, so that a late page costs no more than an early one."""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

from arena_mcp.domain.requests import GetReport
from arena_mcp.domain.results import Report
from arena_mcp.reports import paging, status
from arena_mcp.store import Store

T = TypeVar("T")

MAX_ENTRIES = 4
KEPT_SECONDS = 300


class PageCache(Generic[T]):
    """Keeps the last few answers for a few minutes. On a miss, the caller reads the stored run again."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[T, asyncio.TimerHandle]] = {}

    def keep(self, key: Hashable, entry: T) -> None:
        self.take(key)
        self._kept[key] = entry, asyncio.get_running_loop().call_later(KEPT_SECONDS, self.take, key)
        if len(self._kept) > MAX_ENTRIES:
            self.take(next(iter(self._kept)))

    def take(self, key: Hashable) -> T | None:
        if key not in self._kept:
            return None
        entry, expiry = self._kept.pop(key)
        expiry.cancel()
        return entry

    def clear(self) -> None:
        for key in list(self._kept):
            self.take(key)


async def read_report(
    store: Store, request: GetReport, max_bytes: int | None, cache: PageCache[paging.Pages[Report]]
) -> Report:
    """The first page reads the run, and later pages go on in that report even if the run has moved on."""
    row = await status.find_run(store, request.run_id)
    key = row.id, request.lane, max_bytes
    pages = cache.take(key)
    if pages is None or not request.cursor:
        report = await status.whole_report(store, row)
        if request.lane:
            await status.find_lane(store, row, request.lane)
            report.lanes = [lane for lane in report.lanes if lane.lane == request.lane]
        pages = paging.Pages(report, max_bytes)
    if pages.has(1):
        cache.keep(key, pages)
    return pages.at(request.cursor, "get_report")
