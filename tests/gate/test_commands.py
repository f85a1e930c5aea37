import csv
import json
import zipfile

import cv2
import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from pickline.cli.main import app
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.masks import classes_of
from pickline.errors import PicklineError
from pickline.gate.columns import numbers
from pickline.tables import Chunk
from tests.support.loads import mixed_loads

CLEAN = [(12.34, 10.5), (3.0, 12.0)]


@pytest.fixture
def gate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, table, *options):
        """The lines of JSON, and the complaints."""
        if isinstance(table, str | bytes):
            (tmp_path / "t.csv").write_bytes(table.encode() if isinstance(table, str) else table)
            table = "t.csv"
        result = CliRunner().invoke(app, ["gate", command, *map(str, (table, *options)), "--json"])
        assert result.exception is None or isinstance(result.exception, PicklineError), result.exc_info
        return [json.loads(line) for line in result.stdout.splitlines()], f"{result.stderr}{result.exception or ''}"

    return run


def sizes(loads):
    return [(load["weight_t"], load["volume_m3"]) for load in loads]


@pytest.mark.parametrize(
    "table",
    [
        "weight_t,volume_m3\n12.34,10.5\n3,12",
        "\ufeffBridge 2, May\r\n\r\nNet Weight (t);Volume (m³)\r\n12,340;10,5\r\n;\r\n3,000;12\r\nTotal;22,5\r\n",
        'sep=,\nTicket,NetKg,Remark,m3\n1,"12,340","wet,\nvery",10.5\n2,"3,000","1, High St, Leeds\nUK",12\n',
        "Gross kg\tTare kg\tVolume m3\n24.340\t12.000\t10,5\nGross kg\tTare kg\tVolume m3\n15 000\t12'000\t12\n",
        "weight_t|in_t|out_t|volume_m3\n|24.34 t|12|10.5 m³\n3|0|0|12\n",
        "id,Gross,Tare,Volume\n,t,t,m3\n1,24.34,12,10.5\n2,15,12,12\nDaily total (2),39.34,24,22.5",
        "weight_t,volume_m3\nt,m³\n12.34,10.5\n3,12",
        "Date;Net (kg);Volume;Fee\ndd.mm.yyyy;[kg];(m3);EUR\n1.5.2027;12340;10,5;9\n1.5.2027;3000;12;9",
        "Net,Volume\nt,m3\n12.34,10.5\nNet,Volume\nt,m3\n3,12",
        "weight_t,volume_m3\r12.34,10.5\r3,12\r",
        "weight_t,volume_m3\n\uff11\uff12\uff0e\uff13\uff14,10.5\n3,12",
        "customer,id,Net weight in tonnes,Body volume (m3),Volume in m3\nTotal,1,12.34,20,10.5\nSum,2,3,20,12",
        "weight_t,volume_m3,remark\n12.34,10.5,café\n3,12,".encode("cp1252"),
    ],
)
def test_tables_as_offices_save_them(gate, table):
    loads, complaints = gate("judge", table)
    assert (sizes(loads), "t.csv" in complaints) == (CLEAN, False)


@given(st.from_regex(r"[0-9]{1,4}[.,' \n]?[0-9]{0,4}", fullmatch=True), st.sampled_from(["weight_t", "weight_kg"]))
def test_a_number_reads_the_same_whatever_else_is_in_its_column(text, column):
    among_numbers, among_words = (numbers(Chunk([1, 2], {column: [text, other]}), "weight") for other in ("3", "x"))
    np.testing.assert_equal(among_numbers[0], among_words[0])


def test_a_workbook_with_a_cover_sheet_heights_and_a_register(gate, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["January"])
    sheet = book.create_sheet("Loads")
    for row in (
        ["Loads"],
        [],
        ["Ticket", "Plate", "Net (kg)", "Height (mm)"],
        [7, "ab 12", 12340, 1050],
        [8, "X", 1, 2],
    ):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    (tmp_path / "trucks.csv").write_text("truck;length_m;width_m\nAB-12;4;2,5\n")
    loads, complaints = gate("judge", tmp_path / "t.xlsx", "--trucks", "trucks.csv")
    assert (sizes(loads), loads[0]["id"], loads[0]["line"]) == (CLEAN[:1], "7", 4)
    assert "line 5: the truck 'X' is not in the register" in complaints


def workbook(path, **cells):
    """With the clean loads, from cell B3 on."""
    book = openpyxl.Workbook()
    for number, row in enumerate([("weight_t", "volume_m3"), *CLEAN], 3):
        book.active[f"B{number}"], book.active[f"C{number}"] = row
    for place, value in cells.items():
        book.active[place] = value
    book.create_sheet("Empty")
    book.save(path)
    return path


