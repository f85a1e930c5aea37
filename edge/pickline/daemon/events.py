"""What happens on the line, handed to listeners on a thread of their own so that none can delay a pick."""

import json
import logging
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO

log = logging.getLogger(__name__)

Event = dict[str, Any]
Listener = Callable[[Event], None]

MOST_QUEUED = 20_000


class Events:
    def __init__(self, listeners: Sequence[Listener], patient: bool) -> None:
        """If listeners fall far behind, a `patient` line waits for them, and another drops events."""
        self._listeners, self._patient = listeners, patient
        self._held: list[Event] = []
        self._queue: queue.Queue[Event | None] = queue.Queue(MOST_QUEUED)
        self.problem: str | None = None
        """Set once an event has been lost."""
        self._thread = threading.Thread(target=self._serve, name="events", daemon=True)
        self._thread.start()

    def note(self, kind: str, fields: dict[str, Any]) -> None:
        self._held.append({"event": kind, **fields})

    def release(self) -> None:
        """Call when the picks are out: a listener that woke earlier would compete for the interpreter."""
        held, self._held = self._held, []
        try:
            for event in held:
                self._queue.put(event, block=self._patient)
        except queue.Full:
            self.problem = "Events were lost, as they could not be written fast enough."

    def close(self) -> None:
        self.release()
        self._queue.put(None)
        self._thread.join()

    def _serve(self) -> None:
        while event := self._queue.get():
            for listener in self._listeners:
                try:
                    listener(event)
                except Exception as error:  # one listener's failure must not stop the others, or the line
                    log.debug("A listener failed", exc_info=True)
                    self.problem = f"Events were lost: {error}."


def json_lines(file: BinaryIO) -> Listener:
    """Writes every event but the periodic status."""

    def write(event: Event) -> None:
        if event["event"] != "status":
            file.write(json.dumps(event, ensure_ascii=False).encode() + b"\n")

    return write
