"""Loads and batches: the pieces between two marks, such as those of one truck."""

import random
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pickline.errors import PicklineError
from pickline.journal.audit import read_purity
from pickline.journal.database import reading, version_of
from pickline.journal.periods import time_of
from pickline.journal.pictures import read_pictures
from pickline.journal.purity import Purity
from pickline.journal.schema import FILE, LOADS_VERSION
from pickline.journal.sums import SUM_COLUMNS, Sums
from pickline.tables import folded

PICTURES_PER_MATERIAL = 24
FOR_EVER_MS = 2**62


@dataclass(frozen=True, slots=True)
class MarkedLoad:
    """One load or batch in the journal. The open one has no `end`."""

    number: int
    ticket: str | None
    note: str | None
    by: str
    start: datetime
    end: datetime | None
    total: Sums


@dataclass(frozen=True, slots=True)
class LoadSummary:
    """All the loads under one ticket, or one load that has none."""

    total: Sums
    """Its label is the ticket, or else the load's number after a #."""
    parts: list[MarkedLoad]
    """The oldest first. There are several if other loads were fed in between."""
    purity: list[Purity]


def latest_loads(state_dir: str, count: int, search: str = "") -> list[MarkedLoad]:
    """The latest first. With `search`, only those whose ticket or note holds that text."""
    condition = "instr(coalesce(folded_ticket, ''), :text) OR instr(folded(coalesce(note, '')), :text)"
    with reading(Path(state_dir, FILE)) as database:
        if version_of(database) < LOADS_VERSION:
            return []
        database.create_function("folded", 1, folded)
        query = f"SELECT number FROM loads WHERE {condition} ORDER BY number DESC LIMIT :count"
        rows = database.execute(query, {"text": folded(search), "count": count}).fetchall()
        return [_load(database, number) for (number,) in rows]


def load_numbered(state_dir: str, number: int) -> MarkedLoad | None:
    with reading(Path(state_dir, FILE)) as database:
        found = database.execute("SELECT 1 FROM loads WHERE number = ?", [number]).fetchone()
        return _load(database, number) if found else None


def read_load(state_dir: str, name: str) -> LoadSummary:
    """`name` is a ticket in any letter case, or a load's number after a #."""
    with reading(Path(state_dir, FILE)) as database:
        numbers = _numbers_of(database, name) if version_of(database) >= LOADS_VERSION else []
        if not numbers:
            raise PicklineError(f"The journal has no load {name}. Give its ticket, or its number as in #12.")
        parts = [_load(database, number) for number in numbers]
        total = Sums(parts[0].total.label, parts[0].start, partial=parts[-1].end is None)
        spans_ms = []
        for number in numbers:
            _add_sums(database, total, number)
            query = "SELECT unix_ms, coalesce(ended_unix_ms, ?) FROM loads WHERE number = ?"
            spans_ms.append(database.execute(query, [FOR_EVER_MS, number]).fetchone())
    return LoadSummary(total, parts, read_purity(state_dir, spans_ms))


def pictures_of(state_dir: str, load: LoadSummary) -> dict[str, list[bytes]]:
    """JPEGs of pieces drawn at random, by material. The same load gives the same draw."""
    query = """SELECT material, id FROM loads JOIN pieces
        ON pieces.number BETWEEN first_piece AND coalesce(last_piece, 1 << 62) WHERE loads.number = ?"""
    ids = defaultdict(list)
    with reading(Path(state_dir, FILE)) as database:
        for part in load.parts:
            for material, piece_id in database.execute(query, [part.number]):
                ids[material].append(piece_id)
    rng = random.Random(load.parts[0].number)
    pictures = {}
    for material, _ in load.total.by_material.most_common():
        rng.shuffle(ids[material])
        pictures[material] = read_pictures(state_dir, ids[material], PICTURES_PER_MATERIAL)
    return pictures


def _numbers_of(database: sqlite3.Connection, name: str) -> Sequence[int]:
    query = "SELECT number FROM loads WHERE folded_ticket = ? ORDER BY number"
    rows = database.execute(query, [folded(name)]).fetchall()
    if not rows:
        rows = database.execute("SELECT number FROM loads WHERE '#' || number = ?", [name.strip()]).fetchall()
    return [number for (number,) in rows]


def _load(database: sqlite3.Connection, number: int) -> MarkedLoad:
    query = "SELECT ticket, note, by, unix_ms, ended_unix_ms FROM loads WHERE number = ?"
    ticket, note, by, start_ms, end_ms = database.execute(query, [number]).fetchone()
    end = None if end_ms is None else time_of(end_ms)
    total = Sums(ticket or f"#{number}", time_of(start_ms), partial=end is None)
    _add_sums(database, total, number)
    return MarkedLoad(number, ticket, note, by, total.start, end, total)


def _add_sums(database: sqlite3.Connection, sums: Sums, number: int) -> None:
    sums.add(database.execute(f"SELECT {SUM_COLUMNS} FROM load_sums WHERE load = ? GROUP BY 1, 2, 3", [number]))
