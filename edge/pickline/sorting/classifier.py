"""The second look: a classifier on the line."""

from collections.abc import Iterable

from pickline.vision.naming import Namer


class Classifier:
    def __init__(self, namer: Namer, chosen: Iterable[str]) -> None:
        self.size, self.name = namer.size, namer.name
        self.materials = frozenset(name.casefold() for name in chosen)
