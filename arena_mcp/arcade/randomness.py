"""Random numbers that are the same for a seed on every machine and Python version."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import count
from typing import TypeVar

T = TypeVar("T")


class SeededRandom:
    """Each draw is a hash of the whole key and a counter.

    Different keys never share a sequence, as they would with `seed + round`. The `random` module is not used,
    because its `shuffle` and `choice` may change between Python versions.
    """

    def __init__(self, *key: str | int) -> None:
        self._key = "/".join(map(str, key))
        self._draws = count()

    def below(self, limit: int) -> int:
        draw = hashlib.sha256(f"{self._key}#{next(self._draws)}".encode()).digest()
        return int.from_bytes(draw[:16], "big") % limit

    def pick(self, items: Sequence[T]) -> T:
        return items[self.below(len(items))]

    def shuffled(self, items: Iterable[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]
