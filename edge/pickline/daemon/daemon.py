"""The main loop: camera -> line -> dispatcher, with alarms and the status on the side."""

import math
import threading
import time
from dataclasses import dataclass, replace
from typing import Any

from pickline.belt.odometer import Position
from pickline.camera.frame import Frame, Source
from pickline.daemon.alarms import Alarms
from pickline.daemon.dispatch import Clock, Dispatcher
from pickline.daemon.events import Events
from pickline.daemon.line import Line

TICK_S = 0.04
"""The longest wait for a frame, so that picks go out on time however slow the camera is."""
STALE_S = 1.0
STATUS_EVERY_S = 1.0


@dataclass(slots=True)
class RecordingClock:
    """A recording that runs at full speed has no present but its latest frame."""

    now_s: float = 0

    def __call__(self) -> float:
        return self.now_s


class Daemon:
    def __init__(self, source: Source, line: Line, dispatcher: Dispatcher, events: Events, clock: Clock) -> None:
        self._source, self._line, self._dispatcher = source, line, dispatcher
        self.events, self._clock = events, clock
        self._alarms = Alarms(events)
        self._frame_s = clock()
        self._status_s = -math.inf
        self.stopping = threading.Event()
        """Any thread, or a signal handler, may set this."""

    def run(self) -> dict[str, Any]:
        """Runs until the source ends or `stopping` is set, and returns the last status."""
        ended = False
        try:
            while not self.stopping.is_set():
                self.step(self._source.read(TICK_S))
        except EOFError:
            ended = True
        finally:
            self._wind_down(ended)
        return self.status()

    def step(self, frame: Frame | None) -> None:
        if frame:
            self._note_arrival(frame)
            self._dispatcher.take(self._line.see(frame), self._line.run_id)
        if position := self._position():
            self._dispatcher.dispatch(position)
        self._tell(position)

    def status(self) -> dict[str, Any]:
        line, dispatcher = self._line, self._dispatcher
        position = line.position or Position(0, 0, 0)
        return {
            "run_id": line.run_id,
            "model": line.model,
            "armed": dispatcher.armed,
            "travel_mm": round(position.travel_mm, 1),
            "speed_mm_s": round(position.speed_mm_s, 1),
            "coverage": round(line.coverage, 4),
            "frames": line.frames,
            "looks": line.looks,
            "pieces": dispatcher.materials.total(),
            "materials": dict(dispatcher.materials),
            "states": dict(dispatcher.states),
            "skipped": dict(dispatcher.skipped),
            "alarms": dict(self._alarms.active),
        }

    def _note_arrival(self, frame: Frame) -> None:
        self._frame_s = frame.time_s
        if isinstance(self._clock, RecordingClock):
            self._clock.now_s = frame.time_s

    def _position(self) -> Position | None:
        position = self._line.position
        if position and self._clock() - self._frame_s > STALE_S:
            return replace(position, doubt="No pictures arrive, so the belt's position is unknown.")
        return position

    def _tell(self, position: Position | None) -> None:
        problems = {
            "camera": self._source.problem or self._line.problem,
            "belt": position.doubt if position else None,
            "events": self.events.problem,
        }
        self._alarms.update(problems | self._dispatcher.problems, self._clock())
        if time.monotonic() - self._status_s >= STATUS_EVERY_S:
            self._status_s = time.monotonic()
            self.events.note("status", self.status())
        self.events.release()

    def _wind_down(self, ended: bool) -> None:
        # Picks are taken back first, since the last looks take time.
        if not ended:
            self._dispatcher.stop(withdraw=True)
        self._dispatcher.take(self._line.finish(), self._line.run_id)
        self._dispatcher.stop(withdraw=False)
        self.events.note("status", self.status())
