"""Against a pty."""

import os
import select
import time

import pytest

from pickline_bridge import wire
from pickline_bridge.address import Address
from pickline_bridge.controller import State
from pickline_bridge.errors import LinkError
from pickline_bridge.framing import Deframer, Packet
from pickline_bridge.messages import Cancel, Outcome
from pickline_bridge.serial import SerialLink, SerialPickerEnd
from pickline_bridge.wire import Kind
from tests.bridge.picks import DETAILS, a_complete_pick, details_in
from tests.support.board import Port
from tests.support.peers import RUN_ID, a_pick, eventually


class Pty(Port):
    def __init__(self, path):
        super().__init__(path)
        self._deframer = Deframer()
        self.heard = []

    def link(self):
        return SerialLink(Address.parse(f"serial://{self.path}"))

    def say(self, kind, number=0, body=b""):
        os.write(self.controller, Packet(kind, number, body).framed())

    def state(self, **fields):
        self.say(
            Kind.STATE,
            body=wire.pack_state(State(**{"ready": True, "boot": 5, "clock": time.monotonic_ns() // 1000} | fields)),
        )

    def listen(self, seconds=0.02):
        deadline = time.monotonic() + seconds
        while select.select([self.controller], [], [], max(deadline - time.monotonic(), 0))[0]:
            self.heard += self._deframer.feed(os.read(self.controller, 4096))
        return self.heard


@pytest.fixture
def pty(tmp_path, closed):
    return closed(Pty(tmp_path / "ttyUSB0"))


def test_picks_and_cancels_go_out_and_outcomes_come_back(pty, closed):
    link = closed(pty.link())
    end = closed(SerialPickerEnd(pty.controller, 0, False))
    pick = a_pick(due_in_ms=60_000)
    eventually(lambda: link.send(pick))
    received = end.receive(20)
    assert received.model_dump() == pytest.approx(pick.model_dump(), abs=500)
    assert received.expires_unix_ms <= pick.expires_unix_ms + 4, "a delay on the wire must never lengthen its life"
    cancel = Cancel(id=pick.id, run_id=RUN_ID, revision=1, reason="stop")
    assert link.send(cancel)
    assert end.receive(20) == cancel
    end.report(Outcome(id=pick.id, result="cancelled", revision=1))
    assert eventually(link.outcomes)[0] == Outcome(id=pick.id, result="cancelled", revision=1)


@pytest.mark.parametrize("asks", [True, False])
def test_the_details_of_a_pick_go_only_to_a_controller_that_asks_for_them(pty, closed, asks):
    link = closed(pty.link())
    end = closed(SerialPickerEnd(pty.controller, complete_picks=asks))
    eventually(lambda: link.send(a_complete_pick(due_in_ms=60_000)))
    assert details_in(end.receive(20)) == (DETAILS if asks else dict.fromkeys(DETAILS))


def test_nothing_is_sent_before_the_controller_is_ready(pty, closed):
    link = closed(pty.link())
    assert "silent" in link.problem
    assert not link.send(a_pick())
    assert eventually(lambda: pty.state(ready=False) or "not ready" in link.problem)
    assert eventually(lambda: pty.state(version=9) or "protocol 9" in link.problem)
    assert not link.send(a_pick())
    assert pty.listen() == []


def test_a_pick_is_repeated_unchanged_until_it_is_acknowledged(pty, closed):
    link = closed(pty.link())
    eventually(lambda: pty.state() or link.send(a_pick(due_in_ms=60_000)))
    eventually(lambda: len(pty.listen()) >= 3)
    assert len(set(pty.heard)) == 1
    pty.say(Kind.ACK, pty.heard[0].number)
    assert eventually(lambda: len(pty.heard) == len(pty.listen(0.3)))


def test_an_unacknowledged_pick_is_given_up_when_it_expires(pty, closed):
    link = closed(pty.link())
    eventually(lambda: pty.state() or link.send(a_pick(due_in_ms=200)))
    assert 1 <= len(pty.listen(1.0)) <= 6


def test_an_outcome_is_acknowledged_amid_garbage_and_malformed_packets(pty, closed):
    link = closed(pty.link())
    outcome = Outcome(id=f"{RUN_ID}-4", result="picked", revision=0)
    os.write(pty.controller, b"Booting...\r\n" + bytes(range(256)) + Packet(Kind.OUTCOME, 1, b"x" * 13).framed()[:6])
    pty.say(Kind.OUTCOME, 2, b"short")
    pty.say(Kind.OUTCOME, 3, b"\xff" * 13)
    pty.say(Kind.OUTCOME, 4, wire.pack_outcome(outcome))
    assert eventually(link.outcomes) == [outcome]
    assert eventually(pty.listen) == [Packet(Kind.ACK, 4)]


def test_an_unplugged_controller_is_served_again_when_it_is_back(pty, closed):
    link = closed(pty.link())
    pty.close()
    eventually(lambda: "unplugged" in link.problem)
    assert not link.send(a_pick(1))
    pty.plug_in()
    end = closed(SerialPickerEnd(pty.controller))
    eventually(lambda: link.send(a_pick(2)))
    assert end.receive(20).id == f"{RUN_ID}-2"


def test_a_missing_or_busy_port_is_named(pty, closed, tmp_path):
    with pytest.raises(LinkError, match=r"ttyUSB9.*No such file"):
        SerialLink(Address.parse(f"serial://{tmp_path}/ttyUSB9"))
    closed(pty.link())
    with pytest.raises(LinkError, match="nothing else uses it"):
        pty.link()
