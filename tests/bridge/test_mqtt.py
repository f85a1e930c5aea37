"""Against a real Mosquitto."""

import subprocess

import pytest

from pickline.twin.broker import free_port
from pickline_bridge.address import Address
from pickline_bridge.errors import LinkError
from pickline_bridge.messages import Cancel, Outcome, unix_ms
from pickline_bridge.mqtt import MqttLink, MqttPickerEnd
from tests.support.peers import RUN_ID, Client, a_pick, eventually, mosquitto

ROOT = "pickline/line1/picker/arm1"


def link_to(url):
    return MqttLink(Address.parse(url), "line1", "arm1")


def assert_round_trip(url, closed):
    end = closed(MqttPickerEnd(Address.parse(url), "line1", "arm1"))
    link = closed(link_to(url))
    pick = a_pick()
    assert link.send(pick)
    assert end.receive(20) == pick
    end.report(Outcome(id=pick.id, result="picked"))
    assert eventually(link.outcomes) == [Outcome(id=pick.id, result="picked")]


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_a_pick_goes_out_and_its_outcome_comes_back(broker, closed, version):
    assert_round_trip(f"mqtt://127.0.0.1:{broker.port}?version={version}", closed)


@pytest.fixture
def secured(tmp_path, closed):
    """The end of the URL of a broker with TLS and a password."""
    key, cert, passwords = (tmp_path / name for name in ("key.pem", "cert.pem", "passwords"))
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "line", "p@ss/word"], check=True)
    server = closed(mosquitto(tmp_path, f"certfile {cert}", f"keyfile {key}", f"password_file {passwords}"))
    return f"127.0.0.1:{server.port}?ca_file={cert}"


@pytest.mark.parametrize("version", ["3.1.1", "5"])
def test_tls_and_a_password(secured, closed, version):
    assert_round_trip(f"mqtts://line:p%40ss%2Fword@{secured}&version={version}", closed)


def test_a_password_from_a_file(secured, closed, tmp_path):
    (tmp_path / "secret").write_text("p@ss/word\n")
    assert_round_trip(f"mqtts://line@{secured}&password_file={tmp_path}/secret", closed)


def test_a_wrong_password_and_an_unknown_certificate_are_refused_by_name(secured):
    with pytest.raises(LinkError, match="Check the user and password") as refusal:
        link_to(f"mqtts://line:hunter2@{secured}")
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(LinkError, match="certificate verify failed"):
        link_to(f"mqtts://line:x@{secured.split('?')[0]}")


def test_a_missing_broker_is_named():
    with pytest.raises(LinkError, match="that the broker is running"):
        link_to(f"mqtt://127.0.0.1:{free_port()}")


def test_a_pick_is_neither_retained_nor_replayed_after_an_outage(broker, closed):
    link = closed(link_to(f"mqtt://127.0.0.1:{broker.port}"))
    broker.close()
    eventually(lambda: link.problem)
    assert not link.send(a_pick(1, 60_000))
    broker.start()
    robot = closed(Client(broker.port))
    eventually(lambda: not link.problem)
    assert not link.send(a_pick(2, -1000))
    assert link.send(a_pick(3))
    assert [pick["id"] for pick in eventually(lambda: robot.objects("/pick"))] == [f"{RUN_ID}-3"]
    latecomer = closed(Client(broker.port))
    latecomer.publish("last", "")
    assert [message.topic for message in eventually(lambda: latecomer.heard)] == ["last"]


def test_a_picker_that_publishes_its_state_is_served_only_while_ready_and_on_time(broker, closed):
    link = closed(link_to(f"mqtt://127.0.0.1:{broker.port}"))
    robot = closed(Client(broker.port))
    assert link.problem is None
    for state, problem in [
        ({"ready": False}, "not ready"),
        ({"ready": True}, "unchecked"),
        ("ready!", "cannot be read"),
        ({"ready": True, "unix_ms": unix_ms() + 60_000.5}, "clock is off"),
    ]:
        robot.publish(f"{ROOT}/state", state)
        assert eventually(lambda problem=problem: problem in (link.problem or ""))
    assert eventually(lambda: robot.publish(f"{ROOT}/state", {"ready": True, "unix_ms": unix_ms()}) or not link.problem)
    assert "stopped publishing" in eventually(lambda: link.problem)


def test_garbage_on_the_outcome_topic_is_ignored(broker, closed):
    link = closed(link_to(f"mqtt://127.0.0.1:{broker.port}"))
    robot = closed(Client(broker.port))
    for payload in ("", "{", "[" * 100_000, {"id": "a", "result": "eaten"}, {"id": "a", "result": "missed"}):
        robot.publish(f"{ROOT}/outcome", payload)
    assert eventually(link.outcomes) == [Outcome(id="a", result="missed")]


def test_the_pickers_end_drops_repeats_stale_revisions_and_expired_picks(broker, closed):
    end = closed(MqttPickerEnd(Address.parse(f"mqtt://127.0.0.1:{broker.port}"), "line1", "arm1"))
    daemon = closed(Client(broker.port))
    first = a_pick(1, 60_000, revision=1)
    last = a_pick(4, 60_000)
    cancel = Cancel(id=f"{RUN_ID}-3", run_id=RUN_ID, revision=1, reason="stop")
    for message in (first, first, a_pick(1), a_pick(2, -1000), cancel, a_pick(3), last):
        daemon.publish(f"{ROOT}/{'cancel' if message is cancel else 'pick'}", message.model_dump_json())
    assert [end.receive(20) for _ in range(2)] == [first, last]
    assert eventually(lambda: daemon.objects("/outcome")) == [{"id": f"{RUN_ID}-2", "result": "late", "revision": 0}]


def test_after_either_clock_jumps_the_very_next_state_decides(broker, closed):
    link = closed(link_to(f"mqtt://127.0.0.1:{broker.port}"))
    robot = closed(Client(broker.port))
    for _ in range(3):
        robot.publish(f"{ROOT}/state", {"ready": True, "unix_ms": unix_ms()})
    robot.publish(f"{ROOT}/state", {"ready": True, "unix_ms": unix_ms() - 400})
    assert "clock is off" in eventually(lambda: link.problem, 2)
