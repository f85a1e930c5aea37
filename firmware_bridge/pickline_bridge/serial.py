"""Picks and outcomes over a serial port."""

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
from pickline_bridge.errors import LinkError
from pickline_bridge.framing import Packet
from pickline_bridge.inbox import REMEMBERED, Inbox
from pickline_bridge.messages import Cancel, Outcome, Pick, unix_ms
from pickline_bridge.wire import Kind

STATE_EVERY_S = 0.1
SILENT_AFTER_S = 0.5
REOPEN_S = 0.5
REPEAT_FOR_S = 5.0
"""How long a cancel or an outcome is repeated while it goes unanswered."""


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


class SerialLink:
    """Sends nothing until the controller speaks, since opening a port restarts many boards."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._states: tuple[tuple[int, wire.State], ...] = ()
        """The latest states of one boot, each with the host's monotonic milliseconds on arrival."""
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
    def problem(self) -> str | None:
        states = self._states
        if self._unplugged:
            return f"{self._address} is unplugged."
        if not states or _monotonic_ms() - states[-1][0] > SILENT_AFTER_S * 1000:
            return f"The controller on {self._address} is silent. Check its power and the baud rate."
        if states[-1][1].version != wire.VERSION:
            return f"The controller speaks protocol {states[-1][1].version}. Give it version {wire.VERSION}."
        return None if states[-1][1].ready else "It says that it is not ready."

    def send(self, message: Pick | Cancel) -> bool:
        if isinstance(message, Cancel):
            return self._channel.send(Kind.CANCEL, wire.pack_cancel(message), REPEAT_FOR_S)
        if self.problem:
            return False
        now = self._moment()
        life_s = (message.expires_unix_ms - now.unix_ms) / 1000
        return self._channel.send(Kind.PICK, wire.pack_pick(message, now), life_s)

    def outcomes(self) -> list[Outcome]:
        return [self._outcomes.popleft() for _ in range(len(self._outcomes))]

    def close(self) -> None:
        self._channel.drain(SILENT_AFTER_S)
        self._closing.set()
        self._thread.join()
        self._shut()

    def _moment(self) -> wire.Moment:
        """The state that was least delayed gives the latest reading of the controller's clock."""
        states, now = self._states, _monotonic_ms()
        newest = states[-1][1]
        ahead = max(wire.ms_between(newest.clock_ms, state.clock_ms) + now - heard for heard, state in states)
        return wire.Moment(newest.boot, newest.clock_ms + ahead, unix_ms())

    def _open(self) -> None:
        self._port = serial.Serial(self._address.place, int(self._address.options.get("baud", 115200)), exclusive=True)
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
            state = wire.State.unpack(packet.body)
            # One second's worth, over which a controller's resonator drifts by a few milliseconds at most.
            same_boot = [each for each in self._states[-9:] if each[1].boot == state.boot]
            self._states = (*same_boot, (_monotonic_ms(), state))
        elif packet.kind == Kind.OUTCOME:
            self._outcomes.append(wire.unpack_outcome(packet.body))


class SerialPickerEnd:
    """A controller's side of the protocol, on an open descriptor that the caller closes afterwards."""

    def __init__(self, descriptor: int) -> None:
        self._boot = secrets.randbits(32)
        self._inbox = Inbox(self.report)
        self.receive = self._inbox.receive
        self._channel = Channel(descriptor, self._deliver)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="controller", daemon=True)
        self._thread.start()

    def report(self, outcome: Outcome) -> None:
        self._channel.send(Kind.OUTCOME, wire.pack_outcome(outcome), REPEAT_FOR_S)

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._channel.close()

    def _serve(self) -> None:
        told_s = 0.0
        while not self._closing.is_set():
            if time.monotonic() - told_s >= STATE_EVERY_S:
                told_s = time.monotonic()
                self._channel.tell(Kind.STATE, wire.State(True, self._boot, _monotonic_ms()).packed())
            try:
                self._channel.serve()
            except OSError:
                self._closing.wait(STATE_EVERY_S)  # a pty fails while its other side is not open

    def _deliver(self, packet: Packet) -> None:
        now = wire.Moment(self._boot, _monotonic_ms(), unix_ms())
        if packet.kind == Kind.PICK and (pick := wire.unpack_pick(packet.body, now)):
            self._inbox.put(pick)
        elif packet.kind == Kind.CANCEL:
            self._inbox.put(wire.unpack_cancel(packet.body))
