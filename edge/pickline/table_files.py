"""The rows of a CSV file or a workbook, as text, with their line numbers."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from pickline.errors import PicklineError
from pickline.workbooks import BATCH_ROWS, MOST_ROW_CHARACTERS, SUFFIXES, Rows, open_sheets

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
BLOCK_CHARACTERS = 2**16
MOST_BATCH_CHARACTERS = 20_000 * BATCH_ROWS
"""Room for rows that end in the 16,384 separators of a spreadsheet's full width."""


@dataclass(frozen=True, slots=True)
class RowBatch:
    """Consecutive rows of a table, and the lines on which they begin."""

    lines: Sequence[int]
    rows: Rows


Candidates = list[tuple[str | None, Iterator[RowBatch]]]
"""The ways to read a file: each sheet with its name, or the text under each separator, with no name."""


@contextmanager
def open_candidates(path: Path, encoding: str, sheet: str | None) -> Iterator[Candidates]:
    """The first batch of each candidate holds the rows among which the header must be, and the row after them."""
    if path.exists() and not path.is_file():
        raise PicklineError(f"{path} is no file. Give a CSV file or a workbook.")
    if path.suffix.lower() in SUFFIXES:
        with open_sheets(path, sheet) as sheets:
            yield [(name, _numbered(batches)) for name, batches in sheets.items()]
        return
    try:
        "".encode(encoding)
    except LookupError:
        raise PicklineError(f"There is no encoding {encoding}. Give one such as cp1252 or utf-16.") from None
    yield [(None, _text_batches(path, separator, encoding)) for separator in SEPARATORS]


def _numbered(batches: Iterator[Rows]) -> Iterator[RowBatch]:
    first = 1
    for rows in batches:
        yield RowBatch(range(first, first + len(rows)), rows)
        first += len(rows)


class _BoundedLines:
    """The lines of a text file. It refuses a line, or a batch of rows, that would fill the memory."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file = file
        self._path = path
        self._lines_read = 0
        self._batch_line = 1
        self._batch_characters = 0

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(iter(self._next_block, []))

    def begin_batch(self, line: int) -> None:
        self._batch_line = line
        self._batch_characters = 0

    def _next_block(self) -> list[str]:
        text = self._file.read(BLOCK_CHARACTERS) + self._file.readline(MOST_ROW_CHARACTERS + 1)
        lines = io.StringIO(text, newline="").readlines()
        self._lines_read += len(lines)
        self._batch_characters += len(text)
        if lines and len(lines[-1]) > MOST_ROW_CHARACTERS:
            raise PicklineError(
                f"{self._path}, line {self._lines_read} has over {MOST_ROW_CHARACTERS:,} characters.\n"
                "Give a CSV file with one row on each line, or check --encoding."
            )
        if self._batch_characters > MOST_BATCH_CHARACTERS:
            raise PicklineError(
                f"{self._path}: the rows from line {self._batch_line} on are too long. "
                f"{BATCH_ROWS:,} rows may have {MOST_BATCH_CHARACTERS:,} characters. Save only the columns that count."
            )
        return lines


def _text_batches(path: Path, separator: str, encoding: str) -> Iterator[RowBatch]:
    with path.open(encoding="utf-8-sig" if encoding == "utf-8" else encoding, errors="replace", newline="") as file:
        source = _BoundedLines(file, path)
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
        for size in itertools.chain([HEADER_WITHIN + 1], itertools.repeat(BATCH_ROWS)):
            first = reader.line_num + 1
            source.begin_batch(first)
            rows: Rows = []
            try:
                rows.extend(itertools.islice(reader, size))
            except csv.Error as error:
                line = _first_lines(first, rows)[-1]
                raise PicklineError(f"{path}, line {line}: {error}. Mend it, or check --encoding.") from error
            if not rows:
                return
            if reader.line_num - first + 1 == len(rows):
                yield RowBatch(range(first, first + len(rows)), rows)
            else:
                batch = RowBatch(_first_lines(first, rows)[:-1], rows)
                _refuse_stray_quotes(path, batch, separator)
                yield batch


def _first_lines(first: int, rows: Rows) -> list[int]:
    """The line on which each row begins, and then the line after the last."""
    return list(itertools.accumulate((1 + "".join(row).count("\n") for row in rows), initial=first))


def _refuse_stray_quotes(path: Path, batch: RowBatch, separator: str) -> None:
    """A remark may have several lines. But lines in a cell that look like rows were swallowed by a stray quote."""
    for line, row in zip(batch.lines, batch.rows, strict=True):
        further_lines = (text for cell in row for text in cell.split("\n")[1:])
        if any(_looks_like_a_row(text, separator) for text in further_lines):
            raise PicklineError(f"{path}, line {line}: a quote runs on over other rows. Mend that line.")


def _looks_like_a_row(text: str, separator: str) -> bool:
    numbers = [cell for cell in text.split(separator) if re.fullmatch(r"[\d.,]+", cell.strip())]
    return len(numbers) >= 2
