import pytest

from pickline.config.schema import Config
from pickline.doctor import links
from pickline.errors import PicklineError
from pickline.planning.equipment import pickers_of
from pickline.twin.broker import free_port
from pickline.twin.gantry import layout
from pickline.twin.gantry.grbl import SimulatedGrbl
from pickline.twin.gantry.picker import SimulatedGantry
from pickline_bridge.address import Address
from pickline_bridge.mqtt import MqttPickerEnd
from pickline_bridge.tcp import TcpPickerEnd
from tests.bridge.scanning_plc import ScanningPlc
from tests.bridge.test_mqtt_faults import ACL, guarded
from tests.planning.test_commands import BELT
from tests.support.board import Port


def line_with(arm, bin_number=1):
    if isinstance(arm, dict):
        arm = {"name": "arm1", "reach_mm": (900, 1500), "cycle_s": 1} | arm
    recipe = {"brick": {"bin": bin_number}}
    return Config(name="line1", camera={"source": "unused"}, belt=BELT, picker=[arm], recipe=recipe)


def finding_for(arm, speed_mm_s=400):
    config = line_with(arm)
    (finding,) = links.check_picker(config.picker[0], config, lambda: speed_mm_s)
    return finding


def test_the_way_to_a_robot_and_back_is_proved_and_a_denied_login_fails(tmp_path, closed, monkeypatch):
    broker = closed(guarded(tmp_path, ACL))
    place = f"127.0.0.1:{broker.port}"
    closed(MqttPickerEnd(Address.parse(f"mqtt://line1-arm1:pw@{place}"), "line1", "arm1"))
    sound = finding_for({"url": f"mqtt://line1:pw@{place}"})
    assert (sound.result, "there and back" in sound.detail) == ("ok", True)
    monkeypatch.setattr(links, "ANSWER_S", 0)
    denied = finding_for({"url": f"mqtt://line2:pw@{place}"})
    assert (denied.result, "ACL" in denied.remedy) == ("failed", True)


def test_a_text_link_tells_whether_a_robot_asks(closed, monkeypatch):
    url = f"tcp://127.0.0.1:{free_port()}"
    with monkeypatch.context() as patch:
        patch.setattr(links, "ANSWER_S", 0)
        assert finding_for({"url": url}).result == "warning"
    closed(TcpPickerEnd(Address.parse(url)))
    assert finding_for({"url": url}).result == "ok"


def test_a_plc_is_told_how_many_requests_a_command_takes(closed):
    assert "two requests a command" in finding_for({"url": closed(ScanningPlc("refuse")).url}).detail


def test_the_run_signal_is_read(closed):
    address = Address.parse(f"{closed(ScanningPlc()).url}?coil=3", run_signal=True)
    assert [finding.detail for finding in links.check_run_signal(address)] == ["the drive stands still"]


def test_a_gantry_is_told_the_times_that_its_motors_need_and_does_not_move(tmp_path, closed):
    port = closed(Port(tmp_path / "gantry"))
    arm = layout.gantry_config("arm1", f"gcode://{port.path}", 900, [1], BELT["width_mm"], 400)
    grbl = SimulatedGrbl(layout.settings_for(BELT["width_mm"]))
    closed(SimulatedGantry(arm, grbl, port.controller, None, float))
    assert finding_for(arm).result == "ok"
    hasty = finding_for(arm.model_copy(update={"lead_ms": 200}))
    assert (hasty.result, "it needs lead_ms = " in hasty.detail) == ("warning", True)
    assert "Raise the firmware's top speed" in finding_for(arm, speed_mm_s=3000).remedy
    with pytest.raises(PicklineError, match="uses bin 2"):
        pickers_of(line_with(arm, bin_number=2))
    assert not grbl.homed


@pytest.mark.parametrize(
    ("across", "keys", "result"), [(1, {}, "ok"), (-1, {}, "warning"), (-1, {"z_axis": "up"}, "ok")]
)
def test_an_arm_that_seems_to_hang_from_the_ceiling_is_asked_for_its_z_axis(across, keys, result):
    """In this picture the belt runs down and y runs right, so that with z up they are a right-handed frame."""
    config = line_with({"url": "mqtt://unused", "frame": [(0, 0, 0), (1, 0, 0), (0, across, 0)]} | keys)
    assert [finding.result for finding in links.check_frames(config)] == [result]
