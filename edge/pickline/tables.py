"""Users' tables as offices save them: the header among the titles, and the data among the totals."""

import itertools
import logging
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path

from pickline.errors import PicklineError
from pickline.table_files import HEADER_WITHIN, Batch, Batches, readings

log = logging.getLogger(__name__)

_TOTALS = {"total", "totals", "subtotal", "subtotals", "sum", "summe", "average"}
_UNREADABLE = "\ufffd"


@dataclass(frozen=True, slots=True)
class Dialect:
    encoding: str = "utf-8"
    renamed: Mapping[str, str] | None = None
    """The file's own headings, and the usual names for them. None where a command has no way to give them."""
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
    labels: Collection[str] = ()
    """The columns that name a row. One that has a name of its own is no total."""
    units: Collection[str] = ()
    """These may stand in a row of their own, under the headings."""


@dataclass(frozen=True, slots=True)
class _Header:
    path: Path
    cells: list[str]
    places: dict[str, int]


def folded(name: str) -> str:
    """The same for a name in any letter case, however its accents and spaces are encoded."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def plain(heading: str) -> str:
    """`Volume (m³)` is volume_m3, and `NetKg` net_kg."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading).replace("%", " percent"))
    return "_".join(re.findall(r"[^\W_]+", words.replace("^", "").casefold()))


def read_table(path: Path, wanted: Wanted, dialect: Dialect) -> Iterator[Chunk]:
    """The header is the first row with the wanted columns. Empty rows, totals and repeated headers are passed over."""
    try:
        (header, batches), widths = _from_the_header(path, wanted, dialect), set[int]()
        for lines, rows in (_with_data(batch, header, wanted) for batch in batches):
            if rows:
                widths = widths or {len(header.cells), len(rows[0])}
                yield _chunk(lines, rows, header, widths)
    except UnicodeError as error:
        raise PicklineError(f"{path} is not {dialect.encoding} text: {error}. Check --encoding.") from error


def _with_data(batch: Batch, header: _Header, wanted: Wanted) -> Batch:
    lines, rows = batch
    firsts = set(map(str.strip, map(itemgetter(0), rows))) if all(rows) else {""}
    if firsts.isdisjoint(["", *header.cells]) and not _says_total(" ".join(firsts)):
        return batch  # the first column alone clears most batches
    kept = [_is_data(line, row, header, wanted) for line, row in zip(lines, rows, strict=True)]
    return list(itertools.compress(lines, kept)), list(itertools.compress(rows, kept))


def _says_total(text: str) -> bool:
    text = text.lower()
    # A pattern that begins with a word's edge is slow, so it is tried only where the letters are there.
    return any(word in text and re.search(rf"\b{word}\b", text) for word in _TOTALS)


def _is_data(line: int, row: list[str], header: _Header, wanted: Wanted) -> bool:
    first = next(filter(str.strip, row), "")
    if not first or row == header.cells:
        return False
    if len((set(row) & set(header.cells)) - {""}) > 1:
        raise PicklineError(f"{header.path}, line {line}: a table with other columns begins. Save it by itself.")
    names = (row[place] for name, place in header.places.items() if name in wanted.labels and place < len(row))
    if _says_total(first) and not any(name.strip() and name != first for name in names):
        log.info("%s, line %d: passed over %r, as a total", header.path, line, first[:40])
        return False
    return True


def _chunk(lines: Sequence[int], rows: list[list[str]], header: _Header, widths: set[int]) -> Chunk:
    faults, width = {}, len(header.cells)
    for index, row in enumerate(rows) if set(map(len, rows)) != {width} else ():
        if len(row) > width and (len(row) not in widths or "".join(row[width:]).strip()):
            faults[index] = f"it has {len(row)} cells for {width} headings. Quote any cell that holds the separator"
        row += [""] * (width - len(row))
    columns: dict[str, Sequence[str]] = {name: list(map(itemgetter(at), rows)) for name, at in header.places.items()}
    for name, cells in columns.items():
        for index, cell in enumerate(cells) if _UNREADABLE in "".join(cells) else ():
            faults |= {index: f"its {name} is in another encoding. Give --encoding"} if _UNREADABLE in cell else {}
    return Chunk(lines, columns, faults)


def _from_the_header(path: Path, wanted: Wanted, dialect: Dialect) -> tuple[_Header, Batches]:
    renamed = {plain(own): plain(usual) for own, usual in (dialect.renamed or {}).items()}
    nearest: tuple[list[str], set[str]] = [], set()
    found = {}
    for title, batches in readings(path, dialect.encoding, dialect.sheet):
        above: list[str] = []
        for (line,), (row,) in itertools.islice(batches, HEADER_WITHIN):
            headings = list(map(plain, row))
            if len(above) > 1 and set(headings) <= {"", *wanted.units}:
                headings = [plain(f"{one} {unit}") for one, unit in itertools.zip_longest(above, row, fillvalue="")]
            names, above = [wanted.name_for(renamed.get(each, each)) for each in headings], row
            places = {name: place for place, name in enumerate(names) if name}
            if not wanted.lacking(set(places)) and renamed.keys() <= set(headings):
                if twice := [headings[place] for place, name in enumerate(names) if name and names.count(name) > 1]:
                    raise PicklineError(f"{path}, line {line}: {' and '.join(twice)} mean the same. Keep one of them.")
                found[title] = _Header(path, row + [""] * (len(headings) - len(row)), places), batches
                break
            nearest = max(nearest, (row, set(places)), key=lambda each: (len(each[1]), len(each[0])))
        if "" in found:
            break
    if len(found) > 1:
        raise PicklineError(f"{path} has such a table on the sheets {', '.join(found)}. Keep one, or give --sheet.")
    if not found:
        missing = wanted.lacking(nearest[1]) or f"the headings {', '.join(dialect.renamed or ())}"
        raise PicklineError(f"{path} needs {missing}. {_remedy(nearest[0], dialect)}")
    return next(iter(found.values()))


def _remedy(headings: list[str], dialect: Dialect) -> str:
    shown = ", ".join(headings)[:300] or "none"
    if _UNREADABLE in shown or "\0" in shown:
        return f"It is not {dialect.encoding} text. Save it as UTF-8, or give --encoding, such as cp1252 or utf-16."
    option = "" if dialect.renamed is None else ", or say what one is, as in --column Netto=weight_kg"
    return f"Its headings are: {shown}.\nRename them{option}."
