import contextlib
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline_bridge import wire
from pickline_bridge.address import Address, hide_secrets
from pickline_bridge.controller import Moment, State
from pickline_bridge.framing import LONGEST_FRAME, Deframer, Packet
from pickline_bridge.messages import Cancel, Outcome, Pick, Pulse
from pickline_bridge.wire import Kind
from tests.support.peers import RUN_ID, a_pick
from tests.support.vectors import VECTORS

packets = st.builds(Packet, st.integers(0, 255), st.integers(0, 65535), st.binary(max_size=100))


NOW = Moment(boot=7, clock=20_000, unix_ms=0, ticks_per_ms=1000)
PICK = a_pick(41, due_unix_ms=300, expires_unix_ms=350, count=1600)
PULSE = Pulse(first_lane=3, last_lane=4, length_ms=40, lead_ms=15)


def shared_packets():
    def command(message):
        kind, body = wire.pack_command(message, NOW)
        return Packet(kind, 7, body)

    return {
        "state": Packet(Kind.STATE, 0, wire.pack_state(State(True, 7, 20_000, lanes=12, count=1000))),
        "heartbeat": Packet(Kind.HEARTBEAT, 0, b"\1"),
        "ack": Packet(Kind.ACK, 7),
        "pick": command(PICK),
        "fire-by-count": command(PICK.model_copy(update={"pulse": PULSE.model_copy(update={"counts": 80})})),
        "fire-by-clock": command(PICK.model_copy(update={"pulse": PULSE})),
        "cancel": command(Cancel(id=PICK.id, run_id=RUN_ID, revision=1, reason="disarmed")),
        "outcome": Packet(Kind.OUTCOME, 10_528, wire.pack_outcome(Outcome(id=PICK.id, result="cancelled", revision=1))),
    }


def test_the_shared_vectors():
    assert {name: packet.framed() for name, packet in shared_packets().items()} == VECTORS
    assert all(len(VECTORS[name]) == packet.size for name, packet in shared_packets().items())


@given(st.sampled_from(list(Kind)), st.binary(max_size=80), st.booleans())
def test_any_body_is_read_or_refused_as_the_channel_expects(kind, rest, addressed):
    body = (bytes(12) + b"\7\0\0\0") * addressed + rest
    for unpack in (wire.unpack_state, wire.unpack_outcome, lambda body: wire.unpack_command(kind, body, NOW)):
        with contextlib.suppress(struct.error, ValueError):
            assert isinstance(unpack(body), State | Outcome | Pick | Cancel | None)


@given(st.lists(st.tuples(st.binary(max_size=300), packets), max_size=6), st.integers(1, 50))
def test_packets_come_through_any_garbage_in_any_portions(sent, portion):
    stream = b"".join(garbage + packet.framed() for garbage, packet in sent)
    deframer = Deframer()
    received = [packet for at in range(0, len(stream), portion) for packet in deframer.feed(stream[at : at + portion])]
    assert received == [packet for _, packet in sent]


@given(packets, st.data())
def test_a_frame_with_a_flipped_bit_or_cut_short_is_dropped(packet, data):
    frame = bytearray(packet.framed())
    at = data.draw(st.integers(1, len(frame) - 2))
    assert Deframer().feed(bytes(frame[:at]) + b"\0") == []
    frame[at] ^= 1 << data.draw(st.integers(0, 7))
    assert Deframer().feed(bytes(frame)) == []


@given(st.integers(0, 2**32 - 1), st.text(max_size=60), st.integers(-(10**13), 10**13), st.integers(0, 2**32 - 1))
def test_a_pick_survives_the_wire_at_any_controller_clock(clock, material, belt_tenths, number):
    pick = a_pick(number, material=material, belt_mm=belt_tenths / 10)
    now = Moment(9, clock, pick.due_unix_ms - 300, 1000)
    kind, body = wire.pack_command(pick, now)
    received = wire.unpack_command(kind, body, now)
    assert received == pick.model_copy(update={"material": received.material})
    assert material.startswith(received.material)
    assert received.material == material or len(material.encode()) > wire.LONGEST_NAME
    assert len(Packet(kind, 0, body).framed()) <= 160, "the most that a controller must take"
    assert len(Packet(kind, 0, wire.pack_command(pick, now, complete=True)[1]).framed()) <= LONGEST_FRAME


def test_a_pick_timed_by_an_earlier_boot_is_void():
    assert wire.unpack_command(*wire.pack_command(a_pick(), Moment(1, 0, 0, 1000)), NOW) is None


def test_cancels_and_outcomes_survive_the_wire():
    cancel = Cancel(id=f"{RUN_ID}-7", run_id=RUN_ID, revision=3, reason="line stopped")
    assert wire.unpack_command(*wire.pack_command(cancel, NOW), NOW) == cancel
    for result in ("picked", "missed", "late", "cancelled"):
        outcome = Outcome(id=f"{RUN_ID}-7", result=result, revision=2)
        assert wire.unpack_outcome(wire.pack_outcome(outcome)) == outcome


@pytest.mark.parametrize(
    "url",
    [
        "mqtt://u:hunter2@h",
        "mqtt://u:hun/ter2@h:1",
        "mqtt://u:hun@ter2@h",
        "u:hunter2@h",
        "/etc/line/u:hunter2@h/s",
        "/etc/rtsp:/u:hunter2@h",
        "rtsp://h/s?password=hunter2",
    ],
)
def test_no_part_of_a_password_is_shown(url):
    try:
        shown = f"{Address.parse(url)} {Address.parse(url)!r}"
    except ValueError as error:
        shown = str(error)
    assert "hun" not in shown + hide_secrets(url)
    assert "ter2" not in shown + hide_secrets(url)
