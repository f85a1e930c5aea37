"""Users' tables, in CSV or a workbook, as offices save them."""

import csv
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from pickline.errors import PicklineError

SEPARATORS = ",;\t|"
WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"
HEADER_WITHIN, CHUNK, MOST_WORKBOOK_MB = 50, 2048, 200
_NO_DATA = re.compile(r"\n\s*((grand |sub-?)?(totals?|sum)\s*:?\s*)?\n", re.IGNORECASE)

Batch = tuple[Sequence[int], list[list[str]]]
"""Rows, and the lines on which they begin."""
Batches = Iterator[Batch]


@dataclass(frozen=True, slots=True)
class Dialect:
    encoding: str = "utf-8"
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The file's own headings, and the usual names for them."""
    sheet: str | None = None


@dataclass(frozen=True, slots=True)
class Chunk:
    """Some rows, column by column."""

    lines: Sequence[int]
    columns: dict[str, Sequence[str]]
    faults: dict[int, str] = field(default_factory=dict)
    """By the row's place in the chunk."""


@dataclass(frozen=True, slots=True)
class Wanted:
    name_for: Callable[[str], str | None]
    """From a plain heading to a column's name, or None for one that is of no use."""
    lacking: Callable[[set[str]], str | None]
    """What a table with these columns still needs."""


