import io
import zipfile

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from pickline.console.review import CORRECTED, WAITING, Doubt, Review
from pickline.datasets.formats.read import read_dataset
from pickline.errors import PicklineError
from pickline.events.share_monitor import ShareMonitor
from tests.config.test_schema import EXAMPLE, loaded
from tests.support.peers import eventually


def test_on_loopback_it_serves_programs_and_no_other_site(site, broker):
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
    code, body = site.ask("/api/corners", {"corners_px": [[0, 0]], "width_mm": 300, "length_mm": 600}, "PUT")
    assert (code, b"belt.corners_px[1] is missing" in body, site.file.read_text()) == (422, True, before)
    site.camera_fault("silent")
    assert eventually(lambda: site.ask("/healthz") == (503, b'{"alarms":["belt"]}'))
    (server,) = psutil.Process(site.process.pid).children()
    site.process.kill()
    eventually(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


def test_a_token_guards_all_but_the_health_and_off_loopback_is_needed(site, broker, tmp_path):
    (tmp_path / "token").write_text("0123456789abcdef\n")
    site.open(broker, token_file="token")
    for path in (
        "/api/status",
        "/api/picture.jpg",
        "/api/events",
        "/metrics",
        "/openapi.json",
        "/static/../api/status",
    ):
        assert site.ask(path, Authorization="Bearer 0123456789abcdeF")[0] in (401, 404)
    assert site.ask("/api/switches", {"armed": False})[0] == site.ask("/api/session", {"token": "é"})[0] == 401
    assert eventually(
        lambda: site.ask("/healthz")[0] == site.ask("/metrics", Authorization="Bearer 0123456789abcdef")[0] == 200
    )
    with pytest.raises(PicklineError, match="needs a token_file"):
        loaded(tmp_path, f'{EXAMPLE}[console]\nhost = "0.0.0.0"')


def test_corrections_become_a_dataset(site, broker, tmp_path):
    site.open(broker)
    first, second = eventually(lambda: (doubts := site.get("/api/doubts")["doubts"])[1:] and doubts[:2])
    for doubt, material in ((first, "wood: =1"), (second, "-")):
        assert site.ask(f"/api/doubts/{doubt['id']}", {"material": material}, "PUT")[0] == 204
    assert site.ask("/api/doubts/..%2Fswitches", {"material": "a"}, "PUT")[0] == 404
    zipfile.ZipFile(io.BytesIO(site.ask("/api/corrections.zip")[1])).extractall(tmp_path)
    photos = {photo.path.stem: photo for photo in read_dataset(tmp_path / "corrections", "train").photos}
    assert (photos[first["id"]].labels[0].material, photos[first["id"]].size) == ("wood: =1", (640, 640))
    assert photos[first["id"]].labels[0].box == pytest.approx(first["boxes"][0][1], abs=0.1)
    assert len(photos[second["id"]].labels) == len(second["boxes"]) - 1


def test_the_review_keeps_to_its_size_and_keeps_the_corrections(tmp_path):
    review = Review(str(tmp_path))
    for number in range(50):
        fields = {
            "unix_ms": number,
            "score": 0.5,
            "photo_side": 608,
            "boxes": [],
            "corrected": "tile" if number < 5 else None,
        }
        review.write(Doubt(id=f"0123456789ab-{number}", **fields), bytes(36_000))
    assert review.make_room(1e6)
    kept = [doubt.unix_ms for suffix in (WAITING, CORRECTED) for doubt in review.doubts(suffix)]
    assert (kept[0], kept[-5:], 15 < len(kept) < 25) == (49, [4, 3, 2, 1, 0], True)
    assert (review.make_room(1e5), review.count(WAITING), review.count(CORRECTED)) == (False, 0, 5)


def test_a_share_past_its_limit_raises_one_alarm_until_it_is_well_under():
    shares, problems = ShareMonitor({"Tile": 0.1}), []
    for number in range(1500):
        shares({"event": "piece", "material": "tile" if number % 5 == 0 and number < 500 else "brick"})
        problems.append(shares.problem)
    assert problems[499] == "Tile is over 10% of the latest pieces."
    assert [bool(each) for each in problems] == [False] * 99 + [True] * 671 + [False] * 730
