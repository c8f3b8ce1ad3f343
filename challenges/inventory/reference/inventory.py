"""Stock in the warehouse."""

from collections import Counter


class OutOfStock(Exception):
    pass


class Inventory:
    def __init__(self, stock):
        self._stock = dict(stock)

    def available(self, item):
        return self._stock.get(item, 0)

    def reserve(self, lines):
        wanted = Counter()
        for item, quantity in lines:
            if quantity <= 0:
                raise ValueError(f"cannot reserve {quantity} of {item}")
            wanted[item] += quantity
        for item, quantity in wanted.items():
            if quantity > self.available(item):
                raise OutOfStock(item)
        for item, quantity in wanted.items():
            self._stock[item] -= quantity