def test_a_workbooks_rows_keep_their_numbers_and_its_numbers_their_decimals(gate, tmp_path):
    loads, _ = gate("judge", workbook(tmp_path / "t.xlsx", B3="weight_kg", B4=12_340, B5=12.345, B3000=900, C3000=1))
    assert [(load["line"], load["weight_t"]) for load in loads] == [(4, 12.34), (5, 0.012), (3000, 0.9)]


@pytest.mark.parametrize("place", ["Z1048576", "XFD1048576"])
def test_a_stray_cell_far_from_the_table_is_refused_with_its_remedy(gate, tmp_path, place):
    loads, complaints = gate("judge", workbook(tmp_path / "t.xlsx", **{place: "x"}))
    assert (loads, "takes over 300 MB" in complaints, "Ctrl+End" in complaints) == ([], True, True)


def test_a_workbook_past_the_limits_or_damaged_is_refused(gate, tmp_path, monkeypatch):
    wide = workbook(tmp_path / "wide.xlsx", **{f"{column}4": "x" * 30_000 for column in "DEFG"})
    assert "a row of Sheet has over 100,000 characters" in gate("judge", wide)[1]
    (tmp_path / "cut.xlsx").write_bytes(wide.read_bytes()[:2000])
    assert "no workbook, or a damaged one" in gate("judge", tmp_path / "cut.xlsx")[1]
    monkeypatch.setattr("pickline.workbooks.MOST_UNPACKED_MB", 1)
    with zipfile.ZipFile(wide, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/large.xml", bytes(3_000_000))
    assert "unpacks to 3 MB, and the limit is 1 MB" in gate("judge", wide)[1]


def test_a_row_that_runs_on_without_end_is_refused(gate, monkeypatch):
    monkeypatch.setattr("pickline.table_files.MOST_BATCH_CHARACTERS", 200_000)
    assert "the rows from line 1 on are too long" in gate("judge", "weight_t,volume_m3\n" + '"a\n",' * 100_000)[1]


@pytest.mark.parametrize("before", [1, 2090])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("heavy,,,10", "the net weight is 'heavy', which is not a number"),
        ("nan,,,10", "not a number"),
        ("1_0,,,10", "not a number"),
        ("-3,,,10", "the net weight is -3 t, but must be above 0"),
        ("12340,,,10", "12340 t, but must be above 0 and at most 100 t"),
        ("3,,,0", "the volume is 0 m³"),
        ("3", "no volume"),
        (",,,3", "no weight"),
        (",12,15,10", "the tare, 15 t, is not below the gross weight, 12 t"),
        ("3,20,10,10", "gross less tare is 10 t"),
        (",140,10,10", "no truck carries 130 t"),
        ("3,,,10,", "5 cells for 4 headings"),
        ("3,5,,,10", "5 cells for 4 headings"),
    ],
)
def test_a_bad_row_is_named_by_its_line_and_the_others_are_judged(gate, row, cause, before):
    loads, complaints = gate("judge", "weight_t,in_t,out_t,volume_m3\n" + "5,,,5\n" * before + f"\n{row}\n3,,,12\n")
    assert (len(loads), loads[-1]["line"]) == (before + 1, before + 4)
    assert (f"line {before + 3}: " in complaints, cause in complaints, "could not be used: 1." in complaints) == (
        True,
    ) * 3


@pytest.mark.parametrize(
    ("table", "cause", "remedy"),
    [
        ("Gewicht,volume_m3\n3000,12", "needs weight_t or weight_kg", ["--column", "gewicht=weight_kg"]),
        ("weight_t,net_t,volume_m3\n3,4,12", "mean the same", ["--column", "net_t=none"]),
        ("weight_t,volume (m³)\n3,12".encode("cp1252"), "--encoding", ["--encoding", "cp1252"]),
        ("weight_t,volume_m3\n3,12".encode("utf-16"), "--encoding", ["--encoding", "utf-16"]),
        ('id,weight_t,volume_m3\n"a,3,12\nb,3,12\n', "line 2: a quote runs on", None),
        ("", "is empty", None),
        ("weight_t,volume_m3\n", "no loads", None),
        ("weight_t,volume_m3\nkg,m3\n30,12", "weight_t is in t, but the row below says kg", None),
        pytest.param("1,2," * 100_000, "line 1 has over 100,000 characters", None, id="one long line"),
        ("weight_t,volume_m3\nvolume_m3,weight_t\n12,3", "line 2: a table with other columns", None),
        (
            "weight_t,weight_kg,volume_m3\n3,9000,12",
            "given twice, as 3000 kg and as 9000 kg",
            ["--column", "weight_kg=none"],
        ),
    ],
)
def test_a_table_that_cannot_be_read_says_why(gate, table, cause, remedy):
    loads, complaints = gate("judge", table)
    assert (loads, cause in complaints) == ([], True)
    assert not remedy or sizes(gate("judge", table, *remedy)[0]) == CLEAN[1:]


