import pytest

from arena_mcp.domain.requests import ListRaces
from arena_mcp.domain.results import LaneStatus
from arena_mcp.store import Database, RunRow, Store
from arena_mcp.store.search import filtered_runs

GROUPS = {"shop": ["tax-1", "tax-10", "tax-100"]}
RUNS = {
    "one": {"kind": "race", "challenge": "tax-1", "label": "Nightly"},
    "ten": {"kind": "race", "challenge": "tax-10", "label": "nightly 2"},
    "cup": {"kind": "tournament", "challenge": "shop"},
    "game": {"kind": "arcade", "challenge": "word_ladder"},
    "long": {"kind": "race", "challenge": "tax-1000"},
    "private": {"kind": "audit", "challenge": "tax-1", "expires_at": 4e9},
}
FOUND = [
    ({"challenge": "tax-1"}, ["cup", "one"]),
    ({"challenge": " TAX-10 "}, ["ten"]),
    ({"challenge": "tax-100"}, []),
    ({"challenge": "Ax-"}, ["long", "cup", "ten", "one"]),
    ({"challenge": "Shop"}, ["cup", "ten", "one"]),
    ({"challenge": "sho", "kind": "race", "cursor": 2}, ["one"]),
    ({"challenge": "Word ladder"}, ["game"]),
    ({"challenge": "%"}, []),
    ({"label": "nightly"}, ["one"]),
    ({"label": "NIGHT"}, ["ten", "one"]),
]


@pytest.fixture
def store(home):
    home.mkdir()
    database = Database(None, home)
    database.migrate()
    yield Store(database)
    database.engine.dispose()


async def test_a_filter_takes_part_of_a_name_or_a_collection_and_a_whole_name_matches_only_itself(store):
    for id, fields in RUNS.items():
        lanes = [LaneStatus(lane=1, agent="noop", challenge="tax-1")] if id == "cup" else []
        await store.create(RunRow(id=id, version="0", origin="here", created_at=0, **fields), lanes, {"a": "1"}, [])
    for filters, ids in FOUND:
        assert [row.id for row in await filtered_runs(store, ListRaces.parse(filters), GROUPS, 20)] == ids, filters
