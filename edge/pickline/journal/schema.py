"""The journal's tables. docs/journal.md describes them."""

import sqlite3
from pathlib import Path

from pickline.journal.database import open_database

FILE = "journal.sqlite"
QUARTER_MS = 900_000
APPLICATION_ID = int.from_bytes(b"pick", "big")
MIGRATIONS = (
    """
    CREATE TABLE runs (run_id TEXT NOT NULL UNIQUE, unix_ms INTEGER NOT NULL, after TEXT);
    CREATE TABLE models (unix_ms INTEGER NOT NULL, model TEXT NOT NULL);
    CREATE TABLE pieces (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, unix_ms INTEGER NOT NULL,
        material TEXT NOT NULL, score REAL NOT NULL, belt_mm REAL NOT NULL, y_mm REAL NOT NULL,
        length_mm REAL NOT NULL, width_mm REAL NOT NULL, height_mm REAL, area_mm2 REAL NOT NULL, mass_kg REAL,
        state TEXT, reason TEXT, picker TEXT, value REAL
    );
    CREATE INDEX pieces_under_way ON pieces (number) WHERE state IS NULL;
    CREATE TABLE commands (
        piece INTEGER NOT NULL REFERENCES pieces ON DELETE CASCADE, revision INTEGER NOT NULL,
        unix_ms INTEGER NOT NULL, kind TEXT NOT NULL, picker TEXT NOT NULL,
        bin INTEGER, x_mm REAL, y_mm REAL, due_unix_ms INTEGER, count INTEGER, reason TEXT, result TEXT,
        PRIMARY KEY (piece, revision)
    ) WITHOUT ROWID;
    CREATE TABLE sums (
        quarter INTEGER NOT NULL, material TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
        pieces INTEGER NOT NULL, weighed INTEGER NOT NULL, mass_kg REAL NOT NULL, value REAL NOT NULL,
        PRIMARY KEY (quarter, material, state, reason)
    ) WITHOUT ROWID;
    CREATE TRIGGER summing AFTER UPDATE OF state ON pieces WHEN old.state IS NULL BEGIN
        INSERT INTO sums VALUES (
            new.unix_ms / 900000, new.material, new.state, coalesce(new.reason, ''),
            1, new.mass_kg IS NOT NULL, coalesce(new.mass_kg, 0), coalesce(new.value, 0)
        ) ON CONFLICT (quarter, material, state, reason) DO UPDATE SET pieces = pieces + 1,
            weighed = weighed + excluded.weighed, mass_kg = mass_kg + excluded.mass_kg, value = value + excluded.value;
    END;
    CREATE TABLE alarms (unix_ms INTEGER NOT NULL, source TEXT NOT NULL, message TEXT NOT NULL, ended_unix_ms INTEGER);
    CREATE INDEX alarms_active ON alarms (source) WHERE ended_unix_ms IS NULL;
    CREATE TABLE switches (unix_ms INTEGER NOT NULL, armed INTEGER NOT NULL, recipe TEXT NOT NULL, by TEXT NOT NULL);
    """,
    "ALTER TABLE pieces ADD COLUMN detected_as TEXT;",
)
"""The one at index n takes a journal from version n to the next. None is ever changed."""


def open_journal(path: Path) -> sqlite3.Connection:
    return open_database(path, APPLICATION_ID, MIGRATIONS)
