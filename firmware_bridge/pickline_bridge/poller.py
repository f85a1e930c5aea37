"""A Modbus TCP client on a thread of its own."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from pickline_bridge.address import Address
from pickline_bridge.errors import LinkError

RETRY_S = 0.25
TIMEOUT_S = 0.4
FAILURES = (LinkError, ModbusException, OSError)

# It would log each failed attempt to reconnect, where the daemon raises one alarm.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


class Poller:
    """A client that calls `poll` again and again, after the wait that it returns, and through any failure.

    Offsets count from the URL's register.
    """

    def __init__(self, address: Address, poll: Callable[[], float]) -> None:
        self._address = address
        self._poll = poll
        self._unit = int(address.options.get("unit", 1))
        self._first = address.register
        # A retry would write a command again behind our back.
        self._client = ModbusTcpClient(address.place, port=address.port, timeout=TIMEOUT_S, retries=0)
        self.problem: str | None = None
        self.wake = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="modbus", daemon=True)

    def start(self) -> None:
        """Raises LinkError if the first poll fails."""
        self._attempt()
        if self.problem:
            raise LinkError(self.problem)
        self._thread.start()

    def read(self, offset: int, count: int) -> list[int]:
        inputs = self._address.options.get("table") == "input"
        read = self._client.read_input_registers if inputs else self._client.read_holding_registers
        return self._registers_in(read(self._first + offset, count=count, device_id=self._unit), offset, count)

    def read_bit(self, number: int, coil: bool) -> bool:
        read = self._client.read_coils if coil else self._client.read_discrete_inputs
        answer = self._checked(read(number, count=1, device_id=self._unit), "coil" if coil else "input", number)
        if not answer.bits:
            raise LinkError(f"{self._address} gave an empty answer. Check its Modbus server.")
        return bool(answer.bits[0])

    def write(self, offset: int, words: list[int]) -> None:
        first = self._first + offset
        self._checked(self._client.write_registers(first, words, device_id=self._unit), "register", first)

    def write_and_read(self, write_offset: int, words: list[int], offset: int, count: int) -> list[int]:
        """In one request, with function 23, which not every PLC has."""
        answer = self._client.readwrite_registers(
            read_address=self._first + offset,
            read_count=count,
            write_address=self._first + write_offset,
            values=words,
            device_id=self._unit,
        )
        return self._registers_in(answer, write_offset, count)

    def disconnect(self) -> None:
        """The next request connects again."""
        self._client.close()

    def close(self) -> None:
        self._closing.set()
        self.wake.set()
        self._thread.join()
        self.disconnect()

    def _registers_in(self, answer: Any, offset: int, count: int) -> list[int]:
        words = self._checked(answer, "register", self._first + offset).registers
        if len(words) != count:
            raise LinkError(f"{self._address} gave {len(words)} registers for {count}. Check its Modbus server.")
        return list(words)

    def _checked(self, answer: Any, what: str, number: int) -> Any:
        """pymodbus names an answer's class differently in the releases for Python 3.10 and for later ones."""
        if answer.isError():
            raise LinkError(
                f"{self._address} refuses {what} {number}, with exception {answer.exception_code}. "
                f"Check the unit and the {what} in the URL."
            )
        return answer

    def _attempt(self) -> float:
        try:
            wait_s = self._poll()
        except FAILURES as error:
            silence = f"{self._address} does not answer. Check the URL, the cable and the PLC's Modbus server."
            self.problem = str(error) if isinstance(error, LinkError) else silence
            self.disconnect()
            return RETRY_S
        self.problem = None
        return wait_s

    def _serve(self) -> None:
        while not self._closing.is_set():
            self.wake.clear()
            self.wake.wait(self._attempt())
