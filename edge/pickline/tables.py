"""Users' tables as offices save them: the header among the titles, and the data among the totals."""

import itertools
import logging
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from pickline.errors import PicklineError
from pickline.table_files import RowBatch, open_candidates
from pickline.table_headers import UNREADABLE, Dialect, HeaderSearch, TableHeader, TableSchema

log = logging.getLogger(__name__)

_TOTALS = {"total", "totals", "subtotal", "subtotals", "sum", "summe", "average"}


@dataclass(frozen=True, slots=True)
class Chunk:
    """Some rows of a table, column by column."""

    lines: Sequence[int]
    columns: dict[str, Sequence[str]]
    faults: dict[int, str] = field(default_factory=dict)
    """What is wrong with a row, by its place in the chunk."""


def folded(name: str) -> str:
    """The same for a name in any letter case, however its accents and spaces are encoded."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def read_table(
    path: Path, schema: TableSchema, dialect: Dialect, on_total: Callable[[str], None] = log.info
) -> Iterator[Chunk]:
    """Empty rows, repeated headers and totals are passed over. `on_total` gets a sentence about each total."""
    try:
        with open_candidates(path, dialect.encoding, dialect.sheet) as candidates:
            header, batches = HeaderSearch(path, schema, dialect).among(candidates)
            row_filter = _RowFilter(path, header, schema, on_total)
            widths: set[int] = set()
            for batch in map(row_filter.data_in, batches):
                if batch.rows:
                    # Some programs end every row with a separator, but not the header.
                    widths = widths or {header.width, len(batch.rows[0])}
                    yield _chunk(batch, header, widths)
    except UnicodeError as error:
        raise PicklineError(f"{path} is not {dialect.encoding} text: {error}. Check --encoding.") from error


class _RowFilter:
    """Tells the data from the other rows under a header."""

    def __init__(self, path: Path, header: TableHeader, schema: TableSchema, on_total: Callable[[str], None]) -> None:
        self._path = path
        self._header_rows = [header.headings, header.units]
        self._headings = set(header.headings) - {""}
        self._suspect_firsts = {"", *map(str.strip, header.headings + header.units)}
        self._label_places = [place for place, name in header.names.items() if name in schema.labels]
        self._on_total = on_total

    def data_in(self, batch: RowBatch) -> RowBatch:
        if self._first_column_clears(batch):
            return batch
        kept = list(map(self._is_data, batch.lines, batch.rows))
        return RowBatch(list(itertools.compress(batch.lines, kept)), list(itertools.compress(batch.rows, kept)))

    def _first_column_clears(self, batch: RowBatch) -> bool:
        """It does for most batches, and is much quicker than a look at each row."""
        if not all(batch.rows):
            return False
        firsts = list(map(str.strip, map(itemgetter(0), batch.rows)))
        return self._suspect_firsts.isdisjoint(firsts) and not _says_total(" ".join(firsts))

    def _is_data(self, line: int, row: list[str]) -> bool:
        first = next(filter(str.strip, row), "")
        if not first or row in self._header_rows:
            return False
        if len(self._headings.intersection(row)) > 1:
            raise PicklineError(f"{self._path}, line {line}: a table with other columns begins. Save it by itself.")
        labels = (row[place] for place in self._label_places if place < len(row))
        if _says_total(first) and not any(label.strip() and label != first for label in labels):
            self._on_total(f"{self._path}, line {line}: passed over {first[:40]!r}, as a total.")
            return False
        return True


def _says_total(text: str) -> bool:
    text = text.lower()
    # A pattern that begins with a word's edge is slow, so it is tried only where the letters are there.
    return any(word in text and re.search(rf"\b{word}\b", text) for word in _TOTALS)


def _chunk(batch: RowBatch, header: TableHeader, widths: set[int]) -> Chunk:
    faults: dict[int, str] = {}
    if set(map(len, batch.rows)) != {header.width}:
        faults = _pad_rows(batch.rows, header.width, widths)
    columns: dict[str, Sequence[str]] = {}
    for place, name in header.names.items():
        cells = list(map(itemgetter(place), batch.rows))
        columns[name] = cells
        if UNREADABLE in "".join(cells):
            unreadable = [index for index, cell in enumerate(cells) if UNREADABLE in cell]
            faults |= dict.fromkeys(unreadable, f"its {name} is in another encoding. Give --encoding")
    return Chunk(batch.lines, columns, faults)


def _pad_rows(rows: list[list[str]], width: int, usual_widths: set[int]) -> dict[int, str]:
    """Fills up the short rows, and gives the faults of the long ones."""
    faults = {}
    for index, row in enumerate(rows):
        if len(row) > width and (len(row) not in usual_widths or "".join(row[width:]).strip()):
            faults[index] = f"it has {len(row)} cells for {width} headings. Quote any cell that holds the separator"
        row += [""] * (width - len(row))
    return faults
