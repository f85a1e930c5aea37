"""Opens a versioned SQLite file."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from pickline.errors import PicklineError

log = logging.getLogger(__name__)


def open_database(
    path: Path, owner: int, migrations: Sequence[str], *, wait_s: float = 0.25, page_bytes: int = 4096, wal: bool = True
) -> sqlite3.Connection:
    """For writing, at the newest version. Raises sqlite3.OperationalError where the disk fails.

    `wait_s` is the longest wait for another writer. `page_bytes` counts only for a new file. With `wal`, readers never
    hold up the writer, but one who may not write in the folder can read the file only while a writer has it open.
    """
    database = sqlite3.connect(path, timeout=wait_s, check_same_thread=False)
    try:
        version = _checked_version(database, path, owner, len(migrations))
        if version == 0:  # setting auto_vacuum writes to the file, even where it changes nothing
            database.executescript(f"PRAGMA page_size = {page_bytes}; PRAGMA auto_vacuum = INCREMENTAL;")
        database.executescript(
            f"PRAGMA journal_mode = {'WAL' if wal else 'DELETE'}; PRAGMA journal_size_limit = 4000000;"
            # A commit then outlasts a power cut.
            "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
        )
        for number, script in enumerate(migrations[version:], version + 1):
            _migrate(database, owner, number, script)
    except BaseException:
        database.close()
        raise
    return database


class LastingDatabase:
    """A connection that stays open while a line runs. If its file is deleted meanwhile, it writes it again, whole."""

    def __init__(self, path: Path, opener: Callable[[Path], sqlite3.Connection]) -> None:
        self.path = path
        self._opener = opener
        self._database: sqlite3.Connection | None = None
        self._inode = 0

    def connection(self) -> sqlite3.Connection:
        """Call it for each batch of writes. Raises sqlite3.Error or OSError where the disk fails."""
        if self._database and not self.path.exists():
            self._write_again(self._database)
        elif self._database and self.path.stat().st_ino != self._inode:
            log.warning("%s has been replaced. The new file is used from now on.", self.path)
            self._drop_connection()
        if self._database is None:
            self._database = self._opener(self.path)
            self._inode = self.path.stat().st_ino
        return self._database

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _write_again(self, database: sqlite3.Connection) -> None:
        """What has been deleted can still be read through the open connection."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_name(f".{self.path.name}.partial")
        partial.unlink(missing_ok=True)
        with closing(sqlite3.connect(partial)) as copy:
            database.backup(copy)
        self._drop_connection()
        partial.replace(self.path)
        log.warning("%s was deleted while the line ran. It has been written again, with nothing lost.", self.path)

    def _drop_connection(self) -> None:
        """SQLite leaves the write-ahead log of a file that is gone, and would apply it to the next of that name."""
        self.close()
        for suffix in ("-wal", "-shm"):
            self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    """Shuts out other writers from the start, so that what is read within still holds at the commit."""
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield database


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A read-only connection, which sees the file as it is at the first query."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")
            yield database
    except sqlite3.Error as error:
        raise PicklineError(
            f"{path} cannot be read: {error}.\nRun the line first, or use sudo. "
            "A run on a recording keeps a journal only if its config has a picker, an encoder or a state_dir."
        ) from error


def version_of(database: sqlite3.Connection) -> int:
    """A reader may meet an older file, which the line has not yet upgraded."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def used_bytes(database: sqlite3.Connection) -> int:
    query = "SELECT (page_count - freelist_count) * page_size"
    query += " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    return int(database.execute(query).fetchone()[0])


def release_free_pages(database: sqlite3.Connection) -> None:
    """Shrinks the file by a step, if deletions have left much of it empty."""
    (free_pages,) = database.execute("PRAGMA freelist_count").fetchone()
    if free_pages > 256:
        database.execute("PRAGMA incremental_vacuum(64)").fetchall()


def _checked_version(database: sqlite3.Connection, path: Path, owner: int, newest: int) -> int:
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
    if version > newest:
        raise PicklineError(f"{path} is of version {version}, from a newer pickline. Upgrade pickline.")
    return int(version)


def _migrate(database: sqlite3.Connection, owner: int, number: int, script: str) -> None:
    stamps = f"PRAGMA application_id = {owner}; PRAGMA user_version = {number};"
    try:
        database.executescript(f"BEGIN IMMEDIATE; {script} {stamps} COMMIT;")
    except sqlite3.OperationalError:
        database.rollback()
        if version_of(database) < number:  # or else another process has taken this step meanwhile
            raise
