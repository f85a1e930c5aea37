"""Audits: random samples of pieces, and what an operator says that each really is.

No piece can be drawn for two audits, so the audits of any stretch of time add up to one stratified sample.
"""

import random
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from datetime import datetime
from pathlib import Path

from pickline.errors import PicklineError
from pickline.journal.database import open_database, reading, transaction
from pickline.journal.periods import time_of
from pickline.journal.purity import AuditedPiece, Purity, purity_by_bin
from pickline.journal.sampling import belongs_in, draw_sample
from pickline.vision.naming import NO_PIECE
from pickline_bridge.messages import unix_ms

FILE = "audits.sqlite"
APPLICATION_ID = int.from_bytes(b"pkau", "big")
MIGRATIONS = (
    """
    CREATE TABLE audits (
        number INTEGER PRIMARY KEY AUTOINCREMENT, start_unix_ms INTEGER NOT NULL, end_unix_ms INTEGER NOT NULL
    );
    CREATE TABLE samples (
        number INTEGER PRIMARY KEY AUTOINCREMENT, audit INTEGER NOT NULL REFERENCES audits ON DELETE CASCADE,
        id TEXT NOT NULL, unix_ms INTEGER NOT NULL, material TEXT NOT NULL, bin INTEGER, population INTEGER NOT NULL,
        jpeg BLOB, bins TEXT, answer TEXT, belongs INTEGER
    );
    CREATE INDEX samples_by_audit ON samples (audit);
    """,
)
CANNOT_TELL = "?"
MOST_AUDITS = 5000
WAIT_S = 10

_LATEST = "(SELECT max(number) FROM audits)"
_ANSWERS = f"""SELECT bin, unix_ms, 1.0 * population / count(*) OVER (PARTITION BY audit, bin),
        answer, belongs, material
    FROM samples WHERE answer != '{CANNOT_TELL}'
        AND audit IN (SELECT number FROM audits WHERE end_unix_ms >= ? AND start_unix_ms < ?)"""


class AuditConflictError(PicklineError):
    """An answer that came too late: another operator has answered, or has drawn a new sample."""


@dataclass(frozen=True, slots=True)
class AuditProgress:
    """How far the latest audit has come."""

    start: datetime
    end: datetime
    size: int
    answered: int
    unclear: int
    """The answers that were CANNOT_TELL."""
    next: int | None
    """The number of the next sample to answer."""
    last: int | None
    """The number of the last one that was answered."""
    last_answer: str | None
    purity: list[Purity]


class Audits:
    """The audits of one line, in a file beside its journal."""

    def __init__(self, state_dir: str) -> None:
        self._state_dir = state_dir

    def draw(self, hours: float, per_bin: int, rng: random.Random | None = None) -> None:
        """Ends the latest audit, and begins one of the pieces since its end, but of the last `hours` at most."""
        end_ms = int(unix_ms())
        with self._changing() as database:
            database.execute("DELETE FROM samples WHERE answer IS NULL")
            # An audit that no one has answered leaves its pieces to the next.
            database.execute("DELETE FROM audits WHERE number NOT IN (SELECT audit FROM samples)")
            database.execute(f"DELETE FROM audits WHERE number <= {_LATEST} - ?", [MOST_AUDITS])
            database.execute(f"UPDATE samples SET jpeg = NULL, bins = NULL WHERE audit = {_LATEST}")
            query = "SELECT coalesce(max(end_unix_ms), 0) FROM audits WHERE end_unix_ms <= ?"
            (audited_ms,) = database.execute(query, [end_ms]).fetchone()
            start_ms = max(audited_ms, end_ms - round(hours * 3_600_000))
            sample = draw_sample(self._state_dir, start_ms, end_ms, per_bin, rng or random.Random())
            if not sample:
                raise PicklineError(f"No piece with a picture has gone by since {time_of(start_ms):%Y-%m-%d %H:%M}.")
            audit = database.execute("INSERT INTO audits VALUES (NULL, ?, ?)", [start_ms, end_ms]).lastrowid
            statement = "INSERT INTO samples VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)"
            database.executemany(statement, [(audit, *astuple(piece)) for piece in sample])

    def progress(self) -> AuditProgress | None:
        """None before the first audit."""
        path = Path(self._state_dir, FILE)
        if not path.exists():
            return None
        query = f"""SELECT start_unix_ms, end_unix_ms, count(*), count(answer), sum(answer IS '{CANNOT_TELL}'),
                min(iif(answer IS NULL, samples.number, NULL)), max(iif(answer IS NULL, NULL, samples.number))
            FROM audits JOIN samples ON audit = audits.number WHERE audit = {_LATEST} GROUP BY audit"""
        with reading(path) as database:
            row = database.execute(query).fetchone()
            if row is None:
                return None
            start_ms, end_ms, size, answered, unclear, upcoming, last = row
            (last_answer,) = database.execute("SELECT max(answer) FROM samples WHERE number = ?", [last]).fetchone()
            purity = _purity(database, [(start_ms + 1, end_ms + 1)])
        start = time_of(start_ms)
        return AuditProgress(start, time_of(end_ms), size, answered, unclear, upcoming, last, last_answer, purity)

    def picture(self, sample: int) -> bytes | None:
        with reading(Path(self._state_dir, FILE)) as database:
            row = database.execute("SELECT jpeg FROM samples WHERE number = ?", [sample]).fetchone()
        return row[0] if row else None

    def answer(self, sample: int, answer: str | None) -> None:
        """`answer` is a material, NO_PIECE or CANNOT_TELL. None takes the answer back."""
        with self._changing() as database:
            query = f"SELECT answer, bin, bins FROM samples WHERE number = ? AND audit = {_LATEST}"
            row = database.execute(query, [sample]).fetchone()
            if row is None:
                raise AuditConflictError("That audit has ended, as someone has drawn a new sample.")
            earlier, bin_number, bins = row
            if answer and earlier and answer != earlier:
                raise AuditConflictError("Someone else has just answered for that piece. Their answer stays.")
            belongs = belongs_in(bin_number, answer, bins) if answer else None
            database.execute("UPDATE samples SET answer = ?, belongs = ? WHERE number = ?", [answer, belongs, sample])

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        database = open_database(Path(self._state_dir, FILE), APPLICATION_ID, MIGRATIONS, wait_s=WAIT_S, wal=False)
        with closing(database), transaction(database):
            yield database


def read_purity(state_dir: str, spans_ms: Sequence[tuple[int, int]]) -> list[Purity]:
    """From the audited pieces that went by in these spans of time. A span's end is not in it."""
    path = Path(state_dir, FILE)
    if not path.exists():
        return []
    with reading(path) as database:
        return _purity(database, spans_ms)


def _purity(database: sqlite3.Connection, spans_ms: Sequence[tuple[int, int]]) -> list[Purity]:
    answers = []
    for start_ms, end_ms in spans_ms:
        for bin_number, seen_ms, weight, answer, belongs, named in database.execute(_ANSWERS, [start_ms, end_ms]):
            if start_ms <= seen_ms < end_ms:
                material = None if answer == NO_PIECE else answer
                named_right = answer.casefold() == named.casefold()
                answers.append(AuditedPiece(bin_number, seen_ms, weight, material, bool(belongs), named_right))
    return purity_by_bin(answers)
