"""Which pieces to take, and where to put them."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Want:
    bin: int
    value: float
    kg_per_m2: float | None = None
    min_score: float = 0


@dataclass(frozen=True, slots=True)
class Recipe:
    name: str
    wanted: Mapping[str, Want]
    kept: Mapping[str, float] = field(default_factory=dict)
    """The product, which stays on the belt: each material with its least score."""
    others: Want | None = None
    """For every other piece, and for one that is too doubtful to count as its material."""
    kg_per_m2: Mapping[str, float] = field(default_factory=dict)
    """By each material's name in lower case, for where a want gives none."""

    def mass_kg(self, material: str, want: Want | None, area_mm2: float) -> float | None:
        kg_per_m2 = (want and want.kg_per_m2) or self.kg_per_m2.get(material.casefold())
        return round(area_mm2 * kg_per_m2 / 1e6, 3) if kg_per_m2 else None

    def want_for(self, material: str, score: float) -> Want | None:
        if (want := self.wanted.get(material)) and score >= want.min_score:
            return want
        if material in self.kept and score >= self.kept[material]:
            return None
        return self.others if self.others and score >= self.others.min_score else None

    def doubts(self, material: str, score: float) -> bool:
        """Whether a piece is left on the belt only for its score."""
        return not self.want_for(material, score) and bool(self.want_for(material, 1))
