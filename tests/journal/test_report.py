import csv
import random
import re
import time
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta
from datetime import time as time_of_day
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from pickline.errors import PicklineError
from pickline.events.requests import LoadMark
from pickline.journal.database import open_database
from pickline.journal.history import read_history
from pickline.journal.schema import APPLICATION_ID, FILE, MIGRATIONS, QUARTER_MS
from tests.config.test_schema import EXAMPLE
from tests.journal.stories import passing
from tests.journal.test_journal import story, write
from tests.support.commands import json_of, output_of

ZONE = "Asia/Kathmandu"
"""Its hours begin at a quarter past UTC's."""
ODD = '=1+1;=2 <b>"x'


@pytest.fixture
def set_zone():
    with pytest.MonkeyPatch.context() as patch:
        yield lambda zone: (patch.setenv("TZ", zone), time.tzset())
    time.tzset()


@pytest.fixture
def line(tmp_path, monkeypatch, set_zone):
    set_zone(ZONE)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.toml").write_text(EXAMPLE)
    (tmp_path / "line1.state").mkdir()
    events = []
    for number, (day, hour, minute) in enumerate(
        [(1, 5, 59), (1, 6, 0), (1, 13, 59), (1, 23, 0), (2, 5, 0), (3, 0, 0)]
    ):
        unix_ms = round(datetime(2026, 3, day, hour, minute, tzinfo=ZoneInfo(ZONE)).timestamp() * 1000)
        told = story(number, ODD if number == 1 else "brick")
        told[0] |= {"mass_kg": 0.5} if number != 1 else {}
        told[-1] |= {"result": "skipped", "reason": "pickers busy"} if number == 2 else {}
        events += [event | {"unix_ms": unix_ms} for event in told]
    write(tmp_path / "line1.state", events)
    return "line.toml"


@pytest.mark.parametrize(
    ("options", "rows", "periods"),
    [
        (["--shift", "early"], 8, {"2026-03-01 06:00": 1, "2026-03-01 13:00": 1}),
        (["--shift", "night", "--by", "shift"], 1, {"2026-03-01 night": 2}),
        (
            ["--to", "2026-03-03"],
            10,
            {"2026-02-28 night": 1, "2026-03-01 early": 2, "2026-03-01 night": 2, "2026-03-02 night": 1},
        ),
        (["--to", "2026-03-31"], 31, {"2026-03-01": 4, "2026-03-02": 1, "2026-03-03": 1}),
    ],
)
def test_pieces_fall_in_the_local_hour_shift_and_day_and_idle_periods_are_zeros(line, options, rows, periods):
    (history,) = json_of("report", line, "--from", "2026-03-01", *options)
    assert {each["label"]: each["pieces"] for each in history["periods"] if each["pieces"]} == periods
    assert len(history["periods"]) == rows


def test_the_title_gives_the_times_that_were_counted_and_cut_periods_are_marked(line):
    output_of("report", line, "--from", "2026-03-01T05:50", "--to", "2026-03-01T14:05", "--by", "shift", "--html", "r")
    page = Path("r").read_text()
    assert "<h1>line1: 2026-03-01 05:45 to 2026-03-01 14:15</h1>" in page
    assert re.findall(r"<td>(2026[^<]*)<td>(\d)<td>0.0%", page) == [
        ("2026-02-28 night (part)", "1"),
        ("2026-03-01 early", "2"),
        ("2026-03-01 late (part)", "0"),
    ]


@pytest.mark.parametrize(("day", "hours"), [(datetime(2026, 3, 29), 23), (datetime(2026, 10, 25), 25)])
def test_a_day_on_which_the_clocks_change_is_counted_once(tmp_path, set_zone, day, hours):
    set_zone("Europe/Berlin")
    first_ms = round(day.timestamp() * 1000)
    write(tmp_path, [event for n in range(-4, 110) for event in passing(n + 4, unix_ms=first_ms + n * QUARTER_MS)])
    for by in ("hour", "shift", "day"):
        history = read_history(
            str(tmp_path), day, day + timedelta(1), by, {"a": time_of_day(2, 30), "b": time_of_day(14)}
        )
        assert history.total.pieces == sum(period.pieces for period in history.periods) == 4 * hours


