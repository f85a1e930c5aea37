"""The gate's journal: each ticket's decision, the trail of its changes, and the readings that were refused."""

import json
import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pickline.errors import PicklineError
from pickline.gate.columns import letters_and_digits
from pickline.journal.database import open_database
from pickline.tables import folded

log = logging.getLogger(__name__)

FILE = "gate.sqlite"
APPLICATION_ID = int.from_bytes(b"gate", "big")
MIGRATIONS = (
    """CREATE TABLE decisions (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, reading TEXT NOT NULL, answer TEXT NOT NULL
    );""",
    # `decisions` keeps one row for a ticket, so that a sum over it counts each load once. The search reads
    # `lookup`, whose rows are a twentieth of the size. Its tickets are not unique: version 1 may hold H1 and h1.
    """
    CREATE TABLE lookup (
        number INTEGER PRIMARY KEY REFERENCES decisions ON DELETE CASCADE, ticket TEXT NOT NULL, truck TEXT NOT NULL
    );
    CREATE INDEX lookup_by_ticket ON lookup (ticket);
    CREATE TABLE changes (
        decision INTEGER NOT NULL REFERENCES decisions ON DELETE CASCADE, unix_ms INTEGER NOT NULL,
        action TEXT NOT NULL, reason TEXT, by TEXT, address TEXT,
        reading_before TEXT NOT NULL, answer_before TEXT NOT NULL
    );
    CREATE INDEX changes_by_decision ON changes (decision);
    CREATE TABLE refusals (
        number INTEGER PRIMARY KEY, unix_ms INTEGER NOT NULL, id TEXT, truck TEXT, error TEXT NOT NULL,
        source TEXT NOT NULL, times INTEGER NOT NULL
    );
    """,
)
"""The one at index n takes a journal from version n to the next. None is ever changed."""
MOST_DECISIONS = 5_000_000
MOST_REFUSALS = 1000
INDEXED_AT_ONCE = 50_000

Fields = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Ticket:
    """A ticket as it stands in the journal."""

    number: int
    reading: Fields
    answer: Fields


@dataclass(frozen=True, slots=True)
class TrailEntry:
    """What was done to a ticket, when, why and by whom."""

    unix_ms: int
    action: str
    reason: str | None = None
    by: str | None = None
    address: str | None = None


