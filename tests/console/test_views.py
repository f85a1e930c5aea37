"""Teaching, audits, loads, History and the printed report, in Chromium."""

import itertools
import json
import re
import threading
import time
import zipfile
from datetime import datetime, timedelta
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from pickline.config.file import read_config
from pickline.vision.examples import Examples
from tests.journal.stories import now_ms, switch
from tests.support.colour_models import BLUE, GREEN, PURPLE, RED, YELLOW
from tests.support.peers import eventually

HOUR_MS = 3_600_000
A4_PX = 680
"""Its width within the report's margins."""


@pytest.fixture(autouse=True)
def mid_morning():
    """A time zone in which it is now from 10:15 to 10:30, so that no hour, shift or day ends during a test."""
    now = time.gmtime()
    minutes_west = (now.tm_hour - 10) * 60 + now.tm_min // 15 * 15 - 15
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", f"AAA{'-' * (minutes_west < 0)}{abs(minutes_west) // 60}:{abs(minutes_west) % 60:02}")
        time.tzset()
        yield
    time.tzset()


def press(place, name):
    place.get_by_role("button", name=name, exact=True).tap()


def starting(text):
    return re.compile(f"^{text}")


def taught(line):
    examples = Examples(f"{line.state_dir}/examples.sqlite")
    return examples.counts() if examples.path.exists() else {}


def downloaded(page, place, name):
    with page.expect_download() as download:
        press(place, name)
    return download.value


def table_of(page, selector):
    return page.eval_on_selector_all(f"{selector} tr", "rows => rows.map(r => [...r.cells].map(c => c.textContent))")


def test_an_operator_names_a_group_and_a_piece_undoes_one_and_puts_a_new_material_in_the_recipe(line, page):
    line.start()
    for _ in range(3):
        line.add_doubts(PURPLE, 2)
        line.add_doubts(YELLOW, 1)
    page.goto(f"{line.url}#teach")
    purple, yellow = (page.locator(".group").nth(index) for index in (0, 1))
    expect(purple).to_contain_text("Name all 6")
    press(page, "Export")
    expect(page.locator("#exporting")).to_contain_text("there is nothing to export")

    yellow.locator(".pieces button").first.tap()
    yellow.get_by_role("button", name="no piece").dblclick()
    expect(yellow).to_contain_text("Saved: 1 piece as no piece")
    expect(yellow.locator(".pieces button")).to_have_text(["no piece", "", ""])
    press(yellow, "tile")
    expect(page.locator("#corrections .entry")).to_have_text([*map(starting, ["tile 2 pieces", "no piece 1 piece"])])
    assert taught(line) == {"-": 1, "tile": 2}
    press(page.locator("#corrections .entry").first, "Undo")
    expect(yellow).to_contain_text("Name all 2")
    expect(yellow).not_to_contain_text("Saved")

    purple.get_by_label("A new material").fill(" <b>Wood ")
    press(purple, "Name")
    expect(yellow.get_by_role("button", name="<b>Wood")).to_be_visible()
    assert taught(line) == {"-": 1, "<b>Wood": 6}
    with zipfile.ZipFile(downloaded(page, page, "Export").path()) as files:
        assert len([name for name in files.namelist() if name.endswith(".jpg")]) == 7

    page.get_by_role("link", name="Put <b>Wood in a recipe").tap()
    expect(page.locator("[name=material]")).to_have_value("<b>Wood")
    page.get_by_role("textbox", name="Bin").fill("3")
    press(page, "Save")
    expect(page.locator("#recipe-cards")).to_contain_text("<b>Woodbin 3")
    assert {name: rule.bin for name, rule in read_config(line.file).recipe.items()} == {"brick": 1, "<b>Wood": 3}
    page.get_by_role("link", name="Teach").tap()
    press(page.locator("#corrections .entry").first, "Undo")
    expect(page.locator("#corrections")).to_contain_text("Take it out of the recipes first")


def test_the_name_shown_is_the_one_saved_through_a_stall_and_with_two_operators(line, page):
    line.start()
    line.add_doubts(PURPLE, 2)
    (other,) = line.add_doubts(YELLOW, 1)
    held = []
    page.goto(f"{line.url}#teach")
    first, second = (page.locator(".group").nth(index) for index in (0, 1))
    expect(first.get_by_role("button", name="tile")).to_be_visible()
    page.route("**/api/corrections", lambda route: held.append(route))

    press(first, "brick")
    first.get_by_role("button", name="tile").tap(force=True)
    expect(first).to_contain_text("Waiting for pickline")
    assert line.ask("/api/corrections", {"ids": [other], "material": "concrete"})[0] == 200
    press(second, "tile")
    expect(second).to_contain_text("Waiting for pickline")
    page.wait_for_timeout(100)
    posted = [route.request.post_data_json["material"] for route in held if route.request.method == "POST"]
    page.unroute("**/api/corrections")
    expect(first).to_contain_text("Saved: 2 pieces as brick")
    expect(second).to_contain_text('This piece has just been named "concrete", so nothing was changed')
    assert (posted, taught(line)) == (["brick", "tile"], {"concrete": 1, "brick": 2})


def test_an_audit_gives_the_purity_of_a_bin_and_of_the_belt(line, page):
    line.start()
    line.journal(switch({"brick": 1}))
    line.add_pieces(3, "brick", RED)
    line.add_pieces(1, "brick", BLUE)
    line.add_pieces(1, "concrete", GREEN, result="not_wanted")
    line.add_pieces(1, "brick", RED, result="missed")
    eventually(lambda: line.get("/api/history")["total"]["pieces"] == 6)
    page.goto(f"{line.url}#audit")
    press(page, "Draw a new sample")
    expect(page.locator("#audit-progress")).to_contain_text("0 of 6 answered")
    press(page, "no piece")
    press(page, 'Undo "no piece"')
    for answered in range(6):
        expect(page.locator("#audit-progress")).to_contain_text(f"{answered} of 6 answered")
        _, jpeg = line.ask("/" + page.get_attribute("#sample", "src"))
        colour = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)[48, 48]
        press(page, ["tile", "concrete", "brick"][colour.argmax()])
    expect(page.locator("#audit-progress")).to_contain_text("complete")
    wanted = ["Bin 1: 75.0% (30.1% to 95.4%)", "Left on the belt: 50.0% (9.5% to 90.5%)"]
    expect(page.locator("#audit-purity b")).to_have_text(wanted)
    expect(page.locator("#audit-purity .entry").last).to_contain_text("named 100.0% (34.2% to 100.0%) right")
    page.get_by_role("link", name="History").tap()
    expect(page.locator("#purity b")).to_have_text(wanted)
    assert (
        "<td>Left on the belt<td>50.0% (9.5% to 90.5%)"
        in line.ask(f"/api/report.html?day={datetime.now():%Y-%m-%d}")[1].decode()
    )


