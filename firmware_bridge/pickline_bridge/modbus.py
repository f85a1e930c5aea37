"""A PLC over Modbus TCP, as a picker or as an encoder. The PLC is the server."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from pickline_bridge import registers
from pickline_bridge.address import Address
from pickline_bridge.controller import SILENT_AFTER_S, Controller, Pace
from pickline_bridge.errors import LinkError
from pickline_bridge.link import REMEMBERED, Reading, drained
from pickline_bridge.messages import Cancel, Outcome, Pick

POLL_S, BUSY_POLL_S, RETRY_S, TIMEOUT_S = 0.01, 0.002, 0.25, 0.4
HEARTBEAT_S = 0.1
MOST_WAITING = 256
CANCEL_LIFE_S = 5.0

# It would log each failed attempt to reconnect, where the daemon raises one alarm.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class Poller:
    """Calls `poll` on a thread of its own, again after the wait that it returns, and through any failure."""

    def __init__(self, address: Address, poll: Callable[[], float]) -> None:
        self._address, self._poll = address, poll
        self._unit, self._first = int(address.options.get("unit", 1)), address.register
        # A retry would write a command again behind our back.
        self._client = ModbusTcpClient(address.place, port=address.port, timeout=TIMEOUT_S, retries=0)
        self.problem: str | None = None
        self.wake, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._serve, name="modbus", daemon=True)

    def start(self) -> None:
        self._attempt()
        if self.problem:
            raise LinkError(self.problem)
        self._thread.start()

    def read(self, offset: int, count: int) -> list[int]:
        inputs = self._address.options.get("table") == "input"
        read = self._client.read_input_registers if inputs else self._client.read_holding_registers
        words = self._checked(read(self._first + offset, count=count, device_id=self._unit), offset).registers
        if len(words) != count:
            raise LinkError(f"{self._address} gave {len(words)} registers for {count}. Check its Modbus server.")
        return list(words)

    def write(self, offset: int, words: list[int]) -> None:
        self._checked(self._client.write_registers(self._first + offset, words, device_id=self._unit), offset)

    def close(self) -> None:
        self._closing.set()
        self.wake.set()
        self._thread.join()
        self._client.close()

    def _checked(self, answer: Any, offset: int) -> Any:
        """pymodbus names an answer's class differently in the releases for Python 3.10 and for later ones."""
        if answer.isError():
            raise LinkError(
                f"{self._address} refuses register {self._first + offset}, with exception {answer.exception_code}. "
                "Check the unit and the register in the URL."
            )
        return answer

    def _attempt(self) -> float:
        try:
            wait_s, self.problem = self._poll(), None
        except (LinkError, ModbusException, OSError) as error:
            silence = f"{self._address} does not answer. Check the URL, the cable and the PLC's Modbus server."
            wait_s, self.problem = RETRY_S, str(error) if isinstance(error, LinkError) else silence
            self._client.close()
        return wait_s

    def _serve(self) -> None:
        while not self._closing.is_set():
            self.wake.clear()
            self.wake.wait(self._attempt())


@dataclass(slots=True)
class _Waiting:
    message: Pick | Cancel
    words: list[int]
    give_up_s: float
    number: int | None = None


class ModbusLink:
    """Commands and outcomes each pass through one block of registers, with a number that the other side echoes."""

    def __init__(self, address: Address, lanes: int = 0) -> None:
        self._controller, self._pace = Controller(registers.TICKS_PER_MS, lanes), Pace(HEARTBEAT_S)
        self._waiting: deque[_Waiting] = deque()
        self._beat, self._clock = (0, False), -1
        self._told: list[int] = []
        self._outcome_read, self._sent = (0, 0), 0
        self._poller = Poller(address, self._poll)
        self._poller.start()

    @property
    def problem(self) -> str | None:
        halted = "Its clock stands still. Check that its program is running." if self._controller.silent else None
        return self._poller.problem or halted or self._controller.refusal

    @property
    def stopped(self) -> bool:
        return self._controller.stopped

    def beat(self, armed: bool) -> None:
        if self._pace.due(armed):
            self._beat = (self._beat[0] + 1) % 2**16, armed

    def send(self, message: Pick | Cancel) -> bool:
        refused = len(self._waiting) >= MOST_WAITING or (isinstance(message, Pick) and self.problem)
        if refused or not (now := self._controller.moment_for(message)):
            return False
        life_s = CANCEL_LIFE_S if isinstance(message, Cancel) else (message.expires_unix_ms - now.unix_ms) / 1000
        if life_s > 0:
            self._waiting.append(_Waiting(message, registers.pack_command(message, now), time.monotonic() + life_s))
            self._poller.wake.set()
        return life_s > 0

    def outcomes(self) -> list[Outcome]:
        return drained(self._controller.outcomes)

    def close(self) -> None:
        self.beat(armed=False)
        deadline_s = time.monotonic() + SILENT_AFTER_S
        while (self._waiting or self._told[1:2] == [1]) and time.monotonic() < deadline_s:
            time.sleep(POLL_S)
        self._poller.close()

    def _poll(self) -> float:
        asked_s = time.monotonic()
        status = registers.unpack_status(self._poller.read(registers.STATUS, registers.STATUS_LENGTH))
        # A PLC in STOP goes on serving its registers.
        if status.state.clock != self._clock:
            self._clock = status.state.clock
            self._controller.hear(status.state, time.monotonic(), asked_s)
        fresh = self._outcome_read != (status.state.boot, status.outcome_number)
        self._outcome_read = status.state.boot, status.outcome_number
        if fresh and status.outcome:
            self._controller.outcomes.append(status.outcome)
        if (control := [self._beat[0], int(self._beat[1]), status.outcome_number]) != self._told:
            self._poller.write(registers.CONTROL, control)
            self._told = control
        self._hand_over(status.taken)
        return BUSY_POLL_S if self._waiting or fresh else POLL_S

    def _hand_over(self, taken: int) -> None:
        waiting = self._waiting
        while waiting and (waiting[0].number == taken or time.monotonic() > waiting[0].give_up_s):
            waiting.popleft()
        if waiting:
            # The same number again is the same command again, so writing it twice does no harm.
            first = waiting[0]
            if first.number is None:
                self._sent = next(n for step in (0, 1) if (n := (self._sent + step) % (2**16 - 1) + 1) != taken)
                first.number = self._sent
            self._poller.write(registers.COMMAND, [*first.words, first.number])


class ModbusEncoder:
    def __init__(self, address: Address, bits: int) -> None:
        self._length, self._order = math.ceil(bits / 16), -1 if address.options.get("words") == "low-first" else 1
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
        count = int.from_bytes(registers.to_bytes(self._poller.read(0, self._length)[:: self._order]), "big")
        # The count is from some time during the exchange, so a slow one says little.
        if (taken_s := time.monotonic() - asked_s) < 4 * POLL_S:
            self._readings.append(Reading(asked_s + taken_s / 2, count))
        return POLL_S