class JournalTables:
    """The journal's queries, on one connection."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def find(self, ticket_id: str) -> Ticket | None:
        """In any letter case. Of two that differ only in that, the one that is spelt so, or else one that stands."""
        query = """SELECT number, reading, answer FROM lookup JOIN decisions USING (number) WHERE ticket = ?
            ORDER BY id != ?, json_extract(answer, '$.decision') = 'void', number LIMIT 1"""
        row = self._database.execute(query, (folded(ticket_id), ticket_id)).fetchone()
        return _ticket(*row) if row else None

    def latest(self, count: int, search: str = "") -> list[Fields]:
        """The answers whose ticket or truck holds `search`. That very ticket comes first, and then the latest."""
        query = """SELECT number, reading, answer FROM decisions WHERE number IN (
            SELECT number FROM lookup WHERE instr(ticket, ?) OR instr(truck, ?) ORDER BY number DESC LIMIT ?
        ) ORDER BY number DESC"""
        rows = self._database.execute(query, (folded(search), letters_and_digits(search) or None, count))
        tickets = [_ticket(*row) for row in rows]
        if exact := self.find(search):
            tickets = [exact, *(ticket for ticket in tickets if ticket.number != exact.number)]
        return [ticket.answer for ticket in tickets[:count]]

    def trail(self, ticket: Ticket) -> list[Fields]:
        """Its changes, the earliest first, each with the reading and the answer that it replaced."""
        query = """SELECT unix_ms, action, reason, by, address, reading_before, answer_before FROM changes
            WHERE decision = ? ORDER BY rowid"""
        changes = self._rows(query, ticket.number)
        for change in changes:
            change["reading_before"] = json.loads(change["reading_before"])
            change["answer_before"] = _answer(change["answer_before"])
        return changes

    def refusals(self, count: int, search: str = "") -> list[Fields]:
        """The latest first."""
        refusals = self._rows("SELECT unix_ms, id, truck, error, source, times FROM refusals ORDER BY number DESC")
        if search:
            refusals = [each for each in refusals if _matches(search, each["id"] or "", each["truck"] or "")]
        return refusals[:count]

    def add(self, reading: Fields, answer: Fields) -> None:
        row = answer["id"], _json(reading), _json(answer)
        number = self._database.execute("INSERT INTO decisions VALUES (NULL, ?, ?, ?)", row).lastrowid
        self._index(number, answer)
        self._database.execute("DELETE FROM decisions WHERE number <= ? - ?", (number, MOST_DECISIONS))

    def replace(self, ticket: Ticket, reading: Fields, answer: Fields, entry: TrailEntry) -> None:
        self._database.execute(
            "INSERT INTO changes SELECT number, ?, ?, ?, ?, ?, reading, answer FROM decisions WHERE number = ?",
            (entry.unix_ms, entry.action, entry.reason, entry.by, entry.address, ticket.number),
        )
        update = "UPDATE decisions SET reading = ?, answer = ? WHERE number = ?"
        self._database.execute(update, (_json(reading), _json(answer), ticket.number))
        self._index(ticket.number, answer)

    def move_to_end(self, ticket: Ticket) -> Ticket:
        """Makes it the latest, with its trail."""
        (number,) = self._database.execute("SELECT max(number) + 1 FROM decisions").fetchone()
        self._database.execute("PRAGMA defer_foreign_keys = ON")
        for table, column in (("decisions", "number"), ("lookup", "number"), ("changes", "decision")):
            self._database.execute(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", (number, ticket.number))
        return Ticket(number, ticket.reading, ticket.answer)

    def add_refusal(self, unix_ms: int, ticket_id: str | None, truck: str | None, error: str, source: str) -> None:
        """A weighbridge may repeat a reading until someone mends it, so repeats share a row."""
        same = "FROM refusals WHERE id IS ? AND truck IS ? AND error = ? AND source = ?"
        fields = ticket_id, truck, error, source
        (earlier,) = self._database.execute(f"SELECT coalesce(sum(times), 0) {same}", fields).fetchone()
        self._database.execute(f"DELETE {same}", fields)
        insert = "INSERT INTO refusals VALUES (NULL, ?, ?, ?, ?, ?, ?)"
        self._database.execute(insert, (unix_ms, *fields, earlier + 1))
        oldest = "SELECT number FROM refusals ORDER BY number DESC LIMIT -1 OFFSET ?"
        self._database.execute(f"DELETE FROM refusals WHERE number IN ({oldest})", (MOST_REFUSALS,))

    def index_more(self) -> int:
        """Adds some decisions of a version 1 journal to `lookup`, and says how many."""
        query = """SELECT number, id, json_extract(answer, '$.truck') FROM decisions
            WHERE number > (SELECT coalesce(max(number), 0) FROM lookup) ORDER BY number LIMIT ?"""
        rows = self._database.execute(query, (INDEXED_AT_ONCE,)).fetchall()
        keys = [(number, folded(ticket_id), letters_and_digits(truck or "")) for number, ticket_id, truck in rows]
        self._database.executemany("INSERT INTO lookup VALUES (?, ?, ?)", keys)
        return len(rows)

    def repeated_tickets(self) -> list[str]:
        """Those that version 1 judged more than once, in different letter cases."""
        query = "SELECT ticket FROM lookup GROUP BY ticket HAVING count(*) > 1"
        return [ticket for (ticket,) in self._database.execute(query)]

    def _index(self, number: int | None, answer: Fields) -> None:
        keys = folded(answer["id"]), letters_and_digits(answer["truck"] or "")
        self._database.execute("INSERT OR REPLACE INTO lookup VALUES (?, ?, ?)", (number, *keys))

    def _rows(self, query: str, *parameters: object) -> list[Fields]:
        cursor = self._database.execute(query, parameters)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor]


class GateJournal:
    """The file gate.sqlite. One thread writes at a time, and no reader holds it up."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / FILE
        self._lock = threading.Lock()
        try:
            self._database = open_database(self._path, APPLICATION_ID, MIGRATIONS)
            self._index_old_decisions()
        except sqlite3.Error as error:
            raise PicklineError(f"{self._path} cannot be opened: {error}. Check state_dir and the disk.") from error

    @contextmanager
    def writing(self) -> Iterator[JournalTables]:
        """One transaction. What it wrote is on the disk when the block ends."""
        with self._lock, self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield JournalTables(self._database)

    @contextmanager
    def reading(self) -> Iterator[JournalTables]:
        """The journal as it stands at one moment."""
        with closing(sqlite3.connect(f"{self._path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")
            yield JournalTables(database)

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _index_old_decisions(self) -> None:
        """The part of the migration that SQL cannot do. If it is cut short, the next start goes on with it."""
        indexed = 0
        while True:
            with self.writing() as tables:
                count = tables.index_more()
            if not count:
                break
            indexed += count
            log.info("Upgrading %s: %s tickets done", self._path, f"{indexed:,}")
        if not indexed:
            return
        repeated = JournalTables(self._database).repeated_tickets()
        if repeated:
            message = "Tickets that were judged twice, in different letter cases: %d, such as %s. Void one of each."
            log.warning(message, len(repeated), ", ".join(map(repr, repeated[:20])))


def _ticket(number: int, reading: str, answer: str) -> Ticket:
    return Ticket(number, json.loads(reading), _answer(answer))


def _answer(text: str) -> Fields:
    answer: Fields = json.loads(text)
    answer.setdefault("revision", 0)  # version 1 has none
    return answer


def _json(fields: Fields) -> str:
    return json.dumps(fields, ensure_ascii=False)


def _matches(search: str, ticket_id: str, truck: str) -> bool:
    plate = letters_and_digits(search)
    return folded(search) in folded(ticket_id) or (plate != "" and plate in letters_and_digits(truck))
