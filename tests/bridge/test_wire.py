import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline_bridge import wire
from pickline_bridge.address import Address, hide_secrets
from pickline_bridge.framing import LONGEST_FRAME, Deframer, Packet
from pickline_bridge.messages import Cancel, Outcome
from tests.support.peers import RUN_ID, a_pick

packets = st.builds(Packet, st.integers(0, 255), st.integers(0, 65535), st.binary(max_size=100))


def test_the_frame_in_the_manual():
    assert Packet(wire.Kind.ACK, 7).framed().hex(" ") == "00 03 01 07 03 3b 62 00"


@given(st.lists(st.tuples(st.binary(max_size=300), packets), max_size=6), st.integers(1, 50))
def test_packets_come_through_any_garbage_in_any_portions(sent, portion):
    stream, deframer = b"".join(garbage + packet.framed() for garbage, packet in sent), Deframer()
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
def test_a_pick_survives_the_wire_at_any_controller_clock(clock_ms, material, belt_tenths, number):
    pick = a_pick(number, material=material, belt_mm=belt_tenths / 10)
    now = wire.Moment(boot=9, clock_ms=clock_ms, unix_ms=pick.due_unix_ms - 300)
    body = wire.pack_pick(pick, now)
    received = wire.unpack_pick(body, now)
    assert received == pick.model_copy(update={"material": received.material})
    assert material.startswith(received.material)
    assert received.material == material or len(material.encode()) > wire.LONGEST_NAME
    assert len(Packet(wire.Kind.PICK, 0, body).framed()) <= LONGEST_FRAME


def test_a_pick_timed_by_an_earlier_boot_is_void():
    assert wire.unpack_pick(wire.pack_pick(a_pick(), wire.Moment(1, 0, 0)), wire.Moment(2, 0, 0)) is None


def test_cancels_and_outcomes_survive_the_wire():
    cancel = Cancel(id=f"{RUN_ID}-7", run_id=RUN_ID, revision=3, reason="line stopped")
    assert wire.unpack_cancel(wire.pack_cancel(cancel)) == cancel
    for result in ("picked", "missed", "late", "cancelled"):
        outcome = Outcome(id=f"{RUN_ID}-7", result=result)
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
