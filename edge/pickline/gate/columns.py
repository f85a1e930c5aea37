"""What a weighbridge table's headings mean, and the numbers under them."""

import functools
import itertools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats


@dataclass(frozen=True, slots=True)
class Quantity:
    units: dict[str, float]
    """What each is divided by to give the first."""
    most: float
    words: tuple[str, ...]
    """The headings that name it, less their unit and fillers."""


MOST_MISMATCH = 0.05 + 1e-9
"""Between two figures for one thing, in its first unit."""
_WEIGHT, _LENGTH = {"t": 1.0, "kg": 1000.0}, {"m": 1.0, "cm": 100.0, "mm": 1000.0}
QUANTITIES = {
    "weight": Quantity(_WEIGHT, 100, ("", "net", "nett", "netto")),
    "in": Quantity(_WEIGHT, 150, ("in", "gross", "inbound", "entry", "brutto")),
    "out": Quantity(_WEIGHT, 100, ("out", "tare", "outbound", "exit", "tara")),
    "volume": Quantity({"m3": 1.0}, 200, ("", "volume", "vol")),
    "height": Quantity(_LENGTH, 6, ("height", "depth")),
    "length": Quantity(_LENGTH, 20, ("length", "body_length")),
    "width": Quantity(_LENGTH, 4, ("width", "body_width")),
    "floor": Quantity({"m2": 1.0}, 60, ("floor", "area", "floor_area")),
    "inert": Quantity({"share": 1.0, "percent": 100.0}, 1, ("inert", "inert_share")),
}
TEXTS = {
    "id": ("id", "load_id", "ticket", "ticket_no", "ticket_number", "ticket_id"),
    "truck": ("truck", "truck_id", "vehicle", "vehicle_no", "vehicle_number", "plate", "registration"),
    "kind": ("kind",),
    "photo": ("photo",),
}
_SPELLINGS = {"tonne": "t", "tonnes": "t", "kgs": "kg", "kilograms": "kg", "cbm": "m3", "metres": "m", "meters": "m"}
UNITS = {*_SPELLINGS, *(unit for quantity in QUANTITIES.values() for unit in quantity.units)}
_FILLERS = "weight", "wt", "mass", "load", "waste"
_NUMBER = re.compile(r"\+?(\d{1,3}(?:([.,'\u2019 \u00a0\u202f])\d{3})(?:\2\d{3})*|\d*)(?:(?!\2)[.,](\d*))?")


def column_for(heading: str) -> str | None:
    """The usual name, such as weight_kg, of a plain heading such as net_weight_kgs."""
    if text := next((name for name, headings in TEXTS.items() if heading in headings), None):
        return text
    *words, unit = heading.split("_")
    unit = _SPELLINGS.get(unit, unit)
    # "Net weight in kg" is net, but "weight in kg" may be the weight on the way in.
    rest = "_".join(word for word in words if word not in _FILLERS).removesuffix("_in")
    return next((f"{name}_{unit}" for name, q in QUANTITIES.items() if unit in q.units and rest in q.words), None)


def has(columns: set[str], *quantities: str) -> bool:
    return all(columns & {f"{name}_{unit}" for unit in QUANTITIES[name].units} for name in quantities)


def quantity_in(columns: dict[str, Sequence[str]], name: str, faults: dict[int, str], rows: int) -> Floats:
    """In its first unit, with NaN for an empty cell. Bad cells are added to `faults`."""
    quantity, values = QUANTITIES[name], np.full(rows, np.nan)
    for unit, divisor in quantity.units.items():
        if (cells := columns.get(column := f"{name}_{unit}")) is None:
            continue
        own = _plain_numbers(cells)
        most, least = quantity.most * divisor, 0 if name in ("inert", "in", "out") else 1e-9
        # In kilograms or millimetres, a small number may be a large one with a thousands mark.
        doubtful = ~((own >= least) & (own <= most)) | ((own <= most / 1000) & (divisor == 1000))
        if doubtful.any():
            read = _reader(unit, most if divisor == 1000 else 0)
            own[doubtful] = list(map(read, itertools.compress(cells, doubtful.tolist())))
        for index in np.flatnonzero(~((own >= least) & (own <= most))).tolist():
            if text := cells[index].strip():
                problem = "no number" if np.isnan(own[index]) else f"not above 0 and up to {most:g}"
                faults.setdefault(index, f"{column} is {text[:40]!r}, which is {problem}")
        for index in np.flatnonzero(abs(own / divisor - values) > MOST_MISMATCH).tolist():
            faults.setdefault(index, f"{column} is {cells[index][:40]!r}, and another column gives {values[index]:g}")
        values = np.where(np.isnan(values), own / divisor, values)
    return values


def _plain_numbers(cells: Sequence[str]) -> Floats:
    """NaN for all that need a closer look."""
    joined = "\n".join(cells)
    texts = joined.replace(",", ".").split("\n") if "," in joined else cells
    if len(texts) == len(cells) and "_" not in joined:
        with suppress(ValueError):
            return np.fromiter(map(float, texts), np.float64, len(cells))
    return np.array([float(text) if text.replace(".", "", 1).isdecimal() else np.nan for text in cells])


@functools.cache
def _reader(unit: str, grouped_up_to: float) -> Callable[[str], float]:
    """A weighbridge weighs in steps of a kilogram or more, so a long table has the same texts again and again."""
    return functools.lru_cache(2**16)(lambda text: _number(text.strip(), unit, grouped_up_to))


def _number(text: str, unit: str, grouped_up_to: float) -> float:
    """12,340 is twelve thousand only in a unit in which that can be."""
    text = text.casefold().removesuffix({"m3": "m³", "percent": "%"}.get(unit, unit)).removesuffix(unit).strip()
    if unit == "share" and text.endswith("%"):
        return _number(text, "percent", 0) / 100
    match = _NUMBER.fullmatch(text)
    if match and match[2]:
        grouped = float(f"{match[1].replace(match[2], '')}.{match[3] or 0}")
        if (grouped <= grouped_up_to and text[0] != "0") or match[3] or match[2] not in ".,":
            return grouped
    with suppress(ValueError):
        return float(text.replace(",", ".").replace("_", "?"))
    return float("nan")
