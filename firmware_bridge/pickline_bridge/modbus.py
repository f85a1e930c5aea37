"""A PLC over Modbus TCP, as a picker, an encoder or the drive's run signal. The PLC is the server."""

import math
import time
from collections import deque

from pickline_bridge import registers
from pickline_bridge.address import Address
from pickline_bridge.controller import SILENT_AFTER_S, Controller, HeartbeatTimer
from pickline_bridge.handshake import Handshake, WaitingCommand
from pickline_bridge.link import REMEMBERED, Reading, drained
from pickline_bridge.messages import Cancel, Outcome, Pick
from pickline_bridge.poller import FAILURES, Poller
from pickline_bridge.registers import COMMAND, COMPLETE_LENGTH, CONTROL, STATUS, STATUS_LENGTH

POLL_S = 0.01
BUSY_POLL_S = 0.002
HEARTBEAT_S = 0.1
MOST_WAITING = 256
CANCEL_LIFE_S = 5.0


class ModbusLink:
    """The daemon's end of a link to a PLC that keeps the register map."""

    def __init__(self, address: Address, lanes: int = 0, room: float = math.inf) -> None:
        """`room` is how many registers there are from the map's first to the next that has another use."""
        self._has_room_for_details = room >= COMPLETE_LENGTH
        self._controller = Controller(registers.TICKS_PER_MS, lanes)
        self._timer = HeartbeatTimer(HEARTBEAT_S)
        self._handshake = Handshake()
        self._beats = 0
        self._armed = False
        self._clock = -1
        self._control: list[int] = []
        """As last written. Empty while the connection is new."""
        self.combines_requests = False
        """Whether the PLC has function 23, which writes and reads in one request."""
        self._poller = Poller(address, self._poll)
        self._poller.start()

    @property
    def problem(self) -> str | None:
        if self._poller.problem:
            return self._poller.problem
        if self._controller.silent:
            return "Its clock stands still. Check that its program is running."
        if self._controller.complete_picks and not self._has_room_for_details:
            return (
                f"It asks for complete picks, which take {COMPLETE_LENGTH} registers, and another picker or the "
                "encoder lies within those. Move that further off, or clear flag 8."
            )
        return self._controller.refusal

    @property
    def stopped(self) -> bool:
        return self._controller.stopped

    def beat(self, armed: bool) -> None:
        if self._timer.due(armed):
            self._beats = (self._beats + 1) % 2**16
            self._armed = armed

    def send(self, message: Pick | Cancel) -> bool:
        if len(self._handshake.waiting) >= MOST_WAITING or (isinstance(message, Pick) and self.problem):
            return False
        now = self._controller.moment_for(message)
        if now is None:
            return False
        life_s = CANCEL_LIFE_S if isinstance(message, Cancel) else (message.expires_unix_ms - now.unix_ms) / 1000
        if life_s <= 0:
            return False
        words = registers.pack_command(message, now)
        complete = self._controller.complete_picks and self._has_room_for_details
        details = registers.pack_details(message) if complete else []
        command = WaitingCommand(message.id, words, details, time.monotonic() + life_s, isinstance(message, Cancel))
        self._handshake.waiting.append(command)
        self._poller.wake.set()
        return True

    def outcomes(self) -> list[Outcome]:
        return drained(self._controller.outcomes)

    def close(self) -> None:
        self.beat(armed=False)
        deadline_s = time.monotonic() + SILENT_AFTER_S
        while (self._handshake.waiting or self._plc_is_armed()) and time.monotonic() < deadline_s:
            time.sleep(POLL_S)
        self._poller.close()

    def _plc_is_armed(self) -> bool:
        return self._control[1:2] == [1]

    def _poll(self) -> float:
        started_s = time.monotonic()
        try:
            if self._control:
                self._exchange()
            else:
                self._begin()
        except FAILURES:
            self._control = []
            raise
        every_s = BUSY_POLL_S if self._handshake.busy else POLL_S
        return max(started_s + every_s - time.monotonic(), 0)

    def _begin(self) -> None:
        """Learns where the handshake stands, and whether the PLC has function 23. Some hang up on it."""
        self._handshake.restart()
        self._read_status()
        control = self._next_control()
        try:
            self._write_and_read_status(control)
            self.combines_requests = True
        except FAILURES:
            self._poller.disconnect()
            self._poller.write(CONTROL, control)
            self.combines_requests = False
        self._control = control

    def _exchange(self) -> None:
        control = self._next_control()
        words = control
        if command := self._handshake.command():
            unused = [0] * (COMMAND - CONTROL - len(control))
            words = [*control, *unused, *command.words, command.number, *command.details]
        if self.combines_requests:
            self._write_and_read_status(words)
        else:
            if command or control != self._control:
                self._poller.write(CONTROL, words)
            self._read_status()
        self._control = control

    def _next_control(self) -> list[int]:
        return [self._beats, int(self._armed), self._handshake.acknowledgement()]

    def _read_status(self) -> None:
        asked_s = time.monotonic()
        self._hear(self._poller.read(STATUS, STATUS_LENGTH), asked_s, combined=False)

    def _write_and_read_status(self, words: list[int]) -> None:
        asked_s = time.monotonic()
        self._hear(self._poller.write_and_read(CONTROL, words, STATUS, STATUS_LENGTH), asked_s, combined=True)

    def _hear(self, words: list[int], asked_s: float, combined: bool) -> None:
        now_s = time.monotonic()
        status = registers.unpack_status(words)
        # A PLC in STOP goes on serving its registers.
        if status.state.clock != self._clock:
            self._clock = status.state.clock
            self._controller.hear(status.state, now_s, asked_s)
        is_new = self._handshake.hear(status, now_s - asked_s, combined)
        if is_new and status.outcome:
            self._controller.outcomes.append(status.outcome)


class ModbusEncoder:
    """An encoder whose count stands in one or two registers of a PLC."""

    stopped = False
    """The registers hold only the count."""

    def __init__(self, address: Address, bits: int) -> None:
        self._length = math.ceil(bits / 16)
        self._low_first = address.options.get("words") == "low-first"
        self._readings: deque[Reading] = deque(maxlen=REMEMBERED)
        self._poller = Poller(address, self._poll)
        self._poller.start()
        self.close = self._poller.close

    @property
    def outage(self) -> str | None:
        return self._poller.problem

    def readings(self) -> list[Reading]:
        return drained(self._readings)

    def _poll(self) -> float:
        asked_s = time.monotonic()
        words = self._poller.read(0, self._length)
        took_s = time.monotonic() - asked_s
        if self._low_first:
            words.reverse()
        # The count is from some time during the exchange, so a slow one says little.
        if took_s < 4 * POLL_S:
            count = int.from_bytes(registers.to_bytes(words), "big")
            self._readings.append(Reading(asked_s + took_s / 2, count))
        return POLL_S


class ModbusRunSignal:
    """The drive's run signal, from a coil or a discrete input."""

    def __init__(self, address: Address) -> None:
        self._is_coil = "coil" in address.options
        self._number = int(address.options["coil" if self._is_coil else "input"])
        self._inverted = address.options.get("invert") == "true"
        self._running = False
        self._poller = Poller(address, self._poll)
        self._poller.start()
        self.close = self._poller.close

    @property
    def running(self) -> bool | None:
        return None if self.outage else self._running

    @property
    def outage(self) -> str | None:
        return self._poller.problem

    def _poll(self) -> float:
        self._running = self._poller.read_bit(self._number, self._is_coil) != self._inverted
        return 2 * POLL_S
