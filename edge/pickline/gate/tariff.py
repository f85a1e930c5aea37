"""Where a load goes, and what it pays, by its inert share."""

from pathlib import Path

from pydantic import Field, field_validator

from pickline.config.settings import Section, read_toml, validated


class Band(Section):
    """One [[band]] of a tariff: the destination and the fee of loads above an inert share."""

    inert_above: float = Field(0, ge=0, lt=1, description="the inert share by weight, such as 0.5")
    destination: str = Field(min_length=1, max_length=100, description="where such a load goes")
    fee_per_t: float = Field(ge=-1e9, le=1e9, description="the fee for a tonne")


class Tariff(Section):
    """A tariff file. Its bands are in the order of their inert shares."""

    format: int = Field(1, ge=1, le=1, description="1, or upgrade pickline to read a newer tariff")
    currency: str = Field("", max_length=10, description='its name, such as "HKD"')
    band: tuple[Band, ...] = Field(max_length=100, description="each destination under its own [[band]]")

    @field_validator("band")
    @classmethod
    def _from_nothing_up(cls, bands: tuple[Band, ...]) -> tuple[Band, ...]:
        shares = [band.inert_above for band in bands]
        if 0 not in shares or len(set(shares)) < len(shares):
            raise ValueError("each needs its own inert_above, and one band must have none, for all other loads")
        return tuple(sorted(bands, key=lambda band: band.inert_above))

    @classmethod
    def load(cls, path: str | Path) -> "Tariff":
        return validated(cls, read_toml(Path(path)), Path(path))
