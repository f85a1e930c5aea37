"""Draws a random sample of the journal's pieces, so many from each bin and from the belt."""

import json
import random
import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pickline.journal import pictures, schema
from pickline.journal.database import reading

# A picker that only listens confirms nothing, so a pick that was sent and not taken back is taken to be in its bin.
_BIN = """CASE state
    WHEN 'picked' THEN (SELECT bin FROM commands WHERE piece = pieces.number AND kind = 'pick' ORDER BY revision DESC)
    WHEN 'unconfirmed' THEN (
        SELECT iif(kind = 'pick' AND coalesce(result, 'unconfirmed') = 'unconfirmed', bin, NULL)
        FROM commands WHERE piece = pieces.number ORDER BY revision DESC
    ) END"""
_FIRST_WITH_PICTURE = """coalesce(
    (SELECT number FROM pieces WHERE id = (SELECT id FROM kept.pictures ORDER BY number LIMIT 1)), 0)"""
_POPULATION = f"""SELECT number, {_BIN} FROM pieces
    WHERE number >= {_FIRST_WITH_PICTURE} AND unix_ms > ? AND unix_ms <= ? AND state IS NOT NULL
        AND EXISTS (SELECT 1 FROM kept.pictures WHERE id = pieces.id)"""
_RECIPE = "(SELECT bins FROM switches WHERE unix_ms <= pieces.unix_ms ORDER BY unix_ms DESC, rowid DESC)"
_DRAWN = f"""SELECT id, unix_ms, material, :bin, :population, jpeg, coalesce({_RECIPE}, '{{}}')
    FROM pieces JOIN kept.pictures USING (id) WHERE pieces.number = :number"""


@dataclass(frozen=True, slots=True)
class SampledPiece:
    """A piece that was drawn for an audit."""

    id: str
    unix_ms: int
    material: str
    """As the line named it."""
    bin: int | None
    """None if it stayed on the belt."""
    population: int
    """The number of pieces, of the same bin, from which it was drawn."""
    jpeg: bytes
    bins: str
    """The recipe at its time, as JSON: the bin of each material, or null for one that is kept on the belt."""


def draw_sample(state_dir: str, start_ms: int, end_ms: int, per_bin: int, rng: random.Random) -> list[SampledPiece]:
    """From the pieces that have ended and have a picture. The order is random, so any first part is a sample too."""
    pictures_file = Path(state_dir, pictures.FILE)
    if not pictures_file.exists():
        return []
    sample = []
    with reading(Path(state_dir, schema.FILE)) as database:
        database.execute("ATTACH ? AS kept", [f"{pictures_file.resolve().as_uri()}?mode=ro"])
        for bin_number, numbers in _numbers_by_bin(database, start_ms, end_ms).items():
            for number in rng.sample(numbers, min(per_bin, len(numbers))):
                drawn = {"number": number, "bin": bin_number, "population": len(numbers)}
                sample.append(SampledPiece(*database.execute(_DRAWN, drawn).fetchone()))
    rng.shuffle(sample)
    return sample


def belongs_in(bin_number: int | None, material: str, bins: str) -> bool:
    """Whether the recipe sends this material to that bin, or for None leaves it on the belt."""
    by_material = {name.casefold(): number for name, number in json.loads(bins).items()}
    return bool(by_material.get(material.casefold(), by_material.get("*")) == bin_number)


def _numbers_by_bin(database: sqlite3.Connection, start_ms: int, end_ms: int) -> Mapping[int | None, Sequence[int]]:
    """The pieces to draw from. There may be millions, so their numbers are packed in arrays."""
    by_bin: dict[int | None, array[int]] = defaultdict(lambda: array("q"))
    for number, bin_number in database.execute(_POPULATION, [start_ms, end_ms]):
        by_bin[bin_number].append(number)
    return by_bin
