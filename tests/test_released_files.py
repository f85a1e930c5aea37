"""What users stored with the released commit opens whole. tests/released/make.py made the files with that commit."""

import io
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from pickline.config.effective import effective_config
from pickline.config.operator_state import OperatorState
from pickline.console.review import Review
from pickline.console.review_export import export_corrections
from pickline.console.review_folder import adopt_review_folder
from pickline.gate.config import GateConfig
from pickline.gate.journal import GateJournal
from pickline.gate.photo import Taxonomy
from pickline.gate.readings import TicketChange, Weighing
from pickline.gate.tickets import Tickets
from pickline.journal.schema import open_journal
from pickline.survey.survey import MachineFinder, survey
from pickline.twin.truth import Truth
from tests.support.commands import json_of, output_of
from tests.survey.flights import find_red

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Changes to a copy of one of the released folders, since opening a file may migrate it."""
    return lambda name: monkeypatch.chdir(shutil.copytree(RELEASED / name, tmp_path / name))


def stored(name):
    return json.loads(Path(name).read_text())


def assert_holds(now, released):
    """Every released field has its released value. There may be new fields."""
    if isinstance(released, dict):
        for name, value in released.items():
            assert_holds(now[name], value)
    elif isinstance(released, list):
        for each, value in zip(now, released, strict=True):
            assert_holds(each, value)
    else:
        assert now == pytest.approx(released, abs=1e-6)


def tables_of(database):
    database.row_factory = sqlite3.Row
    names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    return {name: [dict(row) for row in database.execute(f"SELECT * FROM {name}")] for name in names}


def test_a_config(enter):
    enter("line")
    config = effective_config(Path("line.toml"))
    (picker,) = config.picker
    assert (config.name, config.state_dir) == ("twin", str(Path("state").resolve()))
    assert (config.belt.width_mm, config.belt.speed_mm_s, config.camera.latency_ms) == (512, 400, 40)
    assert (picker.name, picker.reach_mm, picker.cycle_s) == ("arm1", (900, 1500), 0.75)
    assert [rule.bin for rule in config.all_recipes["default"].values()] == [1, 2]
    assert config.all_recipes["clean-concrete"]["concrete"].keep
    assert config.materials["tile"].max_share == 0.5


def test_the_switches(enter):
    enter("line")
    with closing(OperatorState("state")) as state:
        assert state.read().held_by == "the user operator"
    assert output_of("recipe", "line.toml").splitlines() == ["  default", "* clean-concrete"]


def test_a_journal_keeps_every_row(enter):
    enter("line")
    with closing(sqlite3.connect("state/journal.sqlite")) as database:
        released = tables_of(database)
    with closing(open_journal(Path("state/journal.sqlite"))) as database:
        assert_holds(tables_of(database), released)
    assert (len(released["pieces"]), len(released["commands"])) == (10, 6)


def test_a_journal_gives_the_same_report_before_a_line_has_opened_it(enter):
    enter("line")
    (report,) = json_of("report", "line.toml", "--from", "2020-01-01", "--to", "2100-01-01")
    assert_holds(report["total"], stored("report.json"))


def test_a_review_folder(enter):
    enter("line")
    review = Review("state")
    adopt_review_folder(review)
    with review.opened() as records:
        (correction,) = records.corrections()
        corrected = records.doubt(*correction.ids)
        waiting = [records.doubt(each.id) for each in records.waiting(10)]
    assert (correction.material, len(corrected.boxes)) == ("wood", 4)
    assert corrected.scene == (RELEASED / f"line/state/review/{corrected.id}.jpg").read_bytes()
    assert sorted(doubt.score for doubt in waiting) == [0.846, 0.949]
    assert all(doubt.close_up.startswith(b"\xff\xd8") for doubt in (corrected, *waiting))
    export_corrections(review, archive := io.BytesIO(), ["brick"])
    assert b"wood" in zipfile.ZipFile(archive).read("corrections/data.yaml")


def test_the_twins_truth():
    text = (RELEASED / "line/belt.truth.json").read_text()
    truth = Truth.model_validate_json(text)
    assert_holds(truth.model_dump(mode="json")["pieces"], json.loads(text)["pieces"])
    assert truth.drive.travel_at(2) == 800


@pytest.mark.parametrize("basis", ["densities", "rule"])
def test_densities_and_a_rule_judge_as_they_did(enter, basis):
    enter("gate")
    released = [json.loads(line) for line in Path(f"judged-by-{basis}.jsonl").read_text().splitlines()]
    assert_holds(json_of("gate", "judge", "loads.csv", f"--{basis}", f"{basis}.json"), released)


def test_a_taxonomy():
    assert Taxonomy.load(RELEASED / "gate/taxonomy.toml").kind_of("gravel") == "inert"


@pytest.mark.parametrize("indexed_at_once", [2, 1000])
def test_a_gate_journal_keeps_every_decision_and_gives_it_again(enter, monkeypatch, indexed_at_once):
    enter("gate")
    monkeypatch.setattr("pickline.gate.journal.INDEXED_AT_ONCE", indexed_at_once)
    config = GateConfig.load(Path("gate.toml"))
    exchanges = stored("exchanges.json")
    with closing(sqlite3.connect("state/gate.sqlite")) as database:
        released = tables_of(database)
    with closing(GateJournal(Path("state"))) as journal:
        tickets = Tickets(config, journal)
        for exchange in exchanges:
            assert_holds(tickets.answer(Weighing(**exchange["reading"])).decision, exchange["answer"])
        with journal.reading() as tables:
            assert_holds(tables.latest(50), [exchange["answer"] for exchange in reversed(exchanges)])
            assert [tables.latest(50, search)[0]["id"] for search in ("mü-7", "STRASSE")] == ["7", "Straße 9"]
    with closing(sqlite3.connect("state/gate.sqlite")) as database:
        assert tables_of(database)["decisions"] == released["decisions"]


def test_a_load_that_the_released_gate_charged_twice_can_be_voided_once(enter):
    enter("gate")
    with closing(GateJournal(Path("state"))) as journal:
        tickets = Tickets(GateConfig.load(Path("gate.toml")), journal)
        tickets.void(TicketChange(id="h1", reason="charged twice"))
        with journal.reading() as tables:
            assert {each["id"]: each["fee"] for each in tables.latest(50, "h1")} == {"H1": 1240, "h1": None}


def test_a_survey_writes_what_it_wrote(enter):
    enter("survey")
    photos = [Path(name) for name in ("0.jpg", "9.jpg", "12.jpg")]
    survey(photos, MachineFinder("red", ["car"], find_red), Path("again"))
    counts = stored("counts.json")
    for photo in (*counts["not_placed"], *counts["doubts"]):
        del photo["reason"]  # worded for people
    assert_holds(stored("again/counts.json"), counts)
    assert_holds(stored("again/machines.geojson"), stored("machines.geojson"))
