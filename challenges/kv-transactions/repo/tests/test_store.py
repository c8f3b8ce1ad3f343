import pytest
from store import Conflict, Database


def write(database, **values):
    transaction = database.begin()
    for key, value in values.items():
        transaction.put(key, value)
    transaction.commit()


def test_a_transaction_reads_its_snapshot():
    database = Database()
    write(database, a=1)
    reader = database.begin()
    write(database, a=2, b=3)
    assert reader.scan() == [("a", 1)]


def test_the_first_to_commit_wins():
    database = Database()
    loser = database.begin()
    loser.put("a", 1)
    write(database, a=2)
    with pytest.raises(Conflict):
        loser.commit()


def test_a_key_that_was_put_and_deleted_is_gone():
    database = Database()
    write(database, a=1)
    transaction = database.begin()
    transaction.put("a", 2)
    transaction.delete("a")
    assert transaction.get("a") is None
