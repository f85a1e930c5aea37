"""A small picture of every piece, in a file of limited size beside the journal."""

import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path

from pickline.journal.database import LastingDatabase, open_database, reading, release_free_pages, used_bytes

FILE = "pictures.sqlite"
APPLICATION_ID = int.from_bytes(b"pkpi", "big")
MIGRATIONS = ("CREATE TABLE pictures (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, jpeg BLOB NOT NULL);",)
MOST_DELETED_AT_ONCE = 2000
"""After the limit has been lowered, the file shrinks in steps, so that no commit takes long."""


class PictureStore:
    """The writer of the pictures' file. Past its limit, the oldest pictures go."""

    def __init__(self, state_dir: str, most_mb: float) -> None:
        self._database = LastingDatabase(Path(state_dir, FILE), _open)
        self._most_bytes = most_mb * 1e6

    def add(self, pictures: Sequence[tuple[str, bytes]]) -> None:
        """Each is a piece's id and a JPEG. Raises sqlite3.Error or OSError where the disk fails."""
        with self._database.connection() as database:
            database.executemany("INSERT OR IGNORE INTO pictures (id, jpeg) VALUES (?, ?)", pictures)
            for _ in range(len(pictures) + MOST_DELETED_AT_ONCE):
                if used_bytes(database) <= self._most_bytes:
                    break
                database.execute("DELETE FROM pictures WHERE number = (SELECT min(number) FROM pictures)")
            release_free_pages(database)

    def close(self) -> None:
        self._database.close()


def read_pictures(state_dir: str, piece_ids: Iterable[str], most: int) -> list[bytes]:
    """The JPEGs of the first `most` of these pieces that still have one."""
    path = Path(state_dir, FILE)
    found: list[bytes] = []
    if not path.exists():
        return found
    with reading(path) as database:
        for piece_id in piece_ids:
            if len(found) == most:
                break
            found += [jpeg for (jpeg,) in database.execute("SELECT jpeg FROM pictures WHERE id = ?", [piece_id])]
    return found


def _open(path: Path) -> sqlite3.Connection:
    # A picture is a little over half of the usual page, and would leave the rest empty.
    database = open_database(path, APPLICATION_ID, MIGRATIONS, page_bytes=1024)
    # A power cut may then lose the last pictures, but leaves the file whole, and no commit waits for the disk.
    database.execute("PRAGMA synchronous = NORMAL")
    return database
