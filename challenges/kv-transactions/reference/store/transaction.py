"""One transaction: a snapshot, and the writes laid over it."""

from .versions import DELETED


class Conflict(Exception):
    pass


class Closed(Exception):
    pass


class Transaction:
    def __init__(self, database, snapshot):
        self._database = database
        self._snapshot = snapshot
        self._writes = {}
        self._open = True

    def get(self, key, default=None):
        self._check_open()
        value = self._read(key)
        return default if value is DELETED else value

    def scan(self, prefix=""):
        self._check_open()
        keys = sorted(key for key in {*self._database.versions, *self._writes} if key.startswith(prefix))
        return [(key, value) for key in keys if (value := self._read(key)) is not DELETED]

    def put(self, key, value):
        self._check_open()
        self._writes[key] = value

    def delete(self, key):
        self._check_open()
        self._writes[key] = DELETED

    def savepoint(self):
        self._check_open()
        return dict(self._writes)

    def rollback_to(self, mark):
        self._check_open()
        self._writes = dict(mark)

    def commit(self):
        self._check_open()
        try:
            self._database.apply(self._snapshot, self._writes)
        finally:
            self.abort()

    def abort(self):
        self._check_open()
        self._open = False
        self._database.release(self._snapshot)

    def _read(self, key):
        if key in self._writes:
            return self._writes[key]
        return self._database.versions.read(key, self._snapshot)

    def _check_open(self):
        if not self._open:
            raise Closed
