import json

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from pickline.errors import PicklineError
from pickline.events.share_monitor import ShareMonitor
from tests.config.test_schema import EXAMPLE, loaded
from tests.console.fake_line import PICKER
from tests.support.peers import Client, eventually


def test_on_loopback_it_serves_programs_and_no_other_site(site, broker, closed):
    site.open(broker)
    assert psutil.Process(site.process.pid).children() == [], "a console that no one has opened is no process"
    assert eventually(lambda: site.ask("/healthz")[0] == 200)

    def families():
        return {each.name: each.samples for each in text_string_to_metric_families(site.ask("/metrics")[1].decode())}

    brick = {"line": "test", "material": "brick"}
    assert eventually(lambda: brick in [sample.labels for sample in families()["pickline_pieces"]])
    assert all(name.startswith("pickline_") for name in families())
    assert {"/api/switches", "/api/history", "/metrics"} <= site.get("/openapi.json")["paths"].keys()
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Host": "other.example"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert [
            site.ask(*each, **headers)[0] for each in (["/api/picture.jpg"], ["/api/switches", {"armed": False}])
        ] == [403, 403]
    assert site.ask("/api/switches", {"armed": False}, Content_Type="text/plain")[0] == 415
    assert [site.ask("/api/switches", body)[0] for body in ({"armed": "no"}, {"recipe": "typo"})] == [422, 422]
    assert (site.get("/api/status")["armed"], site.ask("/api/picture.jpg")[1][:2]) == (True, b"\xff\xd8")

    before = site.file.read_text()
    outside = {"corners_px": [[0, 0], [0, 321], [640, 320], [640, 0]], "width_mm": 300, "length_mm": 600}
    code, body = site.ask("/api/corners", outside, "PUT")
    assert (code, b"Corner 2 lies outside" in body, site.file.read_text()) == (422, True, before)

    assert json.loads(site.ask("/api/loads", {"ticket": 41})[1])["ticket"] == "41"
    closed(Client(broker.port)).publish("pickline/test/command", {"load": {"ticket": "H42"}})
    eventually(lambda: (load := site.get("/api/loads")["open"])["ticket"] == "H42" and load["total"]["pieces"])
    eventually(lambda: b"data:image/jpeg" in site.ask("/api/report.html?load=h42")[1])

    site.camera_fault("silent")
    assert eventually(lambda: site.ask("/healthz") == (503, b'{"alarms":["belt"]}'))
    (server,) = psutil.Process(site.process.pid).children()
    site.process.kill()
    eventually(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


def test_a_token_guards_all_but_the_health_and_off_loopback_is_needed(line, tmp_path):
    (tmp_path / "token").write_text("0123456789abcdef\n")
    line.config["console"]["token_file"] = "token"
    line.start()
    routes = json.loads(line.ask("/openapi.json", Authorization="Bearer 0123456789abcdef")[1])["paths"]
    for path in routes.keys() - {"/healthz", "/api/session"}:
        for method in routes[path]:
            assert line.ask(path, {}, method.upper(), Authorization="Bearer 0123456789abcdeF")[0] == 401
    assert line.ask("/static/../api/status")[0] in (401, 404)
    assert line.ask("/api/session", {"token": "é"})[0] == 401
    (tmp_path / "token").unlink()
    assert [line.ask(path)[0] for path in ("/api/line", "/healthz")] == [503, 200]
    with pytest.raises(PicklineError, match="needs a token_file"):
        loaded(tmp_path, f'{EXAMPLE}[console]\nhost = "0.0.0.0"')


def test_a_proxy_that_replaces_the_host_is_served_only_with_a_token(line):
    through_proxy = {"Origin": "https://plant.example", "X_Forwarded_Host": "plant.example"}
    assert line.start().ask("/api/switches", {"armed": True}, **through_proxy)[0] == 403
    assert line.ask("/api/switches", {"armed": True}, X_Forwarded_Host="plant.example")[0] == 403
    assert line.ask("/api/status", X_Forwarded_For="192.0.2.7")[0] == 403
    assert line.requests == []
    line.close()
    line.file.with_name("token").write_text("0123456789abcdef")
    line.config["console"]["token_file"] = "token"
    bearer = {"Authorization": "Bearer 0123456789abcdef"}
    assert line.start().ask("/api/switches", {"armed": True}, **through_proxy, **bearer)[0] == 202


def test_what_a_hung_line_does_not_confirm_is_not_called_done_and_it_cannot_arm_later(line, monkeypatch):
    monkeypatch.setattr("pickline.console.routes.common.ANSWER_S", 0.1)
    monkeypatch.setattr("pickline.console.relay.STALLED_S", 60)
    line.start().held_by = "the console"
    eventually(lambda: b'pickline_armed{line="test"} 0' in line.ask("/metrics")[1])
    line.hangs = True
    assert line.ask("/api/loads", {"ticket": "H1"})[0] == 504
    assert line.switches().held_by is None
    assert line.ask("/api/switches", {"armed": True})[0] == 504
    assert line.switches().held_by == "the console"


@pytest.mark.parametrize(
    ("picker", "rule", "cause"),
    [
        ({}, {"material": "wood", "bin": 2}, "does not know wood"),
        ({}, {"material": "tile", "bin": -1}, "from 0 to 65,535"),
        ({}, {"material": "tile", "keep": True}, "all other pieces"),
        ({"payload_kg": 2}, {"material": "tile", "bin": 2}, "give the material's weight"),
    ],
)
def test_a_rule_with_which_the_line_could_not_run_is_refused_without_config_keys(line, picker, rule, cause):
    line.config |= {"picker": [PICKER | picker], "recipe": {"brick": {"bin": 1, "kg_per_m2": 90}}, "recipes": {}}
    before = line.start().file.read_text()
    code, body = line.ask("/api/recipes/rule", {"recipe": "default", **rule}, "PUT")
    detail = json.loads(body)["detail"]
    assert (code, cause in detail, "_" in detail, line.file.read_text()) == (422, True, False, before)


def test_a_share_past_its_limit_raises_one_alarm_until_it_is_well_under():
    shares, problems = ShareMonitor({"Tile": 0.1}), []
    for number in range(1500):
        shares({"event": "piece", "material": "tile" if number % 5 == 0 and number < 500 else "brick"})
        problems.append(shares.problem)
    assert problems[499] == "Tile is over 10% of the latest pieces."
    assert [bool(each) for each in problems] == [False] * 99 + [True] * 671 + [False] * 730