def test_a_load_is_marked_under_the_gates_ticket_and_its_report_has_pictures(line, page, tmp_path, request):
    decisions = [{"id": "H7", "unix_ms": 1, "truck": "AB 12", "weight_t": 9.5, "decision": "accept"}]
    decisions.append({"id": "H6", "unix_ms": 0, "decision": "void"})
    (tmp_path / "gate/api").mkdir(parents=True)
    (tmp_path / "gate/api/decisions").write_text(json.dumps({"decisions": decisions}))
    gate = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "gate"))
    threading.Thread(target=gate.serve_forever, args=(0.05,)).start()
    request.addfinalizer(gate.server_close)
    request.addfinalizer(gate.shutdown)
    line.config["console"]["gate"] = f"http://127.0.0.1:{gate.server_port}"
    line.start().add_pieces(2, "tile", BLUE)
    page.goto(f"{line.url}#loads")
    expect(page.locator("#tickets button")).to_have_text(["H7 · AB 12"])
    press(page, "H7 · AB 12")
    press(page, "Begin this load")
    expect(page.locator("#marking")).to_contain_text("Saved: load H7 began")
    line.add_pieces(3, "brick", RED)
    line.add_pieces(1, "unknown", YELLOW, result="not_wanted")
    press(page, "End the open load")
    entry = page.locator("#load-rows .entry")
    expect(entry).to_contain_text("4 pieces · brick 75.0% · unknown 25.0%")
    line.add_pieces(2, "tile", BLUE)

    press(entry, "Change ticket")
    page.get_by_label("New ticket").fill("H/8")
    press(entry, "Save")
    expect(entry).to_contain_text("H/8")
    report = downloaded(page, entry, "Report")
    assert report.suggested_filename == "test-load-H_8.html"
    page.goto("about:blank")
    page.set_content(report.path().read_text())
    expect(page.locator("body")).to_contain_text("At the gate: AB 12, 9.5 t, accept")
    assert page.eval_on_selector_all("img", "images => images.map(each => each.naturalWidth)") == [96] * 4


