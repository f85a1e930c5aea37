"""The rows of an Excel or OpenDocument workbook, as text.

The reader library holds a sheet as a full grid, and aborts when memory runs out. A small file can ask for gigabytes,
with one cell far from the table. So a child process with a memory limit unpacks the sheets into a scratch folder.
"""

import itertools
import pickle
import re
import resource
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pickline.errors import PicklineError

SUFFIXES = ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"
MOST_FILE_MB = 200
MOST_UNPACKED_MB = 1000
MOST_ROW_CHARACTERS = 100_000
BASE_MEMORY_MB = 300
MEMORY_PER_UNPACKED_MB = 10
MOST_MEMORY_MB = 3000
BATCH_ROWS = 2048
_REFUSED = 3
"""The child's exit status when its output is a message for the user."""
_AS_CSV = "Save the table as CSV, which may be of any length."

Rows = list[list[str]]


@contextmanager
def open_sheets(path: Path, only: str | None) -> Iterator[dict[str, Iterator[Rows]]]:
    """Each sheet's rows in batches, from its first row, by the sheet's name."""
    memory_mb = min(BASE_MEMORY_MB + MEMORY_PER_UNPACKED_MB * _checked_size_mb(path), MOST_MEMORY_MB)
    with tempfile.TemporaryDirectory(prefix="pickline-") as scratch:
        command = [sys.executable, "-m", __name__, str(path.absolute()), scratch, str(round(memory_mb)), only or ""]
        # Python imports from the working folder first, which must not be the user's.
        packages = Path(__file__).parents[1]
        child = subprocess.run(command, cwd=packages, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if child.returncode == _REFUSED:
            raise PicklineError(f"{path}: {pickle.loads(child.stdout)}")
        if child.returncode:
            raise PicklineError(_why_it_failed(path, child.stderr, memory_mb))
        names = pickle.loads(child.stdout)
        yield {name: _stored_batches(Path(scratch, str(number))) for number, name in enumerate(names)}


def cell_text(cell: object) -> str:
    """A number with three decimals gets an exponent, so that its point cannot be taken for a thousands mark."""
    if not isinstance(cell, float):
        return str(cell)
    if cell.is_integer():
        return str(int(cell))
    text = repr(cell)
    return f"{text}e0" if text[-4:-3] == "." else text


def _checked_size_mb(path: Path) -> float:
    """The size of the workbook when it is unpacked."""
    size_mb = path.stat().st_size / 1e6
    if size_mb > MOST_FILE_MB:
        raise PicklineError(f"{path} is over {MOST_FILE_MB} MB. {_AS_CSV}")
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        size_mb = sum(member.file_size for member in archive.infolist()) / 1e6
    if size_mb > MOST_UNPACKED_MB:
        raise PicklineError(f"{path} unpacks to {size_mb:,.0f} MB, and the limit is {MOST_UNPACKED_MB:,} MB. {_AS_CSV}")
    return size_mb


def _why_it_failed(path: Path, errors: bytes, memory_mb: float) -> str:
    if not re.search(rb"memory allocation|MemoryError|capacity overflow", errors):
        return f"{path} is no workbook, or a damaged one. Save it again."
    return (
        f"{path} takes over {memory_mb:,.0f} MB to read, which is the limit for a workbook of its size.\n"
        "The usual cause is a stray cell far below or beside the table. Ctrl+End goes to that cell. "
        "Delete it, or copy the table to a new workbook."
    )


def _stored_batches(file: Path) -> Iterator[Rows]:
    with file.open("rb") as stream:
        while stream.peek(1):
            yield pickle.load(stream)


def _unpack(path: Path, scratch: Path, only: str) -> list[str]:
    """Runs in the child. Stores each sheet under its number, and gives the sheets' names."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        if only and only not in book.sheet_names:
            raise PicklineError(f"it has no sheet {only}. It has {', '.join(book.sheet_names)}.")
        names = [only] if only else book.sheet_names
        for number, name in enumerate(names):
            sheet = book.get_sheet_by_name(name)
            rows = sheet.iter_rows() if sheet.start else iter(())
            _store(rows, scratch / str(number), name)
    except CalamineError as error:
        if "Cell limit" in str(error):
            raise MemoryError from error
        raise PicklineError(f"it is no workbook, or a damaged one ({error}). Save it again.") from error
    except OSError as error:
        raise PicklineError(f"it cannot be unpacked: {error}. Check the file, and the room in {scratch}.") from error
    return names


def _store(rows: Iterator[Sequence[object]], file: Path, sheet: str) -> None:
    with file.open("wb") as stream:
        while batch := [list(map(cell_text, row)) for row in itertools.islice(rows, BATCH_ROWS)]:
            if max(sum(map(len, row)) for row in batch) > MOST_ROW_CHARACTERS:
                raise PicklineError(f"a row of {sheet} has over {MOST_ROW_CHARACTERS:,} characters. Shorten its cells.")
            pickle.dump(batch, stream)


def _limit_memory(most_mb: int) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_AS)
    most = most_mb * 10**6
    if hard != resource.RLIM_INFINITY:
        most = min(most, hard)
    resource.setrlimit(resource.RLIMIT_AS, (most, hard))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _main(path: str, scratch: str, memory_mb: str, only: str) -> int:
    _limit_memory(int(memory_mb))
    try:
        pickle.dump(_unpack(Path(path), Path(scratch), only), sys.stdout.buffer)
    except PicklineError as error:
        pickle.dump(str(error), sys.stdout.buffer)
        return _REFUSED
    return 0


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
