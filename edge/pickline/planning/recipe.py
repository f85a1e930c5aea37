"""Which pieces to take, where to put them, and what they weigh."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pickline.tracking.piece import Piece

OTHERS = "*"
"""In a config, it stands for every material that is not named."""


@dataclass(frozen=True, slots=True)
class RecipeRule:
    """The bin for a material, and a piece's worth."""

    bin: int
    value: float
    kg_per_m2: float | None = None
    min_score: float = 0


@dataclass(frozen=True, slots=True)
class MaterialDefaults:
    """What the config says of a material, for all that the camera cannot measure."""

    kg_per_m2: float | None = None
    kg_per_m3: float | None = None
    height_mm: float | None = None
    own_density: bool = False
    """Whether `kg_per_m3` was given for this very material, and not for all others."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """The rules by which a line sorts."""

    name: str
    wanted: Mapping[str, RecipeRule]
    kept: Mapping[str, float] = field(default_factory=dict)
    """The product, which stays on the belt: each material with its least score."""
    others: RecipeRule | None = None
    """For every other piece, and for one that is too doubtful to count as its material."""
    defaults: Mapping[str, MaterialDefaults] = field(default_factory=dict)
    """By material, and under OTHERS for the rest."""

    @property
    def bins(self) -> dict[str, int | None]:
        """Where each material that it names belongs. None is the belt."""
        bins: dict[str, int | None] = {material: rule.bin for material, rule in self.wanted.items()}
        bins |= dict.fromkeys(self.kept)
        return bins | {OTHERS: self.others.bin} if self.others else bins

    def rule_for(self, material: str, score: float) -> RecipeRule | None:
        rule = self.wanted.get(material)
        if rule and score >= rule.min_score:
            return rule
        if material in self.kept and score >= self.kept[material]:
            return None
        return self.others if self.others and score >= self.others.min_score else None

    def doubts(self, material: str, score: float) -> bool:
        """Whether a piece is left on the belt only for its score."""
        return not self.rule_for(material, score) and bool(self.rule_for(material, 1))

    def defaults_for(self, material: str) -> MaterialDefaults:
        return self.defaults.get(material) or self.defaults.get(OTHERS) or MaterialDefaults()

    def completed(self, piece: Piece) -> Piece:
        """The piece with its material's height if none was measured, and with its mass if that can be estimated."""
        defaults = self.defaults_for(piece.material)
        if piece.height_mm is None and defaults.height_mm:
            piece = replace(
                piece,
                height_mm=defaults.height_mm,
                grasp_height_mm=defaults.height_mm,
                volume_mm3=round(defaults.height_mm * piece.shape.area_mm2),
                height_source="default",
            )
        mass_kg = self._mass_kg(piece, defaults)
        return piece if mass_kg is None else replace(piece, mass_kg=round(mass_kg, 3))

    def _mass_kg(self, piece: Piece, defaults: MaterialDefaults) -> float | None:
        """What is said of the piece's own material comes before what is said of all others."""
        rule = self.rule_for(piece.material, piece.score)
        own_rule = self.wanted.get(piece.material)
        by_volume = defaults.own_density or not (own_rule and own_rule.kg_per_m2)
        if by_volume and defaults.kg_per_m3 and piece.volume_mm3 is not None:
            return piece.volume_mm3 * defaults.kg_per_m3 / 1e9
        kg_per_m2 = (rule and rule.kg_per_m2) or defaults.kg_per_m2
        return piece.shape.area_mm2 * kg_per_m2 / 1e6 if kg_per_m2 else None
