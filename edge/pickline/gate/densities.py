"""A site's bulk densities of pure loads, and what they say of a mixed one."""

import base64
import functools
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, PositiveInt

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.gate.mixes import COLUMNS, SHARES, STEP, explained_densities, tabulate
from pickline.gate.stored import read_stored

DENSEST = 4.0
"""t/m³. Solid rock is under 3."""
ROWS = round(DENSEST / STEP) + 1
LEAST_RECORDS = 30
KINDS = "inert", "non_inert"
_STORED_ONE = 65535
"""A probability of 1, in the file's 16-bit table."""


class _DensitiesFile(BaseModel):
    """The fields of the file that `pickline gate fit` writes."""

    format: Literal[1] = 1
    inert: dict[PositiveInt, PositiveInt]
    non_inert: dict[PositiveInt, PositiveInt]
    """Loads by their density in kg/m³."""
    table: str
    """The differences along each row of the table, compressed, in base64."""


class Densities:
    """How often a site's pure loads have each bulk density, and the table of mixes that follows from that."""

    def __init__(self, counts: Mapping[str, Floats], table: Floats | None = None) -> None:
        """`counts` gives, for each of KINDS, the loads at each of ROWS steps of density."""
        for kind in KINDS:
            records = int(counts[kind].sum())
            if records < LEAST_RECORDS:
                raise PicklineError(
                    f"There are {records} {kind.replace('_', '-')} loads, and it takes {LEAST_RECORDS} of each kind."
                )
        self.counts = counts
        self._table = tabulate(**counts) if table is None else table
        self._lightest, self._densest = explained_densities(**counts)[[0, -1]].tolist()

    @classmethod
    def load(cls, path: str | Path) -> "Densities":
        return read_stored(Path(path), _DensitiesFile, cls._from_file, "gate fit")

    @classmethod
    def _from_file(cls, stored: _DensitiesFile) -> "Densities":
        counts = {kind: np.zeros(ROWS, np.int64) for kind in KINDS}
        for kind in KINDS:
            by_density = getattr(stored, kind)
            counts[kind][list(by_density)] = list(by_density.values())
        rows = len(explained_densities(**counts))
        # One byte more than is due: too long a table then fails to fit, and cannot fill the memory.
        data = zlib.decompressobj().decompress(base64.b64decode(stored.table), 2 * rows * COLUMNS + 1)
        differences = np.frombuffer(data, "<u2").reshape(rows, COLUMNS)
        return cls(counts, np.cumsum(differences, axis=1, dtype=np.uint16) / np.float32(_STORED_ONE))

    def save(self, path: Path) -> None:
        differences = np.diff(np.round(self._table * _STORED_ONE).astype(np.int32), axis=1, prepend=0).astype("<u2")
        table = base64.b64encode(zlib.compress(differences.tobytes())).decode()
        counts = {
            kind: {int(row): int(each[row]) for row in np.flatnonzero(each)} for kind, each in self.counts.items()
        }
        write_whole(path, _DensitiesFile(**counts, table=table).model_dump_json().encode())

    def explains(self, density: Floats) -> Floats:
        """Whether any mix of the site's pure loads has that density."""
        return np.asarray((density >= self._lightest) & (density <= self._densest))

    def probability_above(self, density: Floats, share: float) -> Floats:
        """That the inert share by weight is above `share`."""
        column = int(share * SHARES)
        fraction = share * SHARES % 1
        return self._at(density, (1 - fraction) * self._table[:, column] + fraction * self._table[:, column + 1])

    def share_by_weight(self, density: Floats) -> list[Floats]:
        """Its median, and the ends of its 90% interval."""
        return [self._at(density, each) for each in self._quantiles]

    def share_by_volume(self, density: Floats) -> list[Floats]:
        """The ends of its 90% interval."""
        return [self._at(density, each) for each in self._table[:, SHARES + 1 :].T]

    @functools.cached_property
    def _quantiles(self) -> list[Floats]:
        probabilities = self._table[:, : SHARES + 1]
        rows = np.arange(len(self._table))
        shares = []
        for level in (0.5, 0.95, 0.05):
            after = np.maximum((probabilities > level).sum(axis=1), 1)
            high = probabilities[rows, after - 1]
            low = probabilities[rows, after]
            shares.append((after - (level - low) / np.maximum(high - low, 1e-9)) / SHARES)
        return shares

    def _at(self, density: Floats, by_row: Floats) -> Floats:
        """The rows are evenly spaced in the logarithm, so none has to be searched for."""
        last = len(by_row) - 1
        places = np.clip(np.log(density / self._lightest) * (last / np.log(self._densest / self._lightest)), 0, last)
        before = np.minimum(places.astype(int), last - 1)
        return np.asarray(by_row[before] + (places - before) * (by_row[before + 1] - by_row[before]))
