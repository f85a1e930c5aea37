"""Which pieces to take, and where to put them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pickline.tracking.piece import Piece


@dataclass(frozen=True, slots=True)
class RecipeRule:
    bin: int
    value: float
    kg_per_m2: float | None = None
    min_score: float = 0


@dataclass(frozen=True, slots=True)
class Recipe:
    name: str
    wanted: Mapping[str, RecipeRule]
    kept: Mapping[str, float] = field(default_factory=dict)
    """The product, which stays on the belt: each material with its least score."""
    others: RecipeRule | None = None
    """For every other piece, and for one that is too doubtful to count as its material."""
    kg_per_m2: Mapping[str, float] = field(default_factory=dict)
    """By material, for where a rule gives none."""

    def weighed(self, piece: Piece) -> Piece:
        """The piece with its mass, if that can be estimated."""
        rule = self.rule_for(piece.material, piece.score)
        kg_per_m2 = (rule and rule.kg_per_m2) or self.kg_per_m2.get(piece.material)
        return replace(piece, mass_kg=round(piece.shape.area_mm2 * kg_per_m2 / 1e6, 3)) if kg_per_m2 else piece

    def rule_for(self, material: str, score: float) -> RecipeRule | None:
        if (rule := self.wanted.get(material)) and score >= rule.min_score:
            return rule
        if material in self.kept and score >= self.kept[material]:
            return None
        return self.others if self.others and score >= self.others.min_score else None

    def doubts(self, material: str, score: float) -> bool:
        """Whether a piece is left on the belt only for its score."""
        return not self.rule_for(material, score) and bool(self.rule_for(material, 1))
