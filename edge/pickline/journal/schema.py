"""The journal's tables. docs/journal.md describes them."""

import sqlite3
from pathlib import Path

from pickline.journal.database import open_database

FILE = "journal.sqlite"
QUARTER_MS = 900_000
BLOCK_QUARTERS = 16, 4
"""The lengths of the blocks in `block_sums`, the longest first."""
LOADS_VERSION = 3
"""The first with loads and `block_sums`."""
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
    """
    ALTER TABLE pieces ADD COLUMN height_source TEXT;
    ALTER TABLE pieces ADD COLUMN grasp_height_mm REAL;
    ALTER TABLE pieces ADD COLUMN volume_mm3 REAL;
    ALTER TABLE switches ADD COLUMN bins TEXT;
    CREATE INDEX switches_by_time ON switches (unix_ms);

    CREATE TABLE loads (
        number INTEGER PRIMARY KEY AUTOINCREMENT, unix_ms INTEGER NOT NULL, ended_unix_ms INTEGER,
        ticket TEXT, folded_ticket TEXT, note TEXT, by TEXT NOT NULL, first_piece INTEGER NOT NULL, last_piece INTEGER
    );
    CREATE INDEX loads_open ON loads (number) WHERE ended_unix_ms IS NULL;
    CREATE INDEX loads_by_ticket ON loads (folded_ticket);
    ALTER TABLE pieces ADD COLUMN load INTEGER;
    CREATE TABLE load_sums (
        load INTEGER NOT NULL REFERENCES loads ON DELETE CASCADE,
        material TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
        pieces INTEGER NOT NULL, weighed INTEGER NOT NULL, mass_kg REAL NOT NULL, value REAL NOT NULL,
        PRIMARY KEY (load, material, state, reason)
    ) WITHOUT ROWID;
    CREATE TRIGGER summing_loads AFTER UPDATE OF state ON pieces WHEN old.state IS NULL BEGIN
        INSERT INTO load_sums SELECT
            number, new.material, new.state, coalesce(new.reason, ''),
            1, new.mass_kg IS NOT NULL, coalesce(new.mass_kg, 0), coalesce(new.value, 0)
        FROM loads WHERE number = new.load
        ON CONFLICT DO UPDATE SET pieces = pieces + 1,
            weighed = weighed + excluded.weighed, mass_kg = mass_kg + excluded.mass_kg, value = value + excluded.value;
    END;

    CREATE VIEW block_lengths (quarters) AS VALUES (4), (16);
    CREATE TABLE block_sums (
        quarters INTEGER NOT NULL, quarter INTEGER NOT NULL,
        material TEXT NOT NULL, state TEXT NOT NULL, reason TEXT NOT NULL,
        pieces INTEGER NOT NULL, weighed INTEGER NOT NULL, mass_kg REAL NOT NULL, value REAL NOT NULL,
        PRIMARY KEY (quarters, quarter, material, state, reason)
    ) WITHOUT ROWID;
    INSERT INTO block_sums SELECT
        quarters, quarter - quarter % quarters, material, state, reason,
        sum(pieces), sum(weighed), sum(mass_kg), sum(value)
    FROM sums, block_lengths GROUP BY 1, 2, 3, 4, 5;
    CREATE TRIGGER summing_new_quarters AFTER INSERT ON sums BEGIN
        INSERT INTO block_sums SELECT
            quarters, new.quarter - new.quarter % quarters, new.material, new.state, new.reason,
            new.pieces, new.weighed, new.mass_kg, new.value
        FROM block_lengths WHERE true
        ON CONFLICT DO UPDATE SET pieces = pieces + excluded.pieces,
            weighed = weighed + excluded.weighed, mass_kg = mass_kg + excluded.mass_kg, value = value + excluded.value;
    END;
    CREATE TRIGGER summing_quarters AFTER UPDATE ON sums BEGIN
        INSERT INTO block_sums SELECT
            quarters, new.quarter - new.quarter % quarters, new.material, new.state, new.reason,
            new.pieces - old.pieces, new.weighed - old.weighed, new.mass_kg - old.mass_kg, new.value - old.value
        FROM block_lengths WHERE true
        ON CONFLICT DO UPDATE SET pieces = pieces + excluded.pieces,
            weighed = weighed + excluded.weighed, mass_kg = mass_kg + excluded.mass_kg, value = value + excluded.value;
    END;
    """,
)
"""The one at index n takes a journal from version n to the next. None is ever changed."""


def open_journal(path: Path) -> sqlite3.Connection:
    return open_database(path, APPLICATION_ID, MIGRATIONS)
