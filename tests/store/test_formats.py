import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from arena_mcp.domain.errors import ArenaError
from arena_mcp.store import Database
from arena_mcp.store.tables import FORMAT, metadata
from tests.store.make_sample import SAMPLES
from tests.support.races import verdicts


def restore(format, home, *statements):
    sample = SAMPLES / f"format-{format}"
    shutil.copytree(sample / "home", home)
    with closing(sqlite3.connect(home / "arena.db")) as database:
        database.executescript("\n".join(["PRAGMA journal_mode=WAL;", (sample / "arena.sql").read_text(), *statements]))
    return [json.loads(line) for line in (sample / "answers.jsonl").read_text().splitlines()]


def as_then(now, then):
    """A later version may add fields, and links depend on the machine."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {key: None if key == "dashboard_url" else as_then(now.get(key), value) for key, value in then.items()}
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return list(map(as_then, now, then))
    return pytest.approx(now) if isinstance(now, float) else now


@pytest.mark.parametrize("format", range(1, int(FORMAT) + 1))
async def test_a_home_of_each_format_opens_whole(own_arena, format):
    for operation, arguments, answer in restore(format, own_arena.home):
        assert as_then(await own_arena.call(operation, arguments), answer) == answer

    again = await own_arena.finish("start_tournament", {"challenges": ["mine"], "agents": ["oracle", "noop"]})
    assert verdicts(again) == ["solved", "failed"]


async def test_a_home_from_a_newer_version_is_refused_untouched(own_arena):
    restore(FORMAT, own_arena.home, "UPDATE alembic_version SET version_num = '999';")
    before = (own_arena.home / "arena.db").read_bytes()

    with pytest.raises(ArenaError, match=r"written by a newer Arena.*Upgrade"):
        await own_arena.call("list_races")
    assert (own_arena.home / "arena.db").read_bytes() == before


def test_the_migrations_make_the_tables_that_the_code_uses(tmp_path):
    database = Database(None, tmp_path)
    database.migrate()

    assert (
        database.transact(lambda connection: compare_metadata(MigrationContext.configure(connection), metadata)) == []
    )


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("mysql://u:hunter2024@h/d", "must look like"),
        ("postgresql://u:hunter2024@/d?host=/nowhere", "Postgres is running"),
    ],
)
def test_a_database_that_cannot_be_used_is_named_without_its_password(tmp_path, url, message):
    with pytest.raises(ArenaError, match=message) as refusal:
        Database(url, tmp_path).migrate()
    assert "hunter2024" not in str(refusal.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "arena.db").write_text("notes " * 100)

    with pytest.raises(ArenaError, match="not a database"):
        Database(None, tmp_path).migrate()
    assert (tmp_path / "arena.db").read_text() == "notes " * 100
