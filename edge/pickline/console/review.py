"""The pieces that the line did not know or doubted, and the names that operators have given them."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pickline.arrays import Box
from pickline.journal.database import open_database, reading, release_free_pages, transaction, used_bytes

FILE = "review.sqlite"
APPLICATION_ID = int.from_bytes(b"pkrv", "big")
MIGRATIONS = (
    """
    CREATE TABLE corrections (
        number INTEGER PRIMARY KEY AUTOINCREMENT, unix_ms INTEGER NOT NULL, material TEXT NOT NULL,
        examples_change INTEGER
    );
    CREATE TABLE doubts (
        id TEXT NOT NULL UNIQUE, unix_ms INTEGER NOT NULL, material TEXT NOT NULL, score REAL NOT NULL,
        correction INTEGER REFERENCES corrections ON DELETE SET NULL,
        photo_side INTEGER NOT NULL, boxes TEXT NOT NULL, close_up BLOB NOT NULL, scene BLOB NOT NULL
    );
    CREATE INDEX doubts_by_correction ON doubts (correction, unix_ms);
    """,
)
WAIT_S = 10
_FIELDS = "id, unix_ms, material, score, close_up, scene, boxes, photo_side"


@dataclass(frozen=True, slots=True)
class Doubt:
    """A piece that is unknown or doubtful, with its pictures."""

    id: str
    unix_ms: int
    material: str
    """As the line named it."""
    score: float
    close_up: bytes
    """A JPEG, framed as an example is."""
    scene: bytes
    """A JPEG of the piece and its surroundings, at the detector's scale."""
    boxes: Sequence[Box]
    """What the detector found in the scene, this piece first."""
    photo_side: int
    """The side of the photos that the detector was trained on."""


@dataclass(frozen=True, slots=True)
class WaitingDoubt:
    """A doubt that no one has named, without its pictures."""

    id: str
    unix_ms: int
    material: str
    score: float


@dataclass(frozen=True, slots=True)
class PieceCorrection:
    """A name that an operator gave to one piece or several."""

    number: int
    unix_ms: int
    material: str
    examples_change: int | None
    """The change to the line's examples that taught it. None if the line was not taught."""
    ids: list[str]


class Review:
    """A line's file of doubts and corrections. The daemon adds to it, and the console corrects."""

    def __init__(self, state_dir: str) -> None:
        self.path = Path(state_dir, FILE)

    @contextmanager
    def opened(self) -> Iterator["ReviewRecords"]:
        """What is done within is one transaction."""
        database = open_database(self.path, APPLICATION_ID, MIGRATIONS, wait_s=WAIT_S)
        with closing(database), transaction(database):
            yield ReviewRecords(database)

    def doubt(self, piece_id: str) -> Doubt | None:
        """Waits for no writer."""
        if not self.path.exists():
            return None
        with reading(self.path) as database:
            return ReviewRecords(database).doubt(piece_id)

    def add(self, doubts: Sequence[Doubt], most_mb: float) -> bool:
        """Past the limit, the oldest that wait go. False if the corrected ones alone fill the room."""
        with self.opened() as records:
            for doubt in doubts:
                records.insert(doubt)
            return records.make_room(most_mb * 1e6)


class ReviewRecords:
    """The review's tables, within one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def insert(self, doubt: Doubt) -> None:
        pictures = doubt.close_up, doubt.scene, json.dumps(doubt.boxes), doubt.photo_side
        row = doubt.id, doubt.unix_ms, doubt.material, doubt.score, *pictures
        statement = f"INSERT OR IGNORE INTO doubts ({_FIELDS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._database.execute(statement, row)

    def make_room(self, most_bytes: float) -> bool:
        oldest = "SELECT rowid FROM doubts WHERE correction IS NULL ORDER BY unix_ms, rowid LIMIT 1"
        while used_bytes(self._database) > most_bytes:
            if not self._database.execute(f"DELETE FROM doubts WHERE rowid = ({oldest})").rowcount:
                break
        release_free_pages(self._database)
        return bool(self._database.execute(oldest).fetchone())

    def doubt(self, piece_id: str) -> Doubt | None:
        row = self._database.execute(f"SELECT {_FIELDS} FROM doubts WHERE id = ?", [piece_id]).fetchone()
        if row is None:
            return None
        piece_id, unix_ms, material, score, close_up, scene, boxes, photo_side = row
        return Doubt(piece_id, unix_ms, material, score, close_up, scene, json.loads(boxes), photo_side)

    def waiting(self, most: int) -> list[WaitingDoubt]:
        """The latest first."""
        query = """SELECT id, unix_ms, material, score FROM doubts WHERE correction IS NULL
            ORDER BY unix_ms DESC, rowid DESC LIMIT ?"""
        return [WaitingDoubt(*row) for row in self._database.execute(query, [most])]

    def counts(self) -> tuple[int, int]:
        """The pieces that wait, and those that have been named."""
        total, named = self._database.execute("SELECT count(*), count(correction) FROM doubts").fetchone()
        return total - named, named

    def materials(self) -> list[str]:
        """All that operators have given."""
        return [name for (name,) in self._database.execute("SELECT DISTINCT material FROM corrections")]

    def corrections(self, most: int = -1) -> list[PieceCorrection]:
        """The latest first."""
        rows = self._database.execute("SELECT number FROM corrections ORDER BY number DESC LIMIT ?", [most]).fetchall()
        return [each for each in (self.correction(number) for (number,) in rows) if each]

    def correction(self, number: int) -> PieceCorrection | None:
        row = self._database.execute("SELECT * FROM corrections WHERE number = ?", [number]).fetchone()
        if row is None:
            return None
        _, unix_ms, material, examples_change = row
        ids = self._database.execute("SELECT id FROM doubts WHERE correction = ?", [number])
        return PieceCorrection(number, unix_ms, material, examples_change, [piece_id for (piece_id,) in ids])

    def correction_of(self, piece_id: str) -> PieceCorrection | None:
        row = self._database.execute("SELECT correction FROM doubts WHERE id = ?", [piece_id]).fetchone()
        return self.correction(row[0]) if row and row[0] else None

    def correct(self, ids: Sequence[str], material: str, unix_ms: int, examples_change: int | None) -> PieceCorrection:
        statement = "INSERT INTO corrections VALUES (NULL, ?, ?, ?)"
        number = self._database.execute(statement, [unix_ms, material, examples_change]).lastrowid
        assert number
        self._database.executemany("UPDATE doubts SET correction = ? WHERE id = ?", [(number, each) for each in ids])
        return PieceCorrection(number, unix_ms, material, examples_change, list(ids))

    def take_back(self, number: int) -> None:
        """Its pieces wait again."""
        self._database.execute("DELETE FROM corrections WHERE number = ?", [number])

    def clear(self, through: int) -> None:
        """Deletes the corrections up to this number, with their pictures."""
        self._database.execute("DELETE FROM doubts WHERE correction <= ?", [through])
        self._database.execute("DELETE FROM corrections WHERE number <= ?", [through])
