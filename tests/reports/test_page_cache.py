"""A late page takes no more work than an early one."""

import pytest

from arena_mcp.domain.errors import ArenaError
from arena_mcp.domain.requests import GetReport
from arena_mcp.domain.results import Report
from arena_mcp.manager import resources
from arena_mcp.manager.page_cache import PageCache, read_report
from arena_mcp.reports import paging, status
from arena_mcp.store import Database, Store
from tests.store.test_formats import restore


@pytest.fixture
def store(home):
    restore(1, home)
    database = Database(None, home)
    database.migrate()
    return Store(database)


def record(monkeypatch, module, name):
    """Returns the list of what the function goes on to return."""
    results, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: results.append(function(*given)) or results[-1])
    return results


async def test_a_report_of_4000_lanes_is_built_once_and_each_page_measures_only_itself(store, monkeypatch):
    (row,) = await store.history(kind="tournament")
    report = await status.whole_report(store, row)
    report.lanes = [report.lanes[0].model_copy(update={"lane": number}) for number in range(1, 4001)]
    built = [report]

    async def build(*_):
        return built.pop()

    monkeypatch.setattr(status, "whole_report", build)
    cache, measured, lanes, work = PageCache(), record(monkeypatch, paging, "size"), [], []
    for cursor in range(102):
        measured.clear()
        page = await read_report(store, GetReport(run_id=row.id, cursor=cursor), 8500, cache)
        lanes += [lane.lane for lane in page.lanes]
        work.append(sum(measured))

    assert len(set(lanes)) > 100 and list(dict.fromkeys(lanes)) == list(range(1, lanes[-1] + 1))
    assert max(work[10:]) < 10 * 8500
    assert await read_report(store, GetReport(run_id=row.id, cursor=101), 8500, cache) == page


async def test_a_resource_is_read_once_for_all_its_pages(store, monkeypatch):
    (row,) = await store.history(kind="race")
    address, cache = f"arena://runs/{row.id}/events", PageCache()
    whole = await resources.read_resource(store, address, None, None, cache)
    opened, uri, pages = record(monkeypatch, resources, "_content"), address, []
    while uri:
        page = await resources.read_resource(store, uri, None, 1000, cache)
        uri, pages = page.next_uri, [*pages, page.text]

    assert "".join(pages) == whole.text and len(pages) > 5 and len(opened) == 1
    assert (await resources.read_resource(store, f"{address}?page=3", None, 1000, cache)).text == pages[2]
    with pytest.raises(ArenaError, match="There is no page"):
        await resources.read_resource(store, f"{address}?page={len(pages) + 1}", None, 1000, cache)


async def test_no_page_is_older_than_the_latest_first_page(store, monkeypatch):
    (row,) = await store.history(kind="tournament")
    short, cache = await status.whole_report(store, row), PageCache()
    assert (await read_report(store, GetReport(run_id=row.id), 2000, cache)).next_cursor == 1

    async def build(*_):
        return Report(**short.model_dump(include={"run_id", "kind", "state"}), summary="")

    monkeypatch.setattr(status, "whole_report", build)
    await read_report(store, GetReport(run_id=row.id), 2000, cache)
    with pytest.raises(ArenaError, match="nothing at cursor 1"):
        await read_report(store, GetReport(run_id=row.id, cursor=1), 2000, cache)
