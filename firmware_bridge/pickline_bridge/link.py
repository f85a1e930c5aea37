"""The two ends of a link between the daemon and one picker."""

from typing import Protocol

from pickline_bridge.messages import Cancel, Outcome, Pick


class Link(Protocol):
    """The daemon's end. No call blocks, and none raises once the link is open."""

    @property
    def problem(self) -> str | None:
        """Why the picker cannot take picks at present, in an operator's words."""

    def send(self, message: Pick | Cancel) -> bool:
        """Writes the message now. False if it was not written; it is then never sent."""

    def outcomes(self) -> list[Outcome]:
        """What has come back since the last call."""

    def close(self) -> None: ...


class PickerEnd(Protocol):
    """The picker's end. Repeats, stale revisions and expired picks never come out of it."""

    def receive(self, timeout_s: float) -> Pick | Cancel | None: ...

    def report(self, outcome: Outcome) -> None: ...

    def close(self) -> None: ...
