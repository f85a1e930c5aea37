"""Materials' names. Their letter case never matters, and is settled where a config, a model or a dataset is loaded."""

from collections.abc import Iterable


class Spellings:
    """The one spelling of each known material: the first that was given."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._by_folded: dict[str, str] = {}
        for name in known:
            self.add(name)

    def __contains__(self, name: str) -> bool:
        return name.casefold() in self._by_folded

    @property
    def names(self) -> tuple[str, ...]:
        """In the order in which they became known."""
        return tuple(self._by_folded.values())

    def of(self, name: str) -> str:
        """The known spelling, or the name as it is given if it is not known."""
        return self._by_folded.get(name.casefold(), name)

    def add(self, name: str) -> str:
        """Makes the material known, and returns its spelling."""
        return self._by_folded.setdefault(name.casefold(), name)