def test_any_range_counts_just_its_own_pieces_before_and_after_the_upgrade(tmp_path):
    rng = random.Random(0)
    start = datetime(2026, 1, 12)
    quarters = [rng.randrange(400) for _ in range(600)]
    first = round(start.timestamp() * 1000) // QUARTER_MS
    with closing(open_database(tmp_path / FILE, APPLICATION_ID, MIGRATIONS[:2])) as database, database:
        rows = [(first + quarter, count, count) for quarter, count in Counter(quarters[:300]).items()]
        database.executemany("INSERT INTO sums VALUES (?, 'brick', 'picked', '', ?, 0, 0, 3 * ?)", rows)

    def check(counted):
        for _ in range(40):
            low, high = sorted(rng.sample(range(400), 2))
            span = [start + timedelta(minutes=15 * each) for each in (low, high)]
            total = read_history(str(tmp_path), *span, "day", {}).total
            pieces = sum(low <= quarter < high for quarter in counted)
            assert (total.pieces, total.value_recovered) == (pieces, 3 * pieces)

    check(quarters[:300])
    write(tmp_path, [e for n, q in enumerate(quarters[300:]) for e in passing(n, unix_ms=(first + q) * QUARTER_MS)])
    check(quarters)


def test_a_materials_name_stays_text_in_the_page_and_in_a_spreadsheet(line):
    options = "--from", "2026-03-01", "--shift", "early", "--by", "day"
    output_of("report", line, *options, "--html", "r.html", "--csv", "r.csv")
    page = Path("r.html").read_text()
    assert ("<b>" in page, "&lt;b&gt;" in page) == (False, True)
    (row,) = csv.DictReader(Path("r.csv").read_text("utf-8-sig").splitlines())
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in (*row, *row.values()))
    wanted = {
        f"pieces: {ODD}": "1",
        "kg: brick": "0.5",
        "skipped: pickers busy": "1",
        "value recovered": "3.0",
        "value lost": "3.0",
        "partial": "1",
    }
    assert wanted.items() <= row.items()


def test_a_load_holds_the_pieces_between_its_marks_through_repeats_restarts_and_a_second_feeding(line):
    def mark(**fields):
        return [LoadMark(**fields).as_event("a test")]

    slow_start, *slow_end = passing(12, "unknown", "not_wanted", volume_mm3=5.0, a_later_field=[1, 2])
    state = Path("line1.state")
    write(state, passing(10) + mark(ticket=ODD) + passing(11) + mark(ticket=ODD.upper()))
    write(state, [slow_start, *mark(), *slow_end, *passing(13), *mark(ticket=ODD), *passing(14), *mark(end=True)])
    write(state, passing(15))
    (listed,) = json_of("report", line, "--loads")
    assert [(each["total"]["label"], each["total"]["pieces"]) for each in listed] == [(ODD, 1), ("#2", 1), (ODD, 2)]
    (load,) = json_of("report", line, "--load", ODD.upper(), "--csv", "r.csv", "--html", "r.html")
    assert (load["total"]["by_material"], load["total"]["unrecognised_share"]) == ({"brick": 2, "unknown": 1}, 1 / 3)
    assert Path("r.csv").read_text().splitlines()[1].startswith('"load =')
    assert "<b>" not in Path("r.html").read_text().lower()
    assert output_of("report", line, "--load", "#2") == "line1-load-2.html: 1 pieces\n"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shift", "noon"], "early, late, night"),
        (["--from", "2026-03-02", "--to", "2026-02-01"], "before it begins"),
        (["--load", "H9"], "no load H9"),
        (["--load", "H9", "--by", "day"], "its own times"),
    ],
)
def test_a_wrong_range_is_named(line, options, cause):
    with pytest.raises(PicklineError, match=cause):
        output_of("report", line, *options)
