"""Picks, outcomes, the encoder's count and the drive's run signal over a serial port."""

import contextlib
import secrets
import termios
import threading
import time
from collections import deque

import serial

from pickline_bridge import wire
from pickline_bridge.address import Address
from pickline_bridge.channel import Channel
from pickline_bridge.controller import SILENT_AFTER_S, Controller, HeartbeatTimer, Moment, State
from pickline_bridge.errors import LinkError
from pickline_bridge.framing import Packet
from pickline_bridge.inbox import Inbox
from pickline_bridge.link import REMEMBERED, Reading, drained
from pickline_bridge.messages import Cancel, Outcome, Pick
from pickline_bridge.sharing import SharedPorts
from pickline_bridge.wire import Kind

EVERY_S = 0.1
"""Between heartbeats, and at most between states."""
REOPEN_S = 0.5
REPEAT_FOR_S = 5.0
"""How long a cancel or an outcome is repeated while it goes unanswered."""
BITS_PER_BYTE = 10
USUAL_BAUD = 115200
PORT_ERRORS = (OSError, termios.error, ValueError)

_ports: SharedPorts["SerialLink"] = SharedPorts()


def baud_of(address: Address) -> int:
    return int(address.options.get("baud", USUAL_BAUD))


def open_port(address: Address) -> serial.Serial:
    """Raises LinkError with the remedy."""
    try:
        port = serial.Serial(address.place, baud_of(address), exclusive=True)
    except PORT_ERRORS as error:
        raise LinkError(
            f"Cannot open {address}: {error}.\n"
            "Check the cable and the path, that nothing else uses it, and that this user is in `dialout`."
        ) from error
    # A USB adapter otherwise holds bytes back for up to 16 ms. Other ports have no such setting.
    with contextlib.suppress(ValueError):
        port.set_low_latency_mode(True)
    return port


class SerialLink:
    """The daemon's end of a link to a controller, which may also be the encoder.

    It sends no command until the controller speaks, since opening a port restarts many boards.
    """

    def __init__(self, address: Address, lanes: int = 0, inputs_only: bool = False) -> None:
        """With `inputs_only` the controller is no picker, and the link keeps it disarmed by itself."""
        self._address = address
        self._device = address.device
        self._inputs_only = inputs_only
        self._controller = Controller(wire.TICKS_PER_MS, lanes)
        self._timer = HeartbeatTimer(EVERY_S)
        self._readings: deque[Reading] = deque(maxlen=REMEMBERED)
        self._closing = threading.Event()
        self._open()
        self._thread = threading.Thread(target=self._serve, name="serial", daemon=True)
        self._thread.start()

    @classmethod
    def shared(cls, address: Address, lanes: int = 0, inputs_only: bool = False) -> "SerialLink":
        """The link that is open on this port already, or a new one. Open a picker's before the belt's inputs."""
        return _ports.acquire(address.device, lambda: cls(address, lanes, inputs_only))

    @property
    def outage(self) -> str | None:
        if self._unplugged:
            return f"{self._address} is unplugged."
        if not self._controller.silent:
            return None
        if time.monotonic() - self._channel.damaged_s < SILENT_AFTER_S:
            return f"The controller on {self._address} sends garbage. Check the cable and the baud rate."
        return f"The controller on {self._address} is silent. Check its power and its firmware."

    @property
    def problem(self) -> str | None:
        return self.outage or self._controller.refusal

    @property
    def stopped(self) -> bool:
        return self._controller.stopped

    @property
    def running(self) -> bool | None:
        state = self._controller.state
        return state.running if state else None

    def beat(self, armed: bool) -> None:
        if not self._controller.silent and self._timer.due(armed):
            self._channel.tell(Kind.HEARTBEAT, bytes([armed]))

    def send(self, message: Pick | Cancel) -> bool:
        if isinstance(message, Pick) and self.problem:
            return False
        now = self._controller.moment_for(message)
        if now is None:
            return False
        life_s = REPEAT_FOR_S if isinstance(message, Cancel) else (message.expires_unix_ms - now.unix_ms) / 1000
        kind, body = wire.pack_command(message, now, self._controller.complete_picks)
        return self._channel.send(kind, body, life_s, message.id)

    def outcomes(self) -> list[Outcome]:
        return drained(self._controller.outcomes)

    def readings(self) -> list[Reading]:
        return drained(self._readings)

    def close(self) -> None:
        if not _ports.release(self._device, self):
            return
        self._channel.drain(SILENT_AFTER_S)
        self.beat(armed=False)
        self._closing.set()
        self._thread.join()
        self._shut()

    def _open(self) -> None:
        self._port = open_port(self._address)
        self._channel = Channel(self._port.fileno(), self._deliver)
        self._unplugged = False

    def _shut(self) -> None:
        self._channel.close()
        self._port.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            if self._inputs_only:
                # A controller holds a stop until it hears that the daemon is disarmed.
                self.beat(armed=False)
            try:
                self._channel.serve()
            except OSError:
                self._unplugged = True
                self._shut()
            while self._unplugged and not self._closing.wait(REOPEN_S):
                with contextlib.suppress(LinkError):
                    self._open()

    def _deliver(self, packet: Packet) -> None:
        if packet.kind == Kind.STATE:
            state = wire.unpack_state(packet.body)
            on_the_wire_s = packet.size * BITS_PER_BYTE / baud_of(self._address)
            fit = self._controller.hear(state, time.monotonic() - on_the_wire_s)
            if state.count is not None:
                self._readings.extend(fit.readings(state.count, state.boot))
        elif packet.kind == Kind.OUTCOME:
            outcome = wire.unpack_outcome(packet.body)
            if outcome.touched:
                # Once this is acknowledged the controller may forget the piece, so no repeat may follow.
                self._channel.abandon(outcome.id)
            self._controller.outcomes.append(outcome)


