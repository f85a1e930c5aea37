import getpass
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import tomli
from packaging.requirements import Requirement
from paho.mqtt import MQTTException, publish

from pickline.twin.broker import free_port
from pickline_bridge.address import Address
from pickline_bridge.mqtt import MqttPickerEnd
from tests.support.peers import Client, Server, eventually, mosquitto_program
from tests.support.rig import Rig

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_shellcheck_has_nothing_to_say():
    scripts = [DEPLOY / "install.sh", DEPLOY.parent / ".ci/run"]
    assert subprocess.run(["shellcheck", *scripts], capture_output=True, text=True).stdout == ""


def test_systemd_reads_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "pickline@line1.service"
    unit.write_text((DEPLOY / "pickline@.service").read_text().replace("/opt/pickline/current", sys.prefix))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, "pickline" in verified.stderr) == (0, False)
    score = subprocess.run(["systemd-analyze", "security", "--offline=true", unit], capture_output=True, text=True)
    assert float(re.search(r"exposure level .*: (\d+\.\d)", score.stdout)[1]) < 3


@pytest.mark.parametrize("abstract", [False, True])
def test_the_watchdog_is_fed_only_while_frames_advance(tmp_path, closed, monkeypatch, abstract):
    systemd, rig = closed(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)), closed(Rig(tmp_path))
    name = f"pickline-test-{os.getpid()}" if abstract else str(tmp_path / "n")
    systemd.bind("\0" * abstract + name)
    systemd.settimeout(30)
    monkeypatch.setenv("NOTIFY_SOCKET", "@" * abstract + name)

    def until(text):
        while text not in (message := systemd.recv(4096).decode()):
            pass
        return message

    rig.start()
    assert systemd.recv(4096) == b"READY=1"
    until("WATCHDOG=1")
    rig.camera_fault("silent")
    assert "WATCHDOG" not in until("No pictures arrive") + until("STATUS=")
    rig.camera_fault("")
    until("WATCHDOG=1")
    rig.stop()
    until("STOPPING=1")


def test_the_brokers_config_keeps_each_user_to_their_own_topics(tmp_path, closed):
    for user in ("line1", "line2", "line1-arm1", "line1-operator", "monitor", "gate1", "gate1-weighbridge"):
        new = [] if (tmp_path / "pickline.passwords").exists() else ["-c"]
        subprocess.run(["mosquitto_passwd", *new, "-b", tmp_path / "pickline.passwords", user, "pw"], check=True)
    (tmp_path / "pickline.acl").write_text((DEPLOY / "mosquitto/pickline.acl").read_text())
    text = (DEPLOY / "mosquitto/pickline.conf").read_text().replace("/etc/mosquitto", str(tmp_path))
    port = free_port()
    (tmp_path / "conf").write_text(
        f"user {getpass.getuser()}\n" + text.replace("listener 1883", f"listener {port} 127.0.0.1")
    )
    closed(Server([mosquitto_program(), "-c", tmp_path / "conf"], port))
    monitor, rig = closed(Client(port, "pickline/#", "monitor")), closed(Rig(tmp_path))
    tries = {
        "line2": "picker/arm1/pick",
        "line1-arm1": "command",
        "monitor": "command",
        "line1-operator": "picker/arm1/pick",
        "gate1-weighbridge": "command",
    }
    for user, topic in tries.items():
        closed(Client(port, "none", user)).publish(f"pickline/line1/{topic}", "forbidden")
    for user, topic in (("gate1-weighbridge", "reading"), ("gate1", "decision")):
        closed(Client(port, "none", user)).publish(f"pickline/gate1/gate/{topic}", "allowed")
    eventually(lambda: monitor.texts("gate/reading") == monitor.texts("gate/decision") == ["allowed"])
    with pytest.raises(MQTTException):
        publish.single("pickline/line1/command", "forbidden", hostname="127.0.0.1", port=port)
    rig.config |= {"name": "line1", "state_dir": "test.state"}
    robot = MqttPickerEnd(Address.parse(f"mqtt://line1-arm1:pw@127.0.0.1:{port}"), "line1", "arm1")
    rig.add_picker(f"mqtt://line1:pw@127.0.0.1:{port}", robot, name="arm1")
    rig.start()
    rig.picks_again()
    closed(Client(port, "none", "line1-operator")).publish("pickline/line1/command", {"armed": False})
    rig.alarm("arming", "MQTT")
    assert eventually(lambda: monitor.objects("/alarm") and monitor.objects("/piece") and monitor.objects("/status"))
    assert "forbidden" not in monitor.texts("")


@pytest.mark.parametrize(
    ("kernel", "python", "added"),
    [
        ("5.15.148-tegra", "3.10", {"cuda-python", "openvino"}),
        ("6.8.12-tegra", "3.12", {"cuda-bindings", "openvino"}),
        ("6.1.0-18-amd64", "3.10", set()),
    ],
)
def test_a_plain_pip_install_brings_what_a_jetson_needs(kernel, python, added):
    dependencies = tomli.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["dependencies"]
    machine = {"platform_release": kernel, "python_version": python}
    conditional = [each for each in map(Requirement, dependencies) if each.marker]
    assert {each.name for each in conditional if each.marker.evaluate(machine)} == added
