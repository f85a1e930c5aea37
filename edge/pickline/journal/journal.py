"""Writes the line's events to the journal, on a thread of its own, and through a full disk."""

import itertools
import json
import sqlite3
import threading
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

from pickline.errors import PicklineError
from pickline.journal.database import LastingDatabase, release_free_pages, used_bytes
from pickline.journal.schema import BLOCK_QUARTERS, FILE, open_journal
from pickline.tables import folded
from pickline_bridge.messages import unix_ms

COMMIT_EVERY_S = 0.4
AWAITED = "load", "load_end", "load_ticket"
"""The events that are committed at once, as an operator waits to hear that they are saved."""
MOST_WAITING = 100_000
"""Events, while the disk fails."""
BATCH = 1000
MOST_OTHER_ROWS = 100_000
BYTES_PER_SUM = 250
"""The journal keeps one row of `sums` for so many bytes of its limit."""

PIECE_FIELDS = (
    *("id", "unix_ms", "material", "score", "detected_as", "belt_mm", "y_mm"),
    *("length_mm", "width_mm", "height_mm", "height_source", "grasp_height_mm"),
    *("area_mm2", "volume_mm3", "mass_kg"),
)
"""Those of a piece's event that the journal keeps."""

_PIECE = "(SELECT number FROM pieces WHERE id = :id)"
_COMMAND = """INSERT OR IGNORE INTO commands SELECT number, :revision, :unix_ms, :event, :picker,
    :bin, :x_mm, :y_mm, :due_unix_ms, :count, :reason, NULL FROM pieces WHERE id = :id"""
_RESULT = f"""UPDATE commands SET result = coalesce(result, :result)
    WHERE piece = {_PIECE} AND revision = (SELECT max(revision) FROM commands WHERE piece = {_PIECE})"""
_END = "UPDATE pieces SET state = :result, reason = :reason, picker = :picker, value = :value WHERE id = :id"
_LAST_PIECE = "(SELECT coalesce(max(number), 0) FROM pieces)"
_OPEN_LOAD = "(SELECT number FROM loads WHERE ended_unix_ms IS NULL)"
_END_LOAD = f"UPDATE loads SET ended_unix_ms = :unix_ms, last_piece = {_LAST_PIECE} WHERE ended_unix_ms IS NULL"
STATEMENTS = {
    "run": ["INSERT OR IGNORE INTO runs VALUES (:run_id, :unix_ms, :after)"],
    "model": ["INSERT INTO models VALUES (:unix_ms, :model)"],
    "piece": [
        f"""INSERT OR IGNORE INTO pieces ({", ".join(PIECE_FIELDS)}, load)
        VALUES ({", ".join(f":{name}" for name in PIECE_FIELDS)}, {_OPEN_LOAD})"""
    ],
    "pick": [_COMMAND],
    "cancel": [_COMMAND],
    "returned": [_RESULT],
    "outcome": [_RESULT, _END],
    "passed": [_END],
    "alarm": [
        "UPDATE alarms SET ended_unix_ms = :unix_ms WHERE source = :source AND ended_unix_ms IS NULL",
        "INSERT INTO alarms SELECT :unix_ms, :source, :message, NULL WHERE :active",
    ],
    "switch": ["INSERT INTO switches VALUES (:unix_ms, :armed, :recipe, :by, :bins)"],
    # A mark with the ticket of the open load is a repeat, and changes nothing.
    "load": [
        f"{_END_LOAD} AND NOT coalesce(folded_ticket = :folded_ticket, false)",
        f"""INSERT INTO loads (unix_ms, ticket, folded_ticket, note, by, first_piece)
        SELECT :unix_ms, :ticket, :folded_ticket, :note, :by, {_LAST_PIECE} + 1 WHERE {_OPEN_LOAD} IS NULL""",
    ],
    "load_end": [_END_LOAD],
    "load_ticket": ["UPDATE loads SET ticket = :ticket, folded_ticket = :folded_ticket WHERE number = :number"],
    # What a daemon that was killed left open. Its last picks may have gone out unrecorded.
    "start": [
        """UPDATE pieces SET state = 'unconfirmed', reason = 'daemon killed',
        picker = (SELECT picker FROM commands WHERE piece = number ORDER BY revision DESC) WHERE state IS NULL""",
        """UPDATE alarms
        SET ended_unix_ms = max(unix_ms, coalesce((SELECT unix_ms FROM pieces ORDER BY number DESC), 0))
        WHERE ended_unix_ms IS NULL""",
        """INSERT INTO alarms SELECT :unix_ms, 'daemon', 'pickline was killed, or the power failed.', :unix_ms
        WHERE (SELECT by FROM switches ORDER BY rowid DESC) != 'the end'""",
    ],
    "end": [
        "UPDATE alarms SET ended_unix_ms = :unix_ms WHERE ended_unix_ms IS NULL",
        "INSERT INTO switches SELECT :unix_ms, 0, recipe, 'the end', bins FROM switches ORDER BY rowid DESC LIMIT 1",
    ],
}


