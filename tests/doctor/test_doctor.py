import json

import cv2
import pytest

from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture
from pickline.doctor.picture import check_pictures
from pickline.twin.broker import free_port
from pickline.twin.camera import Optics
from pickline.twin.scenario import Scenario, ScenarioSettings
from tests.cli.test_run import config_for
from tests.support.peers import Client, pickline


def findings(config):
    result = pickline("doctor", config, "--json")
    found = {each["check"]: each for each in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == any(each["result"] == "failed" for each in found.values())
    assert all(each["remedy"] for each in found.values() if each["result"] in ("failed", "warning"))
    return found


def picker(name, url, start_mm=900):
    return f'[[picker]]\nname = "{name}"\nurl = "{url}"\nreach_mm = [{start_mm}, {start_mm + 300}]\ncycle_s = 1\n'


def test_a_sound_line_passes_and_only_disarmed_heartbeats_are_published(clip, tmp_path, broker, closed):
    listener = closed(Client(broker.port))
    found = findings(config_for(clip, tmp_path, picker("arm1", f"mqtt://127.0.0.1:{broker.port}")))
    checks = "config", "model", "camera", "belt", "frame rate", "exposure", "focus", "blur", "distance"
    assert {check: found[check]["result"] for check in checks} == dict.fromkeys(checks, "ok")
    assert "no robot's state is heard" in found["picker arm1"]["detail"]
    assert {"clock", "power mode"} <= found.keys()
    assert {message.topic.rpartition("/")[2] for message in listener.heard} == {"heartbeat"}
    assert not any(heartbeat["armed"] for heartbeat in listener.objects("/heartbeat"))


@pytest.mark.parametrize(("setting", "result"), [("", "warning"), ("latency_ms = 120", "ok")])
def test_a_network_camera_over_a_picker_needs_its_delay(tmp_path, setting, result):
    camera = f'[camera]\nsource = "rtsp://127.0.0.1:{free_port()}/stream"\n{setting}\n'
    belt = "[belt]\ncorners_px = [[0, 0], [512, 0], [512, 640], [0, 640]]\nwidth_mm = 512\nlength_mm = 640\n"
    arm = picker("arm1", f"mqtt://127.0.0.1:{free_port()}")
    (tmp_path / "line.toml").write_text(f'name = "line1"\n{camera}{belt}{arm}')
    assert findings(tmp_path / "line.toml")["camera delay"]["result"] == result


def test_every_fault_is_found_in_one_go(clip, tmp_path):
    pickers = picker("near", f"mqtt://127.0.0.1:{free_port()}", 300) + picker(
        "plc", f"modbus://127.0.0.1:{free_port()}"
    )
    found = findings(config_for(clip, tmp_path, f"{pickers}[recipe]\nasphalt = {{ bin = 1 }}", "= 600", "= 500"))
    failed = {check for check, each in found.items() if each["result"] == "failed"}
    assert failed == {"model", "belt", "picker near", "picker plc", "distance"}


@pytest.mark.parametrize(
    ("exposure_ms", "spoil", "fps", "failing"),
    [
        (2, lambda image: image, 30, set()),
        (15, lambda image: image, 30, {"blur"}),
        (2, lambda image: cv2.GaussianBlur(image, (0, 0), 3), 30, {"focus"}),
        (2, lambda image: image // 8, 30, {"exposure"}),
        (2, lambda image: cv2.multiply(image, (5, 5, 5)), 30, {"exposure"}),
        (2, lambda image: image, 2, {"frame rate"}),
    ],
)
def test_each_fault_of_the_picture_is_told_from_the_others(exposure_ms, spoil, fps, failing):
    camera = Scenario.of(ScenarioSettings(seconds=4), Optics(exposure_ms=exposure_ms)).camera
    frames = [Frame(Picture((spoil(camera.picture(time_s)),)), time_s, 0) for time_s in (1, 2, 3)]
    found = check_pictures(frames, fps, Window(camera.corners_px, 640, 512, (1024, 640)), 600, 1.68, None)
    assert {each.check for each in found if each.result == "failed"} == failing
