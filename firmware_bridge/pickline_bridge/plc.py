"""A PLC's side of the register map, as a Modbus TCP server on loopback: the twin's, and a model for a real one."""

import asyncio
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from pickline_bridge import registers
from pickline_bridge.clock import WRAP
from pickline_bridge.controller import Moment, State
from pickline_bridge.inbox import Inbox
from pickline_bridge.link import REMEMBERED
from pickline_bridge.messages import Outcome
from pickline_bridge.registers import COMMAND, COMMAND_LENGTH, CONTROL, END, STATUS, STATUS_LENGTH, PlcStatus

COUNT = END
"""Two more registers hold the encoder's count."""


class ModbusPickerEnd:
    """It runs one scan before it answers each request."""

    def __init__(self, port: int, lanes: int = 0, count: Callable[[], int] = int) -> None:
        self._boot, self._lanes, self._count = secrets.randbits(16), lanes, count
        self._taken = self._outcome_number = 0
        self._outcome: Outcome | None = None
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._inbox = Inbox(self.report)
        self.receive = self._inbox.receive
        self.stopped = False
        self.control = [0, 0]
        """The daemon's heartbeat, and whether it is armed."""
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="plc", daemon=True)
        self._thread.start()
        started: Future[ModbusTcpServer] = asyncio.run_coroutine_threadsafe(self._listen(port), self._loop)
        self._server = started.result()

    def report(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)

    def close(self) -> None:
        if self._thread.is_alive():
            asyncio.run_coroutine_threadsafe(self._server.shutdown(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _listen(self, port: int) -> ModbusTcpServer:
        device = SimDevice(0, [SimData(0, count=COUNT + 2, values=0, datatype=DataType.REGISTERS)], action=self._scan)
        server = ModbusTcpServer(device, address=("127.0.0.1", port))
        await server.serve_forever(background=True)
        return server

    async def _scan(self, _code: int, _first: int, _at: int, _count: int, words: list[int], _written: object) -> None:
        *command, number = words[COMMAND : COMMAND + COMMAND_LENGTH]
        if number != self._taken:
            self._taken = number
            if message := registers.unpack_command(command, Moment.here(self._boot, registers.TICKS_PER_MS)):
                self._inbox.put(message)
        if self._outcomes and self._outcome_number in (0, words[CONTROL + 2]):
            self._outcome, self._outcome_number = self._outcomes.popleft(), self._outcome_number % (2**16 - 1) + 1
        self.control = words[CONTROL : CONTROL + 2]
        state = State(not self.stopped, self._boot, time.monotonic_ns() // 1_000_000, self.stopped, self._lanes)
        status = PlcStatus(state, self._taken, self._outcome, self._outcome_number)
        words[STATUS : STATUS + STATUS_LENGTH] = registers.pack_status(status)
        words[COUNT : COUNT + 2] = divmod(self._count() % WRAP, 2**16)
