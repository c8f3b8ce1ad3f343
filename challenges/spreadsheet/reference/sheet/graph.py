"""Which cells depend on which."""

from collections import defaultdict


class CycleError(ValueError):
    pass


class Graph:
    def __init__(self):
        self._inputs = defaultdict(set)
        self._readers = defaultdict(set)

    def connect(self, cell, inputs):
        if inputs & self.affected_by(cell):
            raise CycleError(cell)
        for source in self._inputs[cell]:
            self._readers[source].discard(cell)
        self._inputs[cell] = inputs
        for source in inputs:
            self._readers[source].add(cell)

    def affected_by(self, cell):
        found = {cell}
        pending = [cell]
        while pending:
            for reader in self._readers[pending.pop()]:
                if reader in found:
                    continue
                found.add(reader)
                pending.append(reader)
        return found
