"""Raises the alarm that a stalled main loop cannot raise itself."""

import threading
import time

from pickline.daemon.look_worker import LookWorker
from pickline.events.alarms import Alarms
from pickline.events.bus import EventBus

EVERY_S = 0.1
STALLED_S = 0.3
_REMEDY = "Check the device's load, memory and temperature."


class Watchdog:
    """A thread that watches the main loop and the looks."""

    def __init__(self, alarms: Alarms, events: EventBus, looks: LookWorker) -> None:
        self._alarms = alarms
        self._events = events
        self._looks = looks
        self._closing = threading.Event()
        self.feed()
        self._thread = threading.Thread(target=self._serve, name="watchdog", daemon=True)
        self._thread.start()

    def feed(self) -> None:
        self._fed_s = time.monotonic()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _serve(self) -> None:
        while not self._closing.wait(EVERY_S):
            problem = self._problem()
            self._alarms.update({"daemon": problem}, time.monotonic())
            if problem:
                self._events.release()

    def _problem(self) -> str | None:
        if self._looks.busy_s > STALLED_S:
            return f"The model has stalled, so pieces go by unseen. {_REMEDY}"
        if time.monotonic() - self._fed_s > STALLED_S:
            return f"The main loop has stalled, so no picks go out. {_REMEDY}"
        return None
