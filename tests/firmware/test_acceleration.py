"""An ejector by count on a belt that speeds up and slows down, on simulated time.

The firmware's core counts and fires. Its states reach the daemon's clock and encoder buffer over a jittery wire, and
a piece's place is taken from that buffer at the moment of its picture, before the next state has come.
"""

from collections import deque

import numpy as np

from pickline.belt.encoder_buffer import EncoderBuffer
from pickline.twin.truth import Drive
from pickline_bridge import wire
from pickline_bridge.controller import Controller, Moment
from pickline_bridge.framing import Deframer, Packet
from pickline_bridge.wire import Kind
from tests.firmware.test_core import BOOT, Core, fire

MM_PER_COUNT = 0.25
VALVE_S = 0.015
TO_THE_ROW_MM = 300
TURN_S = 0.00025
CLOCK_RATE = 1.003
"""A ceramic resonator's."""
FRAMING_S = 0.0004
"""Between the controller's reading of its clock and the first byte. The daemon cannot know of it."""
START_S = 2.0


def errors_mm(core, drive, seconds):
    """For each pulse, how far past the row the piece was when the air came."""
    rng = np.random.default_rng(0)
    controller = Controller(wire.TICKS_PER_MS, lanes=0)
    buffer = EncoderBuffer(MM_PER_COUNT, 32)
    on_the_wire = deque()
    targets_mm = deque()
    errors = []
    outputs = 0
    acks = b""
    for turn in range(round(seconds / TURN_S)):
        now_s = turn * TURN_S
        clock_us = round(now_s * CLOCK_RATE * 1e6)
        data = acks + Packet(Kind.HEARTBEAT, 0, b"\1").framed() * (turn % 400 == 0)
        while on_the_wire and on_the_wire[0][0] <= now_s:
            heard_s, state = on_the_wire.popleft()
            buffer.take(controller.hear(state, heard_s).readings(state.count, state.boot))
        if turn % 188 == 0 and now_s > START_S:
            count = round(buffer.at(now_s).counts + TO_THE_ROW_MM / MM_PER_COUNT)
            kind, body = wire.pack_command(fire(turn, 5000, count, counts=8), Moment(BOOT, clock_us, 0, 1000))
            data += Packet(kind, 0, body).framed()
            targets_mm.append(drive.travel_at(now_s) + TO_THE_ROW_MM)
        core.count = drive.travel_at(now_s) / MM_PER_COUNT
        before = outputs
        outputs, sent = core.turn(data, clock_us)
        if outputs and not before:
            errors.append(drive.travel_at(now_s + VALVE_S) - targets_mm.popleft())
        acks = b""
        for packet in Deframer().feed(sent):
            if packet.kind == Kind.STATE:
                on_the_wire.append((now_s + FRAMING_S + rng.exponential(0.001), wire.unpack_state(packet.body)))
            elif packet.kind == Kind.OUTCOME:
                acks += Packet(Kind.ACK, packet.number).framed()
    return np.abs(errors)


def test_the_air_meets_the_piece_within_2_mm_at_1_m_s2(program, closed):
    drive = Drive(points=((0, 400), (START_S, 400), (START_S + 1.6, 2000), (START_S + 3.2, 400)))
    errors = errors_mm(closed(Core(program)), drive, START_S + 3.2)
    assert len(errors) > 50
    print(np.percentile(errors, [50, 99, 100]))
    assert errors.max() < 2
