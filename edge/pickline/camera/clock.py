"""Capture times for a live stream, from its timestamps and the times at which its frames arrive.

No frame arrives before it was taken. So in a plot of arrival against timestamp, the least delayed frames lie on a
line: its slope is the rate of the camera's clock, and its height the offset. This is plain logic, with no clock or
thread of its own.
"""

import math
from collections import deque
from enum import Enum, auto

from pickline.camera.arrivals import Arrivals

LEAST_TOLERANCE_S = 0.012
"""A frame is on time within this of the line, plus three times the usual delay."""
MEASURE_S = 1.0
MEASURE_WRONG_RATE_S = 2.5
"""A stream begins with a burst of old frames, which for a while looks like a fast clock."""
STEADY_RATE_S = 0.3
WRONG_RATE = 0.005
MOST_JITTER_S = 0.03
"""Frames that queue on a full network look like a slow clock too, but arrive less evenly than this."""
SOUND_RATE_S = 10.0
"""After a step, the known rate serves until there are this many seconds of new frames."""
REFIT_EVERY_S = 0.25
SETTLE_S = 0.2
BACKLOG_S = 0.3
"""A reader that has not had to wait for so long is behind, and its arrival times say nothing of the camera."""
LATE_FOR_S = 0.5
DRAINING_FOR_S = 2.0
GIVE_UP_S = 3.0
GIVE_UP_BACKLOG_S = 10.0

_BACKLOG = (
    "Frames come faster than this computer decodes them, so their times are unknown. "
    "Lower the camera's resolution or frame rate."
)
_WRONG_RATE = (
    "The camera's timestamps count {:.2f} s for each second, and its clock is being measured. "
    "If this lasts, check the network's load and the camera's frame rate."
)
_LATE = (
    "Frames arrive {:.0f} ms later than their timestamps say. "
    "Check the load on the network and on this computer, and that the camera keeps its frame rate."
)
_EARLY = "Frames arrive sooner than they did, so their times were wrong. Check the network's load."
_ERRATIC = "The camera's timestamps jump or stand still. Restart the camera, and check its time settings."


class ClockState(Enum):
    """How much is known of a camera's clock."""

    MEASURING = auto()
    """Neither its rate nor its offset."""
    SETTLING = auto()
    """Its rate. The timestamps have just stepped."""
    LOCKED = auto()