def fill_days(line, days):
    """Five pieces in each hour but every fourth, with every ending, and values too small for whole numbers."""
    materials = itertools.cycle(["brick", "concrete", "tile", "unknown", "wood", "rebar", "gypsum board", "glass"])
    for hour in range(24 * days):
        for result in ("picked", "missed", "unconfirmed", "skipped", "not_wanted") * (hour % 4 != 1):
            keys = {"value": 0.03, "reason": "pickers busy" if result == "skipped" else None, "mass_kg": 0.125}
            line.add_pieces(1, next(materials), result=result, unix_ms=now_ms() - hour * HOUR_MS, **keys)
    for number in range(205):
        line.journal(
            {"event": "alarm", "source": "belt", "message": f"Stop {number}.", "active": True, "unix_ms": now_ms()}
        )
    eventually(lambda: line.get("/api/history")["alarm_count"] == 205)


def test_history_can_be_read_adds_up_and_shows_only_the_period_chosen(line, page):
    fill_days(line.start(), 9)
    page.clock.install()
    page.goto(f"{line.url}#history")
    expect(page.locator("#alarm-count")).to_have_text("The latest 200 of 205 alarms")
    _, *rows, total = table_of(page, "#periods")
    assert [row[0].endswith("(part)") for row in rows] == [True] + [False] * 11
    assert {tuple(row[1:]) for row in rows} == {("5", *"11111", "0.03", "0.06"), (*"000000", "0.00", "0.00")}
    assert total[1:7] == ["45", *"99999"]

    held = []
    page.route("**/history?hours=48*", lambda route: held.append(route))
    page.select_option("#span", label="2 days, by hour")
    expect(page.locator("#history > .stack").first).to_have_css("opacity", "0.35")
    page.select_option("#span", label="7 days, by shift")
    expect(page.locator("#periods")).to_contain_text("night")
    with page.expect_response("**/history?hours=48*"):
        held[0].continue_()
    _, *shifts, total = table_of(page, "#periods")
    assert {row[1] for row in shifts[1:]} == {"30"}, "the oldest shift is whole too"

    for width in (768, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function(
            f"() => innerWidth == {width} && throughput.firstChild.getAttribute('width') == throughput.clientWidth"
        )
        boxes = page.eval_on_selector_all(
            "#throughput text", "all => all.map(t => t.getBBox()).map(b => [b.x, b.y, b.width])"
        )
        assert all(0 <= x <= width - 74 - length for x, _, length in boxes)
        assert not [a for a, b in itertools.permutations(boxes, 2) if a[1] == b[1] and a[0] <= b[0] < a[0] + a[2]]
        assert page.locator("#throughput .scale").all_text_contents() == ["0", "10", "20", "30"]
        assert page.locator("#throughput .label").count() >= 11
        assert page.evaluate("periods.parentNode.scrollWidth <= periods.parentNode.clientWidth")

    line.add_pieces(1, "brick")
    eventually(lambda: line.get("/api/history?hours=1")["total"]["pieces"] == 6)
    page.clock.fast_forward(11_000)
    expect(page.locator("#totals")).to_contain_text(f"Pieces{int(total[1]) + 1}")


def test_a_shifts_report_is_downloaded_and_all_of_it_fits_a4_and_a_phone(line, page):
    fill_days(line.start(), 3)
    page.goto(f"{line.url}#history")
    page.get_by_label("Day", exact=True).fill(f"{datetime.now() - timedelta(1):%Y-%m-%d}")
    page.locator("[name=shift]").select_option("early")
    columns = downloaded(page, page, "Spreadsheet").path().read_text("utf-8-sig").splitlines()[0].split(",")
    report = downloaded(page, page, "Report").path().read_text()

    page.goto("about:blank")
    page.set_content(report)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.set_viewport_size({"width": A4_PX, "height": 900})
    page.emulate_media(media="print")
    assert max(page.eval_on_selector_all("td, th", "all => all.map(c => c.getBoundingClientRect().right)")) <= A4_PX + 1
    headings = page.locator("th").all_text_contents()
    assert len(columns) > 22
    for column in columns:
        assert ": " not in column or column.strip('"').split(": ")[1].replace("_", " ") in headings
    bar = page.locator("td > i").first
    expect(bar).to_have_css("print-color-adjust", "exact")
    assert bar.bounding_box()["width"] > 10
    assert ["Value recovered", "0.18"] in table_of(page, "table")
