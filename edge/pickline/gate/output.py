"""A table of loads, judged and written out as it is read."""

import itertools
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import to_json

from pickline.arrays import Floats
from pickline.errors import PicklineError
from pickline.gate.judge import Judge
from pickline.gate.loads import Complain, Loads

if TYPE_CHECKING:
    from pickline.gate.photo import Inspector

Columns = dict[str, list[Any]]
TEXTS = "id", "truck", "destination", "currency"
"""The columns that hold users' words."""
SHORT = {"weight_t": "t", "volume_m3": "m³", "density_t_m3": "t/m³", "photo_inert_share": "in photo"}
SHORT |= {"inert_share": "inert", "inert_share_low": "from", "inert_share_high": "to"}


def judged(loads: Loads, file: Path, judge: Judge, inspector: "Inspector | None", complain: Complain) -> Columns:
    seen = _seen(loads, file, inspector) if inspector else None
    sound, chunk = loads.sound(file, complain), loads.chunk
    labels: dict[str, Iterable[Any]] = {"line": chunk.lines}
    labels |= {name: map(str.strip, chunk.columns[name]) for name in ("id", "truck") if name in chunk.columns}
    kept = sound.tolist()
    verdicts = judge.loads(loads.weight_t[sound], loads.volume_m3[sound], None if seen is None else seen[sound])
    return {name: list(itertools.compress(cells, kept)) for name, cells in labels.items()} | verdicts


def _seen(loads: Loads, file: Path, inspector: "Inspector") -> Floats:
    from pickline.photos import read_photo

    seen = np.full((len(loads.weight_t), 2), np.nan)
    for index, name in enumerate(loads.chunk.columns["photo"]):
        try:
            if name.strip():
                photo = read_photo(file.parent / PureWindowsPath(name.strip()).as_posix())
                seen[index] = inspector.inspect(photo).inert or np.nan
        except PicklineError as error:
            loads.chunk.faults.setdefault(index, str(error).rstrip("."))
    return seen


def as_json_lines(columns: Columns) -> str:
    """Encoding a column at a time is several times faster than a row at a time."""
    return _rows("{" + ", ".join(f'"{name}": %s' for name in columns) + "}", map(_encoded, columns.values()))


def as_text(columns: Columns, headed: bool) -> str:
    """Names are quoted as in JSON, so that none can steer a terminal."""
    shown = {SHORT.get(name, name): each for name, each in columns.items() if name not in ("accept", "method")}
    template = " ".join(f"%-{max(len(name), 14 if name in TEXTS else 8)}s" for name in list(shown)[:-1]) + " %s"
    rows = _rows(template, (_encoded(each, "-", quoted=name in TEXTS) for name, each in shown.items()))
    return _rows(template, ([name] for name in shown)) * headed + rows


def as_csv(columns: Columns, headed: bool) -> bytes:
    """With a byte-order mark, by which Excel knows UTF-8."""
    cells = (list(map(_cell, each)) if name in TEXTS else _encoded(each, "") for name, each in columns.items())
    return (f"\ufeff{','.join(columns)}\n" * headed + _rows(",".join(["%s"] * len(columns)), cells)).encode()


def _cell(text: str | None) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe before it."""
    return '"' + "'" * (text.lstrip()[:1] in "=+-@") + text.replace('"', '""') + '"' if text else ""


def _rows(template: str, columns: Iterable[list[str]]) -> str:
    return "".join(map(f"{template}\n".__mod__, zip(*columns, strict=True)))


def _encoded(values: list[Any], missing: str = "null", quoted: bool = True) -> list[str]:
    # A line's end within a JSON string is escaped, so the others part the values.
    text = to_json(values, indent=0).decode()[1:-1].replace("\nnull", f"\n{missing}")[1:-1]
    return (text if quoted else text.replace('"', "")).split(",\n") if values else []
