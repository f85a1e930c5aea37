"""Opens a versioned SQLite file."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from pickline.errors import PicklineError


def open_database(path: Path, owner: int, migrations: Sequence[str]) -> sqlite3.Connection:
    """For writing, at the newest version. Raises sqlite3.OperationalError where the disk fails."""
    database = sqlite3.connect(path, timeout=0.25, check_same_thread=False)
    try:
        _upgrade(database, path, owner, migrations)
    except BaseException:
        database.close()
        raise
    return database


def _upgrade(database: sqlite3.Connection, path: Path, owner: int, migrations: Sequence[str]) -> None:
    remedy = "Move it away, and pickline will begin a new one."
    try:
        stamp, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise PicklineError(f"{path} is damaged, or no journal: {error}.\n{remedy}") from error
    if tables and stamp != owner:
        raise PicklineError(f"{path} is another program's database.\n{remedy}")
    if version > len(migrations):
        raise PicklineError(f"{path} is of version {version}, from a newer pickline. Upgrade pickline.")
    # Readers then never hold up the writer, and a commit outlasts a power cut.
    database.executescript(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 4000000;"
    )
    for number, script in enumerate(migrations[version:], version + 1):
        stamps = f"PRAGMA application_id = {owner}; PRAGMA user_version = {number};"
        database.executescript(f"BEGIN IMMEDIATE; {script} {stamps} COMMIT;")