def test_an_unlabelled_total_and_a_mistyped_heading_are_named(gate):
    loads, complaints = gate("judge", table := "id,weight_t,volume_m3\n1,12.34,10.5\n2,3,12\n,15.34,22.5")
    assert (sizes(loads), "line 4: it has no id, and is the sum" in complaints) == (CLEAN, True)
    assert "needs the headings Neto" in gate("judge", table, "--column", "Neto=weight_kg")[1]


def test_a_tickets_name_stays_text(gate, tmp_path):
    names = ["=1+1", "a;@b", "a\rb", 'null", \x1b[2J', "a\nnull", "%s é"]
    with (tmp_path / "names.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "weight_t", "volume_m3"), *((name, 3, 12) for name in names)])
    assert [load["id"] for load in gate("judge", tmp_path / "names.csv", "--csv", "out.csv")[0]] == names
    escaped = ["'=1+1", *names[1:]]
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [(row["id"], row["reason"]) for row in csv.DictReader(file)] == [(n, "") for n in escaped]
    text = CliRunner().invoke(app, ["gate", "judge", "names.csv"]).stdout
    assert (len(text.splitlines()), "\x1b" in text, text.count(" reject ")) == (7, False, 6)
    assert "written over" in gate("judge", tmp_path / "names.csv", "--csv", "names.csv")[1]


def test_from_records_to_densities_a_rule_and_their_evaluation(gate, tmp_path):
    rows = [f"{12 + n / 10},10,Inert\n{3 + n / 40},10,Non inert\n" for n in range(40)]
    table = f"weight_t,volume_m3,kind\n3,10,mixed\n39,10,non-inert\n{''.join(rows * 3)}"
    (fitted,), complaints = gate("fit", f"{table}Total,2400,", "--out", "d.json", "--html", "d.html")
    page = (tmp_path / "d.html").read_text()
    assert "Made from t.csv. Rows used: 240. Rows left out: 3." in page
    assert all(reason in page for reason in ("line 2: its kind is", "1, at 3.900 t/m³", "line 244: passed over"))
    assert (fitted["inert"], fitted["non_inert"], "line 2: its kind is 'mixed'" in complaints) == (120, 120, True)
    inspected = "weight_t,volume_m3,Inert (%)\n" + "".join(
        f"{w:.2f},{v:.1f},{100 * share:.0f}\n" for w, v, share in zip(*mixed_loads(400), strict=True)
    )
    gate("rule", inspected, "--out", "r.json")
    for basis in (["--densities", "d.json"], ["--rule", "r.json"]):
        (result,), _ = gate("evaluate", inspected, *basis, "--html", "e.html")
        assert (result["loads"], result["auc"] > 0.65, result["accuracy"] > 0.65) == (400, True, True)
        page = (tmp_path / "e.html").read_text()
        assert page.count("<svg") == (4 if "d.json" in basis else 2)
        assert "Made from t.csv. Rows used: 400. Rows left out: 0." in page
        assert f"from {basis[1]}" in page
    assert "it takes 30 of each" in gate("fit", "weight_t,volume_m3,kind\n3,10,inert\n", "--out", "d.json")[1]


def test_a_photo_gives_the_shares_of_the_load_and_can_flag_it(gate, drawn_photos, tmp_path):
    valid, options = read_dataset(drawn_photos, "valid"), ["--model", "segmenter", "--taxonomy", "taxonomy.toml"]
    photo = valid.photos[0]
    brick, concrete, _ = np.bincount(classes_of(photo, valid.materials).ravel())[1:]
    kinds = 'inert = ["Brick"]\nnon_inert = ["concrete"]\nnot_load = ["tile", "unknown"]'
    (tmp_path / "taxonomy.toml").write_text(kinds)
    (seen,), _ = gate("inspect", photo.path, *options, "--overlays", "overlays")
    assert seen["photo_inert_share"] == seen["shares"]["brick"] == pytest.approx(brick / (brick + concrete), abs=0.08)
    assert cv2.imread(str(tmp_path / f"overlays/{photo.path.name}.overlay.jpg")).shape[1] == photo.size[0]
    # By the usual taxonomy, all of it that gets a name is inert.
    table = f"weight_t,volume_m3,photo\n2,10,{photo.path}\n15,10,{photo.path}\n2,10,\n2,10,gone.jpg\n"
    loads, complaints = gate("judge", table, "--model", "segmenter")
    assert ([load["decision"] for load in loads], "line 5: " in complaints) == (["inspect", "accept", "reject"], True)
    (tmp_path / "taxonomy.toml").write_text('inert = ["brick"]')
    assert "concrete is in 0 of" in gate("inspect", photo.path, *options)[1]
