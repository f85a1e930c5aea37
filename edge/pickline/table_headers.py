"""Finds a table's header among its title rows, and says which column is which."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pickline.errors import PicklineError
from pickline.table_files import HEADER_WITHIN, Candidates, RowBatch

UNREADABLE = "\ufffd"
MOST_HEADINGS = 1000


@dataclass(frozen=True, slots=True)
class Dialect:
    """What the user has said about how a table is saved."""

    encoding: str = "utf-8"
    renamed: Mapping[str, str] | None = None
    """The file's own headings, and the usual names for them. None where a command has no way to give them."""
    sheet: str | None = None


@dataclass(frozen=True, slots=True)
class TableSchema:
    """The columns that a command reads from a table."""

    name_for: Callable[[str], str | None]
    """From a plain heading to a column's name, or None for one that is of no use."""
    lacking: Callable[[set[str]], str | None]
    """What a table with these columns still needs."""
    labels: Collection[str] = ()
    """The columns that name a row. A row that has a name of its own is no total."""
    units: Collection[str] = ()
    """These may stand in a row of their own, under the headings."""


@dataclass(frozen=True, slots=True)
class TableHeader:
    """A row of headings, with the row of units under it if there is one."""

    line: int
    headings: list[str]
    units: list[str]
    names: dict[int, str]
    """The name of each column that is read, by its place in a row."""
    unused_renames: set[str]

    @property
    def width(self) -> int:
        return max(len(self.headings), len(self.units))


def plain(heading: str) -> str:
    """`Volume (m³)` is volume_m3, and `NetKg` net_kg."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading).replace("%", " percent"))
    return "_".join(re.findall(r"[^\W_]+", words.replace("^", "").casefold()))


class HeaderSearch:
    """The search for the first row that has a schema's columns."""

    def __init__(self, path: Path, schema: TableSchema, dialect: Dialect) -> None:
        self._path = path
        self._schema = schema
        self._dialect = dialect
        self._renamed = {plain(own): plain(usual) for own, usual in (dialect.renamed or {}).items()}
        self._nearest = TableHeader(0, [], [], {}, set())

    def among(self, candidates: Candidates) -> tuple[TableHeader, Iterator[RowBatch]]:
        """The header, and the rows under it."""
        found = {}
        for sheet, batches in candidates:
            table = self._table_in(batches)
            if table and sheet is None:
                return table
            if table:
                found[str(sheet)] = table
        if len(found) > 1:
            sheets = ", ".join(found)
            raise PicklineError(f"{self._path} has such a table on the sheets {sheets}. Keep one, or give --sheet.")
        if not found and not self._nearest.headings:
            raise PicklineError(f"{self._path} is empty, or its first {HEADER_WITHIN} rows are. Give a table.")
        if not found:
            raise PicklineError(f"{self._path} needs {self._missing()}. {self._remedy()}")
        return next(iter(found.values()))

    def _table_in(self, batches: Iterator[RowBatch]) -> tuple[TableHeader, Iterator[RowBatch]] | None:
        top = next(batches, RowBatch([], []))
        for index, row in enumerate(top.rows[:HEADER_WITHIN]):
            below = top.rows[index + 1] if index + 1 < len(top.rows) else []
            header = self._header(top.lines[index], row, below if self._is_units_row(below) else [])
            if not self._schema.lacking(set(header.names.values())) and not header.unused_renames:
                self._refuse_ambiguity(header)
                start = index + 2 if header.units else index + 1
                return header, itertools.chain([RowBatch(top.lines[start:], top.rows[start:])], batches)
            self._nearest = max(self._nearest, header, key=lambda each: (len(each.names), len(each.headings)))
        return None

    def _is_units_row(self, row: list[str]) -> bool:
        """It has a unit and no number. Its other cells may say anything, such as a currency or dd/mm/yyyy."""
        cells = [plain(cell) for cell in _filled(row).values()]
        has_unit = any(cell in self._schema.units for cell in cells)
        return has_unit and not any(cell[:1].isdigit() for cell in cells)

    def _header(self, line: int, headings: list[str], units: list[str]) -> TableHeader:
        names = {}
        unused_renames = set(self._renamed)
        heading_cells = _filled(headings)
        unit_cells = _filled(units)
        for place in sorted({*heading_cells, *unit_cells}):
            heading = plain(heading_cells.get(place, ""))
            spellings = [heading, plain(f"{heading} {unit_cells.get(place, '')}")]
            unused_renames.difference_update(spellings)
            renames = [self._renamed[each] for each in spellings if each in self._renamed]
            name = next(filter(None, map(self._schema.name_for, renames or spellings)), None)
            if name:
                names[place] = name
        return TableHeader(line, headings, units, names, unused_renames)

    def _refuse_ambiguity(self, header: TableHeader) -> None:
        where = f"{self._path}, line {header.line}"
        cells = list(itertools.zip_longest(header.headings, header.units, fillvalue=""))
        counts = Counter(header.names.values())
        twice = [" ".join(cells[place]).strip() for place, name in header.names.items() if counts[name] > 1]
        if twice:
            raise PicklineError(f"{where}: {' and '.join(twice)} mean the same. Keep one of them.")
        for place, name in header.names.items():
            heading, unit = cells[place]
            quantity, _, own_unit = name.rpartition("_")
            if own_unit not in self._schema.units or plain(unit) not in self._schema.units:
                continue
            if self._schema.name_for(f"{quantity}_{plain(unit)}") != name:
                raise PicklineError(f"{where}: {heading} is in {own_unit}, but the row below says {unit}. Mend one.")

    def _missing(self) -> str:
        lacking = self._schema.lacking(set(self._nearest.names.values()))
        return lacking or f"the headings {', '.join(self._dialect.renamed or ())}"

    def _remedy(self) -> str:
        shown = ", ".join(self._nearest.headings)[:300]
        if UNREADABLE in shown or "\0" in shown:
            encoding = self._dialect.encoding
            return f"It is not {encoding} text. Save it as UTF-8, or give --encoding, such as cp1252 or utf-16."
        option = "" if self._dialect.renamed is None else ", or say what one is, as in --column Netto=weight_kg"
        return f"Its headings are: {shown}.\nRename them{option}."


def _filled(row: list[str]) -> dict[int, str]:
    """The cells that are not empty, by their places."""
    return dict(itertools.islice(itertools.compress(enumerate(row), row), MOST_HEADINGS))