def plain(heading: str) -> str:
    """`Volume (m³)` is volume_m3, and `NetKg` net_kg."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading).replace("%", " percent"))
    return "_".join(re.findall(r"[^\W_]+", words.replace("^", "").casefold()))


def read_table(path: Path, wanted: Wanted, dialect: Dialect) -> Iterator[Chunk]:
    """The header is the first row with the wanted columns. Empty rows, totals and repeated headers are passed over."""
    try:
        header, places, batches = _from_the_header(path, wanted, dialect)
        for lines, rows in (_with_data(batch, header) for batch in batches):
            if rows:
                yield _chunk(lines, rows, len(header), places)
    except (UnicodeError, LookupError) as error:
        raise PicklineError(
            f"{path} cannot be read as {dialect.encoding} text. Save it as UTF-8, or give --encoding, such as cp1252."
        ) from error


def _with_data(batch: Batch, header: list[str]) -> Batch:
    """The first column alone clears most batches."""
    lines, rows = batch
    if all(rows) and header not in rows and not _NO_DATA.search("\n".join(["", *map(itemgetter(0), rows), ""])):
        return batch
    firsts = (next(filter(str.strip, row), "") for row in rows)
    kept = [row != header and not _NO_DATA.fullmatch(f"\n{first}\n") for row, first in zip(rows, firsts, strict=True)]
    return list(itertools.compress(lines, kept)), list(itertools.compress(rows, kept))


def _chunk(lines: Sequence[int], rows: list[list[str]], width: int, places: dict[str, int]) -> Chunk:
    faults = {}
    for index, row in enumerate(rows) if set(map(len, rows)) != {width} else ():
        if "".join(row[width:]).strip():
            faults[index] = f"it has {len(row)} cells for {width} headings. Quote any cell that holds the separator"
        row += [""] * (width - len(row))
    return Chunk(lines, {name: list(map(itemgetter(place), rows)) for name, place in places.items()}, faults)


def _from_the_header(path: Path, wanted: Wanted, dialect: Dialect) -> tuple[list[str], dict[str, int], Batches]:
    renamed = {plain(own): plain(usual) for own, usual in dialect.renamed.items()}
    nearest: tuple[int, int, list[str], set[str]] = 0, 0, [], set()
    found = {}
    for title, batches in _readings(path, dialect):
        for (line,), (row,) in itertools.islice(batches, HEADER_WITHIN):
            names = [wanted.name_for(renamed.get(plain(cell), plain(cell))) for cell in row]
            places = {name: place for place, name in enumerate(names) if name}
            if not wanted.lacking(set(places)):
                if twice := [row[place] for place, name in enumerate(names) if name and names.count(name) > 1]:
                    raise PicklineError(f"{path}, line {line}: {' and '.join(twice)} mean the same. Keep one of them.")
                found[title] = row, places, batches
                break
            nearest = max(nearest, (len(places), len(row), row, set(places)), key=lambda each: each[:2])
        if "" in found:
            break
    if len(found) > 1:
        raise PicklineError(f"{path} has such a table on the sheets {', '.join(found)}. Give one with --sheet.")
    if not found:
        raise PicklineError(
            f"{path} needs {wanted.lacking(nearest[3])}. Its headings are: {', '.join(nearest[2])[:300] or 'none'}.\n"
            "Rename them, or say what one is, as in --column Netto=weight_kg."
        )
    return next(iter(found.values()))


def _readings(path: Path, dialect: Dialect) -> Iterator[tuple[str, Batches]]:
    """Each sheet by its name, or the text under each separator. The first batches have one row each."""
    if path.suffix.lower() in WORKBOOKS:
        return _sheets(path, dialect.sheet)
    if path.exists() and not path.is_file():
        raise PicklineError(f"{path} is no file. Give a CSV file or a workbook.")
    return (("", _text_rows(path, separator, dialect.encoding)) for separator in SEPARATORS)


def _sizes() -> Iterator[int]:
    return itertools.chain([1] * HEADER_WITHIN, itertools.repeat(CHUNK))


def _text_rows(path: Path, separator: str, encoding: str) -> Batches:
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for size in _sizes():
            first, rows = reader.line_num + 1, list[list[str]]()
            try:
                rows.extend(itertools.islice(reader, size))
            except csv.Error as error:
                raise PicklineError(f"{path}, line {_starts(first, rows)[-1]}: {error}. Mend that line.") from error
            if not rows:
                return
            single = reader.line_num - first + 1 == len(rows)
            lines = range(first, first + len(rows)) if single else _starts(first, rows)[:-1]
            # A remark may have several lines. Lines that look like rows were swallowed by a stray quote.
            for line, row in () if single else zip(lines, rows, strict=True):
                if any("\n" in cell and cell.count(separator) >= 2 + cell.count("\n") // 2 for cell in row):
                    raise PicklineError(f"{path}, line {line}: a quote runs on over other rows. Mend that line.")
            yield lines, rows


def _starts(first: int, rows: list[list[str]]) -> list[int]:
    return list(itertools.accumulate((1 + "".join(row).count("\n") for row in rows), initial=first))


def _sheets(path: Path, only: str | None) -> Iterator[tuple[str, Batches]]:
    from python_calamine import CalamineError, CalamineWorkbook

    if path.stat().st_size > MOST_WORKBOOK_MB * 1e6:
        raise PicklineError(f"{path} is over {MOST_WORKBOOK_MB} MB. Save it as CSV, which may be of any size.")
    try:
        book = CalamineWorkbook.from_path(path)
        if only not in (None, *book.sheet_names):
            raise PicklineError(f"{path} has no sheet {only}. It has {', '.join(book.sheet_names)}.")
        for name in [only] if only else book.sheet_names:
            yield name, _sheet_rows(book.get_sheet_by_name(name).to_python(skip_empty_area=False))
    except CalamineError as error:
        raise PicklineError(f"{path}: not a workbook, or a damaged one ({error}). Save it again.") from error


def _sheet_rows(cells: Sequence[Sequence[object]]) -> Batches:
    for start, end in itertools.pairwise(itertools.accumulate(_sizes(), initial=0)):
        if not (rows := [list(map(_as_text, row)) for row in cells[start:end]]):
            return
        yield range(start + 1, start + 1 + len(rows)), rows


def _as_text(cell: object) -> str:
    """With an exponent, a fraction cannot be taken for a number with a thousands mark."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell!r}e0" if repr(cell)[-4:-3] == "." else repr(cell)
    return str(cell)
