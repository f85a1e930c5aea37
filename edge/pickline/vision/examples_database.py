"""The format of a file of examples, and how it is opened."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pickline.errors import PicklineError

FORMAT = 2
APPLICATION_ID = int.from_bytes(b"pkex", "big")
LOCK_TIMEOUT_S = 10

_PICTURES = (
    """CREATE TABLE examples (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        piece TEXT NOT NULL,          -- the same for all the examples of one real piece
        unix_ms INTEGER NOT NULL,
        digest TEXT NOT NULL UNIQUE,  -- of the picture
        picture BLOB NOT NULL         -- JPEG, framed by geometry.close_up
    )""",
    """CREATE TABLE embeddings (
        embedder TEXT NOT NULL,       -- the digest of its ONNX file
        example INTEGER NOT NULL REFERENCES examples,
        embedding BLOB NOT NULL,      -- little-endian float16: a row of ShippedVote for each view
        PRIMARY KEY (embedder, example)
    )""",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
# An example's material is that of its latest label. Undoing a change deletes the change's labels, in any order.
_LABELS = (
    """CREATE TABLE changes (         -- those that can still be undone
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        unix_ms INTEGER NOT NULL,
        description TEXT NOT NULL
    )""",
    """CREATE TABLE labels (
        example INTEGER NOT NULL REFERENCES examples,
        change INTEGER NOT NULL,
        material TEXT,                -- NULL: the change removed the example
        PRIMARY KEY (example, change)
    ) WITHOUT ROWID""",
    """CREATE VIEW taught AS SELECT id, piece, unix_ms, digest, latest.material
        FROM (SELECT example, material, max(change) FROM labels GROUP BY example) AS latest
        JOIN examples ON id = example WHERE latest.material IS NOT NULL""",
    f"PRAGMA user_version = {FORMAT}",
)
_FROM_FORMAT_1 = (
    *_LABELS,
    "INSERT INTO labels SELECT id, 0, material FROM examples",
    "ALTER TABLE examples DROP COLUMN material",
    "DELETE FROM embeddings",
)


@contextmanager
def opened(path: Path, write: bool = False, create: bool = False) -> Iterator[sqlite3.Connection]:
    """One transaction: what is changed within is committed at the end, or not at all."""
    try:
        if not create and not path.exists():
            raise PicklineError(f"{path}: there is no such file of examples. Make it with `pickline teach`.")
        with closing(sqlite3.connect(path.absolute(), timeout=LOCK_TIMEOUT_S)) as database, database:
            database.execute("BEGIN IMMEDIATE" if write or create else "BEGIN")
            for statement in _statements_to_format(database, path, create):
                database.execute(statement)
            yield database
    except sqlite3.OperationalError as error:
        raise PicklineError(
            f"{path}: cannot use the examples: {error}.\n"
            "Check that it is a file, that this user may write to it and its folder, and that the disk has room."
        ) from error
    except sqlite3.DatabaseError as error:
        raise damaged(path, str(error)) from error


def damaged(path: Path, cause: str) -> PicklineError:
    return PicklineError(
        f"{path} is damaged, or is no file of examples: {cause}.\n"
        "Check the path, restore the file from a copy, or move it away and teach again."
    )


def _statements_to_format(database: sqlite3.Connection, path: Path, create: bool) -> tuple[str, ...]:
    """What brings the file to the present format."""
    (version,) = database.execute("PRAGMA user_version").fetchone()
    (application,) = database.execute("PRAGMA application_id").fetchone()
    if create and not database.execute("SELECT 1 FROM sqlite_master").fetchall():
        return (*_PICTURES, *_LABELS)
    if application != APPLICATION_ID:
        raise damaged(path, "it has no table of examples")
    if version > FORMAT:
        raise PicklineError(f"{path}: examples of format {version} are newer than this pickline. Upgrade it.")
    return _FROM_FORMAT_1 if version == 1 else ()
