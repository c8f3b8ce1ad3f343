"""Formulas as trees: ("number", n), ("cell", name), ("sum", names), ("neg", tree) or (operator, left, right)."""

import re

from .names import rectangle

_CELL = re.compile(r"[A-Z]+[1-9][0-9]*")
_TOKEN = re.compile(r"[0-9]+(?:\.[0-9]+)?|[A-Z]+[0-9]*|\S")


class FormulaError(ValueError):
    pass


def parse(formula):
    if not formula.startswith("="):
        raise FormulaError("a formula starts with =")
    parser = _Parser(_TOKEN.findall(formula[1:].upper()))
    tree = parser.terms()
    parser.expect("")
    return tree


def references(tree):
    kind, *parts = tree
    if kind == "number":
        return set()
    if kind == "cell":
        return {parts[0]}
    if kind == "sum":
        return set(parts[0])
    return set().union(*map(references, parts))


class _Parser:
    def __init__(self, tokens):
        self.tokens = tokens

    def peek(self):
        return self.tokens[0] if self.tokens else ""

    def take(self):
        return self.tokens.pop(0) if self.tokens else ""

    def expect(self, token):
        if self.take() != token:
            raise FormulaError(f"expected {token or 'the end'}")

    def terms(self):
        tree = self.factors()
        while self.peek() in ("+", "-"):
            tree = (self.take(), tree, self.factors())
        return tree

    def factors(self):
        tree = self.signed()
        while self.peek() in ("*", "/"):
            tree = (self.take(), tree, self.signed())
        return tree

    def signed(self):
        if self.peek() == "-":
            self.take()
            return ("neg", self.signed())
        return self.power()

    def power(self):
        tree = self.atom()
        if self.peek() == "^":
            tree = (self.take(), tree, self.signed())
        return tree

    def atom(self):
        if self.peek() == "(":
            self.take()
            tree = self.terms()
            self.expect(")")
            return tree
        if self.peek() == "SUM":
            self.take()
            self.expect("(")
            first = self.cell()
            self.expect(":")
            second = self.cell()
            self.expect(")")
            return ("sum", rectangle(first, second))
        if self.peek()[:1].isdecimal():
            return ("number", float(self.take()))
        return ("cell", self.cell())

    def cell(self):
        token = self.take()
        if not _CELL.fullmatch(token):
            raise FormulaError(f"expected a cell, not {token or 'the end'}")
        return token
