"""What a weighbridge table's headings mean, and the numbers under them."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pickline.arrays import Floats
from pickline.gate.memo import Memo
from pickline.tables import Chunk, folded


@dataclass(frozen=True, slots=True)
class Quantity:
    """Something that a table gives in numbers, such as the net weight."""

    title: str
    """Its name in messages."""
    units: dict[str, float]
    """What a number in each unit is divided by to give the first unit."""
    most: float
    words: tuple[str, ...]
    """The headings that name it, less their unit and fillers."""
    may_be_zero: bool = False


MOST_MISMATCH = 0.05 + 1e-9
"""Between two figures for one thing, in its first unit."""
_WEIGHT = {"t": 1.0, "kg": 1000.0}
_LENGTH = {"m": 1.0, "cm": 100.0, "mm": 1000.0}
QUANTITIES = {
    "weight": Quantity("net weight", _WEIGHT, 100, ("", "net", "nett", "netto")),
    "in": Quantity("gross weight", _WEIGHT, 150, ("in", "gross", "inbound", "entry", "brutto"), may_be_zero=True),
    "out": Quantity("tare", _WEIGHT, 100, ("out", "tare", "outbound", "exit", "tara"), may_be_zero=True),
    "volume": Quantity("volume", {"m3": 1.0}, 200, ("", "volume", "vol")),
    "height": Quantity("load's height", _LENGTH, 6, ("height", "depth")),
    "length": Quantity("body's length", _LENGTH, 20, ("length", "body_length")),
    "width": Quantity("body's width", _LENGTH, 4, ("width", "body_width")),
    "floor": Quantity("body's floor", {"m2": 1.0}, 60, ("floor", "area", "floor_area")),
    "inert": Quantity("inert share", {"share": 1.0, "percent": 100.0}, 1, ("inert", "inert_share"), may_be_zero=True),
}
TEXTS = {
    "id": ("id", "load_id", "ticket", "ticket_no", "ticket_number", "ticket_id"),
    "truck": ("truck", "truck_id", "vehicle", "vehicle_no", "vehicle_number", "plate", "registration"),
    "kind": ("kind",),
    "photo": ("photo",),
}
_SPELLINGS = {"tonne": "t", "tonnes": "t", "kgs": "kg", "kilograms": "kg", "cbm": "m3", "metres": "m", "meters": "m"}
UNITS = {*_SPELLINGS, *(unit for quantity in QUANTITIES.values() for unit in quantity.units)}
_SYMBOLS = {"m3": "m³", "m2": "m²", "percent": "%", "share": ""}
_FROM_FULL_WIDTH = {0xFF00 + offset: 0x20 + offset for offset in range(1, 0x5F)}
"""As Chinese and Japanese keyboards type. NFKC would also turn 10³ into 103."""
_FILLERS = "weight", "wt", "mass", "load", "waste"
_WHOLE_NUMBERS = re.compile(r"(?:[1-9][0-9]{0,2}[.,' ][0-9]{3}\n|[0-9]{1,9}\n)*")
_WITH_THOUSANDS = re.compile(
    r"""\+?
    (?P<whole> \d{1,3} (?P<separator>[.,'\u2019 \u00a0\u202f]) \d{3} (?:(?P=separator)\d{3})* )
    (?: (?!(?P=separator)) [.,] (?P<decimals>\d*) )?""",
    re.VERBOSE,
)


def column_for(heading: str) -> str | None:
    """The usual name, such as weight_kg, of a plain heading such as net_weight_kgs."""
    for name, headings in TEXTS.items():
        if heading in headings:
            return name
    *words, unit = heading.split("_")
    unit = _SPELLINGS.get(unit, unit)
    # "Net weight in kg" is net, but "weight in kg" may be the weight on the way in.
    rest = "_".join(word for word in words if word not in _FILLERS).removesuffix("_in")
    for name, quantity in QUANTITIES.items():
        if unit in quantity.units and rest in quantity.words:
            return f"{name}_{unit}"
    return None


def has(columns: set[str], *quantities: str) -> bool:
    """Whether each of the quantities has a column, in any unit."""
    return all(columns & {f"{name}_{unit}" for unit in QUANTITIES[name].units} for name in quantities)


def letters_and_digits(text: str) -> str:
    """The same for AB-12 and ab 12."""
    return re.sub(r"[\W_]", "", folded(text))


def numbers(chunk: Chunk, name: str) -> Floats:
    """A quantity in its first unit, with NaN for an empty cell. Bad cells are added to the chunk's faults."""
    quantity = QUANTITIES[name]
    values = np.full(len(chunk.lines), np.nan)
    for unit, divisor in quantity.units.items():
        cells = chunk.columns.get(f"{name}_{unit}")
        if cells is None:
            continue
        column = _checked_column(cells, name, unit, chunk.faults)
        for index in np.flatnonzero(abs(column / divisor - values) > MOST_MISMATCH).tolist():
            this, other = (_amount(number, unit) for number in (column[index], values[index] * divisor))
            chunk.faults.setdefault(index, f"the {quantity.title} is given twice, as {other} and as {this}")
        values = np.where(np.isnan(values), column / divisor, values)
    return values


def _checked_column(cells: Sequence[str], name: str, unit: str, faults: dict[int, str]) -> Floats:
    quantity = QUANTITIES[name]
    most = quantity.most * quantity.units[unit]
    least = 0 if quantity.may_be_zero else 1e-9
    # Only kilograms and millimetres come in thousands.
    grouped_up_to = most if quantity.units[unit] == 1000 else 0
    column = _whole_numbers(cells, most) if grouped_up_to else _decimal_numbers(cells)
    if column is None:
        column = np.fromiter(map(_numbers_by_text(unit, grouped_up_to).__getitem__, cells), np.float64, len(cells))
    for index in np.flatnonzero(~((column >= least) & (column <= most))).tolist():
        text = cells[index].strip()
        if math.isfinite(column[index]):
            allowed = f"{'from 0 to' if quantity.may_be_zero else 'above 0 and at most'} {_amount(most, unit)}"
            faults.setdefault(index, f"the {quantity.title} is {_amount(column[index], unit)}, but must be {allowed}")
        elif text:
            faults.setdefault(index, f"the {quantity.title} is {text[:40]!r}, which is not a number")
            column[index] = np.nan
    return column


def _amount(number: float, unit: str) -> str:
    return f"{number:.10g} {_SYMBOLS.get(unit, unit)}".strip()


def _whole_numbers(cells: Sequence[str], most: float) -> Floats | None:
    """A quick way for a column of whole numbers, with or without thousands marks. None if a cell is anything else."""
    text = "\n".join(cells) + "\n"
    if not _WHOLE_NUMBERS.fullmatch(text):
        return None
    column = np.fromstring(text.encode().translate(None, b".,' "), np.int64, sep="\n")
    return column.astype(np.float64) if len(column) == len(cells) and column.max() <= most else None


def _decimal_numbers(cells: Sequence[str]) -> Floats | None:
    """A quick way for a column of plain numbers, with points or commas. None if a cell is anything else."""
    text = "\n".join(cells)
    plain = text.replace(",", ".").split("\n") if "," in text else cells
    if "_" in text or len(plain) != len(cells):
        return None
    try:
        return np.fromiter(map(float, plain), np.float64, len(cells))
    except ValueError:
        return None


@functools.cache
def _numbers_by_text(unit: str, grouped_up_to: float) -> Memo[str, float]:
    return Memo(functools.partial(_number, unit, grouped_up_to))


def _number(unit: str, grouped_up_to: float, text: str) -> float:
    """NaN for what is no number. 12,340 is twelve thousand only in a unit in which that can be."""
    if not grouped_up_to and text.replace(".", "", 1).isdecimal():
        return float(text)
    text = (
        text.translate(_FROM_FULL_WIDTH)
        .strip()
        .casefold()
        .removesuffix(_SYMBOLS.get(unit, unit))
        .removesuffix(unit)
        .strip()
    )
    if unit == "share" and text.endswith("%"):
        return _number("percent", 0, text) / 100
    if match := _WITH_THOUSANDS.fullmatch(text):
        whole = match["whole"].replace(match["separator"], "")
        grouped = float(f"{whole}.{match['decimals'] or 0}")
        unmistakable = match["decimals"] or match["separator"] not in ".,"
        if unmistakable or (grouped <= grouped_up_to and not whole.startswith("0")):
            return grouped
    if "_" in text:  # Python reads 1_0 as ten
        return math.nan
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan
