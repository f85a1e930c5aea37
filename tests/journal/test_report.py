import csv
import json
import os
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from pickline.journal.history import read_history
from tests.config.test_schema import EXAMPLE
from tests.journal.test_journal import story, write
from tests.support.peers import pickline

ZONE = "Asia/Kathmandu"
"""Its hours begin at a quarter past UTC's."""
ODD = '=1+1;=2 <b>"x'


@pytest.fixture
def report(tmp_path):
    (tmp_path / "line.toml").write_text(EXAMPLE)
    (tmp_path / "line1.state").mkdir()
    events = []
    for number, (day, hour, minute) in enumerate(
        [(1, 5, 59), (1, 6, 0), (1, 13, 59), (1, 23, 0), (2, 5, 0), (3, 0, 0)]
    ):
        unix_ms = round(datetime(2027, 3, day, hour, minute, tzinfo=ZoneInfo(ZONE)).timestamp() * 1000)
        told = story(number, ODD if number == 1 else "brick")
        told[0] |= {"mass_kg": 0.5} if number != 1 else {}
        told[-1] |= {"result": "skipped", "reason": "pickers busy"} if number == 2 else {}
        events += [event | {"unix_ms": unix_ms} for event in told]
    write(tmp_path / "line1.state", events)
    return lambda *options: pickline("report", "line.toml", *options, cwd=tmp_path, env=os.environ | {"TZ": ZONE})


@pytest.mark.parametrize(
    ("options", "periods"),
    [
        (["--shift", "early"], {"2027-03-01 06:00": 1, "2027-03-01 13:00": 1}),
        (["--shift", "night", "--by", "shift"], {"2027-03-01 night": 2}),
        (
            ["--to", "2027-03-02", "--by", "shift"],
            {"2027-02-28 night": 1, "2027-03-01 early": 2, "2027-03-01 night": 2},
        ),
        (["--to", "2027-03-31"], {"2027-03-01": 4, "2027-03-02": 1, "2027-03-03": 1}),
    ],
)
def test_pieces_fall_in_the_local_hour_shift_and_day(report, options, periods):
    history = json.loads(report("--from", "2027-03-01", *options, "--json").stdout)
    assert {each["label"]: each["pieces"] for each in history["periods"] if each["pieces"]} == periods
    assert len(history["periods"]) == {"early": 8, "2027-03-02": 4}.get(options[1], len(periods))


def test_a_day_sums_its_quarters_and_none_outside_the_range(tmp_path):
    start, events = datetime(2027, 1, 12, 10), []
    for number, minutes in enumerate([-15, 0, 1, 15, 600, 1440, 1500]):
        told = story(number)
        told[0] |= {"mass_kg": 0.5} if minutes != 15 else {}
        events += [event | {"unix_ms": round(start.timestamp() + 60 * minutes) * 1000} for event in told]
    write(tmp_path, events)
    history = read_history(str(tmp_path), start, start + timedelta(hours=25), "day", {})
    sums = [(s.pieces, s.unweighed, s.kg_by_material, s.value_recovered) for s in (*history.periods, history.total)]
    assert sums == [(4, 1, {"brick": 1.5}, 12), (1, 0, {"brick": 0.5}, 3), (5, 1, {"brick": 2}, 15)]


def test_a_materials_name_stays_text_in_the_page_and_in_a_spreadsheet(report, tmp_path):
    assert (
        report(
            "--from", "2027-03-01", "--shift", "early", "--by", "day", "--html", "r.html", "--csv", "r.csv"
        ).returncode
        == 0
    )
    assert ("<b>" in (page := (tmp_path / "r.html").read_text()), "&lt;b&gt;" in page) == (False, True)
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines())
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in (*row, *row.values()))
    wanted = {
        f"pieces: {ODD}": "1",
        "kg: brick": "0.5",
        "skipped: pickers busy": "1",
        "value recovered": "3.0",
        "value lost": "3.0",
    }
    assert wanted.items() <= row.items()


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--shift", "noon"], "early, late, night"), (["--from", "2027-03-02", "--to", "2027-02-01"], "before it begins")],
)
def test_a_wrong_range_is_named(report, options, cause):
    assert cause in report(*options).stderr
