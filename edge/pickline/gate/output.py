"""A table of loads, judged and written out as it is read.

`json` and `csv` encode the values, a column at a time. Row by row they take much longer,
as they encode each repeated figure anew.
"""

import csv
import functools
import itertools
import json
from collections.abc import Callable, Iterable
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.judge import DECIMALS, Columns, Judge, as_list
from pickline.gate.loads import Loads, LoadTable
from pickline.gate.memo import Memo

if TYPE_CHECKING:
    from pickline.gate.photo import Inspector

USERS_TEXTS = "id", "truck", "destination", "currency"
SHORT_HEADINGS = {
    "weight_t": "t",
    "volume_m3": "m³",
    "density_t_m3": "t/m³",
    "photo_inert_share": "in photo",
    "inert_share": "inert",
    "inert_share_low": "from",
    "inert_share_high": "to",
}
MOST_STEPS = 2**18
"""Enough for 200 m³ to three decimals."""
_json = json.JSONEncoder(ensure_ascii=False).encode
_csv = csv.writer(SimpleNamespace(write=str), quoting=csv.QUOTE_ALL, lineterminator="").writerow
"""It gives a row's text, since `writerow` returns what `write` returns."""
_FORMULA_STARTS = "=", "+", "-", "@"


def judged(loads: Loads, table: LoadTable, judge: Judge, inspector: "Inspector | None") -> Columns:
    """The valid loads' line, ticket, truck and decision."""
    in_photo = _inert_in_photos(loads, table.file.parent, inspector) if inspector else None
    valid = table.valid_rows(loads)
    labels: Columns = {"line": np.fromiter(loads.chunk.lines, int, len(valid))[valid]}
    for name in ("id", "truck"):
        if name in loads.chunk.columns:
            labels[name] = np.fromiter(map(str.strip, loads.chunk.columns[name]), object, len(valid))[valid]
    if in_photo is not None:
        in_photo = in_photo[valid]
    return labels | judge.columns(loads.weight_t[valid], loads.volume_m3[valid], in_photo)


def columns_of(decision: dict[str, Any]) -> Columns:
    """A table of one row."""
    return {name: np.array([value], float if name in DECIMALS else object) for name, value in decision.items()}


def _inert_in_photos(loads: Loads, folder: Path, inspector: "Inspector") -> Floats:
    from pickline.photos import read_photo

    shares = np.full((len(loads.weight_t), 2), np.nan)
    for index, name in enumerate(map(str.strip, loads.chunk.columns["photo"])):
        if not name:
            continue
        try:
            photo = read_photo(folder / PureWindowsPath(name).as_posix())
            shares[index] = inspector.inspect(photo).inert or np.nan
        except PicklineError as error:
            loads.chunk.faults.setdefault(index, str(error).rstrip("."))
    return shares


def as_json_lines(columns: Columns) -> str:
    members = [_column_texts(name, _json, f'"{name}": %s')(column) for name, column in columns.items()]
    return "".join([f"{{{row}}}\n" for row in map(", ".join, zip(*members, strict=True))])


def as_csv(columns: Columns, headed: bool) -> bytes:
    """With a byte-order mark before the headings, by which Excel knows UTF-8."""
    cells = [_column_texts(name, _csv_cell, "%s")(column) for name, column in columns.items()]
    rows: Iterable[Iterable[str]] = zip(*cells, strict=True)
    if headed:
        rows = itertools.chain([columns], rows)
    return "".join([f"{row}\n" for row in map(",".join, rows)]).encode("utf-8-sig" if headed else "utf-8")


def as_text(columns: Columns, headed: bool) -> str:
    """Aligned columns, for a terminal."""
    names = [name for name in columns if name not in ("accept", "method")]
    cells = []
    for name in names:
        encode = _quoted_cell if name in USERS_TEXTS else _plain_cell
        cells.append(_column_texts(name, encode, f"%-{_width(name)}s")(columns[name]))
    rows: Iterable[Iterable[str]] = zip(*cells, strict=True)
    if headed:
        headings = [SHORT_HEADINGS.get(name, name).ljust(_width(name)) for name in names]
        rows = itertools.chain([headings], rows)
    return "".join([f"{row.rstrip()}\n" for row in map(" ".join, rows)])


class _ColumnTexts:
    """The texts of a column's values. Each distinct value is encoded once, which saves most of a long table's time."""

    def __init__(self, name: str, encode: Callable[[Any], str], template: str) -> None:
        self._name = name
        self._encode = encode
        self._in_template = template.__mod__
        self._by_value = Memo(self._text)
        steps = MOST_STEPS if name in DECIMALS else 0
        self._by_step = np.empty(steps, object)
        self._has_step = np.zeros(steps, bool)

    def __call__(self, column: NDArray[Any]) -> Iterable[str]:
        # Lines and tickets do not repeat.
        if self._name == "line":
            return map(self._in_template, column.tolist())
        if self._name == "id":
            return map(self._in_template, map(self._encode, column.tolist()))
        if self._name in DECIMALS:
            return self._figures(column)
        return map(self._by_value.__getitem__, column.tolist())

    def _text(self, value: Any) -> str:
        return self._in_template(self._encode(value))

    def _figures(self, column: Floats) -> Iterable[str]:
        """A rounded figure is a whole number of steps, which indexes an array. That is quicker than a dictionary."""
        steps = np.rint(column * 10 ** DECIMALS[self._name])
        inside = (steps >= 0) & (steps < MOST_STEPS)
        places = steps[inside].astype(int)
        new = ~self._has_step[places]
        self._by_step[places[new]] = list(map(self._text, column[inside][new].tolist()))
        self._has_step[places] = True
        texts = np.empty(len(column), object)
        texts[inside] = self._by_step[places]
        texts[~inside] = list(map(self._by_value.__getitem__, as_list(column[~inside])))
        return list(texts.tolist())


_column_texts = functools.cache(_ColumnTexts)


def _csv_cell(value: Any) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    if not isinstance(value, str):
        return "" if value is None else _json(value)
    is_formula = value.lstrip().startswith(_FORMULA_STARTS)
    return str(_csv([f"'{value}" if is_formula else value]))


def _plain_cell(value: Any) -> str:
    return "-" if value is None else str(value)


def _quoted_cell(text: str | None) -> str:
    """Users' words are quoted as in JSON, so that none can steer a terminal."""
    return "-" if text is None else _json(text)


def _width(name: str) -> int:
    return max(len(SHORT_HEADINGS.get(name, name)), 14 if name in USERS_TEXTS else 8)
