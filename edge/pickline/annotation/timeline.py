"""What a line saw and when. It is kept in a temporary file, so that a long run needs no more memory."""

import pickle
import sqlite3
from collections.abc import Iterator, Sequence

from pickline.annotation.passage import Passage

SCHEMA = """
CREATE TABLE travel (time_s REAL PRIMARY KEY, travel_mm REAL);
CREATE TABLE alarms (time_s REAL PRIMARY KEY, messages TEXT);
CREATE TABLE reports (time_s REAL, material TEXT);
CREATE TABLE passages (first_s REAL, passage BLOB);
"""


class Timeline:
    """Times are capture times, as the line has them. One thread at a time may use it."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(SCHEMA)

    def add_travel(self, time_s: float, travel_mm: float) -> None:
        self._database.execute("INSERT OR REPLACE INTO travel VALUES (?, ?)", (time_s, travel_mm))

    def add_alarms(self, time_s: float, messages: Sequence[str]) -> None:
        """Those that are active from this time on."""
        self._database.execute("INSERT OR REPLACE INTO alarms VALUES (?, ?)", (time_s, "\0".join(messages)))

    def add_report(self, time_s: float, material: str) -> None:
        self._database.execute("INSERT INTO reports VALUES (?, ?)", (time_s, material))

    def add_passage(self, passage: Passage) -> None:
        self._database.execute("INSERT INTO passages VALUES (?, ?)", (passage.times_s[0], pickle.dumps(passage)))

    def travel_at(self, time_s: float) -> float:
        """Interpolated between the readings."""
        before = self._first("SELECT * FROM travel WHERE time_s <= ? ORDER BY time_s DESC LIMIT 1", time_s)
        after = self._first("SELECT * FROM travel WHERE time_s > ? ORDER BY time_s LIMIT 1", time_s)
        if not (before and after):
            return (before or after or (0, 0))[1]
        share = (time_s - before[0]) / (after[0] - before[0])
        return before[1] + share * (after[1] - before[1])

    def alarms_at(self, time_s: float) -> list[str]:
        query = "SELECT messages FROM alarms WHERE time_s <= ? ORDER BY time_s DESC LIMIT 1"
        latest = self._database.execute(query, (time_s,)).fetchone()
        return latest[0].split("\0") if latest and latest[0] else []

    def reports(self) -> Iterator[tuple[float, str]]:
        """When each piece was reported, and its material."""
        return self._database.execute("SELECT * FROM reports ORDER BY rowid")

    def passages(self) -> Iterator[Passage]:
        """In the order of their first looks."""
        rows = self._database.execute("SELECT passage FROM passages ORDER BY first_s")
        return (pickle.loads(passage) for (passage,) in rows)

    def close(self) -> None:
        self._database.close()

    def _first(self, query: str, time_s: float) -> tuple[float, float] | None:
        row: tuple[float, float] | None = self._database.execute(query, (time_s,)).fetchone()
        return row
