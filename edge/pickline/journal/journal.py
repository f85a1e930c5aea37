"""Writes the line's events to the journal, on a thread of its own, and through a full disk."""

import itertools
import sqlite3
import threading
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

from pickline.errors import PicklineError
from pickline.journal.schema import FILE, open_journal
from pickline_bridge.messages import unix_ms

COMMIT_EVERY_S = 0.4
MOST_WAITING = 100_000
"""Events, while the disk fails."""
BATCH = 1000
MOST_OTHER_ROWS = 100_000

_PIECE = "(SELECT number FROM pieces WHERE id = :id)"
_COMMAND = """INSERT OR IGNORE INTO commands SELECT number, :revision, :unix_ms, :event, :picker,
    :bin, :x_mm, :y_mm, :due_unix_ms, :count, :reason, NULL FROM pieces WHERE id = :id"""
_RESULT = f"""UPDATE commands SET result = coalesce(result, :result)
    WHERE piece = {_PIECE} AND revision = (SELECT max(revision) FROM commands WHERE piece = {_PIECE})"""
_END = "UPDATE pieces SET state = :result, reason = :reason, picker = :picker, value = :value WHERE id = :id"
STATEMENTS = {
    "run": ["INSERT OR IGNORE INTO runs VALUES (:run_id, :unix_ms, :after)"],
    "model": ["INSERT INTO models VALUES (:unix_ms, :model)"],
    "piece": [
        """INSERT OR IGNORE INTO pieces VALUES (NULL, :id, :unix_ms, :material, :score, :belt_mm, :y_mm,
        :length_mm, :width_mm, :height_mm, :area_mm2, :mass_kg, NULL, NULL, NULL, NULL, :detected_as)"""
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
    "switch": ["INSERT INTO switches VALUES (:unix_ms, :armed, :recipe, :by)"],
    # What a daemon that was killed left open. Its last picks may have gone out unrecorded.
    "start": [
        """UPDATE pieces SET state = 'unconfirmed', reason = 'daemon killed',
        picker = (SELECT picker FROM commands WHERE piece = number ORDER BY revision DESC) WHERE state IS NULL""",
        """UPDATE alarms
        SET ended_unix_ms = max(unix_ms, coalesce((SELECT unix_ms FROM pieces ORDER BY number DESC), 0))
        WHERE ended_unix_ms IS NULL""",
        """INSERT INTO alarms SELECT :unix_ms, 'daemon', 'It was killed, or the power failed.', :unix_ms
        WHERE (SELECT by FROM switches ORDER BY rowid DESC) != 'the end'""",
    ],
    "end": [
        "UPDATE alarms SET ended_unix_ms = :unix_ms WHERE ended_unix_ms IS NULL",
        "INSERT INTO switches SELECT :unix_ms, 0, recipe, 'the end' FROM switches ORDER BY rowid DESC LIMIT 1",
    ],
}


class Journal:
    def __init__(self, folder: Path, max_mb: float) -> None:
        self._path, self._most_bytes = folder / FILE, max_mb * 1e6
        self._waiting: deque[dict[str, Any]] = deque([{"event": "start", "unix_ms": int(unix_ms())}])
        self._database: sqlite3.Connection | None = None
        self.problem: str | None = None
        self._prunings = itertools.count()
        self._write()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="journal", daemon=True)
        self._thread.start()

    def __call__(self, event: dict[str, Any]) -> None:
        if event["event"] in STATEMENTS:
            if len(self._waiting) >= MOST_WAITING:
                raise OSError("the journal has not been writable for too long")
            self._waiting.append(event | {"outline_mm": None})

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._waiting.append({"event": "end", "unix_ms": int(unix_ms())})
        self._write()
        if self._database:
            self._database.close()

    def _serve(self) -> None:
        while not self._closing.wait(COMMIT_EVERY_S):
            self._write()

    def _write(self) -> None:
        try:
            database = self._database = self._database or open_journal(self._path)
            while count := min(len(self._waiting), BATCH):
                batch = [self._waiting.popleft() for _ in range(count)]
                try:
                    self._commit(database, batch)
                except sqlite3.Error:
                    self._waiting.extendleft(reversed(batch))
                    raise
            self.problem = None
        except (sqlite3.Error, PicklineError) as error:
            if isinstance(error, PicklineError) and not self.problem:
                raise
            disk = isinstance(error, sqlite3.OperationalError)
            remedy = "Check the disk, and make room on it" if disk else "Stop the line and move the file away"
            self.problem = f"{self._path} cannot be written: {error}. {remedy}."

    def _commit(self, database: sqlite3.Connection, batch: list[dict[str, Any]]) -> None:
        with database:
            for event in batch:
                fields = defaultdict(lambda: None, event)
                for statement in STATEMENTS[event["event"]]:
                    database.execute(statement, fields)
            self._forget_the_oldest(database, len(batch))

    def _forget_the_oldest(self, database: sqlite3.Connection, added: int) -> None:
        """By size and not by age, so that a clock that jumps ahead deletes nothing."""
        used_bytes, free_pages = database.execute(
            "SELECT (page_count - freelist_count) * page_size, freelist_count"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
        if used_bytes > self._most_bytes:
            oldest = "SELECT number FROM pieces WHERE state IS NOT NULL ORDER BY number LIMIT ?"
            database.execute(f"DELETE FROM pieces WHERE number IN ({oldest})", [added // 2 + 20])
            # The sums outlast their pieces. Counting them is slow, and they grow slowly.
            if next(self._prunings) % 1000 == 0:
                last = "SELECT quarter FROM sums ORDER BY quarter DESC LIMIT 1 OFFSET ?"
                database.execute(f"DELETE FROM sums WHERE quarter <= ({last})", [int(self._most_bytes // 250)])
        if free_pages > 256:
            database.execute("PRAGMA incremental_vacuum(64)").fetchall()
        most = min(MOST_OTHER_ROWS, self._most_bytes // 2000)
        for table in ("runs", "models", "alarms", "switches"):
            database.execute(f"DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?", [most])
