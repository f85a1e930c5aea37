"""`pickline gate serve`, through HTTP, a broker and a browser."""

import base64
import json
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect

from pickline.console.site import server_for
from pickline.gate.api import gate_app
from pickline.gate.config import GateConfig
from pickline.gate.journal import GateJournal
from pickline.gate.readings import Weighing
from pickline.gate.tickets import Tickets
from pickline.gate.topics import GateTopics
from pickline.twin.broker import free_port
from pickline_bridge.broker import Connection
from pickline_bridge.errors import LinkError
from tests.config.test_schema import ROOT
from tests.console.conftest import Caller
from tests.support.peers import Client, Server, eventually

TOKEN = "0123456789abcdef"
READING = {"id": "T1", "in_kg": 21_000, "out_kg": 12_000, "volume_m3": 10}


class GateCaller(Caller):
    def post(self, body, path="readings"):
        status, answer = self.ask(f"/api/{path}", body, Authorization=f"Bearer {TOKEN}")
        return status, json.loads(answer)

    def fetch(self, path):
        return json.loads(self.ask(f"/api/{path}", Authorization=f"Bearer {TOKEN}")[1])

    def charges(self):
        return {each["id"]: each["fee"] for each in self.fetch("decisions")["decisions"]}


class GateProcess(Server, GateCaller):
    def __init__(self, config):
        port = GateConfig.load(config).console.port
        self.url = f"http://127.0.0.1:{port}"
        super().__init__([sys.executable, "-m", "pickline", "gate", "serve", config], port)


@pytest.fixture
def write_config(tmp_path, densities):
    def write(settings=""):
        (tmp_path / "token").write_text(TOKEN)
        (tmp_path / "gate.toml").write_text(
            f'name = "g"\ndensities = "{densities}"\ntariff = "{ROOT}/deploy/gate/hong-kong.toml"\n{settings}\n'
            f'[console]\ntoken_file = "token"\nport = {free_port()}'
        )
        return tmp_path / "gate.toml"

    return write


@pytest.fixture
def gate(tmp_path, write_config, closed):
    """Without a broker, and in this process."""
    (tmp_path / "trucks.csv").write_text("truck,floor_m2\nAB 12,12.5\nAB 21,25\n")
    config = GateConfig.load(write_config('trucks = "trucks.csv"'))
    gate = GateCaller()
    gate.url = f"http://127.0.0.1:{config.console.port}"
    gate.tickets = Tickets(config, closed(GateJournal(tmp_path)))
    server = server_for(gate_app(config, gate.tickets, None))
    thread = threading.Thread(target=server.run, args=([config.console.listen(0)],))
    thread.start()
    yield gate
    server.should_exit = True
    thread.join()


