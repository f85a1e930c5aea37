"""Picks, outcomes and the encoder's count over a serial port."""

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
from pickline_bridge.controller import SILENT_AFTER_S, Controller, Moment, Pace, State
from pickline_bridge.errors import LinkError
from pickline_bridge.framing import Packet
from pickline_bridge.inbox import Inbox
from pickline_bridge.link import REMEMBERED, Reading, drained
from pickline_bridge.messages import Cancel, Outcome, Pick
from pickline_bridge.wire import Kind

EVERY_S = 0.1
"""Between heartbeats, and at most between states."""
REOPEN_S = 0.5
REPEAT_FOR_S = 5.0
"""How long a cancel or an outcome is repeated while it goes unanswered."""
BITS_PER_BYTE = 10


class SerialLink:
    """Sends no command until the controller speaks, since opening a port restarts many boards."""

    def __init__(self, address: Address, lanes: int = 0) -> None:
        self._address, self._baud = address, int(address.options.get("baud", 115200))
        self._controller, self._pace = Controller(wire.TICKS_PER_MS, lanes), Pace(EVERY_S)
        self._readings: deque[Reading] = deque(maxlen=REMEMBERED)
        self._unplugged = False
        self._closing = threading.Event()
        try:
            self._open()
        except (OSError, termios.error, ValueError) as error:
            raise LinkError(
                f"Cannot open {address}: {error}.\n"
                "Check the cable and the path, that nothing else uses it, and that this user is in `dialout`."
            ) from error
        self._thread = threading.Thread(target=self._serve, name="serial", daemon=True)
        self._thread.start()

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

    def beat(self, armed: bool) -> None:
        if not self._controller.silent and self._pace.due(armed):
            self._channel.tell(Kind.HEARTBEAT, bytes([armed]))

    def send(self, message: Pick | Cancel) -> bool:
        if (isinstance(message, Pick) and self.problem) or not (now := self._controller.moment_for(message)):
            return False
        life_s = REPEAT_FOR_S if isinstance(message, Cancel) else (message.expires_unix_ms - now.unix_ms) / 1000
        return self._channel.send(*wire.pack_command(message, now), life_s, message.id)

    def outcomes(self) -> list[Outcome]:
        return drained(self._controller.outcomes)

    def readings(self) -> list[Reading]:
        return drained(self._readings)

    def close(self) -> None:
        self._channel.drain(SILENT_AFTER_S)
        self.beat(armed=False)
        self._closing.set()
        self._thread.join()
        self._shut()

    def _open(self) -> None:
        self._port = serial.Serial(self._address.place, self._baud, exclusive=True)
        # A USB adapter otherwise holds bytes back for up to 16 ms. Other ports have no such setting.
        with contextlib.suppress(ValueError):
            self._port.set_low_latency_mode(True)
        self._channel = Channel(self._port.fileno(), self._deliver)
        self._unplugged = False

    def _shut(self) -> None:
        self._channel.close()
        self._port.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            try:
                self._channel.serve()
            except OSError:
                self._unplugged = True
                self._shut()
            while self._unplugged and not self._closing.wait(REOPEN_S):
                with contextlib.suppress(OSError, termios.error):
                    self._open()

    def _deliver(self, packet: Packet) -> None:
        if packet.kind == Kind.STATE:
            state = wire.unpack_state(packet.body)
            fit = self._controller.hear(state, time.monotonic() - packet.size * BITS_PER_BYTE / self._baud)
            if state.count is not None:
                self._readings.extend(fit.readings(state.count, state.boot))
        elif packet.kind == Kind.OUTCOME:
            outcome = wire.unpack_outcome(packet.body)
            if outcome.touched:
                # Once this is acknowledged the controller may forget the piece, so no repeat may follow.
                self._channel.abandon(outcome.id)
            self._controller.outcomes.append(outcome)


class SerialPickerEnd:
    """A controller's side of the protocol, on an open descriptor that the caller closes afterwards."""

    def __init__(self, descriptor: int, lanes: int = 0) -> None:
        self._boot, self._lanes = secrets.randbits(32), lanes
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
        pace = Pace(EVERY_S / 2)
        while not self._closing.is_set():
            if pace.due(False):
                state = State(True, self._boot, time.monotonic_ns() // 1000, lanes=self._lanes)
                self._channel.tell(Kind.STATE, wire.pack_state(state))
            try:
                self._channel.serve()
            except OSError:
                self._closing.wait(EVERY_S)  # a pty fails while its other side is not open

    def _deliver(self, packet: Packet) -> None:
        now = Moment.here(self._boot, wire.TICKS_PER_MS)
        if packet.kind in (Kind.PICK, Kind.FIRE, Kind.CANCEL) and (
            command := wire.unpack_command(packet.kind, packet.body, now)
        ):
            self._inbox.put(command)