class SerialRunSignal:
    """The drive's run signal, from an input of a controller."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._link = SerialLink.shared(address, inputs_only=True)
        self.close = self._link.close

    @property
    def running(self) -> bool | None:
        return self._link.running

    @property
    def outage(self) -> str | None:
        if self.running is not None:
            return None
        return self._link.outage or f"The controller on {self._address} reports no run signal. Update its firmware."


class SerialPickerEnd:
    """A controller's end of the link, on an open descriptor that the caller closes afterwards."""

    def __init__(self, descriptor: int, lanes: int = 0, complete_picks: bool = True) -> None:
        self._boot = secrets.randbits(32)
        self._lanes = lanes
        self._complete_picks = complete_picks
        self._inbox = Inbox(self.report)
        self.receive = self._inbox.receive
        self._channel = Channel(descriptor, self._deliver)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="controller", daemon=True)
        self._thread.start()

    def report(self, outcome: Outcome) -> None:
        self._channel.send(Kind.OUTCOME, wire.pack_outcome(outcome), REPEAT_FOR_S, outcome.id)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._channel.close()

    def _serve(self) -> None:
        timer = HeartbeatTimer(EVERY_S / 2)
        while not self._closing.is_set():
            if timer.due(False):
                clock = time.monotonic_ns() // 1000
                state = State(True, self._boot, clock, lanes=self._lanes, complete_picks=self._complete_picks)
                self._channel.tell(Kind.STATE, wire.pack_state(state))
            try:
                self._channel.serve()
            except OSError:
                self._closing.wait(EVERY_S)  # a pty fails while its other side is not open

    def _deliver(self, packet: Packet) -> None:
        if packet.kind not in wire.COMMANDS:
            return
        command = wire.unpack_command(packet.kind, packet.body, Moment.here(self._boot, wire.TICKS_PER_MS))
        if command:
            self._inbox.put(command)
