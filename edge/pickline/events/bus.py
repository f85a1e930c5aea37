"""What happens on the line, handed to listeners on a thread of their own so that none can delay a pick."""

import json
import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, BinaryIO

from pickline_bridge.link import drained
from pickline_bridge.messages import unix_ms

log = logging.getLogger(__name__)

Event = dict[str, Any]
Listener = Callable[[Event], None]

MOST_QUEUED = 20_000
CLOSING_S = 3.0
ALARM_S = 2.0
"""After the last loss."""


class EventBus:
    """The way from the line to its listeners: a queue, and the thread that empties it."""

    def __init__(self, listeners: Sequence[Listener], patient: bool, journal: Listener | None = None) -> None:
        """If listeners fall far behind, a `patient` line waits for them, and another drops events.

        The `journal` never blocks, and is told directly so that no other listener can hold it up.
        """
        self._listeners = listeners
        self._patient = patient
        self._journal = journal
        self._held: deque[Event] = deque()
        self._queue: queue.Queue[Event | None] = queue.Queue(MOST_QUEUED)
        self.loss: str | None = None
        """Set once an event has been lost."""
        self._lost_s = 0.0
        self._releasing = threading.Lock()
        self._thread = threading.Thread(target=self._serve, name="events", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        return self.loss if time.monotonic() - self._lost_s < ALARM_S else None

    def note(self, kind: str, fields: Mapping[str, Any]) -> None:
        self._held.append({"event": kind, **fields, "unix_ms": int(unix_ms())})

    def release(self) -> None:
        """Call when the picks are out: a listener that woke earlier would compete for the interpreter."""
        with self._releasing:
            for event in drained(self._held):
                if self._journal:
                    self._tell(self._journal, event)
                self._put(event, 0)

    def close(self) -> None:
        self.release()
        self._put(None, CLOSING_S)
        self._thread.join(None if self._patient else CLOSING_S)
        if self._thread.is_alive():
            self._lose("nothing was reading them")

    def _put(self, event: Event | None, wait_s: float) -> None:
        try:
            self._queue.put(event, timeout=None if self._patient else wait_s)
        except queue.Full:
            self._lose("they could not be written fast enough")

    def _serve(self) -> None:
        while event := self._queue.get():
            for listener in self._listeners:
                self._tell(listener, event)

    def _tell(self, listener: Listener, event: Event) -> None:
        try:
            listener(event)
        except Exception as error:  # one listener's failure must not stop the others, or the line
            log.debug("A listener failed", exc_info=True)
            self._lose(str(error))

    def _lose(self, cause: str) -> None:
        self.loss = f"Events were lost: {cause}."
        self._lost_s = time.monotonic()


def json_lines(file: BinaryIO) -> Listener:
    """Writes every event but the periodic status."""

    def write(event: Event) -> None:
        if event["event"] != "status":
            file.write(json.dumps(event, ensure_ascii=False).encode() + b"\n")

    return write
