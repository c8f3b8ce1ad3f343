from arena_mcp.reports.older_lanes import complete_older_lanes
from arena_mcp.store import Database, Store, older_lanes
from tests.store.test_formats import restore


async def test_lanes_from_release_0_1_get_causes_and_sizes_once(home, monkeypatch):
    restore(1, home)
    store = Store(Database(None, home))

    await complete_older_lanes(store)

    found = {
        run.kind: [(lane.cause, lane.files_changed, lane.lines_changed) for lane in await store.lanes(run.id)]
        for run in await store.history()
    }
    assert found["race"] == found["tournament"] == [(None, 1, 2), ("changed_nothing", 0, 0)]
    assert found["arcade"] == found["audit"] == [(None, None, None)]
    assert await older_lanes.find(store.database) == {}

    monkeypatch.delattr(older_lanes, "find")  # The next manager does not search again.
    await complete_older_lanes(Store(Database(None, home)))
