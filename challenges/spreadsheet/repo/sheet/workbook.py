"""The sheet itself."""

import operator

from .graph import Graph
from .names import join, split
from .parser import parse, references

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}


class Sheet:
    def __init__(self):
        self.evaluations = 0
        self._formulas = {}
        self._values = {}
        self._graph = Graph()

    def set(self, name, content):
        cell = join(*split(name))
        if isinstance(content, str):
            self._formulas[cell] = parse(content)
            self._graph.connect(cell, references(self._formulas[cell]))
        else:
            self._formulas.pop(cell, None)
        for stale in self._graph.affected_by(cell):
            self._values.pop(stale, None)
        if isinstance(content, int | float):
            self._values[cell] = content

    def get(self, name):
        cell = join(*split(name))
        if cell in self._formulas and not self._values.get(cell):
            self.evaluations += 1
            self._values[cell] = self._evaluate(self._formulas[cell])
        return self._values.get(cell, 0)

    def _evaluate(self, tree):
        kind, *parts = tree
        if kind == "number":
            return parts[0]
        if kind == "cell":
            return self.get(parts[0])
        if kind == "sum":
            return sum(map(self.get, parts[0]))
        if kind == "neg":
            return -self._evaluate(parts[0])
        return _OPERATORS[kind](*map(self._evaluate, parts))
