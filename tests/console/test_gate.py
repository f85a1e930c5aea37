import base64
import json
import signal
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from playwright.sync_api import expect

from pickline.twin.broker import free_port
from tests.config.test_schema import ROOT
from tests.console.conftest import Caller
from tests.support.peers import Client, Server, eventually

TOKEN = "0123456789abcdef"
READING = {"id": "T1", "in_kg": 21_000, "out_kg": 12_000, "volume_m3": 10}


class Gate(Server, Caller):
    def post(self, reading):
        status, body = self.ask("/api/readings", reading, Authorization=f"Bearer {TOKEN}")
        return status, json.loads(body)


@pytest.fixture
def gate(tmp_path, densities, broker, closed):
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "taxonomy.toml").write_text('inert = ["brick", "concrete", "tile"]\nnot_load = ["unknown"]')
    (tmp_path / "gate.toml").write_text(
        f'name = "g"\ndensities = "{densities}"\ntariff = "{ROOT}/deploy/gate/hong-kong.toml"\nmodel = "segmenter"\n'
        'taxonomy = "taxonomy.toml"\n'
        f'broker = "mqtt://127.0.0.1:{broker.port}"\n[console]\ntoken_file = "token"\nport = {(port := free_port())}'
    )
    gate = closed(Gate([sys.executable, "-m", "pickline", "gate", "serve", tmp_path / "gate.toml"], port))
    gate.url = f"http://127.0.0.1:{port}"
    return gate


def test_a_ticket_is_decided_once_over_both_links_and_through_a_kill(gate, broker, closed, tmp_path, drawn_photos):
    with ThreadPoolExecutor(8) as pool:
        (status, first), *others = pool.map(gate.post, [READING] * 8)
    assert (status, first["decision"], first["fee"], others) == (200, "accept", 1575, [(200, first)] * 7)
    assert [gate.ask("/api/readings", READING)[0], gate.post(READING | {"volume_m3": 30})[0]] == [401, 409]
    for wrong in ({"volume_m3": None}, {"out_kg": 22_000}, {"weight": 3}, {"in_kg": float("nan")}, {"photo": "!!!"}):
        assert gate.post(READING | {"id": "T2"} | wrong)[0] == 422
    gate.close()
    gate.start()
    assert gate.post(READING) == (200, first)

    weighbridge, photo = closed(Client(broker.port, "pickline/g/gate/decision")), drawn_photos / "valid/100.jpg"
    light = {"id": 2, "weight_t": 2, "volume_m3": 10, "photo": base64.b64encode(photo.read_bytes()).decode()}
    for payload in (READING, "{", {"id": "T3"}, light):
        weighbridge.publish("pickline/g/gate/reading", payload)
    again, broken, bare, flagged = eventually(lambda: (heard := weighbridge.objects("decision"))[3:] and heard)
    assert (again, broken["id"], bare["id"], "needs weight_t" in bare["error"]) == (first, None, "T3", True)
    assert (flagged["decision"], flagged["photo_inert_share"], flagged["fee"]) == ("inspect", 1, None)
    gate.process.send_signal(signal.SIGTERM)
    assert gate.process.wait() == 0
    with closing(sqlite3.connect(tmp_path / "g.state/gate.sqlite")) as journal:
        assert journal.execute("SELECT id FROM decisions ORDER BY number").fetchall() == [("T1",), ("2",)]


def test_the_gates_page(gate, page, tmp_path):
    gate.post(READING | {"id": "<b>1"})
    page.goto(gate.url)
    page.get_by_label("token").fill(TOKEN)
    page.get_by_role("button", name="Open").tap()
    expect(page.locator("#decisions")).to_contain_text("<b>1")
    for label, text in (("Ticket", "T2"), ("tonnes", "3"), ("Volume", "10")):
        page.get_by_label(label).fill(text)
    page.get_by_role("button", name="Judge").tap()
    expect(page.locator("#last")).to_contain_text("600.00 HKD")
    page.screenshot(path=tmp_path / "gate.png")