class StreamClock:
    """An estimate of a camera's clock in terms of the host's: its offset and its rate."""

    def __init__(self) -> None:
        self.state = ClockState.MEASURING
        self.rate = 1.0
        """The host's seconds for each stamped one: 1.2 where 25 fps is stamped as 30."""
        self.jitter_s = 0.0
        """The median of how much later than the earliest possible the frames arrive."""
        self.steps = 0
        self.doubt: str | None = None
        """Why the latest capture time cannot be trusted."""
        self.lost = False
        """Frames may be queueing on their way, which only opening the stream again would end."""
        self._arrivals = Arrivals()
        self._offset_s = math.inf
        self._rate_span_s = 0.0
        self._stamp_s: float | None = None
        self._stamp_repeated = False
        self._gaps_s: deque[float] = deque(maxlen=8)
        self._latest_s = -math.inf
        self._fitted_s = -math.inf
        self._rate_changed_s = -math.inf
        self._waited_s = -math.inf
        self._unlocked_s: float | None = None
        self._late_since_s: float | None = None
        self._most_late_s = 0.0

    def capture_time(self, stamp_s: float | None, arrived_s: float, waited: bool = True) -> float | None:
        """On the host's clock, and rising strictly. None means that the frame is to be left out.

        `waited` is False for a frame that was there already when the reader asked for it.
        """
        if waited or not self.has_stamps:
            self._waited_s = arrived_s
        if stamp_s is None and self.has_stamps:
            return None
        # A stream with no stamps at all has only its arrivals to go by.
        time_s = arrived_s if stamp_s is None else self._from_stamp(stamp_s, arrived_s)
        if time_s is None or time_s <= self._latest_s:
            return None
        self._latest_s = time_s
        return time_s

    @property
    def has_stamps(self) -> bool:
        return self._stamp_s is not None

    @property
    def _tolerance_s(self) -> float:
        return LEAST_TOLERANCE_S + 3 * self.jitter_s

    @property
    def _least_drift_s(self) -> float:
        """Two rates differ if they drift apart by this much. A wrong fit looks like jitter, hence the limit."""
        return min(self._tolerance_s, 2 * MOST_JITTER_S)

    def _from_stamp(self, stamp_s: float, arrived_s: float) -> float | None:
        gap_s = math.inf if self._stamp_s is None else stamp_s - self._stamp_s
        self._stamp_s = stamp_s
        if self.state is ClockState.LOCKED:
            self._look_for_step(gap_s, arrived_s - self._on_host(stamp_s))
        elif gap_s < 0:
            self._arrivals = Arrivals()
        if gap_s > 0:
            self._gaps_s.append(gap_s)
        self._stamp_repeated = gap_s == 0
        locked = self.state is ClockState.LOCKED
        if locked and arrived_s - self._on_host(stamp_s) > self._tolerance_s:
            return self._while_late(stamp_s, arrived_s)
        self._late_since_s = None
        if gap_s and not self._is_behind(arrived_s):
            self._arrivals.add(stamp_s, arrived_s)
        return self._while_locked(stamp_s, arrived_s) if locked else self._while_unlocked(stamp_s, arrived_s)

    def _on_host(self, stamp_s: float) -> float:
        return stamp_s * self.rate + self._offset_s

    def _is_behind(self, arrived_s: float) -> bool:
        return arrived_s - self._waited_s > BACKLOG_S

    def _look_for_step(self, gap_s: float, late_s: float) -> None:
        """A delay on the way upsets the arrivals and leaves the stamps even. A step does the opposite."""
        tolerance_s = self._tolerance_s
        extra_s = (gap_s - min(self._gaps_s)) * self.rate
        # One stamp that comes twice may be a repeated frame. It was a step if the next frame is late too.
        short = gap_s > 0 and (extra_s < -LEAST_TOLERANCE_S or self._stamp_repeated)
        stepped_back = gap_s < 0 or (short and late_s > tolerance_s)
        early = late_s < -tolerance_s
        if not (stepped_back or early):
            return
        if stepped_back or extra_s > LEAST_TOLERANCE_S:
            self.steps += 1
        else:
            self.doubt = _EARLY
        self._unlock(ClockState.SETTLING)

    def _while_locked(self, stamp_s: float, arrived_s: float) -> float:
        self.doubt = None
        if arrived_s - self._fitted_s >= REFIT_EVERY_S:
            self._fit(arrived_s)
            if self._has_wrong_rate() and self.jitter_s > MOST_JITTER_S:
                self._unlock(ClockState.MEASURING)
                self.doubt = _WRONG_RATE.format(1 / self.rate)
        self._offset_s = min(self._offset_s, arrived_s - stamp_s * self.rate)
        return self._on_host(stamp_s)

    def _while_late(self, stamp_s: float, arrived_s: float) -> float | None:
        """Either the frame was held up, or the stamps have lost time. Only a queue that drains tells which."""
        late_s = arrived_s - self._on_host(stamp_s)
        if self._late_since_s is None:
            self._late_since_s = arrived_s
            self._most_late_s = late_s
        self._most_late_s = max(self._most_late_s, late_s)
        draining = late_s < self._most_late_s - self._tolerance_s
        lasted_s = arrived_s - self._late_since_s
        if lasted_s > (DRAINING_FOR_S if draining else LATE_FOR_S):
            self.doubt = _LATE.format(late_s * 1000)
        if lasted_s > GIVE_UP_S:
            self.lost = True
            self._unlock(ClockState.MEASURING)
        return self._on_host(stamp_s) if draining or self.doubt else None

    def _while_unlocked(self, stamp_s: float, arrived_s: float) -> float | None:
        if self._unlocked_s is None:
            self._unlocked_s = arrived_s
        self._fit(arrived_s)
        behind = self._is_behind(arrived_s)
        if not behind and self._can_lock(arrived_s):
            self.state = ClockState.LOCKED
            self.doubt = None
            return self._on_host(stamp_s)
        lasted_s = arrived_s - self._unlocked_s
        if behind and lasted_s > GIVE_UP_BACKLOG_S:
            self.lost = True
        if lasted_s > MEASURE_S + SETTLE_S:
            self.doubt = _BACKLOG if behind else self._why_unlocked()
        return arrived_s if self.doubt else None

    def _why_unlocked(self) -> str:
        measurable = self._arrivals.span_s >= SETTLE_S
        return _WRONG_RATE.format(1 / self.rate) if measurable else _ERRATIC

    def _can_lock(self, arrived_s: float) -> bool:
        span_s = self._arrivals.span_s
        if self.state is ClockState.SETTLING:
            return span_s >= SETTLE_S
        if arrived_s - self._rate_changed_s < STEADY_RATE_S:
            return False
        if self._has_wrong_rate():
            return span_s >= MEASURE_WRONG_RATE_S and self.jitter_s <= MOST_JITTER_S
        return span_s >= MEASURE_S

    def _has_wrong_rate(self) -> bool:
        error = abs(self.rate - 1)
        return error > WRONG_RATE and error * self._rate_span_s > self._least_drift_s

    def _unlock(self, state: ClockState) -> None:
        self.state = state
        self._arrivals = Arrivals()
        self._unlocked_s = None
        if state is ClockState.MEASURING:
            self._rate_span_s = 0

    def _fit(self, arrived_s: float) -> None:
        self._fitted_s = arrived_s
        arrivals = self._arrivals
        if self.state is ClockState.MEASURING:
            # What upset the stream's first seconds must not count for ever.
            arrivals.forget_history()
            self._rate_span_s = 0
        if not arrivals.span_s:
            return
        if arrivals.span_s >= min(self._rate_span_s, SOUND_RATE_S):
            self._fit_rate(arrived_s)
        self._offset_s = arrivals.offset_s(self.rate)
        self.jitter_s = arrivals.jitter_s(self.rate)
        arrivals.condense(self.rate)

    def _fit_rate(self, arrived_s: float) -> None:
        span_s = self._arrivals.span_s
        rate = self._arrivals.rate()
        noise_s = min(self._arrivals.jitter_s(rate), MOST_JITTER_S)
        if abs(rate - 1) * span_s <= noise_s:
            rate = 1
        if abs(rate - self.rate) * span_s > self._least_drift_s:
            self._rate_changed_s = arrived_s
        self.rate = rate
        self._rate_span_s = span_s
