"""The clock, the versions and the open snapshots."""

from .transaction import Conflict, Transaction
from .versions import Versions


class Database:
    def __init__(self):
        self.versions = Versions()
        self._time = 0
        self._snapshots = []

    def begin(self):
        self._snapshots.append(self._time)
        return Transaction(self, self._time)

    def vacuum(self):
        self.versions.trim(min(self._snapshots, default=self._time))

    def version_count(self):
        return len(self.versions)

    def apply(self, snapshot, writes):
        for key in writes:
            if self.versions.last_written(key) > snapshot:
                raise Conflict(key)
        self._time += 1
        for key, value in writes.items():
            self.versions.append(key, self._time, value)

    def release(self, snapshot):
        self._snapshots.remove(snapshot)
