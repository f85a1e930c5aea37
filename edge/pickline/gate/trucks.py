"""The register of truck bodies, which turns a load's height into its volume."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from pickline.errors import PicklineError
from pickline.gate.columns import UNITS, column_for, has, letters_and_digits, numbers
from pickline.table_headers import Dialect, TableSchema
from pickline.tables import Chunk, read_table

Trucks = Mapping[str, float]
"""Each body's floor in m², by its plate's letters and digits."""


def read_trucks(file: Path, encoding: str = "utf-8") -> Trucks:
    trucks: dict[str, float] = {}
    for chunk in read_table(file, TableSchema(column_for, _lacking, units=UNITS), Dialect(encoding)):
        for index, floor_m2 in enumerate(_floors_m2(chunk)):
            plate = letters_and_digits(chunk.columns["truck"][index])
            where = f"{file}, line {chunk.lines[index]}"
            if index in chunk.faults:
                raise PicklineError(f"{where}: {chunk.faults[index]}.")
            if not plate or not floor_m2 > 0:
                raise PicklineError(f"{where}: it lacks its truck or its size.")
            if trucks.setdefault(plate, floor_m2) != floor_m2:
                raise PicklineError(f"{where}: that truck has another size above.")
    if not trucks:
        raise PicklineError(f"{file} has its headings, but no trucks.")
    return trucks


def _lacking(columns: set[str]) -> str | None:
    if "truck" in columns and (has(columns, "floor") or has(columns, "length", "width")):
        return None
    return "truck, and floor_m2 or else length_m and width_m"


def _floors_m2(chunk: Chunk) -> list[float]:
    given = numbers(chunk, "floor")
    from_sides = numbers(chunk, "length") * numbers(chunk, "width")
    return list(np.where(np.isnan(given), from_sides, given).tolist())
