"""The firmware's core, compiled for the host with sanitisers, against the daemon's own packing."""

import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline_bridge import wire
from pickline_bridge.controller import Moment
from pickline_bridge.framing import Deframer, Packet
from pickline_bridge.messages import Cancel, Pulse
from pickline_bridge.wire import Kind
from tests.support.peers import RUN_ID, a_pick
from tests.support.vectors import VECTORS

BOOT = 7


class Core:
    """Time goes in milliseconds, and both the clock and the count wrap soon after the start."""

    def __init__(self, *command):
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.ms = 0
        self.count = -300
        self.rate = 2
        self.stop = False
        self.armed = True
        self.answering = True
        self.outputs = []
        self.outcomes = []
        self.acks = []
        self._reply = b""

    def turn(self, data=b"", clock_us=None):
        clock_us = (self.ms - 200) * 1000 if clock_us is None else clock_us
        self._process.stdin.write(f"{clock_us % 2**32} {round(self.count) % 2**32} {int(self.stop)} -{data.hex()}\n")
        outputs, sent = self._process.stdout.readline().split()
        return int(outputs), bytes.fromhex(sent[1:])

    def run(self, ms, data=b""):
        for _ in range(ms):
            beat = self.armed is not None and self.ms % 100 == 0
            outputs, sent = self.turn(
                self._reply + Packet(Kind.HEARTBEAT, 0, bytes([bool(self.armed)])).framed() * beat + data
            )
            self.outputs.append(outputs)
            self.ms += 1
            self.count += self.rate
            self._reply = b""
            data = b""
            for packet in Deframer().feed(sent):
                self._hear(packet)

    def send(self, message, boot=BOOT):
        kind, body = wire.pack_command(message, Moment(boot, -200_000, 0, 1000))
        self.run(1, Packet(kind, 5, body).framed())

    def on(self, lane=0):
        return [ms for ms, outputs in enumerate(self.outputs) if outputs >> lane & 1]

    def close(self):
        self._process.communicate()
        assert self._process.returncode == 0

    def _hear(self, packet):
        if packet.kind == Kind.STATE:
            self.state = wire.unpack_state(packet.body)
        elif packet.kind == Kind.ACK:
            self.acks.append(packet.number)
        else:
            outcome = wire.unpack_outcome(packet.body)
            self.outcomes.append((outcome.result, outcome.revision))
            self._reply += Packet(Kind.ACK, packet.number).framed() * self.answering


@pytest.fixture
def core(program, closed):
    core = closed(Core(program))
    core.run(50)
    return core


def fire(number=1, due=300, count=None, counts=None, length_ms=40, lanes=(0, 0), life_ms=50, **fields):
    pulse = Pulse(first_lane=lanes[0], last_lane=lanes[1], length_ms=length_ms, lead_ms=15, counts=counts)
    times = {"due_unix_ms": due, "expires_unix_ms": due + life_ms}
    return a_pick(number, pulse=pulse, count=count and count % 2**32, **times, **fields)


def cancel(number=1, revision=1):
    return Cancel(id=f"{RUN_ID}-{number}", run_id=RUN_ID, revision=revision, reason="test")


@pytest.mark.parametrize("rate", [0.5, 2, 8, -2])
def test_a_pulse_by_count_comes_early_by_the_valves_delay_at_any_speed(core, rate):
    core.rate = rate
    core.send(fire(count=round(core.count + 250 * rate), counts=round(40 * rate), lanes=(3, 5)))
    core.run(400)
    assert core.on(3) == core.on(5) == pytest.approx(range(285, 325), abs=2)
    assert (set(core.outputs), core.outcomes) == ({0, 0b111000}, [("picked", 0)])


def test_a_pulse_by_the_clock_fires_once_however_often_it_is_sent(core):
    for _ in range(30):
        core.send(fire())
        core.run(20)
    core.send(fire(due=900, revision=1))
    core.run(400)
    assert (core.on(), core.outcomes, len(core.acks)) == (list(range(285, 325)), [("picked", 0)], 31)


@pytest.mark.parametrize("late", [fire(due=60), fire(count=-190, counts=80), fire(due=-100, count=100, counts=80)])
def test_a_late_command_is_refused(core, late):
    core.send(late)
    core.run(500)
    assert (core.on(), core.outcomes) == ([], [("late", 0)])


def test_a_pulse_whose_count_does_not_come_in_time_never_fires(core):
    core.send(fire(count=300, counts=80))
    core.rate = 0
    core.run(400)
    core.rate = 2
    core.run(400)
    assert (core.on(), core.outcomes) == ([], [("late", 0)])


def test_the_highest_revision_wins_in_any_order(core):
    for message in (fire(1, 200), fire(1, 400, revision=2), fire(1, 300, revision=1), cancel(2), fire(2), cancel(1)):
        core.send(message)
    core.send(fire(2, 500, revision=2))
    core.run(600)
    assert core.on() == [*range(385, 425), *range(485, 525)]
    assert core.outcomes == [("cancelled", 1), ("picked", 2), ("picked", 2)]


