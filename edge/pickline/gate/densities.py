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
from pickline.gate.mixes import SHARES, STEP, VOLUME_LEVELS, explained_densities, tabulate
from pickline.gate.stored import read_stored

DENSEST = 4.0
"""t/m³. Solid rock is under 3."""
ROWS = round(DENSEST / STEP) + 1
LEAST_RECORDS = 30
KINDS = "inert", "non_inert"
_WHOLE = 65535


class _Stored(BaseModel):
    format: Literal[1] = 1
    inert: dict[PositiveInt, PositiveInt]
    non_inert: dict[PositiveInt, PositiveInt]
    """Loads by their density in kg/m³."""
    table: str


class Densities:
    def __init__(self, counts: Mapping[str, Floats], table: Floats | None = None) -> None:
        """`counts` gives, for each of KINDS, the loads at each of ROWS steps of density."""
        for kind in KINDS:
            if (records := int(counts[kind].sum())) < LEAST_RECORDS:
                raise PicklineError(
                    f"There are {records} {kind.replace('_', '-')} loads, and it takes {LEAST_RECORDS} of each kind."
                )
        self.counts = counts
        self._table = tabulate(**counts) if table is None else table
        self._lightest, self._densest = explained_densities(**counts)[[0, -1]].tolist()

    @classmethod
    def load(cls, path: str | Path) -> "Densities":
        def build(stored: _Stored) -> Densities:
            table = np.frombuffer(zlib.decompress(base64.b64decode(stored.table)), "<u2")
            counts = {kind: np.zeros(ROWS, np.int64) for kind in KINDS}
            for kind in KINDS:
                counts[kind][list(getattr(stored, kind))] = list(getattr(stored, kind).values())
            whole = np.cumsum(table.reshape(-1, SHARES + 1 + len(VOLUME_LEVELS)), axis=1, dtype=np.uint16)
            return cls(counts, whole / np.float32(_WHOLE))

        return read_stored(Path(path), _Stored, build, "gate fit")

    def save(self, path: Path) -> None:
        steps = np.diff(np.round(self._table * _WHOLE).astype(np.int32), axis=1, prepend=0).astype("<u2")
        counts = {
            kind: {int(row): int(each[row]) for row in np.flatnonzero(each)} for kind, each in self.counts.items()
        }
        stored = _Stored(**counts, table=base64.b64encode(zlib.compress(steps.tobytes())).decode())
        write_whole(path, stored.model_dump_json().encode())

    def explains(self, density: Floats) -> Floats:
        return np.asarray((density >= self._lightest) & (density <= self._densest))

    def chance_above(self, density: Floats, share: float) -> Floats:
        """That the inert share by weight is above `share`."""
        column, part = int(share * SHARES), share * SHARES % 1
        return self._at(density, (1 - part) * self._table[:, column] + part * self._table[:, column + 1])

    def share_by_weight(self, density: Floats) -> list[Floats]:
        """Its median, and the ends of its 90% interval."""
        return [self._at(density, each) for each in self._quantiles]

    def share_by_volume(self, density: Floats) -> list[Floats]:
        """The ends of its 90% interval."""
        return [self._at(density, each) for each in self._table[:, SHARES + 1 :].T]

    @functools.cached_property
    def _quantiles(self) -> list[Floats]:
        probabilities, rows, shares = self._table[:, : SHARES + 1], np.arange(len(self._table)), []
        for level in (0.5, 0.95, 0.05):
            after = np.maximum((probabilities > level).sum(axis=1), 1)
            high, low = probabilities[rows, after - 1], probabilities[rows, after]
            shares.append((after - (level - low) / np.maximum(high - low, 1e-9)) / SHARES)
        return shares

    def _at(self, density: Floats, by_row: Floats) -> Floats:
        """The rows are evenly spaced in the logarithm, so none has to be searched for."""
        last = len(by_row) - 1
        places = np.clip(np.log(density / self._lightest) * (last / np.log(self._densest / self._lightest)), 0, last)
        before = np.minimum(places.astype(int), last - 1)
        return np.asarray(by_row[before] + (places - before) * (by_row[before + 1] - by_row[before]))
