import random

import sqlalchemy as sa

from arena_mcp.store.database import forget_deleted, sqlite_engine
from tests.support.races import files_holding


def test_no_piece_of_a_deleted_row_survives_the_rebalancing_of_pages(tmp_path):
    engine = sqlite_engine(sa.URL.create("sqlite", database=str(tmp_path / "log.db")), isolation_level=None)
    dice = random.Random(2)
    runs = [f"race-{dice.getrandbits(40):010x}" for _ in range(100)]
    with engine.connect() as connection:
        connection.exec_driver_sql("CREATE TABLE events (run TEXT, seq INTEGER, PRIMARY KEY (run, seq))")
        connection.exec_driver_sql("INSERT INTO events VALUES (?, ?)", [(run, n) for run in runs for n in range(20)])

    for run in runs[::2]:
        with engine.connect() as connection:
            connection.exec_driver_sql("DELETE FROM events WHERE run = ?", (run,))
        forget_deleted(engine)
        assert files_holding(tmp_path, run) == []
    assert all(files_holding(tmp_path, run) for run in runs[1::2])
    engine.dispose()