@pytest.mark.parametrize("command", [fire(lanes=(11, 12)), fire(lanes=(2, 1)), a_pick()])
def test_what_the_row_cannot_do_is_answered_as_untouched(core, command):
    core.send(command)
    core.run(400)
    assert (set(core.outputs), core.outcomes) == ({0}, [("cancelled", 0)])


def test_outputs_stay_off_before_the_first_heartbeat_and_for_another_boots_command(program, closed):
    core = closed(Core(program))
    core.armed = None
    core.send(fire(1))
    core.armed = True
    core.run(100)
    core.send(fire(2), boot=BOOT + 1)
    core.run(400)
    assert (core.on(), core.outcomes) == ([], [("cancelled", 0)])


@pytest.mark.parametrize(("key", "value", "off_ms"), [("armed", None, 701), ("armed", False, 301), ("stop", True, 252)])
def test_a_lost_heartbeat_a_disarm_and_the_stop_input_end_every_pulse(core, key, value, off_ms):
    core.send(fire(1, 200, length_ms=900))
    core.send(fire(2, 1200))
    core.run(200)
    setattr(core, key, value)
    core.run(600)
    core.armed = True
    core.stop = False
    core.run(600)
    assert (core.on(), core.outcomes) == (list(range(185, off_ms)), [("missed", 0), ("cancelled", 0)])


def test_a_brief_stop_holds_until_a_daemon_has_seen_it_and_disarmed(core):
    core.armed = None
    core.stop = True
    core.run(1)
    core.stop = False
    for armed, ms in ((None, 949), (False, 150), (True, 1000)):
        core.armed = armed
        core.run(ms)
        assert (core.state.stopped, core.state.ready) == (True, False)
    core.armed = False
    core.run(150)
    assert (core.state.stopped, core.state.ready) == (False, True)


def test_no_lane_stays_on_past_its_limit_even_under_overlapping_pulses(core):
    for number in range(6):
        core.send(fire(number, 200 + 400 * number, length_ms=500))
    core.send(fire(9, 200, length_ms=5000, lanes=(1, 1)))
    core.run(3000)
    for lane in (0, 1):
        stretches = "".join(str(outputs >> lane & 1) for outputs in core.outputs).split("0")
        assert 990 < max(map(len, stretches)) <= 1001
    assert core.outcomes.count(("missed", 0)) >= 2


def test_an_outcome_is_repeated_until_acknowledged_and_a_full_queue_takes_no_more(core):
    core.answering = False
    for number in range(40):
        core.send(fire(number, 200))
    core.run(300)
    assert (len(core.acks), len(core.outcomes) >= 3 * 32) == (32, True)
    core.answering = True
    core.run(100)
    core.outcomes.clear()
    core.send(fire(50, 600))
    core.run(300)
    assert core.outcomes == [("picked", 0)]


def test_the_shared_vectors(program, closed):
    core = closed(Core(program))
    core.count = 1000
    core.turn(clock_us=0)
    assert core.turn(clock_us=20_000)[1] == VECTORS["state"]
    assert core.turn(VECTORS["heartbeat"] + VECTORS["fire-by-count"], 21_000) == (0, VECTORS["ack"])
    assert core.turn(VECTORS["cancel"], 22_000)[1].endswith(VECTORS["outcome"])
    framer = closed(Core(program, "frames"))
    for frame in VECTORS.values():
        assert framer.turn(frame)[1] == frame


packets = st.builds(Packet, st.integers(0, 255), st.integers(0, 65535), st.binary(max_size=170))


def test_both_decoders_find_the_same_packets_in_any_bytes(program, closed):
    framer = closed(Core(program, "frames"))
    deframer = Deframer()

    @given(st.lists(st.one_of(st.binary(max_size=300), packets.map(Packet.framed)), max_size=8), st.randoms())
    def check(parts, noise):
        data = bytearray(b"".join(parts) + b"\0")
        for _ in range(noise.randrange(3)):
            data[noise.randrange(len(data))] = noise.randrange(256)
        assert framer.turn(data)[1] == b"".join(packet.framed() for packet in deframer.feed(bytes(data)))

    check()


def test_no_packet_upsets_either_side_or_lifts_the_stop(core):
    noise = random.Random(0)
    head = bytes(6), b"\1", bytes(3)
    for turn in range(6000):
        body = b"".join(head) + noise.randbytes(2) + BOOT.to_bytes(4, "little") + bytes(noise.choices(range(12), k=2))
        body = noise.choice([body, b""]) + noise.randbytes(noise.randrange(40))
        core.stop = turn > 5000
        core.rate = noise.choice([0, 3, -3, 2**31])
        core.run(1, Packet(noise.randrange(9), noise.randrange(2**16), body).framed() + noise.randbytes(3))
    assert set(core.outputs[5052:]) == {0}
    assert max(core.outputs) < 2**12
