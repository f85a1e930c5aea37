"""A PLC's side of the register map, as a Modbus TCP server on loopback: the twin's, and a model for a real one."""

import secrets
import time
from collections import deque
from collections.abc import Callable

from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from pickline_bridge import registers
from pickline_bridge.clock import WRAP
from pickline_bridge.controller import Moment, State
from pickline_bridge.event_loop import EventLoopThread
from pickline_bridge.inbox import Inbox
from pickline_bridge.link import REMEMBERED
from pickline_bridge.messages import Outcome
from pickline_bridge.registers import (
    COMMAND,
    COMMAND_DETAILS,
    COMMAND_NUMBER,
    CONTROL,
    DETAILS_LENGTH,
    STATUS,
    STATUS_LENGTH,
    PlcStatus,
)

COUNT = 60
"""Two more registers hold the encoder's count. With complete picks they lie `DETAILS_LENGTH` further on."""
REGISTERS = COUNT + DETAILS_LENGTH + 2


class PlcProgram:
    """What a PLC does in each scan, as docs/modbus.md sets it out."""

    def __init__(self, lanes: int = 0, count: Callable[[], int] = int, complete_picks: bool = False) -> None:
        self._boot = secrets.randbits(16)
        self._lanes = lanes
        self._count = count
        self._complete_picks = complete_picks
        self._taken = 0
        self._outcome: Outcome | None = None
        self._outcome_number = 0
        self._outcomes: deque[Outcome] = deque(maxlen=REMEMBERED)
        self._inbox = Inbox(self.report)
        self.receive = self._inbox.receive
        self.stopped = False
        self.control = [0, 0]
        """The daemon's heartbeat, and whether it is armed."""

    def report(self, outcome: Outcome) -> None:
        self._outcomes.append(outcome)

    def scan(self, words: list[int]) -> None:
        self._take_command(words)
        if self._outcomes and self._outcome_number in (0, words[CONTROL + 2]):
            self._outcome = self._outcomes.popleft()
            self._outcome_number = registers.next_number(self._outcome_number)
        self.control = words[CONTROL : CONTROL + 2]
        clock = time.monotonic_ns() // 1_000_000
        state = State(
            not self.stopped, self._boot, clock, self.stopped, self._lanes, complete_picks=self._complete_picks
        )
        status = PlcStatus(state, self._taken, self._outcome, self._outcome_number)
        words[STATUS : STATUS + STATUS_LENGTH] = registers.pack_status(status)
        count_at = COUNT + DETAILS_LENGTH if self._complete_picks else COUNT
        words[count_at : count_at + 2] = divmod(self._count() % WRAP, 2**16)

    def _take_command(self, words: list[int]) -> None:
        if words[COMMAND_NUMBER] == self._taken:
            return
        self._taken = words[COMMAND_NUMBER]
        details = words[COMMAND_DETAILS : COMMAND_DETAILS + DETAILS_LENGTH] if self._complete_picks else None
        now = Moment.here(self._boot, registers.TICKS_PER_MS)
        message = registers.unpack_command(words[COMMAND:COMMAND_NUMBER], now, details)
        if message:
            self._inbox.put(message)


class ModbusPickerEnd(PlcProgram):
    """A PLC's end of the link. It runs one scan before each access to its registers."""

    def __init__(self, port: int, lanes: int = 0, count: Callable[[], int] = int, complete_picks: bool = False) -> None:
        super().__init__(lanes, count, complete_picks)
        self._loop = EventLoopThread("plc")
        self._server = self._loop.run(self._listen(port))

    def close(self) -> None:
        if self._loop.running:
            self._loop.run(self._server.shutdown())
            self._loop.close()

    async def _listen(self, port: int) -> ModbusTcpServer:
        memory = SimData(0, count=REGISTERS, values=0, datatype=DataType.REGISTERS)
        server = ModbusTcpServer(SimDevice(0, [memory], action=self._on_access), address=("127.0.0.1", port))
        await server.serve_forever(background=True)
        return server

    async def _on_access(self, _code: int, _first: int, _at: int, _count: int, words: list[int], _new: object) -> None:
        self.scan(words)
