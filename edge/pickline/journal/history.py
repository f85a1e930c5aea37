"""What a line did over a stretch of time, from the journal's sums for each quarter of an hour."""

import itertools
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Literal

from pickline.errors import PicklineError
from pickline.journal.schema import FILE, QUARTER_MS

Period = Literal["hour", "shift", "day"]
MOST_ALARMS, LONGEST_GAP = 200, 31 * 96


@dataclass(slots=True)
class Sums:
    label: str
    start: datetime
    pieces: int = 0
    unweighed: int = 0
    """Pieces of a material with no kg_per_m2."""
    value_recovered: float = 0
    value_lost: float = 0
    value_unconfirmed: float = 0
    by_material: Counter[str] = field(default_factory=Counter)
    kg_by_material: dict[str, float] = field(default_factory=dict)
    by_state: Counter[str] = field(default_factory=Counter)
    skipped: Counter[str] = field(default_factory=Counter)

    def add(self, material: str, state: str, reason: str, pieces: int, weighed: int, kg: float, value: float) -> None:
        self.pieces += pieces
        self.unweighed += pieces - weighed
        self.by_material[material] += pieces
        self.by_state[state] += pieces
        if weighed:
            self.kg_by_material[material] = self.kg_by_material.get(material, 0) + kg
        if state == "skipped":
            self.skipped[reason] += pieces
        if state == "picked":
            self.value_recovered += value
        elif state == "unconfirmed":
            self.value_unconfirmed += value
        else:
            self.value_lost += value


@dataclass(frozen=True, slots=True)
class PastAlarm:
    start: datetime
    seconds: int | None
    source: str
    message: str


@dataclass(frozen=True, slots=True)
class History:
    total: Sums
    end: datetime
    periods: list[Sums]
    """From the first with pieces to the last."""
    alarms: list[PastAlarm]
    """The latest first."""


def shift_at(moment: datetime, shifts: Mapping[str, time]) -> tuple[str, datetime, datetime]:
    """Its name, start and end, in local time."""
    days = (moment.date() + timedelta(offset) for offset in (-1, 0, 1))
    starts = sorted((datetime.combine(day, at), name) for day in days for name, at in shifts.items())
    index = max(index for index, (start, _) in enumerate(starts) if start <= moment)
    return starts[index][1], starts[index][0], starts[index + 1][0]


def read_history(state_dir: str, start: datetime, end: datetime, by: Period, shifts: Mapping[str, time]) -> History:
    start, end = max(start, datetime(1971, 1, 1)), min(end, datetime(9000, 1, 1))
    path, span = Path(state_dir, FILE), (round(start.timestamp() * 1000), round(end.timestamp() * 1000))
    total, periods, places = Sums("total", start), dict[datetime, Sums](), dict[int, Sums]()
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            query = "SELECT DISTINCT quarter FROM sums WHERE quarter >= ? AND quarter < ? ORDER BY quarter"
            for (quarter,) in database.execute(query, (span[0] // QUARTER_MS, -(-span[1] // QUARTER_MS))):
                # The periods in between are kept too, or a stoppage would not show.
                for each in range(max(next(reversed(places), quarter - 1) + 1, quarter - LONGEST_GAP), quarter + 1):
                    label, begins = _period(datetime.fromtimestamp(each * QUARTER_MS / 1000), by, shifts)
                    places[each] = periods.get(begins) or periods.setdefault(begins, Sums(label, begins))
            query = """SELECT material, state, reason, sum(pieces), sum(weighed), sum(mass_kg), sum(value) FROM sums
                WHERE quarter BETWEEN ? AND ? GROUP BY 1, 2, 3"""
            for _, run in itertools.groupby(places, lambda quarter: places[quarter].start):
                quarters = list(run)
                for row in database.execute(query, (quarters[0], quarters[-1])):
                    places[quarters[0]].add(*row)
                    total.add(*row)
            return History(total, end, list(periods.values()), list(_alarms(database, *span)))
    except sqlite3.Error as error:
        raise PicklineError(f"{path}: cannot read the journal: {error}.\nRun the line first, or use sudo.") from error


def _period(moment: datetime, by: Period, shifts: Mapping[str, time]) -> tuple[str, datetime]:
    if by == "shift":
        name, start, _ = shift_at(moment, shifts)
        return f"{start:%Y-%m-%d} {name}", start
    start = moment.replace(minute=0) if by == "hour" else moment.replace(hour=0, minute=0)
    return f"{start:%Y-%m-%d %H:%M}" if by == "hour" else f"{start:%Y-%m-%d}", start


def _alarms(database: sqlite3.Connection, start_ms: int, end_ms: int) -> Iterator[PastAlarm]:
    query = """SELECT unix_ms, (ended_unix_ms - unix_ms) / 1000, source, message FROM alarms
        WHERE unix_ms < ? AND coalesce(ended_unix_ms, ?) >= ? ORDER BY rowid DESC LIMIT ?"""
    for unix_ms, *rest in database.execute(query, (end_ms, end_ms, start_ms, MOST_ALARMS)):
        yield PastAlarm(datetime.fromtimestamp(unix_ms // 1000), *rest)
