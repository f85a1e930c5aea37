"""Against a plain socket, as a robot's program would use one."""

import re
import socket
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.twin.broker import free_port
from pickline_bridge.address import Address
from pickline_bridge.errors import LinkError
from pickline_bridge.messages import Cancel, Outcome, Pick
from pickline_bridge.outbox import AnswerKind
from pickline_bridge.tcp import ARM_FIELDS, TcpLink, TcpPickerEnd, as_line
from tests.bridge.picks import a_complete_pick
from tests.support.peers import RUN_ID, eventually

TOKEN = "0123456789abcdef"


class SocketRobot:
    def __init__(self, port):
        self._socket = socket.create_connection(("127.0.0.1", port), 20)
        self._lines = self._socket.makefile("r")

    def say(self, text):
        self._socket.sendall(text.encode())
        return self._lines.readline()

    def close(self):
        self._lines.close()
        self._socket.close()


@pytest.fixture
def port():
    return free_port()


def link_at(port, options=""):
    return TcpLink(Address.parse(f"tcp://127.0.0.1:{port}{options}"))


@pytest.mark.parametrize(
    ("ending", "outcome"), [("\n", "picked {} 0"), ("\r\n", "PICKED,{}.0,0.0"), ("\r", "picked {} 0 ")]
)
def test_a_robot_asks_for_a_pick_and_reports_it(port, closed, monkeypatch, ending, outcome):
    monkeypatch.setattr("pickline_bridge.outbox.HEARTBEAT_LOST_S", 60)
    link = closed(link_at(port))
    robot = closed(SocketRobot(port))
    assert robot.say(f"next{ending}") == "(3,0,0,0,0,0,0,0,0,0,0,0,0)\n"
    link.beat(armed=True)
    assert link.send(a_complete_pick(7, 60_000))
    answer = re.fullmatch(r"\(1,(\d+),0,(\d+),1,0.5,-0.25,0.1875,0.25,-30,70,0,0.5\)\n", robot.say(f"next{ending}"))
    assert 40_000 < int(answer[2]) <= 60_001
    assert robot.say(outcome.format(answer[1]) + ending).startswith("(0,")
    assert link.outcomes() == [Outcome(id=f"{RUN_ID}-7", result="picked", revision=0)]
    robot.close()
    eventually(lambda: link.problem)


def test_the_pickers_end_drops_its_picks_and_forgets_its_numbers_when_the_daemon_restarts(port, closed, monkeypatch):
    monkeypatch.setattr("pickline_bridge.outbox.HEARTBEAT_LOST_S", 60)
    monkeypatch.setattr("pickline_bridge.outbox.secrets.randbelow", lambda _: 0)
    monkeypatch.setattr("pickline_bridge.asking_end.SLOWEST_ANSWER_MS", 60_000)
    end = closed(TcpPickerEnd(Address.parse(f"tcp://127.0.0.1:{port}")))
    received = []
    for _ in range(2):
        with closing(link_at(port)) as link:
            link.beat(armed=True)
            eventually(lambda link=link: link.send(a_complete_pick(1, 60_000)))
            received.append(end.receive(20))
        received.append(end.receive(20))
    assert [type(each) for each in received] == [Pick, Cancel, Pick, Cancel]


def test_the_url_chooses_the_fields(port, closed, monkeypatch):
    monkeypatch.setattr("pickline_bridge.outbox.HEARTBEAT_LOST_S", 60)
    link = closed(link_at(port, "?fields=kind,x_mm,mass_kg,count,height_source"))
    robot = closed(SocketRobot(port))
    robot.say("next\n")
    link.beat(armed=True)
    link.send(a_complete_pick(7, 60_000, count=4_000_000_000))
    assert robot.say("next\n") == "(1,950,1.25,4000000000,1)\n"


@pytest.mark.parametrize("first_line", ["next\n", "hello\n", f"hello {TOKEN}x\n", "hello é\n"])
def test_with_a_token_file_nothing_is_answered_without_the_token(port, closed, tmp_path, first_line):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    link = closed(link_at(port, f"?token_file={tmp_path}/token"))
    assert closed(SocketRobot(port)).say(first_line).startswith("error: the first line must be hello")
    assert "token_file" in link.problem
    robot = closed(SocketRobot(port))
    assert [robot.say(line)[:2] for line in (f"hello {TOKEN}\n", "next\n")] == ["(0", "(3"]
    assert link.problem is None


def test_a_connection_that_gives_no_token_in_time_is_closed(port, closed, tmp_path, monkeypatch):
    monkeypatch.setattr("pickline_bridge.tcp.HELLO_WITHIN_S", 0.05)
    (tmp_path / "token").write_text(TOKEN)
    closed(link_at(port, f"?token_file={tmp_path}/token"))
    assert closed(SocketRobot(port)).say("") == ""


@pytest.mark.parametrize("line", ["GET / HTTP/1.1\r\n", "picked\n", "picked -1 0\n", "x" * 300])
def test_a_line_that_is_not_understood_ends_the_connection_with_the_reason(port, closed, line):
    link = closed(link_at(port))
    assert closed(SocketRobot(port)).say(line).startswith("error: a line is")
    assert "Correct the robot's program" in link.problem


def test_a_listener_off_loopback_needs_a_token_and_a_busy_port_or_a_weak_token_is_named(port, closed, tmp_path):
    with pytest.raises(ValueError, match="off loopback it needs"):
        Address.parse("tcp://0.0.0.0:7050")
    (tmp_path / "token").write_text("")
    with pytest.raises(LinkError, match="16 to 64 plain characters"):
        link_at(port, f"?token_file={tmp_path}/token")
    closed(link_at(port))
    with pytest.raises(LinkError, match="a port that is free"):
        link_at(port)


@given(st.floats(-9999, 9999))
def test_numbers_keep_five_digits_and_the_usual_line_fits_in_80_characters(place):
    answer = dict.fromkeys(ARM_FIELDS, place) | {"kind": 1, "number": 9999, "revision": 9, "due_ms": 9999, "bin": 9}
    line = as_line(answer | {"angle": -179.9, "opening_mm": 999.9}, ARM_FIELDS).decode()
    assert re.fullmatch(r"\([-\d.,]{1,77}\)\n", line)
    assert float(line.split(",")[5]) == pytest.approx(place, rel=1e-4, abs=1e-4)


def test_the_urscript_example_reads_the_usual_fields_where_they_stand():
    script = (Path(__file__).parents[2] / "docs/examples/pickline.script").read_text()
    constants = {name: int(value) for name, value in re.findall(r"^global (\w+) = (\d+)$", script, re.MULTILINE)}
    places = {name.upper(): place for place, name in enumerate(ARM_FIELDS, 1) if name != "opening_mm"}
    kinds = {kind.name: kind for kind in AnswerKind if kind}
    assert (places | kinds | {"COUNT": len(ARM_FIELDS)}).items() <= constants.items()
    code = re.sub(r"#.*", "", script)
    assert len(re.findall(r"^\s*(?:def|thread|if|while) ", code, re.M)) == len(re.findall(r"^\s*end$", code, re.M))
