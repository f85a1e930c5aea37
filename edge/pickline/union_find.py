"""Disjoint sets of numbers."""

from collections.abc import Callable

MayJoin = Callable[[list[int], list[int]], bool]


class UnionFind:
    """Disjoint sets of the numbers from 0 to `count` - 1, each of which starts alone.

    The sets are kept as lists, so that a caller can look at two of them before they are joined.
    """

    def __init__(self, count: int) -> None:
        self._groups = [[number] for number in range(count)]

    def group_of(self, number: int) -> list[int]:
        """The numbers in the same set. The first is the same for all of them, and so names the set."""
        return self._groups[number]

    def together(self, first: int, second: int) -> bool:
        return self._groups[first] is self._groups[second]

    def join(self, first: int, second: int, allowed: MayJoin | None = None) -> None:
        """Joins two numbers' sets, unless `allowed`, which is given both, says no."""
        if self.together(first, second):
            return
        small, large = sorted((self._groups[first], self._groups[second]), key=len)
        if allowed and not allowed(small, large):
            return
        large.extend(small)
        for number in small:
            self._groups[number] = large

    def groups(self) -> list[list[int]]:
        """Every set, sorted, in the order of their smallest numbers."""
        return sorted(sorted(group) for number, group in enumerate(self._groups) if group[0] == number)
