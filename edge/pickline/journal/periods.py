"""Hours, shifts and days in local time, and the quarters of an hour in which the journal counts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Literal

from pickline.errors import PicklineError
from pickline.journal.schema import QUARTER_MS

PeriodKind = Literal["hour", "shift", "day"]
Shifts = Mapping[str, time]
"""The start of each shift, by its name."""


@dataclass(frozen=True, slots=True)
class Period:
    """One hour, shift or day."""

    label: str
    start: datetime
    end: datetime


def period_at(moment: datetime, kind: PeriodKind, shifts: Shifts) -> Period:
    if kind == "shift":
        return shift_at(moment, shifts)
    start = moment.replace(minute=0, second=0, microsecond=0, fold=0)
    if kind == "hour":
        return Period(f"{start:%Y-%m-%d %H:%M}", start, start + timedelta(hours=1))
    start = start.replace(hour=0)
    return Period(f"{start:%Y-%m-%d}", start, start + timedelta(days=1))


def periods_between(start: datetime, end: datetime, kind: PeriodKind, shifts: Shifts) -> Iterator[Period]:
    """The first may begin before `start`, and the last may end after `end`."""
    while start < end:
        period = period_at(start, kind, shifts)
        yield period
        start = period.end


def shift_at(moment: datetime, shifts: Shifts) -> Period:
    days = [moment.date() + timedelta(offset) for offset in (-1, 0, 1)]
    starts = sorted((datetime.combine(day, at), name) for day in days for name, at in shifts.items())
    start, name = max(each for each in starts if each[0] <= moment)
    end = min(later for later, _ in starts if later > moment)
    return Period(f"{start:%Y-%m-%d} {name}", start, end)


def named_shift(name: str, day: datetime | None, shifts: Shifts) -> Period:
    """The shift of this name that begins on that day, or with no day the latest that has begun."""
    if name not in shifts:
        raise PicklineError(f"This line has no shift named {name}. Its shifts are {', '.join(shifts)}.")
    start = datetime.combine(day or datetime.now(), shifts[name])
    if day is None and start > datetime.now():
        start -= timedelta(days=1)
    return shift_at(start, shifts)


def last_whole_shift(shifts: Shifts) -> Period:
    return shift_at(shift_at(datetime.now(), shifts).start - timedelta(minutes=1), shifts)


def usual_kind(start: datetime, end: datetime) -> PeriodKind:
    """The kind that gives a report of this length a readable number of rows."""
    if end - start <= timedelta(days=2):
        return "hour"
    return "shift" if end - start <= timedelta(days=14) else "day"


def unix_ms_of(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def time_of(unix_ms: int) -> datetime:
    """To the second."""
    return datetime.fromtimestamp(unix_ms // 1000)


def quarter_at(moment: datetime) -> int:
    """The number, since 1970, of the quarter of an hour that holds this moment."""
    return unix_ms_of(moment) // QUARTER_MS


def quarter_from(moment: datetime) -> int:
    """The first quarter that begins at this moment or later."""
    return -(-unix_ms_of(moment) // QUARTER_MS)


def start_of_quarter(quarter: int) -> datetime:
    return time_of(quarter * QUARTER_MS)
