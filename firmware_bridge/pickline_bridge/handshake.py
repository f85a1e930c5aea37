"""How commands and outcomes pass through a PLC's registers, with as few requests as the PLC allows.

Each way there is one block, with a number that the other side echoes. So a command takes one request to write it,
and a second to see it taken. Where a request both writes and reads, and the PLC scans once between any two, the next
command can go out in the request that sees the last one taken. If that one was not taken after all, it is sent again.
"""

import time
from collections import deque
from dataclasses import dataclass

from pickline_bridge.registers import PlcStatus, next_number

IN_STEP_SHOWN_BY = 4
"""Commands in a row that were taken between one request and the next."""
SHORTEST_SCAN_S = 0.004
"""A PLC that answers sooner may do so in the middle of its scan. It is fast enough with two requests a command."""
BUSY_FOR = 2
"""For this many requests after an outcome, another is likely."""


@dataclass(slots=True)
class WaitingCommand:
    """A command that the PLC has not been seen to take."""

    piece_id: str
    words: list[int]
    details: list[int]
    give_up_s: float
    is_cancel: bool
    number: int = 0
    """0 until it is written."""
    requests: int = 0
    """Since it was first written, that one included."""
    in_doubt: bool = False
    """The next command has been written over it, and no status has shown yet whether it was taken before that."""


class Handshake:
    """The daemon's side of the handshake. The link's thread asks what to write, and then tells what it read."""

    def __init__(self) -> None:
        self.waiting: deque[WaitingCommand] = deque()
        self._number = 0
        self._status: PlcStatus | None = None
        self._written: WaitingCommand | None = None
        self._acknowledged = 0
        self._since_outcome = BUSY_FOR
        self._in_step = 0
        self._lost_an_outcome = False

    @property
    def busy(self) -> bool:
        return bool(self.waiting) or self._since_outcome < BUSY_FOR

    @property
    def _pipelined(self) -> bool:
        return self._in_step >= IN_STEP_SHOWN_BY and not self._lost_an_outcome

    def restart(self) -> None:
        """For a connection that broke: nothing is known of the request that was under way."""
        self._in_step = 0
        self._written = None

    def acknowledgement(self) -> int:
        """What to write as the number of the last outcome read."""
        assert self._status
        number = self._status.outcome_number
        free_to_write_next = number and self._acknowledged == number
        if self._pipelined and free_to_write_next and self._since_outcome < BUSY_FOR:
            # This same request reads that outcome. If there is none, the PLC only waits for one more request.
            number = next_number(number)
        self._acknowledged = number
        return number

    def command(self) -> WaitingCommand | None:
        """The command to write."""
        assert self._status
        waiting = self.waiting
        while waiting and time.monotonic() > waiting[0].give_up_s:
            waiting.popleft()
        command = waiting[0] if waiting else None
        may_go_on = command is self._written and self._pipelined and len(waiting) > 1
        # Two commands for one piece must not change places.
        if command and may_go_on and waiting[1].piece_id != command.piece_id:
            command.requests += 1
            command.in_doubt = True
            command = waiting[1]
        if command:
            self._give_number(command, self._status.taken)
        self._written = command
        return command

    def hear(self, status: PlcStatus, took_s: float, combined: bool) -> bool:
        """True if the status holds a new outcome. `combined` is whether the same request has written too."""
        before = self._status
        self._status = status
        self._note_taken(status.taken, may_be_in_step=combined and took_s >= SHORTEST_SCAN_S)
        same_boot = before is not None and before.state.boot == status.state.boot
        if before and same_boot and before.outcome_number == status.outcome_number:
            self._since_outcome += 1
            return False
        if before and same_boot and status.outcome_number != next_number(before.outcome_number):
            self._lost_an_outcome = True
        self._since_outcome = 0
        return True

    def _give_number(self, command: WaitingCommand, taken: int) -> None:
        """The same number again is the same command again, so writing it twice does no harm."""
        if not command.number:
            self._number = next_number(self._number)
            if self._number == taken:
                self._number = next_number(self._number)
            command.number = self._number
        command.requests += 1

    def _note_taken(self, taken: int, may_be_in_step: bool) -> None:
        if not self.waiting or not self.waiting[0].number:
            return
        first = self.waiting[0]
        if first.number == taken:
            self.waiting.popleft()
            # Taken after one request, the PLC scanned in the middle of it. After three, it missed one.
            if first.requests != 2:
                self._in_step = 0
            elif may_be_in_step:
                self._in_step += 1
        elif first.requests > 1:
            self._in_step = 0
            if len(self.waiting) > 1 and taken and self.waiting[1].number == taken:
                del self.waiting[1]
                # It may have been taken too. A pick then ends unconfirmed, which is better than carried out twice.
                if first.in_doubt and not first.is_cancel:
                    self.waiting.popleft()
            first.in_doubt = False
