"""The main loop: camera -> line -> dispatcher, with the controls, alarms and the status on the side."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pickline.belt.encoder import SILENT
from pickline.belt.position import Position
from pickline.camera.frame import Frame, Source
from pickline.console.host import Host
from pickline.daemon.controls import Controls
from pickline.daemon.dispatch import Clock, Dispatcher
from pickline.daemon.line import Line
from pickline.daemon.watchdog import Watchdog
from pickline.events.alarms import Alarms
from pickline.events.bus import EventBus
from pickline.events.status import Status
from pickline.reloading import Reloader
from pickline_bridge.link import Encoder, RunSignal

TICK_S = 0.02
"""The longest wait for a frame, so that picks go out on time however slow the camera is."""
STATUS_EVERY_S = 1.0
TELL_EVERY_S = 0.09
"""Alarms are checked, and listeners woken, no more often."""


@dataclass(slots=True)
class RecordingClock:
    """The clock of a recording that runs at full speed: the time of its latest frame."""

    now_s: float = 0

    def __call__(self) -> float:
        return self.now_s


@dataclass(slots=True, eq=False)
class Daemon:
    """A running line: one turn of its loop takes a frame, and sends the picks that are due."""

    source: Source
    encoder: Encoder | None
    run_signal: RunSignal | None
    line: Line
    dispatcher: Dispatcher
    controls: Controls
    events: EventBus
    clock: Clock
    reloader: Reloader
    console: Host | None
    checks: Mapping[str, Callable[[], str | None]]
    """Further sources of alarms."""
    alarms: Alarms = field(init=False)
    stopping: threading.Event = field(default_factory=threading.Event)
    """Any thread, or a signal handler, may set this."""
    _status_s: float = -math.inf
    _told_s: float = -math.inf
    _switches: tuple[bool, str] | None = None

    def __post_init__(self) -> None:
        self.alarms = Alarms(self.events)
        self.events.note("model", {"model": self.line.window_detector.models.description})

    def run(self) -> Status:
        """Runs until the source ends or `stopping` is set, and returns the last status."""
        ended = False
        watchdog = Watchdog(self.alarms, self.events, self.line.worker)
        try:
            while not self.stopping.is_set():
                self.step(self.next_frame())
                watchdog.feed()
        except EOFError:
            ended = True
        finally:
            watchdog.close()
            self._wind_down(ended)
        return self.status()

    def next_frame(self) -> Frame | None:
        """Waits for a tick at the most: for the look that is under way, or else for a frame."""
        self.source.allow_gaps(self.line.belt.longest_gap_s)
        if self.line.wait_for_look(TICK_S / 2):
            return self.source.read(0)
        return self.source.read(TICK_S)

    def step(self, frame: Frame | None) -> None:
        if frame and isinstance(self.clock, RecordingClock):
            self.clock.now_s = frame.time_s
        self._read_sensors()
        if frame:
            self.line.see(frame)
        self.dispatcher.take(self.line.collect(), self.line.run_id)
        position = self._dispatch()
        self.line.work_ahead()
        self._adopt_changes()
        self.controls.save()
        if self.console:
            self.console.show(frame, position, self.line.look, self.line.run_id)
        self._tell(position)

    def status(self) -> Status:
        line = self.line
        dispatcher = self.dispatcher
        controls = self.controls
        position = line.position or Position(0, 0, 0)
        return {
            "run_id": line.run_id,
            "model": line.window_detector.models.description,
            "known_materials": line.window_detector.known_materials,
            "armed": controls.armed,
            "held_by": controls.held_by,
            "recipe": controls.recipe.name,
            "recipes": list(controls.recipes),
            "travel_mm": round(position.travel_mm, 1),
            "total_travel_mm": round(line.belt.total_travel_mm, 1),
            "speed_mm_s": round(position.speed_mm_s, 1),
            "coverage": round(line.coverage, 4),
            "frames": line.belt.frames,
            "looks": line.looks,
            "pieces": dispatcher.materials.total(),
            "under_way": dispatcher.under_way,
            "materials": dict(dispatcher.materials),
            "states": dict(dispatcher.states),
            "skipped": dict(dispatcher.skipped),
            "returned": dict(dispatcher.returned),
            "alarms": dict(self.alarms.active),
        }

    def _read_sensors(self) -> None:
        if self.encoder and self.line.belt.encoder_buffer:
            self.line.belt.encoder_buffer.take(self.encoder.readings())
        if self.run_signal:
            self.line.belt.note_run_signal(self.run_signal.running)

    def _dispatch(self) -> Position | None:
        """Sends the picks that are due, by the latest switches and the latest position."""
        self._update_controls()
        self.dispatcher.switch_to(self.controls.recipe)
        self._read_sensors()
        position = self.line.belt.present(self.clock())
        self.dispatcher.dispatch(position, self.controls.armed)
        return position

    def _update_controls(self) -> None:
        stopped = self.dispatcher.stopped
        if self.encoder and self.encoder.stopped:
            stopped.append("the encoder's controller")
        self.controls.update(stopped)

    def _adopt_changes(self) -> None:
        """The pieces in view keep their looks, and a new model adds its own."""
        self.reloader.wanted_model = self.controls.model_file
        loaded = self.reloader.loaded
        in_use = self.line.window_detector.models
        if loaded.models is not in_use and self.line.idle:
            self.line.window_detector.adopt(loaded.models)
            if loaded.models.detector is not in_use.detector:
                self.events.note("model", {"model": loaded.models.description})
        if loaded.recipes is not self.controls.recipes:
            self.controls.adopt(loaded.recipes)

    def _tell(self, position: Position | None) -> None:
        now_s = self.clock()
        switches = self.controls.armed, self.controls.recipe.name
        if now_s - self._told_s < TELL_EVERY_S and switches == self._switches:
            return
        self._told_s = now_s
        self.alarms.update(self._problems(position), now_s)
        if time.monotonic() - self._status_s >= STATUS_EVERY_S or switches != self._switches:
            self._status_s = time.monotonic()
            self._switches = switches
            self.events.note("status", self.status())
        self.events.release()

    def _problems(self, position: Position | None) -> dict[str, str | None]:
        doubt = position.doubt if position else None
        if doubt == SILENT and self.encoder and (outage := self.encoder.outage):
            doubt = f"{doubt} {outage}"
        checked = {source: check() for source, check in self.checks.items()}
        problems = {
            "camera": self.source.problem or self.line.problem,
            "belt": doubt,
            "run signal": self.run_signal.outage if self.run_signal else None,
            "arming": self.controls.problem,
            "events": self.events.problem,
        }
        return problems | self.reloader.problems | self.dispatcher.problems | checked

    def _wind_down(self, ended: bool) -> None:
        # Picks are taken back first, since the last looks take time.
        if not ended:
            self.dispatcher.withdraw_all()
        try:
            self.dispatcher.take(self.line.finish(), self.line.run_id)
        finally:
            self._end_every_piece(ended)

    def _end_every_piece(self, ended: bool) -> None:
        self.dispatcher.drop_waiting(self.controls.armed)
        for _ in self.dispatcher.waits(math.inf if ended else 1):
            self._update_controls()
            self.dispatcher.beat(self.controls.armed and ended)
            if not self.controls.armed:
                self.dispatcher.withdraw_all()
            self.events.release()
        self.controls.save()
        self.events.note("status", self.status())
