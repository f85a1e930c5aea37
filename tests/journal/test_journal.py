import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pickline.errors import PicklineError
from pickline.journal.journal import Journal
from pickline.journal.schema import FILE, MIGRATIONS, open_journal
from tests.support.peers import eventually


def story(number, material="brick"):
    sizes = dict.fromkeys(("score", "belt_mm", "y_mm", "length_mm", "width_mm", "area_mm2"), 1.0)
    events = [
        {"event": "piece", "material": material, **sizes},
        {"event": "pick", "revision": 0, "picker": "arm1", "bin": 1},
        {"event": "returned", "picker": "arm1", "result": "late"},
        {"event": "pick", "revision": 1, "picker": "arm2", "bin": 1},
        {"event": "outcome", "picker": "arm2", "result": "picked", "value": 3},
    ]
    return [event | {"id": f"0123456789ab-{number}", "unix_ms": number} for event in events]


def write(folder, events, max_mb=100):
    with closing(Journal(folder, max_mb)) as journal:
        for event in events:
            journal(event)
    assert journal.problem is None


def rows(folder, query):
    with closing(sqlite3.connect(folder / FILE)) as database:
        return database.execute(query).fetchall()


def test_a_piece_that_went_to_two_pickers_and_whose_name_is_sql(tmp_path):
    write(tmp_path, story(1, "'); DROP TABLE pieces; --"))
    assert rows(tmp_path, "SELECT material, state, picker, value FROM pieces") == [
        ("'); DROP TABLE pieces; --", "picked", "arm2", 3)
    ]
    assert rows(tmp_path, "SELECT picker, result FROM commands") == [("arm1", "late"), ("arm2", "picked")]


def test_the_oldest_pieces_go_when_the_limit_is_reached(tmp_path):
    for first in (0, 8000):
        write(tmp_path, [event for number in range(first, first + 8000) for event in story(number)], max_mb=1)
    ((oldest, newest, count),) = rows(tmp_path, "SELECT min(unix_ms), max(unix_ms), count(*) FROM pieces")
    assert (newest, count) == (15_999, newest - oldest + 1)
    assert count > 2000
    assert rows(tmp_path, "SELECT count(*) FROM commands") == [(2 * count,)]
    assert (tmp_path / FILE).stat().st_size < 2.5e6


@pytest.mark.parametrize("delete", [shutil.rmtree, lambda folder: (folder / FILE).unlink()])
def test_a_journal_that_is_deleted_under_a_running_line_is_written_again_whole(tmp_path, delete):
    with closing(Journal(tmp_path, 100)) as journal:
        for event in story(1):
            journal(event)
        eventually(lambda: rows(tmp_path, "SELECT state FROM pieces") == [("picked",)])
        delete(tmp_path)
        for event in story(2):
            journal(event)
    assert journal.problem is None
    assert rows(tmp_path, "SELECT unix_ms, state FROM pieces") == [(1, "picked"), (2, "picked")]
    assert rows(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    assert rows(tmp_path, "PRAGMA auto_vacuum") == [(2,)]


def test_a_journal_of_version_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as database:
        database.executescript(Path(__file__).with_name("version-1.sql").read_text())
    write(tmp_path, story(2))
    assert rows(tmp_path, "SELECT state, count(*) FROM pieces GROUP BY state") == [("picked", 2)]
    assert rows(tmp_path, "PRAGMA user_version") == [(len(MIGRATIONS),)]


@pytest.mark.parametrize(
    ("script", "cause"),
    [("CREATE TABLE t (x)", "another program's"), ("PRAGMA user_version = 99", "newer pickline"), (None, "damaged")],
)
def test_a_file_that_is_not_ours_is_refused_and_left_as_it_is(tmp_path, script, cause):
    rows(tmp_path, script) if script else (tmp_path / FILE).write_bytes(b"a spreadsheet" * 100)
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(PicklineError, match=cause):
        Journal(tmp_path, 100)
    assert (tmp_path / FILE).read_bytes() == before


def test_opening_a_file_that_is_up_to_date_writes_nothing(tmp_path):
    with closing(open_journal(tmp_path / FILE)) as first:
        before = first.execute("PRAGMA data_version").fetchone()
        open_journal(tmp_path / FILE).close()
        assert first.execute("PRAGMA data_version").fetchone() == before
        assert first.execute("PRAGMA auto_vacuum").fetchone() == (2,), "a new file is made able to shrink"


def test_a_loads_mark_does_not_wait_for_the_next_commit(tmp_path, monkeypatch):
    monkeypatch.setattr("pickline.journal.journal.COMMIT_EVERY_S", 3600)
    with closing(Journal(tmp_path, 100)) as journal:
        journal({"event": "load", "unix_ms": 1, "ticket": "H1", "by": "console"})
        assert eventually(lambda: rows(tmp_path, "SELECT ticket FROM loads")) == [("H1",)]
