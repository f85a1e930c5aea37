"""Loads, from a weighbridge's table or one of its readings."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.columns import MOST_MISMATCH, QUANTITIES, UNITS, column_for, has, quantity_in
from pickline.tables import Chunk, Dialect, Wanted, folded, read_table

log = logging.getLogger(__name__)

Trucks = Mapping[str, float]
"""Each body's floor in m², by its plate's letters and digits."""
Complain = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class LoadTable:
    file: Path
    dialect: Dialect
    trucks: Trucks | None


@dataclass(frozen=True, slots=True, eq=False)
class Loads:
    """A chunk's rows. Those with a fault have no meaningful numbers."""

    chunk: Chunk
    weight_t: Floats
    volume_m3: Floats

    def refuse(self, wrong: Floats, why: Callable[[int], str]) -> None:
        for index in np.flatnonzero(wrong).tolist():
            self.chunk.faults.setdefault(index, why(index))

    def sound(self, file: Path, complain: Complain) -> Floats:
        """Which rows have no fault. Each of the others is named."""
        sound = np.ones(len(self.weight_t), bool)
        for index, fault in sorted(self.chunk.faults.items()):
            sound[index] = False
            complain(f"{file}, line {self.chunk.lines[index]}: {fault}.")
        return sound


def lacking(columns: set[str], trucks: Trucks | None) -> str | None:
    if not (has(columns, "weight") or has(columns, "in", "out")):
        return "weight_t or weight_kg, or else in_t and out_t"
    if not (has(columns, "volume") or (has(columns, "height") and "truck" in columns and trucks)):
        return "volume_m3, or else height_m and truck with a register of trucks"
    return None


def read_loads(table: LoadTable, also: Callable[[set[str]], str | None]) -> Iterator[Loads]:
    """`also` says what else a table must have."""
    wanted = Wanted(column_for, lambda names: lacking(names, table.trucks) or also(names), ("id", "truck"), UNITS)
    count, so_far_t, tickets = 0, 0.0, list[Floats]()
    for chunk in read_table(table.file, wanted, table.dialect):
        loads = loads_in(chunk, table.trucks)
        sums = np.cumsum(np.append(so_far_t, np.nan_to_num(loads.weight_t)))
        # Only a short table's total can pass for a load.
        if "id" in chunk.columns and so_far_t <= QUANTITIES["weight"].most:
            totals = (abs(loads.weight_t - sums[:-1]) < 0.001) & (count + np.arange(len(sums) - 1) > 1)
            nameless = np.array([not name.strip() for name in chunk.columns["id"]])
            loads.refuse(totals & nameless, lambda _: "it has no id, and is the sum of the rows above")
        count, so_far_t = count + len(chunk.lines), sums[-1]
        tickets += [_tickets(loads)] if "id" in chunk.columns else []
        yield loads
    if not count:
        raise PicklineError(f"{table.file} has its headings, but no loads.")
    if tickets:
        _name_repeats(table.file, *np.concatenate(tickets, axis=1))


def _tickets(loads: Loads) -> Floats:
    """For each row with an id: its line, and a hash of the id and the figures."""
    ids = loads.chunk.columns["id"]
    hashes = list(map(hash, zip(ids, loads.weight_t.tolist(), loads.volume_m3.tolist(), strict=True)))
    return np.array([loads.chunk.lines, hashes], np.int64)[:, list(map(bool, ids))]


def _name_repeats(file: Path, lines: Floats, hashes: Floats) -> None:
    """Tickets' numbers may start again each day, so such a row may be a load of its own, and is kept."""
    if len(again := np.delete(lines, np.unique(hashes, return_index=True)[1])):
        shown = ", ".join(map(str, again[:10]))
        log.warning(
            "%s: rows that repeat a ticket and its figures: %d, as on line %s. All count.", file, len(again), shown
        )


def loads_in(chunk: Chunk, trucks: Trucks | None) -> Loads:
    net, arriving, leaving, volume = (numbers(chunk, name) for name in ("weight", "in", "out", "volume"))
    leaving[(leaving == 0) | (arriving == 0)] = np.nan  # as a weighbridge writes a weighing that was not made
    loads = Loads(chunk, np.where(np.isnan(net), arriving - leaving, net), volume)
    loads.refuse(leaving >= arriving, lambda i: f"it weighed {arriving[i]:g} t in, and {leaving[i]:g} t out")
    loads.refuse(
        abs(arriving - leaving - net) > MOST_MISMATCH,
        lambda i: f"the net weight is {net[i]:g} t, and in less out is {arriving[i] - leaving[i]:g} t",
    )
    loads.refuse(np.isnan(loads.weight_t), lambda _: "it has no weight")
    loads.refuse(loads.weight_t > QUANTITIES["weight"].most, lambda i: f"no truck carries {loads.weight_t[i]:g} t")
    if trucks and (unknown := np.isnan(volume)).any() and (plates := chunk.columns.get("truck")):
        floors, heights = np.array([trucks.get(_plate(plate), np.nan) for plate in plates]), numbers(chunk, "height")
        loads.refuse(unknown & np.isnan(floors), lambda i: f"the truck {plates[i][:40]!r} is not in the register")
        volume[unknown] = (floors * heights)[unknown]
    loads.refuse(~(volume > 0), lambda _: "it has no volume")
    return loads


def numbers(chunk: Chunk, quantity: str) -> Floats:
    return quantity_in(chunk.columns, quantity, chunk.faults, len(chunk.lines))


def read_trucks(file: Path | None, encoding: str = "utf-8") -> Trucks | None:
    def missing(columns: set[str]) -> str | None:
        whole = "truck" in columns and (has(columns, "floor") or has(columns, "length", "width"))
        return None if whole else "truck, and floor_m2 or else length_m and width_m"

    trucks: dict[str, float] = {}
    for chunk in read_table(file, Wanted(column_for, missing), Dialect(encoding)) if file else ():
        floors = numbers(chunk, "floor")
        floors = np.where(np.isnan(floors), numbers(chunk, "length") * numbers(chunk, "width"), floors)
        for index, (plate, floor) in enumerate(zip(map(_plate, chunk.columns["truck"]), floors.tolist(), strict=True)):
            fault = chunk.faults.get(index) or (None if plate and floor > 0 else "it lacks its truck or its size")
            if fault or trucks.setdefault(plate, floor) != floor:
                raise PicklineError(
                    f"{file}, line {chunk.lines[index]}: {fault or 'that truck has another size above'}."
                )
    if file and not trucks:
        raise PicklineError(f"{file} has its headings, but no trucks.")
    return trucks or None


def kinds_in(loads: Loads) -> Floats:
    """True for inert."""
    cells: Sequence[str] = loads.chunk.columns["kind"]
    codes = {cell: {"inert": 1, "noninert": 0}.get(_plate(cell), -1) for cell in set(cells)}
    kinds = np.fromiter(map(codes.__getitem__, cells), np.int8, len(cells))
    loads.refuse(kinds < 0, lambda i: f"its kind is {cells[i][:40]!r}, and not inert or non-inert")
    return np.asarray(kinds > 0)


def _plate(text: str) -> str:
    return re.sub(r"[\W_]", "", folded(text))
