"""Stock in the warehouse."""


class OutOfStock(Exception):
    pass


class Inventory:
    def __init__(self, stock):
        self._stock = stock

    def available(self, item):
        return self._stock.get(item, 0)

    def reserve(self, lines):
        for item, quantity in lines:
            if quantity <= 0:
                raise ValueError(f"cannot reserve {quantity} of {item}")
            if quantity > self.available(item):
                raise OutOfStock(item)
            self._stock[item] -= quantity
