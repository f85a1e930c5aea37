"""A picker, an encoder and a run signal on simulated time. They act on the truth, and keep their own score."""

import math
from collections import Counter, deque
from dataclasses import dataclass

from pickline_bridge.link import Reading, drained
from pickline_bridge.messages import Cancel, Outcome

TRANSIT_S = 0.005
MM_PER_COUNT = 0.5


class SimulatedClock:
    now_s = 0.0

    def __call__(self):
        return self.now_s


@dataclass(frozen=True)
class Hit:
    """What a pick met: the nearest true piece, and how far from its aim that was."""

    index: int
    error_mm: float
    time_s: float


class SimulatedLink:
    """The daemon's link to a picker that goes by time. A pick's times are in milliseconds of the simulated clock."""

    def __init__(self, config, truth, clock):
        self._config, self._truth, self._clock = config, truth, clock
        self._queued, self._done, self._outcomes = {}, set(), deque()
        self._free_s = -math.inf
        self.problem, self.stopped = None, False
        self.cries_late = False
        """Whether it answers each pick with `late`, and then takes the piece all the same."""
        self.sent = 0
        self.hits, self.breaches = [], Counter()

    def beat(self, armed):
        pass

    def close(self):
        pass

    def send(self, message):
        if self.problem:
            return False
        self.sent += 1
        if message.id in self._done:
            return True
        if isinstance(message, Cancel):
            if self._queued.pop(message.id, None):
                self._answer(message, "cancelled")
        elif message.due_unix_ms < 1000 * (self._clock() + TRANSIT_S) + self._config.lead_ms - 1:
            self.breaches["late"] += 1
        else:
            self._queued[message.id] = message
            if self.cries_late:
                self._answer(message, "late")
        return True

    def outcomes(self):
        if self.problem:
            self._queued.clear()  # as a picker does when the heartbeats end
        for pick in sorted(self._queued.values(), key=lambda each: each.due_unix_ms):
            if pick.due_unix_ms <= 1000 * self._clock():
                del self._queued[pick.id]
                self._done.add(pick.id)
                self._act(pick, pick.due_unix_ms / 1000)
        return drained(self._outcomes)

    def _act(self, pick, due_s):
        if not pick.pulse:
            self.breaches["inside the cycle"] += due_s < self._free_s - 0.002
            self._free_s = due_s + self._config.cycle_s
        belt_mm = self._truth.drive.travel_at(due_s) - pick.x_mm
        errors_mm = {}
        for index in self._truth.near(belt_mm, 600):
            piece = self._truth.pieces[index]
            aim_mm = piece.belt_mm - piece.length_mm / 2 if pick.pulse else piece.belt_mm
            errors_mm[index] = math.hypot(aim_mm - belt_mm, piece.y_mm - pick.y_mm)
        index = min(errors_mm, key=errors_mm.get, default=-1)
        self.hits.append(Hit(index, errors_mm.get(index, math.inf), due_s))
        self._answer(pick, "picked")

    def _answer(self, message, result):
        self._outcomes.append(Outcome(id=message.id, result=result, revision=message.revision))


class SimulatedEncoder:
    """It is read 100 times a second."""

    outage, stopped = None, False

    def __init__(self, drive, clock):
        self._drive, self._clock = drive, clock
        self._tick, self._counted_mm, self._travel_mm = -30, 0.0, 0.0
        self.silent, self.gain, self.boot = False, 1.0, 0

    def restart(self):
        self.boot += 1
        self._counted_mm = 0.0

    def readings(self):
        readings = []
        while (time_s := self._tick / 100) <= self._clock():
            self._tick += 1
            travel_mm = self._drive.travel_at(time_s)
            self._counted_mm += self.gain * (travel_mm - self._travel_mm)
            self._travel_mm = travel_mm
            readings.append(Reading(time_s, math.floor(self._counted_mm / MM_PER_COUNT) % 2**32, self.boot))
        return [] if self.silent else readings

    def close(self):
        pass


class SimulatedRunSignal:
    """On while the drive is asked to run, so it goes off as the belt begins to brake."""

    def __init__(self, stops_s, clock):
        self._stops_s, self._clock = stops_s, clock
        self.outage = None

    @property
    def running(self):
        return not any(start_s <= self._clock() < end_s for start_s, end_s in self._stops_s)

    def close(self):
        pass
