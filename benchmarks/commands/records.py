"""A line's state folder, filled with simulated records."""

import random
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2

from benchmarks.report import fill_journal
from pickline.console.collector import SMALL_QUALITY, SMALL_SIZE
from pickline.console.review import Doubt, Review
from pickline.geometry import bounds, cut_close_up
from pickline.journal import audit, pictures, schema
from pickline.journal.database import open_database
from pickline.vision.examples import CLOSE_UP_SIZE, TaughtPiece
from pickline_bridge.messages import unix_ms
from tests.support.drawn import drawn_photo

SHIFT_MS = 8 * 3_600_000
LOADS_A_DAY = 30
ANSWERS_AN_AUDIT = 90
LAST_TICKET = "T0"
"""Of the load that holds all the pieces of the last eight hours."""

_NUMBERS = "WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT :count)"
_LOADS = f"""{_NUMBERS} INSERT INTO loads SELECT
    n + 1, :end_ms - (:count - n) * :step_ms, :end_ms - (:count - n - 1) * :step_ms,
    'T' || (:count - n), 't' || (:count - n), 'From site ' || (n % 97), 'console', 0, -1 FROM numbers"""
_LOAD_SUMS = """INSERT INTO load_sums SELECT number, material, state, reason, pieces, weighed, mass_kg, value
    FROM loads, sums WHERE quarter = (SELECT min(quarter) FROM sums)"""
_LAST_LOAD = "INSERT INTO loads VALUES (NULL, :start_ms, :end_ms, :ticket, lower(:ticket), NULL, 'console', 1, :count)"
_PIECES = f"""{_NUMBERS} INSERT INTO pieces
    (number, id, unix_ms, material, score, belt_mm, y_mm, length_mm, width_mm, area_mm2, state)
    SELECT n + 1, printf('0123456789ab-%d', n), :start_ms + n * {SHIFT_MS} / :count, 'material ' || (n % 10),
    0.9, n * 80, 200, 90, 60, 4000, iif(n % 3, 'picked', 'not_wanted') FROM numbers"""
_COMMANDS = """INSERT INTO commands (piece, revision, unix_ms, kind, picker, bin, result)
    SELECT number, 0, unix_ms, 'pick', 'arm1', 1 + number % 2, 'picked' FROM pieces WHERE state = 'picked'"""
_LAST_LOAD_SUMS = """INSERT INTO load_sums
    SELECT (SELECT max(number) FROM loads), material, state, '', count(*), 0, 0, 0
    FROM pieces GROUP BY material, state"""
_PICTURES = f"{_NUMBERS} INSERT INTO pictures SELECT n + 1, printf('0123456789ab-%d', n), :jpeg FROM numbers"
_AUDITS = f"""{_NUMBERS} INSERT INTO audits
    SELECT n + 1, :end_ms - (:count - n) * {SHIFT_MS}, :end_ms - (:count - n - 1) * {SHIFT_MS} FROM numbers"""
_SAMPLES = f"""{_NUMBERS} INSERT INTO samples SELECT NULL, number, number || '-' || n, start_unix_ms + 1 + n * 1000,
    'material ' || (n % 10), nullif(n % 3, 0), 10000, NULL, NULL, 'material ' || (n % 11), n % 7 > 0
    FROM audits, numbers"""


@dataclass(frozen=True, slots=True)
class Records:
    """How much a line has recorded, up to now."""

    days: int
    """Of sums, loads and audits."""
    pieces: int
    """Of the last eight hours, each with its picture."""
    doubts: int

    def write(self, state_dir: Path) -> None:
        now_ms = int(unix_ms())
        fill_journal(state_dir, self.pieces * 3 * self.days, self.days, until_now=True)
        self._write_loads_and_pieces(state_dir, now_ms)
        self._write_pictures(state_dir)
        self._write_audits(state_dir, now_ms)
        self._write_doubts(state_dir, now_ms)

    def _write_loads_and_pieces(self, state_dir: Path, now_ms: int) -> None:
        earlier = {
            "count": self.days * LOADS_A_DAY,
            "end_ms": now_ms - SHIFT_MS,
            "step_ms": 3 * SHIFT_MS // LOADS_A_DAY,
        }
        latest = {"count": self.pieces, "start_ms": now_ms - SHIFT_MS, "end_ms": now_ms, "ticket": LAST_TICKET}
        with closing(schema.open_journal(state_dir / schema.FILE)) as journal, journal:
            for statement in (_LOADS, _LOAD_SUMS):
                journal.execute(statement, earlier)
            for statement in (_LAST_LOAD, _PIECES, _COMMANDS, _LAST_LOAD_SUMS):
                journal.execute(statement, latest)

    def _write_pictures(self, state_dir: Path) -> None:
        image, pieces = drawn_photo(0)
        close_up = cut_close_up(image, bounds(pieces[0][1]).tolist(), SMALL_SIZE)
        jpeg = cv2.imencode(".jpg", close_up, [cv2.IMWRITE_JPEG_QUALITY, SMALL_QUALITY])[1].tobytes()
        path = state_dir / pictures.FILE
        database = open_database(path, pictures.APPLICATION_ID, pictures.MIGRATIONS, page_bytes=1024, wal=False)
        with closing(database), database:
            database.execute(_PICTURES, {"count": self.pieces, "jpeg": jpeg})

    def _write_audits(self, state_dir: Path, now_ms: int) -> None:
        database = open_database(state_dir / audit.FILE, audit.APPLICATION_ID, audit.MIGRATIONS, wal=False)
        with closing(database), database:
            database.execute(_AUDITS, {"count": 3 * self.days, "end_ms": now_ms - SHIFT_MS})
            database.execute(_SAMPLES, {"count": ANSWERS_AN_AUDIT})

    def _write_doubts(self, state_dir: Path, now_ms: int) -> None:
        close_ups = []
        for seed in range(10):
            image, pieces = drawn_photo(seed)
            close_ups += [cut_close_up(image, bounds(outline).tolist(), CLOSE_UP_SIZE) for _, outline in pieces]
        jpegs = TaughtPiece.of("unknown", close_ups).pictures
        rng = random.Random(0)
        with Review(str(state_dir)).opened() as records:
            for number in range(self.doubts):
                jpeg = jpegs[number % len(jpegs)]
                seen_ms = now_ms - 1000 * (self.doubts - number)
                records.insert(Doubt(f"doubt-{number}", seen_ms, "unknown", rng.random(), jpeg, jpeg, [], 640))


SMALL = Records(days=1, pieces=3000, doubts=20)
LARGE = Records(days=310, pieces=300_000, doubts=5000)
"""Ten times a month's records, and a shift of ten pieces a second."""
