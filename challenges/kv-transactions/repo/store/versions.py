"""Every committed version of every key."""

DELETED = object()


class Versions:
    def __init__(self):
        self._chains = {}

    def __len__(self):
        return sum(map(len, self._chains.values()))

    def __iter__(self):
        return iter(self._chains)

    def append(self, key, time, value):
        self._chains.setdefault(key, []).append((time, value))

    def read(self, key, time):
        for written, value in reversed(self._chains.get(key, [])):
            if written <= time:
                return value
        return DELETED

    def last_written(self, key):
        chain = self._chains.get(key)
        return chain[-1][0] if chain else 0

    def trim(self, horizon):
        for key, chain in list(self._chains.items()):
            kept = [version for version in chain[:-1] if version[0] >= horizon] + chain[-1:]
            if len(kept) == 1 and kept[0][1] is DELETED:
                del self._chains[key]
            else:
                self._chains[key] = kept
