import pytest
from store import Closed, Conflict, Database


def write(database, *deleted, **values):
    transaction = database.begin()
    for key, value in values.items():
        transaction.put(key, value)
    for key in deleted:
        transaction.delete(key)
    transaction.commit()


@pytest.fixture
def database():
    database = Database()
    write(database, a=1)
    return database


def test_none_is_a_value(database):
    write(database, b=None, c=0)
    assert database.begin().scan() == [("a", 1), ("b", None), ("c", 0)]


def test_deleting_twice(database):
    write(database, "a", "a")
    assert database.begin().get("a", "gone") == "gone"


def test_a_conflict_applies_nothing_and_closes(database):
    loser = database.begin()
    for key in ("0", "a", "z"):
        loser.put(key, "lost")
    write(database, a=2)
    with pytest.raises(Conflict):
        loser.commit()
    write(database, b=3)
    with pytest.raises(Closed):
        loser.get("a")
    database.vacuum()
    assert database.version_count() == 2
    assert database.begin().scan() == [("a", 2), ("b", 3)]


def test_a_mark_can_be_used_again(database):
    transaction = database.begin()
    mark = transaction.savepoint()
    for value in (2, 3):
        transaction.put("a", value)
        transaction.rollback_to(mark)
        assert transaction.get("a") == 1
    write(database, a=4)
    transaction.commit()
    assert database.begin().get("a") == 4


def test_vacuum_keeps_a_version_older_than_the_snapshot(database):
    write(database, b=1)
    reader = database.begin()
    write(database, "b", a=2)
    database.vacuum()
    assert reader.scan() == [("a", 1), ("b", 1)]


def test_two_transactions_can_share_a_snapshot(database):
    reader = database.begin()
    write(database, a=2)
    write(database, a=3)
    database.vacuum()
    assert reader.get("a") == 1


def test_vacuum_keeps_the_evidence_of_a_conflict(database):
    loser = database.begin()
    write(database, b=1)
    write(database, "b", "c")
    database.vacuum()
    loser.put("c", 2)
    with pytest.raises(Conflict):
        loser.commit()


def test_vacuum_frees_everything_it_can(database):
    write(database, a=2, b=1)
    database.begin().abort()
    write(database, "b", a=3)
    database.vacuum()
    assert database.version_count() == 1
    assert database.begin().scan() == [("a", 3)]
