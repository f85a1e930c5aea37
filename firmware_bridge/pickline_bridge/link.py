"""The two ends of a link between the daemon and one picker, and the daemon's end of the belt's signals."""

from collections import deque
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar, runtime_checkable

from pickline_bridge.messages import Cancel, Outcome, Pick

T = TypeVar("T")

REMEMBERED = 4096
"""The length of each queue and memory of ids."""


class Link(Protocol):
    """The daemon's end of a link. No call blocks, and none raises once the link is open."""

    @property
    def problem(self) -> str | None:
        """Why the picker cannot take picks at present, in an operator's words."""

    @property
    def stopped(self) -> bool:
        """Whether the picker's stop input is active."""

    def beat(self, armed: bool) -> None:
        """Call on each turn of the main loop: a picker drops its picks when these calls end."""

    def send(self, message: Pick | Cancel) -> bool:
        """Writes the message now. False if it was not written; it is then never sent."""

    def outcomes(self) -> list[Outcome]:
        """What has come back since the last call."""

    def close(self) -> None: ...


@runtime_checkable
class WarningLink(Protocol):
    """A link that can raise an alarm while its picker goes on taking picks."""

    @property
    def warning(self) -> str | None: ...


class PickerEnd(Protocol):
    """The picker's end of a link. Repeats, stale revisions and expired picks never come out of it."""

    def receive(self, timeout_s: float) -> Pick | Cancel | None: ...

    def report(self, outcome: Outcome) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Reading:
    """An encoder's count at one time."""

    time_s: float
    """On the host's monotonic clock."""
    count: int
    boot: int = 0
    """Readings that differ in this do not compare."""


class Encoder(Protocol):
    """The source of the belt encoder's count. No call blocks."""

    @property
    def outage(self) -> str | None:
        """Why no readings arrive, where that is known."""

    @property
    def stopped(self) -> bool:
        """Whether the stop input of the device that counts is active."""

    def readings(self) -> list[Reading]:
        """What has come in since the last call."""

    def close(self) -> None: ...


class RunSignal(Protocol):
    """The source of the drive's signal that the belt runs. No call blocks."""

    @property
    def running(self) -> bool | None:
        """None while it is unknown or stale."""

    @property
    def outage(self) -> str | None:
        """Why `running` is None, in an operator's words."""

    def close(self) -> None: ...


class StopInput:
    """A stop input as the main loop sees it: a stop that is over before the loop asks still counts, once."""

    def __init__(self) -> None:
        self.active = False
        self._unseen: deque[bool] = deque(maxlen=1)

    def set(self, active: bool) -> None:
        """Called by the link's thread."""
        self.active = active
        if active:
            self._unseen.append(True)

    def read(self) -> bool:
        return bool(drained(self._unseen)) or self.active


def forget_oldest(memory: dict[Any, Any]) -> None:
    """Keeps a memory of ids to its length."""
    while len(memory) > REMEMBERED:
        del memory[next(iter(memory))]


def drained(queue: deque[T]) -> list[T]:
    """Empties a queue to which another thread appends."""
    return [queue.popleft() for _ in range(len(queue))]
