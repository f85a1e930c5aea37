"""Remembers a function's results. A long table of loads has the same few thousand figures again and again."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")
MOST_ENTRIES = 2**17


class Memo(dict[K, V]):
    """A bounded dictionary that fills itself from a function. A hit is a plain look-up, unlike in `lru_cache`."""

    def __init__(self, function: Callable[[K], V]) -> None:
        super().__init__()
        self._function = function

    def __missing__(self, key: K) -> V:
        if len(self) >= MOST_ENTRIES:
            self.clear()
        value = self._function(key)
        self[key] = value
        return value
