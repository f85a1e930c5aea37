"""Raises the alarm that a stalled main loop cannot raise itself."""

import threading
import time
from collections.abc import Callable

from pickline.events.alarms import Alarms
from pickline.events.bus import EventBus

EVERY_S, STALLED_S = 0.1, 0.3


class Watchdog:
    def __init__(self, alarms: Alarms, events: EventBus, in_model: Callable[[], bool]) -> None:
        self._alarms, self._events, self._in_model = alarms, events, in_model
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
            problem, now_s = None, time.monotonic()
            if now_s - self._fed_s > STALLED_S:
                what = "The model has stalled" if self._in_model() else "The main loop has stalled"
                problem = f"{what}, so no picks go out. Check the device's load, memory and temperature."
            self._alarms.update({"daemon": problem}, now_s)
            if problem:
                self._events.release()
