"""Loads, from a weighbridge's table or one of its readings."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.columns import MOST_MISMATCH, QUANTITIES, UNITS, column_for, has, letters_and_digits, numbers
from pickline.gate.left_out import LeftOut
from pickline.gate.memo import Memo
from pickline.gate.trucks import Trucks
from pickline.table_headers import Dialect, TableSchema
from pickline.tables import Chunk, read_table

log = logging.getLogger(__name__)

MOST_WEIGHT_T = QUANTITIES["weight"].most
_PLATES = Memo(letters_and_digits)


@dataclass(frozen=True, slots=True, eq=False)
class Loads:
    """A chunk's rows as loads. Those with a fault have no meaningful numbers."""

    chunk: Chunk
    weight_t: Floats
    volume_m3: Floats

    def refuse(self, wrong: Floats, why: Callable[[int], str]) -> None:
        """Gives a fault to each wrong row that has none yet."""
        for index in np.flatnonzero(wrong).tolist():
            self.chunk.faults.setdefault(index, why(index))


@dataclass(frozen=True, slots=True)
class LoadTable:
    """A file of loads, with what it takes to read it."""

    file: Path
    dialect: Dialect = field(default_factory=Dialect)
    trucks: Trucks | None = None
    left_out: LeftOut = field(default_factory=LeftOut)
    progress: Callable[[Iterable[Chunk]], Iterable[Chunk]] = iter

    def read(self, also_lacking: Callable[[set[str]], str | None]) -> Iterator[Loads]:
        """`also_lacking` says what a table with the given columns needs besides a weight and a volume."""
        schema = TableSchema(
            column_for, lambda names: lacking(names, self.trucks) or also_lacking(names), ("id", "truck"), UNITS
        )
        totals = _UnlabelledTotals()
        repeats = _RepeatedTickets()
        for chunk in self.progress(read_table(self.file, schema, self.dialect, self.left_out.passed_over)):
            loads = loads_in(chunk, self.trucks)
            totals.refuse_in(loads)
            repeats.add(loads)
            yield loads
        if not totals.rows:
            raise PicklineError(f"{self.file} has its headings, but no loads.")
        repeats.warn(self.file)

    def valid_rows(self, loads: Loads) -> Floats:
        """True for each row with no fault. The others are reported as left out."""
        valid = np.ones(len(loads.weight_t), bool)
        for index, fault in sorted(loads.chunk.faults.items()):
            valid[index] = False
            self.left_out.bad(f"{self.file}, line {loads.chunk.lines[index]}: {fault}.")
        return valid


class _UnlabelledTotals:
    """Finds a row that has no ticket, and whose weight is the sum of the rows above."""

    def __init__(self) -> None:
        self.rows = 0
        self._sum_t = 0.0

    def refuse_in(self, loads: Loads) -> None:
        rows_above = self.rows + np.arange(len(loads.weight_t))
        self.rows += len(loads.weight_t)
        # Only a short table's total can pass for a load.
        if "id" not in loads.chunk.columns or self._sum_t > MOST_WEIGHT_T:
            return
        sums_t = np.cumsum(np.append(self._sum_t, np.nan_to_num(loads.weight_t)))
        self._sum_t = sums_t[-1]
        is_sum = (abs(loads.weight_t - sums_t[:-1]) < 0.001) & (rows_above > 1)
        nameless = np.array([not ticket.strip() for ticket in loads.chunk.columns["id"]])
        loads.refuse(is_sum & nameless, lambda _: "it has no id, and is the sum of the rows above")


class _RepeatedTickets:
    """Finds rows with an earlier row's ticket and figures. They count, since ticket numbers may start again."""

    def __init__(self) -> None:
        self._lines: list[Floats] = []
        self._hashes: list[Floats] = []

    def add(self, loads: Loads) -> None:
        tickets = loads.chunk.columns.get("id")
        if tickets is None:
            return
        hashes = np.fromiter(map(hash, map(str.casefold, tickets)), np.int64, len(tickets))
        named = hashes != hash("")
        for figures in (loads.weight_t, loads.volume_m3):
            hashes = hashes * 1_000_003 ^ figures.view(np.int64)
        self._hashes.append(hashes[named])
        self._lines.append(np.fromiter(loads.chunk.lines, np.int64, len(tickets))[named])

    def warn(self, file: Path) -> None:
        if not self._lines:
            return
        _, firsts = np.unique(np.concatenate(self._hashes), return_index=True)
        again = np.delete(np.concatenate(self._lines), firsts)
        if len(again):
            message = "%s: rows that repeat a ticket and its figures: %d, as on line %s. All count."
            log.warning(message, file, len(again), ", ".join(map(str, again[:10])))


def lacking(columns: set[str], trucks: Trucks | None) -> str | None:
    """What a table with these columns needs before it gives loads."""
    if not (has(columns, "weight") or has(columns, "in", "out")):
        return "weight_t or weight_kg, or else in_t and out_t"
    if not (has(columns, "volume") or (has(columns, "height") and "truck" in columns and trucks)):
        return "volume_m3, or else height_m and truck with a register of trucks (--trucks, or trucks in gate.toml)"
    return None


def loads_in(chunk: Chunk, trucks: Trucks | None) -> Loads:
    net = numbers(chunk, "weight")
    gross = numbers(chunk, "in")
    tare = numbers(chunk, "out")
    tare[(tare == 0) | (gross == 0)] = np.nan  # a weighbridge writes 0 for a weighing that was not made
    difference = gross - tare
    loads = Loads(chunk, np.where(np.isnan(net), difference, net), numbers(chunk, "volume"))
    loads.refuse(tare >= gross, lambda i: f"the tare, {tare[i]:g} t, is not below the gross weight, {gross[i]:g} t")
    loads.refuse(
        abs(difference - net) > MOST_MISMATCH,
        lambda i: f"the net weight is {net[i]:g} t, but gross less tare is {difference[i]:g} t",
    )
    loads.refuse(np.isnan(loads.weight_t), lambda _: "it has no weight. Give the net weight, or the gross and the tare")
    loads.refuse(loads.weight_t > MOST_WEIGHT_T, lambda i: f"no truck carries {loads.weight_t[i]:g} t")
    if trucks and "truck" in chunk.columns:
        _fill_volumes(loads, trucks)
    loads.refuse(~(loads.volume_m3 > 0), lambda _: "it has no volume")
    return loads


def _fill_volumes(loads: Loads, trucks: Trucks) -> None:
    """A load with no volume gets that of its height over its truck's floor."""
    missing = np.isnan(loads.volume_m3)
    if not missing.any():
        return
    plates = loads.chunk.columns["truck"]
    floors_m2 = np.array([trucks.get(_PLATES[plate], np.nan) for plate in plates])
    heights_m = numbers(loads.chunk, "height")
    unregistered = missing & np.isnan(floors_m2) & ~np.isnan(heights_m)
    loads.refuse(unregistered, lambda i: f"the truck {plates[i][:40]!r} is not in the register")
    loads.volume_m3[missing] = (floors_m2 * heights_m)[missing]


def kinds_in(loads: Loads) -> Floats:
    """True for inert."""
    cells = loads.chunk.columns["kind"]
    codes = {cell: {"inert": 1, "noninert": 0}.get(letters_and_digits(cell), -1) for cell in set(cells)}
    kinds = np.fromiter(map(codes.__getitem__, cells), np.int8, len(cells))
    loads.refuse(kinds < 0, lambda i: f"its kind is {cells[i][:40]!r}, and not inert or non-inert")
    return np.asarray(kinds > 0)
