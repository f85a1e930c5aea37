"""What a line did over a stretch of time, from the journal's sums."""

import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pickline.errors import PicklineError
from pickline.journal.audit import read_purity
from pickline.journal.database import reading, version_of
from pickline.journal.periods import (
    Period,
    PeriodKind,
    Shifts,
    periods_between,
    quarter_at,
    quarter_from,
    start_of_quarter,
    time_of,
    unix_ms_of,
)
from pickline.journal.purity import Purity
from pickline.journal.schema import BLOCK_QUARTERS, FILE, LOADS_VERSION
from pickline.journal.sums import SUM_COLUMNS, SumRow, Sums

EARLIEST = datetime(1971, 1, 1)
LATEST = datetime(9000, 1, 1)
MOST_ALARMS = 200
MOST_PERIODS = 30_000
MOST_IDLE_QUARTERS = 31 * 96
"""A report that begins longer than this before the journal does has no rows for the time before it."""


@dataclass(frozen=True, slots=True)
class PastAlarm:
    """An alarm in the journal. One that is still active has no `seconds`."""

    start: datetime
    seconds: int | None
    source: str
    message: str


@dataclass(frozen=True, slots=True)
class History:
    """A stretch of time from `total.start` to `end`. Those are the times that were counted."""

    total: Sums
    end: datetime
    by: PeriodKind
    periods: list[Sums]
    """The oldest first. Idle ones have zeros, and those still to come are left out."""
    alarms: list[PastAlarm]
    """The latest first, and MOST_ALARMS at most."""
    alarm_count: int
    purity: list[Purity]


def read_history(state_dir: str, start: datetime, end: datetime, by: PeriodKind, shifts: Shifts) -> History:
    """`start` and `end` are moved outward to whole quarters of an hour."""
    quarters = range(quarter_at(max(start, EARLIEST)), quarter_from(min(end, LATEST)))
    start = start_of_quarter(quarters.start)
    end = start_of_quarter(quarters.stop)
    total = Sums("total", start, partial=end > datetime.now())
    periods = []
    with reading(Path(state_dir, FILE)) as database:
        block_quarters = BLOCK_QUARTERS if version_of(database) >= LOADS_VERSION else ()
        for period in _periods_to_show(database, quarters, by, shifts):
            whole = range(quarter_at(period.start), quarter_at(period.end))
            counted = range(max(whole.start, quarters.start), min(whole.stop, quarters.stop))
            if not counted:  # the hour that the clocks skip in spring
                continue
            rows = _sum_rows(database, counted, block_quarters)
            sums = Sums(period.label, period.start, partial=counted != whole or period.end > datetime.now())
            sums.add(rows)
            total.add(rows)
            periods.append(sums)
        alarms, alarm_count = _alarms(database, unix_ms_of(start), unix_ms_of(end))
    purity = read_purity(state_dir, [(unix_ms_of(start), unix_ms_of(end))])
    return History(total, end, by, periods, alarms, alarm_count, purity)


def _periods_to_show(database: sqlite3.Connection, quarters: range, by: PeriodKind, shifts: Shifts) -> list[Period]:
    now = quarter_at(datetime.now())
    query = "SELECT quarter FROM sums WHERE quarter >= ? AND quarter < ? ORDER BY quarter"
    bounds = [quarters.start, quarters.stop]
    (first,) = database.execute(f"{query} LIMIT 1", bounds).fetchone() or [min(now, quarters.stop)]
    (last,) = database.execute(f"{query} DESC LIMIT 1", bounds).fetchone() or [now]
    start = first if first - quarters.start > MOST_IDLE_QUARTERS else quarters.start
    stop = min(quarters.stop, max(now, last) + 1)
    every_period = periods_between(start_of_quarter(start), start_of_quarter(stop), by, shifts)
    periods = list(itertools.islice(every_period, MOST_PERIODS + 1))
    if len(periods) > MOST_PERIODS:
        raise PicklineError(f"That is over {MOST_PERIODS:,} rows, one for each {by}. Choose a shorter time.")
    return periods


def _sum_rows(database: sqlite3.Connection, quarters: range, block_quarters: Sequence[int]) -> list[SumRow]:
    columns = "material, state, reason, pieces, weighed, mass_kg, value"
    selects = []
    bounds = []
    for length, part in _in_blocks(quarters, block_quarters):
        table = "sums WHERE" if length == 1 else f"block_sums WHERE quarters = {length} AND"
        selects.append(f"SELECT {columns} FROM {table} quarter >= ? AND quarter < ?")
        bounds += [part.start, part.stop]
    query = f"SELECT {SUM_COLUMNS} FROM ({' UNION ALL '.join(selects)}) GROUP BY 1, 2, 3"
    return database.execute(query, bounds).fetchall()


def _in_blocks(quarters: range, lengths: Sequence[int]) -> Iterator[tuple[int, range]]:
    """Cuts a range into runs of whole blocks, the longest that fit. Gives each run with its blocks' length."""
    if not quarters:
        return
    if not lengths:
        yield 1, quarters
        return
    length, *shorter = lengths
    middle = range(-(-quarters.start // length) * length, quarters.stop // length * length)
    if not middle:
        yield from _in_blocks(quarters, shorter)
        return
    yield from _in_blocks(range(quarters.start, middle.start), shorter)
    yield length, middle
    yield from _in_blocks(range(middle.stop, quarters.stop), shorter)


def _alarms(database: sqlite3.Connection, start_ms: int, end_ms: int) -> tuple[list[PastAlarm], int]:
    """The latest, and the number of all."""
    within = "FROM alarms WHERE unix_ms < :end AND coalesce(ended_unix_ms, :end) >= :start"
    span = {"start": start_ms, "end": end_ms}
    query = f"""SELECT unix_ms, (ended_unix_ms - unix_ms) / 1000, source, message {within}
        ORDER BY rowid DESC LIMIT {MOST_ALARMS}"""
    latest = [PastAlarm(time_of(unix_ms), *rest) for unix_ms, *rest in database.execute(query, span)]
    (count,) = database.execute(f"SELECT count(*) {within}", span).fetchone()
    return latest, count
