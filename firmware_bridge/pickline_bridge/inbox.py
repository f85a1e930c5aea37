"""The rules by which a picker accepts commands, on any link."""

import contextlib
import queue
from collections.abc import Callable

from pickline_bridge.link import REMEMBERED, forget_oldest
from pickline_bridge.messages import Cancel, Outcome, Pick, unix_ms


class Inbox:
    """A picker's queue of commands. It drops repeats and stale revisions, and answers an expired pick with `late`."""

    def __init__(self, report: Callable[[Outcome], None], knows_boots: bool = True) -> None:
        """With no boots, an unknown id may have been picked before a restart, so its cancel is dropped."""
        self._report = report
        self._knows_boots = knows_boots
        self._revisions: dict[str, int] = {}
        self._waiting: queue.Queue[Pick | Cancel] = queue.Queue(REMEMBERED)

    def put(self, message: Pick | Cancel) -> None:
        """Called by the link's thread."""
        with contextlib.suppress(queue.Full):
            self._waiting.put_nowait(message)

    def receive(self, timeout_s: float) -> Pick | Cancel | None:
        with contextlib.suppress(queue.Empty):
            while True:
                message = self._waiting.get(timeout=timeout_s)
                if self._accepts(message):
                    return message
        return None

    def _accepts(self, message: Pick | Cancel) -> bool:
        earlier = self._revisions.get(message.id)
        if earlier is not None and message.revision <= earlier:
            return False
        self._revisions[message.id] = message.revision
        forget_oldest(self._revisions)
        if isinstance(message, Cancel):
            return earlier is not None or self._knows_boots
        if unix_ms() > message.expires_unix_ms:
            # An earlier revision may have been carried out, and then it has an outcome of its own.
            if earlier is None:
                self._report(Outcome(id=message.id, result="late", revision=message.revision))
            return False
        return True
