"""The rows of a CSV file or a workbook, as text, with their line numbers."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pickline.errors import PicklineError

SEPARATORS = ",;\t|"
WORKBOOKS = ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"
HEADER_WITHIN, CHUNK, MOST_WORKBOOK_MB = 50, 2048, 200

Batch = tuple[Sequence[int], list[list[str]]]
"""Rows, and the lines on which they begin."""
Batches = Iterator[Batch]


def readings(path: Path, encoding: str, sheet: str | None) -> Iterator[tuple[str, Batches]]:
    """Each sheet by its name, or the text under each separator. The first batches have one row each."""
    if path.suffix.lower() in WORKBOOKS:
        return _sheets(path, sheet)
    try:
        "".encode(encoding)
    except LookupError:
        raise PicklineError(f"There is no encoding {encoding}. Give one such as cp1252 or utf-16.") from None
    if path.exists() and not path.is_file():
        raise PicklineError(f"{path} is no file. Give a CSV file or a workbook.")
    return (("", _text_rows(path, separator, encoding)) for separator in SEPARATORS)


def _sizes() -> Iterator[int]:
    return itertools.chain([1] * HEADER_WITHIN, itertools.repeat(CHUNK))


def _text_rows(path: Path, separator: str, encoding: str) -> Batches:
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, errors="replace", newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
        for size in _sizes():
            first, rows = reader.line_num + 1, list[list[str]]()
            try:
                rows.extend(itertools.islice(reader, size))
            except csv.Error as error:
                raise PicklineError(
                    f"{path}, line {_starts(first, rows)[-1]}: {error}. Mend it, or check --encoding."
                ) from error
            if not rows:
                return
            single = reader.line_num - first + 1 == len(rows)
            lines = range(first, first + len(rows)) if single else _starts(first, rows)[:-1]
            # A remark may have several lines. Lines that look like rows were swallowed by a stray quote.
            for line, row in () if single else zip(lines, rows, strict=True):
                if any(_like_a_row(text, separator) for cell in row for text in cell.split("\n")[1:]):
                    raise PicklineError(f"{path}, line {line}: a quote runs on over other rows. Mend that line.")
            yield lines, rows


def _like_a_row(text: str, separator: str) -> bool:
    return sum(bool(re.fullmatch(r"[\d.,]+", cell.strip())) for cell in text.split(separator)) >= 2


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
