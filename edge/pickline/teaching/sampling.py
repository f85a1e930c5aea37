"""Takes some of many pieces."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def even_sample(items: Sequence[T], most: int) -> list[T]:
    """In their order, and all of them if they are few enough."""
    count = min(len(items), most)
    return [items[number * len(items) // count] for number in range(count)]
