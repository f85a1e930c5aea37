"""What the link needs of a firmware, and the lines of text that both firmwares exchange."""

import contextlib
import os
import select
import time
from collections.abc import Callable
from typing import Protocol

from pickline_bridge.address import Address
from pickline_bridge.gcode.machine import MotionLimits
from pickline_bridge.serial import BITS_PER_BYTE, baud_of, open_port

STARTUP_S = 5.0
"""Opening the port restarts many boards."""
HOMING_S = 120.0
LONGEST_LINE = 1024
LONGEST_WAIT_S = 0.1


class MachineError(Exception):
    """The error after which a machine must start again and be homed. The message gives the cause."""

    def __init__(self, message: str, is_stop: bool = False) -> None:
        super().__init__(message)
        self.is_stop = is_stop
        """Whether a person has stopped the machine."""


class HomingHaltedError(MachineError):
    """The error with which homing ends when the line is disarmed."""


class Firmware(Protocol):
    """The host's side of a firmware's protocol. Each call may raise MachineError."""

    moves_to_start: int
    """How many moves it waits for, before it starts from rest."""

    def start(self) -> MotionLimits:
        """Brings the firmware to a known state, and reads its settings. Nothing moves."""

    def home(self) -> None: ...

    def send(self, line: str) -> None:
        """Returns once the firmware has accepted the line, which is before it has carried it out."""

    def finish_moves(self) -> None: ...

    def grip(self) -> None:
        """Switches the gripper on at once, in the middle of a move."""

    def release(self) -> None: ...

    def check(self) -> None:
        """Call while the machine is idle, to hear of alarms."""

    def halt(self) -> None:
        """Stops all motion, and switches the gripper off, as far as the firmware still listens."""


class LinePort:
    """A serial port that carries lines of text."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._port = open_port(address)
        self._unread = b""
        self.close = self._port.close
        self.before_waiting: Callable[[], None] | None = None
        """Called ten times a second while a line is awaited. It may raise, to end the wait."""

    def seconds_for(self, text: str) -> float:
        """How long it takes on the wire."""
        return len(text) * BITS_PER_BYTE / baud_of(self._address)

    def write(self, data: bytes) -> None:
        try:
            written = os.write(self._port.fileno(), data)
        except OSError as error:
            raise self._unplugged() from error
        if written < len(data):
            raise MachineError(f"{self._address} takes no more data.")

    def read_line(self, timeout_s: float) -> str | None:
        deadline_s = time.monotonic() + timeout_s
        while b"\n" not in self._unread:
            if self.before_waiting:
                self.before_waiting()
            left_s = max(deadline_s - time.monotonic(), 0)
            if not select.select([self._port], [], [], min(left_s, LONGEST_WAIT_S))[0]:
                if left_s <= LONGEST_WAIT_S:
                    return None
                continue
            data = b""
            with contextlib.suppress(OSError):
                data = os.read(self._port.fileno(), 4096)
            if not data:
                raise self._unplugged()
            self._unread += data
            if b"\n" not in self._unread and len(self._unread) > LONGEST_LINE:
                raise MachineError(f"{self._address} sends garbage. Check the baud rate.")
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode("ascii", "replace").strip()

    def discard_for(self, seconds: float) -> None:
        deadline_s = time.monotonic() + seconds
        while time.monotonic() < deadline_s:
            self.read_line(deadline_s - time.monotonic())

    def _unplugged(self) -> MachineError:
        return MachineError(f"{self._address} is unplugged.")
