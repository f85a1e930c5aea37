"""The [recipe], [recipes] and [materials] sections of a config."""

from typing import Annotated, Any

from pydantic import Discriminator, Field, Tag, field_validator

from pickline.config.settings import Section

Bin = Annotated[int, Field(ge=0, le=65535)]
Score = Annotated[float, Field(ge=0, le=1, description="the least score for a piece to count as this, from 0 to 1")]


class TakeConfig(Section):
    """A recipe's line for a material that is to be picked."""

    bin: Bin = Field(description="the number of the bin for this material, or keep = true to leave it on the belt")
    value: float = Field(1, gt=0, le=1e9, description="a piece's worth, or leave the material out to let it pass")
    kg_per_m2: float | None = Field(None, gt=0, le=5000, description="a piece's weight for its area as seen from above")
    min_score: Score = 0


class KeepConfig(Section):
    """A recipe's line for a material that is to stay on the belt."""

    keep: bool = Field(description="true, for a material that is to stay on the belt")
    min_score: Score = 0

    @field_validator("keep")
    @classmethod
    def _only_true(cls, keep: bool) -> bool:
        if not keep:
            raise ValueError("to take a material, write its bin instead")
        return keep


class MaterialConfig(Section):
    """What holds for a material under every recipe."""

    kg_per_m2: float | None = Field(None, gt=0, le=5000, description="a piece's weight for its area as seen from above")
    kg_per_m3: float | None = Field(None, gt=0, le=25_000, description="the material's density, as in 1900")
    height_mm: float | None = Field(
        None, gt=0, le=2000, description="the height of a piece whose own cannot be measured, in millimetres"
    )
    max_share: float | None = Field(
        None, ge=0, lt=1, description="the share of the pieces that raises an alarm, as in 0.05"
    )


def _rule_kind(value: Any) -> str:
    return "<keep>" if isinstance(value, KeepConfig) or (isinstance(value, dict) and "keep" in value) else "<take>"


Rule = Annotated[Annotated[TakeConfig, Tag("<take>")] | Annotated[KeepConfig, Tag("<keep>")], Discriminator(_rule_kind)]