class Journal:
    """The writer of a line's journal. Any thread may hand it events, and never waits for the disk."""

    def __init__(self, folder: Path, max_mb: float) -> None:
        self._database = LastingDatabase(folder / FILE, open_journal)
        self._most_bytes = max_mb * 1e6
        self._waiting: deque[dict[str, Any]] = deque([{"event": "start", "unix_ms": int(unix_ms())}])
        self.problem: str | None = None
        self._prunings = itertools.count()
        self._write(starting=True)
        self._closing = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="journal", daemon=True)
        self._thread.start()

    def __call__(self, event: dict[str, Any]) -> None:
        if event["event"] not in STATEMENTS:
            return
        if len(self._waiting) >= MOST_WAITING:
            raise OSError("the journal has not been writable for too long")
        # An outline is most of a piece's memory, and is not stored.
        self._waiting.append(event | {"outline_mm": None})
        if event["event"] in AWAITED:
            self._wake.set()

    def close(self) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join()
        self._waiting.append({"event": "end", "unix_ms": int(unix_ms())})
        self._write()
        self._database.close()

    def _serve(self) -> None:
        while not self._closing:
            self._wake.wait(COMMIT_EVERY_S)
            self._wake.clear()
            self._write()

    def _write(self, starting: bool = False) -> None:
        """A file that is no journal stops the start. Any other failure is an alarm."""
        try:
            database = self._database.connection()
            while self._waiting:
                self._commit_a_batch(database)
            self.problem = None
        except (sqlite3.Error, OSError, PicklineError) as error:
            if isinstance(error, PicklineError) and starting:
                raise
            disk = isinstance(error, sqlite3.OperationalError | OSError)
            remedy = "Check the disk, and make room on it" if disk else "Stop the line and move the file away"
            self.problem = f"{self._database.path} cannot be written: {error}. {remedy}."

    def _commit_a_batch(self, database: sqlite3.Connection) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), BATCH))]
        try:
            with database:
                for event in batch:
                    _record(database, event)
                self._forget_the_oldest(database, len(batch))
        except sqlite3.Error:
            self._waiting.extendleft(reversed(batch))
            raise

    def _forget_the_oldest(self, database: sqlite3.Connection, added: int) -> None:
        """By size and not by age, so that a clock that jumps ahead deletes nothing."""
        if used_bytes(database) > self._most_bytes:
            oldest = "SELECT number FROM pieces WHERE state IS NOT NULL ORDER BY number LIMIT ?"
            database.execute(f"DELETE FROM pieces WHERE number IN ({oldest})", [added // 2 + 20])
            # The sums outlast their pieces. Counting them is slow, and they grow slowly.
            if next(self._prunings) % 1000 == 0:
                _forget_old_sums(database, int(self._most_bytes // BYTES_PER_SUM))
        release_free_pages(database)
        most = min(MOST_OTHER_ROWS, self._most_bytes // 2000)
        for table in ("runs", "models", "alarms", "switches"):
            _keep_the_latest(database, table, most)
        # A load has many rows of sums.
        _keep_the_latest(database, "loads", min(MOST_OTHER_ROWS, self._most_bytes // 20_000))


def _record(database: sqlite3.Connection, event: dict[str, Any]) -> None:
    """Fields that no statement names are ignored, and those that the event lacks are NULL."""
    fields = defaultdict(lambda: None, event)
    if fields["bins"] is not None:
        fields["bins"] = json.dumps(fields["bins"], ensure_ascii=False)
    if fields["ticket"] is not None:
        fields["folded_ticket"] = folded(fields["ticket"])
    for statement in STATEMENTS[event["event"]]:
        database.execute(statement, fields)


def _keep_the_latest(database: sqlite3.Connection, table: str, rows: float) -> None:
    database.execute(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?", [rows])


def _forget_old_sums(database: sqlite3.Connection, rows: int) -> None:
    """In whole blocks, so that `sums` and `block_sums` still agree."""
    found = database.execute("SELECT quarter FROM sums ORDER BY quarter DESC LIMIT 1 OFFSET ?", [rows]).fetchone()
    if found:
        first_kept = found[0] - found[0] % max(BLOCK_QUARTERS)
        for table in ("sums", "block_sums"):
            database.execute(f"DELETE FROM {table} WHERE quarter < ?", [first_kept])
