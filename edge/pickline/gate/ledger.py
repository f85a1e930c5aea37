"""The gate's journal, in which each ticket is decided once."""

import json
import sqlite3
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pickline.errors import PicklineError
from pickline.journal.database import open_database

FILE = "gate.sqlite"
APPLICATION_ID = int.from_bytes(b"gate", "big")
MIGRATIONS = (
    """CREATE TABLE decisions (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, reading TEXT NOT NULL, answer TEXT NOT NULL
    );""",
)
MOST_DECISIONS = 5_000_000


class ConflictError(PicklineError):
    """A ticket came again, with other figures."""


class Ledger:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        try:
            self._database = open_database(folder / FILE, APPLICATION_ID, MIGRATIONS)
        except sqlite3.Error as error:
            raise PicklineError(f"{folder / FILE} cannot be opened: {error}. Check state_dir and the disk.") from error

    def once(self, ticket: str, reading: str, decide: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """The answer that the ticket had before, or else a new one, which is on the disk before anyone sees it."""
        with self._lock, self._database as database:
            earlier = database.execute("SELECT reading, answer FROM decisions WHERE id = ?", [ticket]).fetchone()
            if earlier and earlier[0] != reading:
                raise ConflictError(f"The ticket {ticket} was decided on other figures. Give a correction a new id.")
            if earlier:
                return dict(json.loads(earlier[1]))
            answer = decide()
            row = ticket, reading, json.dumps(answer, ensure_ascii=False)
            number = database.execute("INSERT INTO decisions VALUES (NULL, ?, ?, ?)", row).lastrowid
            database.execute("DELETE FROM decisions WHERE number <= ? - ?", [number, MOST_DECISIONS])
        return answer

    def latest(self, count: int) -> list[dict[str, Any]]:
        with self._lock:
            rows = self._database.execute("SELECT answer FROM decisions ORDER BY number DESC LIMIT ?", [count])
            return [json.loads(answer) for (answer,) in rows]

    def close(self) -> None:
        with self._lock:
            self._database.close()