@contextmanager
def locked(journal_file):
    """As by an office's program that writes to the journal."""
    with closing(sqlite3.connect(journal_file)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def open_page(page, gate):
    page.goto(gate.url)
    page.get_by_label("token").fill(TOKEN)
    page.get_by_role("button", name="Open").tap()
    expect(page.locator("#name")).to_have_text("g")


def enter(page, **fields):
    for label, text in fields.items():
        page.locator("#reading").get_by_label(label).fill(text)
    page.get_by_role("button", name="Judge").tap()
    return page.locator("#reading > .message")


def test_a_ticket_is_decided_once_over_both_links_and_through_a_kill(
    write_config, broker, closed, tmp_path, drawn_photos
):
    (tmp_path / "taxonomy.toml").write_text('inert = ["brick", "concrete", "tile"]\nnot_load = ["unknown"]')
    settings = f'model = "segmenter"\ntaxonomy = "taxonomy.toml"\nbroker = "mqtt://127.0.0.1:{broker.port}"'
    gate = closed(GateProcess(write_config(settings)))
    with ThreadPoolExecutor(8) as pool:
        (status, first), *others = pool.map(gate.post, [READING] * 8)
    assert (status, first["decision"], first["fee"], others) == (200, "accept", 1575, [(200, first)] * 7)
    assert [gate.ask("/api/readings", READING)[0], gate.post(READING | {"volume_m3": 30})[0]] == [401, 409]
    for wrong in ({"volume_m3": None}, {"out_kg": 22_000}, {"weight": 3}, {"in_kg": float("nan")}, {"photo": "!!!"}):
        assert gate.post(READING | {"id": "T2"} | wrong)[0] == 422

    # It starts again while the broker is away.
    gate.close()
    broker.close()
    gate.start()
    assert gate.post(READING) == (200, first)
    assert gate.ask("/healthz") == (503, b'{"alarms":["broker"]}')
    assert "Cannot connect" in gate.fetch("decisions")["problem"]
    broker.start()
    eventually(lambda: gate.ask("/healthz")[0] == 200)

    weighbridge = closed(Client(broker.port, "pickline/g/gate/#"))
    photo = base64.b64encode((drawn_photos / "valid/100.jpg").read_bytes()).decode()
    for payload in (READING, "{", {"id": "T3"}, {"id": 2, "weight_t": 2, "volume_m3": 10, "photo": photo}):
        weighbridge.publish("pickline/g/gate/reading", payload)
    eventually(lambda: len(weighbridge.objects("decision")) == 4)
    again, broken, bare, flagged = weighbridge.objects("decision")
    assert (again, broken["id"], bare["id"], "needs weight_t" in bare["error"]) == (first, None, "T3", True)
    assert (flagged["decision"], flagged["photo_inert_share"], flagged["fee"]) == ("inspect", 1, None)
    refused = [(each["id"], each["error"]) for each in gate.fetch("decisions")["refused"] if each["source"] == "MQTT"]
    assert refused == [("T3", bare["error"]), (None, broken["error"])]

    _, voided = gate.post({"id": "t1", "reason": "turned away"}, "voids")
    assert eventually(lambda: weighbridge.objects("change")) == [voided]
    assert len(weighbridge.objects("decision")) == 4
    gate.process.send_signal(signal.SIGTERM)
    assert gate.process.wait() == 0
    with closing(sqlite3.connect(tmp_path / "g.state/gate.sqlite")) as journal:
        assert journal.execute("SELECT id FROM decisions ORDER BY number").fetchall() == [("T1",), ("2",)]


def test_a_slow_reading_does_not_hold_up_the_connection_to_the_broker(gate, broker, closed):
    topics = closed(GateTopics(f"mqtt://127.0.0.1:{broker.port}", "g", gate.tickets))
    eventually(lambda: not topics.problem)
    weighbridge = closed(Client(broker.port, "pickline/g/gate/#"))
    with ThreadPoolExecutor(1) as pool, gate.tickets.journal.writing():
        weighbridge.publish("pickline/g/gate/reading", READING)
        eventually(lambda: weighbridge.objects("reading"))
        pool.submit(topics.announce_change, {"id": "T0"})
        assert eventually(lambda: weighbridge.objects("change")) == [{"id": "T0"}]
    assert eventually(lambda: weighbridge.objects("decision"))[0]["fee"] == 1575


def test_changes_from_before_the_first_connection_are_announced_in_order(gate, broker, closed, monkeypatch):
    weighbridge = closed(Client(broker.port, "pickline/g/gate/#"))
    broker_is_up = threading.Event()

    def connection(*arguments):
        if not broker_is_up.is_set():
            raise LinkError("Cannot connect.")
        return Connection(*arguments)

    monkeypatch.setattr("pickline.gate.topics.Connection", connection)
    topics = closed(GateTopics(f"mqtt://127.0.0.1:{broker.port}", "g", gate.tickets))
    changes = [{"id": "T1"}, {"id": "T2"}]
    for change in changes:
        topics.announce_change(change)
    broker_is_up.set()
    eventually(lambda: weighbridge.objects("change") == changes)


def test_correcting_and_voiding_over_http(gate):
    correction = READING | {"in_kg": 15_000, "reason": "misread", "by": "office"}
    assert gate.post(correction, "corrections")[0] == 404
    _, first = gate.post(READING)
    assert gate.post({"id": "T1"}, "voids") == (
        422,
        {"detail": "Give reason: the reason for the change, in 1 to 500 characters."},
    )
    assert [gate.ask(f"/api/{path}", correction)[0] for path in ("corrections", "voids")] == [401, 401]
    _, corrected = gate.post(correction, "corrections")
    assert gate.post({"id": "T1", "reason": "r", "revision": 0}, "voids")[0] == 409
    _, voided = gate.post({"id": "T1", "reason": "r", "revision": 1}, "voids")
    ticket = gate.fetch("ticket?id=t1")
    assert (corrected["fee"], ticket["answer"]) == (600, voided)
    assert [(each["address"], each["answer_before"]) for each in ticket["trail"]] == [
        ("127.0.0.1", first),
        ("127.0.0.1", corrected),
    ]


def test_on_the_page_a_mistyped_load_is_charged_once(gate, page):
    open_page(page, gate)
    page.locator("#reading").get_by_label("Net").fill("24")
    page.locator("#reading").get_by_label("Net").hover()
    page.mouse.wheel(0, 300)
    expect(enter(page, Ticket="<b>H1", Volume="10")).to_contain_text("Ticket <b>H1 is saved. 24 t in 10 m³")

    message = enter(page, Ticket="<b>h1", Net="2,4", Volume="10")
    expect(message).to_contain_text("already judged, with other figures: 24 t")
    expect(page.locator("#last b")).to_have_text(["\u2013"] * 6)
    page.get_by_role("button", name="Correct ticket").tap()
    page.get_by_label("Reason").fill("typed 24")
    page.get_by_role("button", name="Save the correction").tap()
    expect(message).to_contain_text("is corrected. 2.4 t in 10 m³: reject, landfill, 480.00 HKD")

    message = enter(page, Ticket="H2", Truck="ab12", Gross="21", Tare="12,0", height="0,8")
    expect(message).to_contain_text("9 t in 10 m³, truck ab12")
    expect(enter(page, Ticket="<B>h1", Net="2.4", Volume="10")).to_contain_text("<b>H1 was already judged")
    expect(page.locator("#last")).to_contain_text("480.00 HKD")
    assert gate.charges() == {"H2": 1575, "<b>H1": 480}

    page.locator("#decisions").get_by_role("button", name="<b>H1").tap()
    expect(page.locator("#trail li").last).to_contain_text("typed 24")
    page.get_by_label("Reason").fill("never tipped")
    page.get_by_role("button", name="Void the ticket").tap()
    expect(message).to_contain_text("is voided")
    assert gate.charges() == {"H2": 1575, "<b>H1": None}


def test_a_load_that_was_measured_by_its_height_gets_the_volume_of_the_corrected_truck(gate, page):
    assert gate.post({"id": "T1", "truck": "AB 12", "weight_t": 9, "height_m": 0.8})[1]["fee"] == 1575
    open_page(page, gate)
    page.locator("#decisions").get_by_role("button", name="T1").tap()
    dialog = page.locator("#change")
    expect(dialog.get_by_label("height")).to_have_value("0.8")
    dialog.get_by_label("Truck").fill("AB 21")
    dialog.get_by_label("Reason").fill("digits swapped")
    dialog.get_by_label("Volume").fill("10")
    page.get_by_role("button", name="Save the correction").tap()
    expect(dialog).to_contain_text("Give the volume or the height")
    dialog.get_by_label("Volume").fill("")
    page.get_by_role("button", name="Save the correction").tap()
    expect(page.locator("#reading > .message")).to_contain_text("is corrected. 9 t in 20 m³, truck AB 21")


def test_on_a_phone_the_page_finds_an_old_ticket_and_shows_a_refused_reading(gate, page):
    for number in range(52):
        gate.tickets.answer(Weighing(**READING | {"id": f"T{number}", "truck": "CD 34" if number == 1 else None}))
    gate.post(READING | {"id": "T99", "out_kg": 22_000})
    page.set_viewport_size({"width": 360, "height": 740})
    open_page(page, gate)
    tickets = page.locator("#decisions button")
    expect(tickets).to_have_count(50)
    expect(page.locator("#decisions tr", has_text="T99")).to_contain_text("the tare, 22 t, is not below")
    assert page.evaluate("[...document.querySelectorAll('html, .card')].every((e) => e.scrollWidth <= e.clientWidth)")
    page.get_by_role("button", name="Show more").tap()
    expect(tickets).to_have_count(52)
    for text, found in (("t0", "T0"), ("cd-34", "T1")):
        page.get_by_label("Search").fill(text)
        expect(tickets).to_have_text([found])


def test_the_page_is_busy_while_the_gate_hangs_and_drops_an_error_when_a_try_succeeds(gate, page, tmp_path):
    open_page(page, gate)
    net = page.locator("#reading").get_by_label("Net")
    with locked(tmp_path / "gate.sqlite"):
        message = enter(page, Ticket="T1", Net="3", Volume="10")
        expect(message).to_contain_text("nothing was decided")
        expect(page.locator("#alarms")).to_contain_text("The journal cannot be written")

    held = []
    page.route("**/api/**", lambda route: held.append(route))
    enter(page)
    expect(message).to_contain_text("Waiting")
    expect(net).to_be_disabled()
    expect(page.locator("#alarms")).to_contain_text("Out of date")
    expect(message).to_contain_text("may not have been saved")
    expect(net).to_have_value("3")

    page.unroute_all(behavior="ignoreErrors")
    expect(enter(page)).to_contain_text("3 t in 10 m³: reject")
    expect(page.locator("#alarms")).to_be_empty()
    expect(net).to_have_value("")
    assert gate.charges() == {"T1": 600}
