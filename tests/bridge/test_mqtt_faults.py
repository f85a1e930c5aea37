"""What a real Mosquitto hides from its clients: denied topics, a second robot, a second daemon, and floods."""

import socket
import subprocess
import tracemalloc
from pathlib import Path

import pytest

from pickline_bridge.address import Address
from pickline_bridge.messages import Outcome, unix_ms
from pickline_bridge.mqtt import MqttEncoder, MqttLink, MqttPickerEnd
from tests.support.peers import Client, a_pick, eventually, mosquitto

ROOT = "pickline/line1/picker/arm1"
ACL = (Path(__file__).parents[2] / "deploy/mosquitto/pickline.acl").read_text()


def address_of(broker, user=None, options=""):
    login = f"{user}:pw@" if user else ""
    return Address.parse(f"mqtt://{login}127.0.0.1:{broker.port}{options}", encoder="topic" in options)


def link_to(broker, user=None, options=""):
    return MqttLink(address_of(broker, user, options), "line1", "arm1")


def guarded(folder, acl):
    passwords = folder / "passwords"
    passwords.write_text("line1:pw\nline2:pw\nline1-arm1:pw\n")
    subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
    (folder / "acl").write_text(acl)
    return mosquitto(folder, f"password_file {passwords}", f"acl_file {folder / 'acl'}")


def problem_of(link):
    link.beat(armed=True)
    return link.problem or ""


def raw_publisher(broker):
    """A client that is cheap enough to flood with."""
    connection = socket.create_connection(("127.0.0.1", broker.port))
    connection.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x3c\x00\x00")
    assert connection.recv(4) == b"\x20\x02\x00\x00"
    return connection


def publish_head(topic, payload_bytes):
    length = 2 + len(topic) + payload_bytes
    sevens = [length >> shift & 0x7F for shift in range(0, length.bit_length(), 7)]
    return bytes([0x30, *(each | 0x80 for each in sevens[:-1]), sevens[-1], 0, len(topic)]) + topic.encode()


@pytest.mark.parametrize("options", ["", "?version=5"])
def test_the_shipped_acl_passes_the_right_login_and_a_denied_one_is_named(tmp_path, closed, options):
    broker = closed(guarded(tmp_path, ACL))
    right = closed(link_to(broker, "line1", options))
    eventually(lambda: not problem_of(right))
    wrong = closed(link_to(broker, "line2", options))
    assert f"does not pass on {ROOT}/heartbeat. In the broker's ACL" in problem_of(wrong)


def test_an_acl_that_denies_only_the_picks_is_named_after_the_first(tmp_path, closed):
    broker = closed(guarded(tmp_path, ACL.replace("pattern write pickline/%u/picker/+/pick\n", "")))
    link = closed(link_to(broker, "line1"))
    eventually(lambda: not problem_of(link))
    link.send(a_pick())
    assert f"does not pass on {ROOT}/pick" in eventually(lambda: problem_of(link))


def test_a_robot_that_may_write_but_not_read_is_named(tmp_path, closed):
    broker = closed(guarded(tmp_path, ACL.replace(f"topic read {ROOT}/#\n", "")))
    closed(MqttPickerEnd(address_of(broker, "line1-arm1"), "line1", "arm1"))
    link = closed(link_to(broker, "line1"))
    eventually(lambda: "does not hear the heartbeat" in problem_of(link))


@pytest.mark.parametrize("state", [{"stopped": True}, {"stopped": 1, "ready": "perhaps", "unix_ms": "now"}])
def test_a_stop_counts_whatever_else_its_state_holds_or_lacks(broker, closed, state):
    link = closed(link_to(broker))
    robot = closed(Client(broker.port))
    robot.publish(f"{ROOT}/state", state)
    eventually(lambda: link.stopped)
    assert "stop input" in problem_of(link)
    robot.publish(f"{ROOT}/state", {"ready": True, "unix_ms": unix_ms()})
    eventually(lambda: not link.stopped)


def test_an_encoders_message_can_carry_a_stop(broker, closed):
    encoder = closed(MqttEncoder(address_of(broker, options="?topic=encoder")))
    sender = closed(Client(broker.port))
    sender.publish("encoder", {"count": 1, "stopped": True})
    sender.publish("encoder", {"count": 2})
    counts = []
    eventually(lambda: counts.extend(encoder.readings()) or len(counts) == 2)
    assert [encoder.stopped, encoder.stopped] == [True, False]


def test_two_robots_that_name_themselves_are_told_from_one_that_restarts(broker, closed):
    link = closed(link_to(broker))
    robot = closed(Client(broker.port))
    for sender in "aab":
        robot.publish(f"{ROOT}/state", {"ready": sender == "a", "unix_ms": unix_ms(), "sender": sender})
    eventually(lambda: "not ready" in problem_of(link))
    robot.publish(f"{ROOT}/state", {"ready": True, "unix_ms": unix_ms(), "sender": "a"})
    eventually(lambda: "Two robots" in problem_of(link))


def test_repeated_answers_warn_and_answers_that_disagree_stop_the_picks_until_the_next_arming(broker, closed):
    link = closed(link_to(broker))
    robot = closed(Client(broker.port))
    eventually(lambda: not problem_of(link))

    def answer(pieces):
        for piece in pieces:
            robot.publish(f"{ROOT}/outcome", {"id": piece.lower(), "result": "picked" if piece.islower() else "missed"})
        heard = []
        eventually(lambda: heard.extend(link.outcomes()) or len(heard) == len(pieces))
        return problem_of(link)

    assert "two robots" not in answer("abcabc")
    assert link.warning is None, "one robot that reconnects repeats its last outcomes"
    assert "two robots" not in answer("ddee")
    assert "answered twice" in link.warning
    assert "two robots may be using this picker's name" in answer("fFgG")
    link.beat(armed=False)
    assert "two robots" not in problem_of(link)


def test_a_second_daemon_on_the_same_picker_is_named_by_both(broker, closed):
    links = [closed(link_to(broker)) for _ in range(2)]
    eventually(lambda: ["Another pickline" in problem_of(link) for link in links] == [True, True])
    eventually(lambda: not problem_of(links[0]))


def test_a_flood_of_malformed_outcomes_is_named_and_neither_fills_the_log_nor_hides_a_stop(broker, closed, caplog):
    link = closed(link_to(broker))
    robot = closed(Client(broker.port))
    flood = closed(raw_publisher(broker))
    flood.sendall((publish_head(f"{ROOT}/outcome", 9) + b'{"id": 1}') * 3500)
    robot.publish(f"{ROOT}/state", {"ready": True, "stopped": True})
    eventually(lambda: f"{ROOT}/outcome is flooded with over 100 unreadable" in problem_of(link))
    eventually(lambda: link.stopped)
    assert len(caplog.records) <= 6


def test_a_huge_message_is_never_held_in_memory_and_the_next_is_read(broker, closed):
    link = closed(link_to(broker))
    sender = closed(raw_publisher(broker))
    megabyte = b"x" * 2**20
    outcome = Outcome(id="a", result="picked").as_json().encode()
    tracemalloc.start()
    try:
        sender.sendall(publish_head(f"{ROOT}/outcome", 20 * len(megabyte)))
        for _ in range(20):
            sender.sendall(megabyte)
        sender.sendall(publish_head(f"{ROOT}/outcome", len(outcome)) + outcome)
        assert eventually(link.outcomes) == [Outcome(id="a", result="picked")]
        assert tracemalloc.get_traced_memory()[1] < 2 * len(megabyte)
    finally:
        tracemalloc.stop()
    broker.close()
    assert "A huge message came on" in eventually(lambda: link.problem)
